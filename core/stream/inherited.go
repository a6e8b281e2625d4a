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

// Limit is one of the kernel's limits on a process.
type Limit struct {
	Resource   int
	Soft, Hard uint64
}

// inheritedLimits leaves out locked memory and the number of processes, which depend on the size of a node.
var inheritedLimits = []int{
	unix.RLIMIT_AS, unix.RLIMIT_CORE, unix.RLIMIT_CPU, unix.RLIMIT_DATA,
	unix.RLIMIT_FSIZE, unix.RLIMIT_NOFILE, unix.RLIMIT_RSS, unix.RLIMIT_STACK,
}

// ReadInherited describes this process as it was started. No other goroutine may be creating files.
func ReadInherited() *Inherited {
	inherited := &Inherited{Umask: syscall.Umask(0)}
	syscall.Umask(inherited.Umask)

	// The runtime has raised the limit on open files, and even an Exec that fails puts the old one back.
	var raised syscall.Rlimit
	if syscall.Getrlimit(unix.RLIMIT_NOFILE, &raised) == nil {
		defer func() { _ = syscall.Setrlimit(unix.RLIMIT_NOFILE, &raised) }() // Only many tasks at once need it.
	}
	_ = syscall.Exec("", nil, nil)

	for _, resource := range inheritedLimits {
		var limit syscall.Rlimit
		if syscall.Getrlimit(resource, &limit) == nil {
			inherited.Limits = append(inherited.Limits, Limit{resource, limit.Cur, limit.Max})
		}
	}
	return inherited
}
