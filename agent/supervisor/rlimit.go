package supervisor

import (
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"purser/core/config"
	"purser/core/model/resource"
)

// rlimit is one resource limit of setrlimit(2). Its field names are in the JSON of NodeConfig.
type rlimit struct {
	Resource   int
	Soft, Hard uint64
}

// apply sets the limit on this process. If the hard limit cannot be raised, the current one stays.
func (l rlimit) apply() error {
	if syscall.Setrlimit(l.Resource, &syscall.Rlimit{Cur: l.Soft, Max: l.Hard}) == nil {
		return nil
	}
	var current syscall.Rlimit
	if err := syscall.Getrlimit(l.Resource, &current); err != nil {
		return err
	}
	return syscall.Setrlimit(l.Resource, &syscall.Rlimit{Cur: min(l.Soft, current.Max), Max: current.Max})
}

// rlimits returns the limits of the job's processes: the site's, the job's own, and systemd's defaults for the rest.
func (j *job) rlimits() []rlimit {
	var limits []rlimit
	site := j.Settings.Rlimits
	siteLimits := map[int]*config.Rlimit{
		unix.RLIMIT_MEMLOCK: site.Memlock,
		unix.RLIMIT_STACK:   site.Stack,
		unix.RLIMIT_CORE:    site.Core,
		unix.RLIMIT_NOFILE:  site.Nofile,
		unix.RLIMIT_NPROC:   site.Nproc,
	}
	for kind, limit := range siteLimits {
		if limit != nil {
			limits = append(limits, rlimit{kind, uint64(*limit), uint64(*limit)})
		}
	}
	if seconds := uint64(j.resourceAmount(resource.ProcessCPUTime)); seconds > 0 {
		// The kernel sends SIGXCPU at the soft limit, and SIGKILL at the hard one.
		limits = append(limits, rlimit{unix.RLIMIT_CPU, seconds, seconds + uint64(max(j.KillDelay, 1))})
	}
	sizeLimits := map[int]string{
		unix.RLIMIT_FSIZE: resource.FileSize,
		unix.RLIMIT_RSS:   resource.MemPerCore,
		unix.RLIMIT_AS:    resource.ProcessVMem,
	}
	for kind, name := range sizeLimits {
		if bytes := uint64(j.resourceAmount(name)); bytes > 0 {
			limits = append(limits, rlimit{kind, bytes, bytes})
		}
	}
	for _, fallback := range j.SystemdLimits {
		if indexOfLimit(limits, fallback.Resource) < 0 {
			limits = append(limits, fallback)
		}
	}
	return limits
}

// indexOfLimit returns the index of the limit on a resource, or -1.
func indexOfLimit(limits []rlimit, kind int) int {
	return slices.IndexFunc(limits, func(l rlimit) bool { return l.Resource == kind })
}
