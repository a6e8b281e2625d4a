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

// leastLimits has the least that a job gets unless the site says otherwise. Each is the larger of what OpenPBS and
// TORQUE give. InfiniBand needs the locked memory.
var leastLimits = map[int]uint64{
	unix.RLIMIT_MEMLOCK: uint64(config.Unlimited),
	unix.RLIMIT_STACK:   uint64(config.Unlimited),
	unix.RLIMIT_NOFILE:  32768,
}

// raised returns the limit, or that of leastLimits where that is higher.
func (l rlimit) raised() rlimit {
	least := leastLimits[l.Resource]
	return rlimit{l.Resource, max(l.Soft, least), max(l.Hard, least)}
}

// raiseOwnLimits raises the supervisor's limits to leastLimits, as far as it may. Its jobs inherit them, so a job
// with no other limit needs no helper to start. Go's threads do not take their size from the limit on the stack.
func raiseOwnLimits() {
	// The Go runtime raises the limit on open files. Even an Exec that fails restores it.
	_ = syscall.Exec("", nil, nil)
	for kind := range leastLimits {
		var own syscall.Rlimit
		if syscall.Getrlimit(kind, &own) == nil {
			_ = rlimit{kind, own.Cur, own.Max}.raised().apply() // It stops at a hard limit that cannot be raised.
		}
	}
}

// threadStackSize returns the default of OMP_STACKSIZE. A thread's stack is as large as the limit on the stack, but
// glibc gives it only 2 MB if there is no limit. That is less than it has under TORQUE, or in a login session.
func (j *job) threadStackSize() (size string, ok bool) {
	if stack := j.Settings.Rlimits.Stack; stack != nil && *stack != config.Unlimited {
		return "", false
	}
	if j.resourceAmount(resource.ProcessVMem) > 0 {
		// Stacks count against pvmem even while they are unused. This is what TORQUE gives.
		return "12M", true
	}
	// This is what LLVM's threads take when there is no limit, as under OpenPBS.
	return "64M", true
}

// rlimits returns the limits of the job's processes: the site's, the job's own, and for the rest systemd's defaults,
// raised to leastLimits.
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
			limits = append(limits, fallback.raised())
		}
	}
	return limits
}

// indexOfLimit returns the index of the limit on a resource, or -1.
func indexOfLimit(limits []rlimit, kind int) int {
	return slices.IndexFunc(limits, func(l rlimit) bool { return l.Resource == kind })
}
