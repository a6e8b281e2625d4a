package stream

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// Inherited is what a task takes from its caller, as a child process would, apart from the environment.
type Inherited struct {
	Umask  int
	Limits []Limit
}

// Limit is one of the kernel's resource limits on a process.
type Limit struct {
	Resource   int
	Soft, Hard uint64
}

// inheritedLimits leaves out locked memory and the number of processes, which depend on the size of a node.
var inheritedLimits = []int{
	unix.RLIMIT_AS, unix.RLIMIT_CORE, unix.RLIMIT_CPU, unix.RLIMIT_DATA,
	unix.RLIMIT_FSIZE, unix.RLIMIT_NOFILE, unix.RLIMIT_RSS, unix.RLIMIT_STACK,
}

// ReadInherited returns the umask and the limits with which this process was started. It clears the umask for a moment,
// so no other goroutine may be creating files.
func ReadInherited() *Inherited {
	inherited := &Inherited{Umask: syscall.Umask(0)}
	syscall.Umask(inherited.Umask)

	// Go's runtime has raised the limit on open files. Only Exec puts the original back, even when it fails.
	var raised syscall.Rlimit
	if syscall.Getrlimit(unix.RLIMIT_NOFILE, &raised) == nil {
		// If this fails, only a command that starts very many tasks at once will notice.
		defer func() { _ = syscall.Setrlimit(unix.RLIMIT_NOFILE, &raised) }()
	}
	_ = syscall.Exec("", nil, nil)

	for _, resource := range inheritedLimits {
		var limit syscall.Rlimit
		if syscall.Getrlimit(resource, &limit) == nil {
			inherited.Limits = append(inherited.Limits, Limit{Resource: resource, Soft: limit.Cur, Hard: limit.Max})
		}
	}
	return inherited
}
