// Package status measures a node's hardware and load. A figure that cannot be read stays unknown.
package status

import (
	"cmp"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v3/load"
	"github.com/shirou/gopsutil/v3/mem"
	"github.com/shirou/gopsutil/v3/net"
	"golang.org/x/sys/unix"

	"purser/core/config"
	"purser/core/model"
	"purser/core/platform/system"
)

// Hardware returns what the node offers to jobs. The settings override what is measured.
func Hardware(settings config.Agent, topology Topology, gpus int64) model.Hardware {
	hardware := model.Hardware{
		Cores:   topology.Cores(settings.Cores),
		Mem:     int64(settings.Memory),
		GPUs:    gpus,
		Domains: topology.Domains,
	}
	if memory, err := mem.VirtualMemory(); err == nil {
		hardware.Mem = cmp.Or(hardware.Mem, int64(memory.Total))
		hardware.Swap = int64(memory.SwapTotal)
	}
	hardware.Mem = max(hardware.Mem-int64(settings.ReservedMemory), 0)
	return hardware
}

// InstalledMemory returns the machine's memory in bytes, or zero if that cannot be read.
func InstalledMemory() int64 {
	memory, err := mem.VirtualMemory()
	if err != nil {
		return 0
	}
	return int64(memory.Total)
}

// Sample measures the node's load, free memory and traffic, which pbsnodes shows as its status.
func Sample(hardware model.Hardware) *model.Telemetry {
	t := &model.Telemetry{CPUs: int(hardware.Cores), Version: system.Version(), At: model.At(time.Now())}
	t.Uname = uname()
	// The library gives zeros, and no error, for a file that it cannot read.
	if memory, err := mem.VirtualMemory(); err == nil && memory.Total > 0 {
		t.Memory = &model.Memory{
			Total:     memory.Total,
			Available: memory.Available,
			SwapTotal: memory.SwapTotal,
			SwapFree:  memory.SwapFree,
		}
	}
	if average, err := load.Avg(); err == nil {
		t.Load = &average.Load1
	}
	if total, err := net.IOCounters(false); err == nil && len(total) == 1 {
		t.NetBytes = new(total[0].BytesRecv + total[0].BytesSent)
	}
	return t
}

// uname returns what uname -snrvm prints, or "" if that cannot be read.
func uname() string {
	var name unix.Utsname
	if unix.Uname(&name) != nil {
		return ""
	}
	var words []string
	fields := [][]byte{name.Sysname[:], name.Nodename[:], name.Release[:], name.Version[:], name.Machine[:]}
	for _, field := range fields {
		words = append(words, unix.ByteSliceToString(field))
	}
	return strings.Join(words, " ")
}
