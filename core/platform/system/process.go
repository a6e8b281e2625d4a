package system

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Process is a live process.
type Process struct {
	PID, Parent, Session int
	Name                 string
	// State is the kernel's letter, such as D for uninterruptible.
	State string
	RSS   int64
	// Exiting is true once it has given up its memory, and so will run no more code of its own.
	Exiting bool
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

// FindProcess describes a process, and tells whether it is alive. The file status needs no lock of the process.
func FindProcess(pid int) (Process, bool) {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	// The kernel escapes any line break in the process's name.
	text := "\n" + string(status)
	field := func(name string) string {
		_, rest, _ := strings.Cut(text, "\n"+name+":\t")
		value, _, _ := strings.Cut(rest, "\n")
		return value
	}
	number := func(name string) int {
		for word := range strings.FieldsSeq(field(name)) {
			n, _ := strconv.Atoi(word)
			return n
		}
		return 0
	}
	state, _, _ := strings.Cut(field("State"), " ")
	hasOneThread := number("Threads") <= 1
	// A process whose first thread has exited looks like a zombie while the others run.
	if state == "" || state == "Z" && hasOneThread {
		return Process{}, false
	}
	return Process{
		PID:     pid,
		Parent:  number("PPid"),
		Session: number("NSsid"),
		State:   state,
		Name:    field("Name"),
		RSS:     int64(number("VmRSS")) << 10,
		Exiting: hasOneThread && field("VmRSS") == "",
	}, true
}

// blockedReads has the paths for which a call of Process.read has not returned.
var blockedReads sync.Map

// read returns one of the process's files in /proc. Those that need a lock of the process block while it waits for a
// file server with that lock held. read then gives up, and does not try again until the first attempt has returned.
func (p Process) read(name string) ([]byte, error) {
	const timeout = 5 * time.Second
	path := "/proc/" + strconv.Itoa(p.PID) + "/" + name
	if _, blocked := blockedReads.Load(path); blocked {
		return nil, os.ErrDeadlineExceeded
	}
	var text []byte
	var err error
	done := make(chan struct{})
	go func() {
		text, err = os.ReadFile(path)
		close(done)
	}()
	select {
	case <-done:
		return text, err
	case <-time.After(timeout):
	}
	blockedReads.Store(path, true)
	go func() {
		<-done
		blockedReads.Delete(path)
	}()
	return nil, os.ErrDeadlineExceeded
}

// CPU returns the CPU time of the process, and of the children that it has waited for. It is zero if it cannot be read.
func (p Process) CPU() (cpu time.Duration) {
	// These are positions in /proc/PID/stat, counted from the field after the name.
	const firstTime, lastTime = 11, 14
	const tick = 10 * time.Millisecond
	stat, _ := p.read("stat")
	// A process may have any name, so the fields start after the last parenthesis.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= lastTime {
		return 0
	}
	for _, field := range fields[firstTime : lastTime+1] {
		ticks, _ := strconv.Atoi(field)
		cpu += time.Duration(ticks) * tick
	}
	return cpu
}

// PSS returns the proportional set size, in which each page is divided among the processes that share it. It is
// slow to read.
func (p Process) PSS() int64 {
	rollup, err := p.read("smaps_rollup")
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
	environment, _ := p.read("environ")
	return slices.Contains(strings.Split(string(environment), "\x00"), entry)
}

// Signal sends a signal to each process, and ignores those that have ended.
func Signal(processes []Process, signal unix.Signal) {
	for _, process := range processes {
		_ = unix.Kill(process.PID, signal)
	}
}
