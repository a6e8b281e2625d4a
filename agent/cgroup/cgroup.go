// Package cgroup confines a job with version 2 or version 1 of Linux's control
// groups. It works with the controllers that are there.
package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"purser/core/resource"
)

type controller string

const (
	memory  controller = "memory"
	cpuset  controller = "cpuset"
	freezer controller = "freezer"
	cpuacct controller = "cpuacct"
	devices controller = "devices"
)

// Group is one cgroup, in each hierarchy that has it. A nil Group confines nothing.
type Group struct {
	V2   bool                  `json:"v2,omitempty"`
	Dirs map[controller]string `json:"dirs"`
	// Scoped is true within a scope, which systemd clears away.
	Scoped bool `json:"scoped,omitempty"`
}

// Limits is what a job may use. Zero and empty mean no limit.
type Limits struct {
	CPUs resource.Set
	// Swap is what may be swapped out beyond Memory.
	Memory, Swap int64
	// Denied is the paths of character devices.
	Denied []string
}

func (g *Group) has(c controller) bool { return g != nil && g.Dirs[c] != "" }

// LimitsMemory tells whether the kernel enforces Limits.Memory.
func (g *Group) LimitsMemory() bool { return g.has(memory) }

// Pins tells whether the kernel enforces Limits.CPUs.
func (g *Group) Pins() bool { return g.has(cpuset) }

// FiltersDevices tells whether the kernel enforces Limits.Denied.
func (g *Group) FiltersDevices() bool { return g.has(devices) }

func (g *Group) dirs() []string {
	if g == nil {
		return nil
	}
	return slices.Compact(slices.Sorted(maps.Values(g.Dirs)))
}

func (g *Group) String() string {
	if g == nil {
		return "none; jobs are tracked by their supervisors"
	}
	return fmt.Sprintf("%s %v in %s", g.either("v2", "v1"), slices.Sorted(maps.Keys(g.Dirs)), g.dirs()[0])
}

func (g *Group) either(v2, v1 string) string {
	if g.V2 {
		return v2
	}
	return v1
}

// Child names a group below this one, without making it.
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

