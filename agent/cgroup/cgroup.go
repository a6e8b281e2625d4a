// Package cgroup confines jobs with Linux's control groups. It supports version 2 and version 1, and uses whichever
// controllers are available.
package cgroup

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// controller is the kernel's name for one kind of control.
type controller string

const (
	memory  controller = "memory"
	cpuset  controller = "cpuset"
	freezer controller = "freezer"
	cpuacct controller = "cpuacct"
	devices controller = "devices"
)

// Group is one cgroup, in each hierarchy that has it. A nil Group confines nothing. Only the methods that measure
// or set amounts of memory need a group for which LimitsMemory is true. A Group's JSON is part of a run's record.
type Group struct {
	V2 bool `json:"v2,omitempty"`
	// Dirs has the group's directory for each controller that it can use. Under version 2 they are all the same,
	// and cpuacct is always present.
	Dirs map[controller]string `json:"dirs"`
	// Scoped is true within a systemd scope, which systemd removes by itself.
	Scoped bool `json:"scoped,omitempty"`
}

func (g *Group) has(c controller) bool { return g != nil && g.Dirs[c] != "" }

// LimitsMemory reports whether the kernel enforces Limits.Memory.
func (g *Group) LimitsMemory() bool { return g.has(memory) }

// PinsCPUs reports whether the kernel enforces Limits.CPUs.
func (g *Group) PinsCPUs() bool { return g.has(cpuset) }

// FiltersDevices reports whether the kernel enforces Limits.Denied.
func (g *Group) FiltersDevices() bool { return g.has(devices) }

// dirs returns the group's distinct directories, in order.
func (g *Group) dirs() []string {
	if g == nil {
		return nil
	}
	return slices.Compact(slices.Sorted(maps.Values(g.Dirs)))
}

// String describes the group for the log and the node's status.
func (g *Group) String() string {
	if g == nil {
		return "none; jobs are tracked by their supervisors"
	}
	return fmt.Sprintf("%s %v in %s", g.byVersion("v2", "v1"), slices.Sorted(maps.Keys(g.Dirs)), g.dirs()[0])
}

// byVersion returns the one of two texts that is for the group's version.
func (g *Group) byVersion(v2, v1 string) string {
	if g.V2 {
		return v2
	}
	return v1
}

// Child returns a group below this one, without making it.
func (g *Group) Child(name string) *Group {
	if g == nil {
		return nil
	}
	child := &Group{V2: g.V2, Dirs: map[controller]string{}}
	for c, dir := range g.Dirs {
		child.Dirs[c] = filepath.Join(dir, name)
	}
	return child
}

// Children lists the names of the groups below this one.
func (g *Group) Children() (names []string) {
	for _, dir := range g.dirs() {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if entry.IsDir() && !slices.Contains(names, entry.Name()) {
				names = append(names, entry.Name())
			}
		}
	}
	return names
}

// Add moves a process into the group. It tries every hierarchy, and returns the first error.
func (g *Group) Add(pid int) error {
	var firstErr error
	for _, dir := range g.dirs() {
		err := writeFile(dir, "cgroup.procs", strconv.Itoa(pid))
		if firstErr == nil {
			firstErr = err
		}
	}
	return firstErr
}

// PIDs returns the ids of the group's processes.
func (g *Group) PIDs() (pids []int) {
	if g == nil {
		return nil
	}
	dir := g.byVersion(g.Dirs[cpuacct], g.Dirs[memory])
	for word := range strings.FieldsSeq(readFile(dir, "cgroup.procs")) {
		if pid, _ := strconv.Atoi(word); pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Kill kills the group's processes through cgroup.kill, which no fork can outrun. Where there is no such file it
// does nothing, so the caller must send signals as well.
func (g *Group) Kill() {
	if g != nil && g.V2 {
		_ = writeFile(g.Dirs[cpuacct], "cgroup.kill", "1")
	}
}

// Freeze starts to stop every process of the group, or thaws them. It returns false if the group has no freezer.
func (g *Group) Freeze(frozen bool) bool {
	if g == nil {
		return false
	}
	state := g.byVersion("0", "THAWED")
	if frozen {
		state = g.byVersion("1", "FROZEN")
	}
	if g.V2 {
		return writeFile(g.Dirs[cpuacct], "cgroup.freeze", state) == nil
	}
	return g.has(freezer) && writeFile(g.Dirs[freezer], "freezer.state", state) == nil
}

// Frozen reports whether every process of the group has stopped.
func (g *Group) Frozen() bool {
	switch {
	case g == nil:
		return false
	case g.V2:
		return readNumber(g.Dirs[cpuacct], "cgroup.events", "frozen") == 1
	}
	return readFile(g.Dirs[freezer], "freezer.state") == "FROZEN"
}

// CPUTime returns the CPU time of the group's processes, including those that have ended.
func (g *Group) CPUTime() (used time.Duration, known bool) {
	switch {
	case !g.has(cpuacct):
		return 0, false
	case g.V2:
		return time.Duration(readNumber(g.Dirs[cpuacct], "cpu.stat", "usage_usec")) * time.Microsecond, true
	}
	return time.Duration(readNumber(g.Dirs[cpuacct], "cpuacct.usage", "")), true
}

// Remove removes the group. It fails while the group has a process or a child, and may be repeated.
func (g *Group) Remove() (err error) {
	for _, dir := range g.dirs() {
		err = errors.Join(err, ignoreMissing(os.Remove(dir)))
	}
	return err
}
