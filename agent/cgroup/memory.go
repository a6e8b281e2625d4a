package cgroup

import (
	"path/filepath"
	"strconv"
)

// UnbookedName is the name of the group, within the jobs' parent, for the jobs that book no memory.
const UnbookedName = "unbooked"

// Unbooked returns the parent of the jobs that book no memory, given the parent of the others. It lies within that,
// so that one limit covers both kinds. Without a memory controller, the two are the same.
func (g *Group) Unbooked() *Group {
	if !g.LimitsMemory() {
		return g
	}
	unbooked := &Group{V2: g.V2, Dirs: map[controller]string{}, Scoped: g.Scoped}
	for c, dir := range g.Dirs {
		if dir == g.Dirs[memory] {
			dir = filepath.Join(dir, UnbookedName)
		}
		unbooked.Dirs[c] = dir
	}
	return unbooked
}

func (g *Group) limitFile() string { return g.byVersion("memory.max", "memory.limit_in_bytes") }

// SetMemoryLimit limits the memory of all the groups below this one together, and makes the group if need be. If
// they already hold more, version 1 refuses and version 2 kills.
func (g *Group) SetMemoryLimit(bytes int64) error {
	dir := g.Dirs[memory]
	limit := strconv.FormatInt(bytes, 10)
	if readFile(dir, g.limitFile()) == limit {
		return nil
	}
	if err := g.makeDir(dir, dir == g.Dirs[cpuset]); err != nil {
		return err
	}
	if g.V2 {
		if err := writeFile(dir, "cgroup.subtree_control", "+memory"); err != nil {
			return err
		}
	}
	return writeFile(dir, g.limitFile(), limit)
}

// MemoryLimit returns what SetMemoryLimit has set. Without that, it returns zero or a huge number.
func (g *Group) MemoryLimit() int64 { return readNumber(g.Dirs[memory], g.limitFile(), "") }

// SharedMemory returns the bytes in the group that may outlast its processes, such as files in /dev/shm.
func (g *Group) SharedMemory() int64 {
	return readNumber(g.Dirs[memory], "memory.stat", g.byVersion("shmem", "total_shmem"))
}

// MemoryCeiling returns the lowest memory limit of the groups above this one, as a container has. It returns zero
// if there is none.
func (g *Group) MemoryCeiling() (lowest int64) {
	if !g.LimitsMemory() {
		return 0
	}
	for dir := filepath.Dir(g.Dirs[memory]); readFile(dir, g.limitFile()) != ""; dir = filepath.Dir(dir) {
		if limit := readNumber(dir, g.limitFile(), ""); limit > 0 && (lowest == 0 || limit < lowest) {
			lowest = limit
		}
	}
	return lowest
}

// Memory returns the bytes that the group holds now, without the file cache that the kernel could drop.
func (g *Group) Memory() (resident, swapped int64) {
	dir := g.Dirs[memory]
	stat := readFile(dir, "memory.stat")
	anonymous := parseNumber(stat, g.byVersion("anon", "total_rss"))
	// Shared memory that is mapped counts as both of these.
	shared := parseNumber(stat, g.byVersion("shmem", "total_shmem"))
	mapped := parseNumber(stat, g.byVersion("file_mapped", "total_mapped_file"))
	resident = anonymous + max(shared, mapped)
	if g.V2 {
		return resident, readNumber(dir, "memory.swap.current", "")
	}
	return resident, parseNumber(stat, "total_swap")
}

// OutOfMemory reports whether the kernel has killed a process of the group for lack of memory. If so, it also returns
// PeakMemory.
func (g *Group) OutOfMemory() (killed bool, peak int64) {
	if !g.has(memory) {
		return false, 0
	}
	if readNumber(g.Dirs[memory], g.byVersion("memory.events", "memory.oom_control"), "oom_kill") == 0 {
		return false, 0
	}
	return true, g.PeakMemory()
}

// PeakMemory returns the most bytes that the group has held, with file cache. It returns zero on a kernel that does
// not record that.
func (g *Group) PeakMemory() int64 {
	return readNumber(g.Dirs[memory], g.byVersion("memory.peak", "memory.max_usage_in_bytes"), "")
}
