// Package status measures the node. A figure that cannot be read stays unknown.
package status

import (
	"cmp"
	"fmt"
	"time"

	"github.com/shirou/gopsutil/v3/load"
	"github.com/shirou/gopsutil/v3/mem"
	"github.com/shirou/gopsutil/v3/net"
	"golang.org/x/sys/unix"

	"purser/core/config"
	"purser/core/model"
	"purser/core/system"
)

// Hardware is what the node offers. The configuration beats what is found.
func Hardware(settings config.Agent, topology Topology, gpus int64) model.Hardware {
	hardware := model.Hardware{Cores: topology.Cores(settings.Cores), Mem: int64(settings.Memory), GPUs: gpus, Domains: topology.Domains}
	if memory, err := mem.VirtualMemory(); err == nil {
		hardware.Mem, hardware.Swap = cmp.Or(hardware.Mem, int64(memory.Total)), int64(memory.SwapTotal)
	}
	hardware.Mem = max(hardware.Mem-int64(settings.ReservedMemory), 0)
	return hardware
}

// InstalledMemory is zero if it cannot be read.
func InstalledMemory() int64 {
	memory, err := mem.VirtualMemory()
	if err != nil {
		return 0
	}
	return int64(memory.Total)
}

// Sample reads the figures of the status line.
func Sample(hardware model.Hardware) *model.Telemetry {
	t := &model.Telemetry{CPUs: int(hardware.Cores), Version: system.Version(), At: model.At(time.Now())}
	if name := new(unix.Utsname); unix.Uname(name) == nil {
		text := unix.ByteSliceToString
		t.Uname = fmt.Sprintf("%s %s %s %s %s", text(name.Sysname[:]), text(name.Nodename[:]), text(name.Release[:]), text(name.Version[:]), text(name.Machine[:]))
	}
	// The library gives zeros, and no error, for a file that it cannot read.
	if memory, err := mem.VirtualMemory(); err == nil && memory.Total > 0 {
		t.Memory = &model.Memory{Total: memory.Total, Available: memory.Available, SwapTotal: memory.SwapTotal, SwapFree: memory.SwapFree}
	}
	if average, err := load.Avg(); err == nil {
		t.Load = &average.Load1
	}
	if total, err := net.IOCounters(false); err == nil && len(total) == 1 {
		t.NetBytes = new(total[0].BytesRecv + total[0].BytesSent)
	}
	return t
}
