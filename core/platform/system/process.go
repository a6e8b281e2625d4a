package system

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Process is a live process.
type Process struct {
	PID, Parent, Session int
	Name                 string
	// State is the kernel's letter, such as D for uninterruptible.
	State string
	// CPU includes the children that it has waited for.
	CPU time.Duration
	RSS int64
}

// Processes lists what /proc shows, without zombies.
func Processes() []Process {
	entries, _ := os.ReadDir("/proc")
	var processes []Process
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if process, alive := FindProcess(pid); alive {
			processes = append(processes, process)
		}
	}
	return processes
}

// FindProcess describes a process, and tells whether it is alive.
func FindProcess(pid int) (Process, bool) {
	// These are positions in /proc/PID/stat, counted from the field after the name.
	const (
		state     = 0
		parent    = 1
		session   = 3
		firstTime = 11
		threads   = 17
		rss       = 21
	)
	const tick = 10 * time.Millisecond
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// A process may have any name, so the fields start after the last parenthesis.
	nameEnd := bytes.LastIndexByte(stat, ')')
	fields := strings.Fields(string(stat[nameEnd+1:]))
	// A process whose first thread has exited looks like a zombie while the others run.
	if len(fields) <= rss || fields[state] == "Z" && fields[threads] == "1" {
		return Process{}, false
	}
	number := func(field int) int {
		n, _ := strconv.Atoi(fields[field])
		return n
	}
	return Process{
		PID:     pid,
		Parent:  number(parent),
		Session: number(session),
		State:   fields[state],
		Name:    string(stat[bytes.IndexByte(stat, '(')+1 : nameEnd]),
		CPU:     time.Duration(number(firstTime)+number(firstTime+1)+number(firstTime+2)+number(firstTime+3)) * tick,
		RSS:     int64(number(rss)) * int64(os.Getpagesize()),
	}, true
}

// PSS returns the proportional set size, in which each page is divided among the processes that share it. It is
// slow to read.
func (p Process) PSS() int64 {
	rollup, err := os.ReadFile("/proc/" + strconv.Itoa(p.PID) + "/smaps_rollup")
	if errors.Is(err, os.ErrPermission) {
		return p.RSS
	}
	var kilobytes int64
	_, figures, _ := strings.Cut(string(rollup), "\nPss:")
	_, _ = fmt.Sscan(figures, &kilobytes) // A process that has ended counts as zero.
	return kilobytes << 10
}

// Descendants lists every process below one, parents first.
func Descendants(pid int) []Process {
	children := map[int][]Process{}
	for _, process := range Processes() {
		children[process.Parent] = append(children[process.Parent], process)
	}
	found := children[pid]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].PID]...)
		delete(children, found[i].PID)
	}
	return found
}

// HasVariable tells whether the process was started with NAME=VALUE in its environment.
func (p Process) HasVariable(entry string) bool {
	environment, _ := os.ReadFile("/proc/" + strconv.Itoa(p.PID) + "/environ")
	return slices.Contains(strings.Split(string(environment), "\x00"), entry)
}

// Signal sends a signal to each process, and ignores those that have ended.
func Signal(processes []Process, signal unix.Signal) {
	for _, process := range processes {
		_ = unix.Kill(process.PID, signal)
	}
}
