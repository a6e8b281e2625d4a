package cgroup

import (
	"path/filepath"
	"strconv"
)

// UnbookedName is the child of the jobs' parent that has the jobs which book no memory.
const UnbookedName = "unbooked"

// Unbooked names the parent of the jobs that book no memory, given that of the others. It lies within that,
// so that one limit covers both kinds. Without a memory controller they are one.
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

func (g *Group) limitFile() string { return g.either("memory.max", "memory.limit_in_bytes") }

// Bound limits the memory of all the groups below this one together, and makes it if need be.
// If they hold more, version 1 refuses and version 2 kills.
func (g *Group) Bound(bytes int64) error {
	dir, limit := g.Dirs[memory], strconv.FormatInt(bytes, 10)
	if read(dir, g.limitFile()) == limit {
		return nil
	}
	if err := g.makeDir(dir, dir); err != nil {
		return err
	}
	if g.V2 {
		if err := write(dir, "cgroup.subtree_control", "+memory"); err != nil {
			return err
		}
	}
	return write(dir, g.limitFile(), limit)
}

// Limit is what Bound has set. Without that, it is zero or huge.
func (g *Group) Limit() int64 { return figure(g.Dirs[memory], g.limitFile(), "") }

// SharedMemory is what the group holds that may outlast its processes, such as files in /dev/shm.
func (g *Group) SharedMemory() int64 {
	return figure(g.Dirs[memory], "memory.stat", g.either("shmem", "total_shmem"))
}

// Ceiling is the lowest limit on memory of the groups above this one, as in a container. It is zero if there is none.
func (g *Group) Ceiling() (lowest int64) {
	if !g.LimitsMemory() {
		return 0
	}
	for dir := filepath.Dir(g.Dirs[memory]); read(dir, g.limitFile()) != ""; dir = filepath.Dir(dir) {
		if limit := figure(dir, g.limitFile(), ""); limit > 0 && (lowest == 0 || limit < lowest) {
			lowest = limit
		}
	}
	return lowest
}
