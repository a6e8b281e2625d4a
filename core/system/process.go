package system

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Process is a live process.
type Process struct {
	PID, Parent, Session int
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
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if process, alive := parseStat(pid, stat); alive {
			processes = append(processes, process)
		}
	}
	return processes
}

// parseStat starts after the last parenthesis, because a process may have any name.
func parseStat(pid int, stat []byte) (Process, bool) {
	const state, parent, session, threads = 0, 1, 3, 17
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	// A process whose first thread has exited looks like a zombie while the others run.
	if len(fields) <= threads || fields[state] == "Z" && fields[threads] == "1" {
		return Process{}, false
	}
	process := Process{PID: pid}
	process.Parent, _ = strconv.Atoi(fields[parent])
	process.Session, _ = strconv.Atoi(fields[session])
	return process, true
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

// Signal ignores processes that have gone.
func Signal(processes []Process, signal unix.Signal) {
	for _, process := range processes {
		_ = unix.Kill(process.PID, signal)
	}
}
