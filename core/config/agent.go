package config

import (
	"fmt"
	"math"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"

	"purser/core/model/resource"
)

// Agent is the [agent] table. Cores or memory of zero, or no gpus key, mean whatever the machine has.
type Agent struct {
	Cores          int64  `toml:"cores"`
	Slot           string `toml:"slot"`
	Memory         Size   `toml:"memory"`
	ReservedMemory Size   `toml:"reserved_memory"`
	GPUs           *int64 `toml:"gpus"`
	GPU            []GPU  `toml:"gpu"`

	Cgroups     string  `toml:"cgroups"`
	Rlimits     Rlimits `toml:"rlimits"`
	KillTimeout Seconds `toml:"kill_timeout"`
	TmpDir      string  `toml:"tmp_dir"`

	StreamAddress string       `toml:"stream_address"`
	StreamPorts   resource.Set `toml:"stream_ports"`

	ScriptTimeout  Seconds  `toml:"script_timeout"`
	HealthCheck    string   `toml:"health_check"`
	HealthInterval Seconds  `toml:"health_interval"`
	RebootCommand  []string `toml:"reboot_command"`

	LoginShell     bool              `toml:"login_shell"`
	JobPath        string            `toml:"job_path"`
	JobEnvironment map[string]string `toml:"job_environment"`
}

// GPU is one [[agent.gpu]] table. Either field may be empty.
type GPU struct {
	UUID   string `toml:"uuid"`
	Device string `toml:"device"`
}

// Rlimits is the [agent.rlimits] table. A nil limit stays at the system's default.
type Rlimits struct {
	Memlock *Rlimit `toml:"memlock"`
	Stack   *Rlimit `toml:"stack"`
	Core    *Rlimit `toml:"core"`
	Nofile  *Rlimit `toml:"nofile"`
	Nproc   *Rlimit `toml:"nproc"`
}

// Rlimit is a count, a size or "unlimited".
type Rlimit uint64

// Unlimited is the kernel's value for no limit.
const Unlimited Rlimit = math.MaxUint64

// UnmarshalText reads a count, a size or "unlimited".
func (r *Rlimit) UnmarshalText(text []byte) error {
	if string(text) == "unlimited" {
		*r = Unlimited
		return nil
	}
	amount, err := resource.ParseSize(string(text))
	if err != nil {
		return fmt.Errorf(`%q is not a number, a size or "unlimited"`, text)
	}
	*r = Rlimit(amount)
	return nil
}

// MarshalText writes the form that UnmarshalText reads.
func (r Rlimit) MarshalText() ([]byte, error) {
	if r == Unlimited {
		return []byte("unlimited"), nil
	}
	return strconv.AppendUint(nil, uint64(r), 10), nil
}

func defaultAgent() Agent {
	return Agent{
		Slot:           "thread",
		Cgroups:        "auto",
		KillTimeout:    60,
		TmpDir:         "/tmp",
		StreamPorts:    resource.Range(15101, 15999),
		ScriptTimeout:  300,
		HealthInterval: 120,
		LoginShell:     true,
		RebootCommand:  []string{"systemctl", "reboot"},
	}
}

func (a *Agent) rules() []rule {
	const maxSlots = 1 << 20
	optionalPath := func(path string) bool { return path == "" || filepath.IsAbs(path) }
	devicesValid := !slices.ContainsFunc(a.GPU, func(g GPU) bool { return !optionalPath(g.Device) })
	cgroupsValid := slices.Contains([]string{"auto", "v2", "v1", "off"}, a.Cgroups)
	portsValid := len(a.StreamPorts) > 0 && len(a.StreamPorts.Minus(resource.Range(1, 65535))) == 0
	_, badAddress := netip.ParseAddr(a.StreamAddress)
	return []rule{
		{"agent.cores", a.Cores >= 0 && a.Cores <= maxSlots, "from 0 to 1048576"},
		{"agent.slot", a.Slot == "thread" || a.Slot == "core", `"thread" or "core"`},
		{"agent.gpus", a.GPUs == nil || *a.GPUs >= 0 && *a.GPUs <= maxSlots, "from 0 to 1048576"},
		{"agent.gpu", devicesValid, "a list in which each device is an absolute path"},
		{"agent.cgroups", cgroupsValid, `"auto", "v2", "v1" or "off"`},
		{"agent.kill_timeout", a.KillTimeout > 0, "at least a second"},
		{"agent.tmp_dir", filepath.IsAbs(a.TmpDir), "an absolute path"},
		{"agent.stream_address", a.StreamAddress == "" || badAddress == nil, "an IP address"},
		{"agent.stream_ports", portsValid, `ports such as "15101-15999"`},
		{"agent.script_timeout", a.ScriptTimeout > 0, "at least a second"},
		{"agent.health_check", optionalPath(a.HealthCheck), "an absolute path"},
		{"agent.health_interval", a.HealthInterval > 0, "at least a second"},
		{"agent.reboot_command", len(a.RebootCommand) > 0, "a program and its arguments"},
		{"agent.job_path", optionalPath(a.JobPath), "an absolute path"},
	}
}
