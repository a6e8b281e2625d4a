package system

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Children reaps everything below this process, orphans included. A process
// that has one must start no child in any other way.
type Children struct {
	// Changed is raised after any child has been reaped.
	Changed Wake

	mu      sync.Mutex
	waiters map[int]chan syscall.WaitStatus
	used    Used
}

// AbortSignal makes a supervisor kill its job, clear up and exit.
const AbortSignal = unix.SIGPWR

// Used is what reaped processes consumed. PeakRSS is the largest one's, in bytes.
type Used struct {
	CPU     time.Duration
	PeakRSS int64
}

// Child is a process that Children started. Exited gives one value.
type Child struct {
	PID    int
	Exited <-chan syscall.WaitStatus
}

// AdoptChildren makes this process the parent of any descendant that loses its own.
func AdoptChildren() (*Children, error) {
	c := &Children{Changed: NewWake(), waiters: map[int]chan syscall.WaitStatus{}}
	deaths := make(chan os.Signal, 1)
	signal.Notify(deaths, unix.SIGCHLD)
	go func() {
		for range deaths {
			c.Remain()
		}
	}()
	return c, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// Start runs a program.
func (c *Children) Start(path string, argv []string, attributes *os.ProcAttr) (Child, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	process, err := os.StartProcess(path, argv, attributes)
	if err != nil {
		return Child{}, err
	}
	exited := make(chan syscall.WaitStatus, 1)
	c.waiters[process.Pid] = exited
	child := Child{process.Pid, exited}
	return child, process.Release()
}

// Remain reaps the dead, and tells whether any descendant is left. Every
// descendant has a child of this process above it, so the kernel's word is proof.
func (c *Children) Remain() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		var status syscall.WaitStatus
		var usage syscall.Rusage
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WALL, &usage)
		if pid <= 0 {
			return !errors.Is(err, syscall.ECHILD)
		}
		c.used.CPU += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		c.used.PeakRSS = max(c.used.PeakRSS, usage.Maxrss<<10)
		if exited := c.waiters[pid]; exited != nil {
			exited <- status
			delete(c.waiters, pid)
		}
		c.Changed.Raise()
	}
}

// Used is what has been counted since the last TakeUsed.
func (c *Children) Used() Used {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.used
}

// TakeUsed returns what has been counted since the last call.
func (c *Children) TakeUsed() Used {
	c.mu.Lock()
	defer c.mu.Unlock()
	used := c.used
	c.used = Used{}
	return used
}

// Await tells whether every descendant ended within some time.
func (c *Children) Await(patience time.Duration) bool {
	timeout := time.After(patience)
	for c.Remain() {
		select {
		case <-c.Changed:
		case <-timeout:
			return !c.Remain()
		}
	}
	return true
}

// KillAll returns when no descendant is left.
func (c *Children) KillAll() {
	for wait := 10 * time.Millisecond; c.Remain(); wait = min(2*wait, time.Second) {
		Signal(Descendants(os.Getpid()), unix.SIGKILL)
		c.Await(wait)
	}
}

// ShellStatus is a wait status as a shell would give it.
func ShellStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