func write(dir, file, text string) error {
	f, err := os.OpenFile(filepath.Join(dir, file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}

// optional is for a file that some kernels lack, as they do without swap accounting.
func optional(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func read(dir, file string) string {
	if dir == "" {
		return ""
	}
	text, _ := os.ReadFile(filepath.Join(dir, file))
	return strings.TrimSpace(string(text))
}

// figure reads a file of one number or, given a key, a file of keys and numbers. It is zero if absent.
func figure(dir, file, key string) int64 {
	words := append([]string{""}, strings.Fields(read(dir, file))...)
	if i := slices.Index(words, key); i >= 0 && i+1 < len(words) {
		n, _ := strconv.ParseInt(words[i+1], 10, 64)
		return n
	}
	return 0
}

// Create makes a job's group, and its parent if need be.
func (g *Group) Create(limits Limits) (err error) {
	// A supervisor on its way out removes the parent if it is empty.
	for range 3 {
		if err = g.makeDirs(); err == nil {
			break
		}
	}
	if err == nil && g.Pins() && len(limits.CPUs) > 0 {
		err = write(g.Dirs[cpuset], "cpuset.cpus", limits.CPUs.String())
	}
	if err == nil && g.LimitsMemory() {
		err = g.limitMemory(limits)
	}
	if err == nil && g.FiltersDevices() && len(limits.Denied) > 0 {
		err = g.deny(limits.Denied)
	}
	return err
}

func (g *Group) makeDirs() (err error) {
	for _, dir := range g.dirs() {
		parents := []string{filepath.Dir(dir)}
		if filepath.Base(parents[0]) == UnbookedName {
			parents = []string{filepath.Dir(parents[0]), parents[0]}
		}
		for _, parent := range parents {
			err = cmp.Or(err, g.makeDir(parent, dir))
			for _, c := range []controller{memory, cpuset} {
				if g.V2 && g.has(c) {
					err = cmp.Or(err, write(parent, "cgroup.subtree_control", "+"+string(c)))
				}
			}
		}
		err = cmp.Or(err, g.makeDir(dir, dir))
	}
	return err
}

func (g *Group) makeDir(dir, forDir string) error {
	err := os.Mkdir(dir, 0o755)
	if errors.Is(err, fs.ErrExist) {
		err = nil
	} else if err == nil {
		err = os.Chmod(dir, 0o755) // Runtimes read their limits here, whatever the job's umask.
	}
	// A new cpuset of version 1 is empty, and takes no process.
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		if !g.V2 && forDir == g.Dirs[cpuset] && read(dir, file) == "" {
			err = cmp.Or(err, write(dir, file, read(filepath.Dir(dir), file)))
		}
	}
	return err
}

func (g *Group) limitMemory(limits Limits) error {
	dir, text := g.Dirs[memory], func(n int64) string { return strconv.FormatInt(n, 10) }
	switch {
	case limits.Memory == 0:
		return nil
	case g.V2:
		return errors.Join(write(dir, "memory.max", text(limits.Memory)), optional(write(dir, "memory.swap.max", text(limits.Swap))),
			optional(write(dir, "memory.oom.group", "1")))
	}
	return errors.Join(write(dir, "memory.limit_in_bytes", text(limits.Memory)), optional(write(dir, "memory.memsw.limit_in_bytes", text(limits.Memory+limits.Swap))))
}

// Add moves a process into the group.
func (g *Group) Add(pid int) (err error) {
	for _, dir := range g.dirs() {
		err = cmp.Or(err, write(dir, "cgroup.procs", strconv.Itoa(pid)))
	}
	return err
}

// PIDs lists the group's processes.
func (g *Group) PIDs() (pids []int) {
	if g == nil {
		return nil
	}
	for word := range strings.FieldsSeq(read(g.Dirs[controller(g.either("cpuacct", "memory"))], "cgroup.procs")) {
		if pid, _ := strconv.Atoi(word); pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Kill uses cgroup.kill where there is one, which no fork can outrun. Elsewhere the caller's signals must do.
func (g *Group) Kill() {
	if g != nil && g.V2 {
		_ = write(g.Dirs[cpuacct], "cgroup.kill", "1")
	}
}

// Freeze starts to stop or thaws every process, and tells whether the group has a freezer.
func (g *Group) Freeze(frozen bool) bool {
	switch {
	case g == nil:
		return false
	case g.V2:
		return write(g.Dirs[cpuacct], "cgroup.freeze", map[bool]string{true: "1", false: "0"}[frozen]) == nil
	}
	return g.has(freezer) && write(g.Dirs[freezer], "freezer.state", map[bool]string{true: "FROZEN", false: "THAWED"}[frozen]) == nil
}

// Frozen is true once every process has stopped.
func (g *Group) Frozen() bool {
	return g != nil && (figure(g.Dirs[cpuacct], "cgroup.events", "frozen") == 1 || read(g.Dirs[freezer], "freezer.state") == "FROZEN")
}

// CPUTime includes processes that have ended.
func (g *Group) CPUTime() (used time.Duration, known bool) {
	switch {
	case !g.has(cpuacct):
		return 0, false
	case g.V2:
		return time.Duration(figure(g.Dirs[cpuacct], "cpu.stat", "usage_usec")) * time.Microsecond, true
	}
	return time.Duration(figure(g.Dirs[cpuacct], "cpuacct.usage", "")), true
}

// Memory is what the group holds now, without file cache that the kernel could drop.
func (g *Group) Memory() (resident, swapped int64) {
	dir := g.Dirs[memory]
	if g.V2 {
		return figure(dir, "memory.stat", "anon") + max(figure(dir, "memory.stat", "shmem"), figure(dir, "memory.stat", "file_mapped")), figure(dir, "memory.swap.current", "")
	}
	return figure(dir, "memory.stat", "total_rss") + max(figure(dir, "memory.stat", "total_shmem"), figure(dir, "memory.stat", "total_mapped_file")), figure(dir, "memory.stat", "total_swap")
}

// OutOfMemory tells whether the kernel has killed a process of the group, and the most
// that the group held. That is zero on a kernel that does not keep it.
func (g *Group) OutOfMemory() (killed bool, peak int64) {
	if !g.has(memory) || figure(g.Dirs[memory], g.either("memory.events", "memory.oom_control"), "oom_kill") == 0 {
		return false, 0
	}
	return true, g.Peak()
}

// Peak is the most that the group has held, with file cache. It is zero on a kernel that does not keep it.
func (g *Group) Peak() int64 {
	return figure(g.Dirs[memory], g.either("memory.peak", "memory.max_usage_in_bytes"), "")
}

// Remove fails while the group has a process or a child. It may be repeated.
func (g *Group) Remove() (err error) {
	for _, dir := range g.dirs() {
		err = errors.Join(err, optional(os.Remove(dir)))
	}
	return err
}
