package system

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"purser/core/platform/syncx"
)

// Children starts processes and reaps every descendant of this process, orphans included. A process that uses it must
// start no child in any other way.
type Children struct {
	// Changed is notified after any child has been reaped.
	Changed syncx.Notifier

	mu      sync.Mutex
	waiters map[int]chan syscall.WaitStatus
	usage   Usage
}

// Usage is the resource usage of reaped processes. PeakRSS is that of the largest one, in bytes.
type Usage struct {
	CPU     time.Duration
	PeakRSS int64
}

// Child is a process that Children has started. Exited delivers its wait status once.
type Child struct {
	PID    int
	Exited <-chan syscall.WaitStatus
}

// AdoptChildren makes this process the parent of any descendant that loses its own.
func AdoptChildren() (*Children, error) {
	c := &Children{Changed: syncx.NewNotifier(), waiters: map[int]chan syscall.WaitStatus{}}
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)
	go func() {
		for range exits {
			c.AnyLeft()
		}
	}()
	return c, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// Start starts a program as a child, and does not wait for it.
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

// AnyLeft reaps the processes that have exited, and tells whether any descendant is left. Every descendant has a child
// of this process above it, so none is left once the kernel reports that there are no children.
func (c *Children) AnyLeft() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		var status syscall.WaitStatus
		var usage syscall.Rusage
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WALL, &usage)
		if pid <= 0 {
			return !errors.Is(err, syscall.ECHILD)
		}
		c.usage.CPU += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		c.usage.PeakRSS = max(c.usage.PeakRSS, usage.Maxrss<<10)
		if exited := c.waiters[pid]; exited != nil {
			exited <- status
			delete(c.waiters, pid)
		}
		c.Changed.Notify()
	}
}

// Usage returns the usage of the processes that were reaped since the last call of TakeUsage.
func (c *Children) Usage() Usage {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.usage
}

// TakeUsage returns the same as Usage, and resets the count.
func (c *Children) TakeUsage() Usage {
	c.mu.Lock()
	defer c.mu.Unlock()
	used := c.usage
	c.usage = Usage{}
	return used
}

// Await waits for every descendant to end, and tells whether they did so within the limit.
func (c *Children) Await(limit time.Duration) bool {
	timeout := time.After(limit)
	for c.AnyLeft() {
		select {
		case <-c.Changed:
		case <-timeout:
			return !c.AnyLeft()
		}
	}
	return true
}

// KillAll kills every descendant, and returns when none is left.
func (c *Children) KillAll() {
	for wait := 10 * time.Millisecond; c.AnyLeft(); wait = min(2*wait, time.Second) {
		Signal(Descendants(os.Getpid()), unix.SIGKILL)
		c.Await(wait)
	}
}

// ShellStatus converts a wait status to what a shell gives in $?: the exit code, or 128 plus the signal.
func ShellStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
