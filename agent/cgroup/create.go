package cgroup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"purser/core/model/resource"
)

// Limits is what a job may use. Zero and empty mean no limit.
type Limits struct {
	CPUs resource.Set
	// Swap is what may be swapped out beyond Memory.
	Memory, Swap int64
	// Denied lists the paths of the character devices that the job may not open.
	Denied []string
}

// Create makes a job's group, and its parent if need be, and sets its limits.
func (g *Group) Create(limits Limits) (err error) {
	// Retry, because a supervisor that exits removes the parent if it is empty.
	for range 3 {
		err = g.makeDirs()
		if err == nil {
			break
		}
	}
	if err != nil {
		return err
	}
	if g.PinsCPUs() && len(limits.CPUs) > 0 {
		if err := writeFile(g.Dirs[cpuset], "cpuset.cpus", limits.CPUs.String()); err != nil {
			return err
		}
	}
	if g.LimitsMemory() {
		if err := g.limitMemory(limits); err != nil {
			return err
		}
	}
	if g.FiltersDevices() && len(limits.Denied) > 0 {
		return g.denyDevices(limits.Denied)
	}
	return nil
}

// makeDirs makes the group in each hierarchy, with the one or two groups of Purser's above it.
func (g *Group) makeDirs() error {
	for _, dir := range g.dirs() {
		isCpuset := dir == g.Dirs[cpuset]
		parents := []string{filepath.Dir(dir)}
		if filepath.Base(parents[0]) == UnbookedName {
			parents = []string{filepath.Dir(parents[0]), parents[0]}
		}
		for _, parent := range parents {
			if err := g.makeDir(parent, isCpuset); err != nil {
				return err
			}
			if err := g.enableControllers(parent); err != nil {
				return err
			}
		}
		if err := g.makeDir(dir, isCpuset); err != nil {
			return err
		}
	}
	return nil
}

// enableControllers lets the children of a version 2 directory use the group's controllers.
func (g *Group) enableControllers(dir string) error {
	for _, c := range []controller{memory, cpuset} {
		if !g.V2 || !g.has(c) {
			continue
		}
		if err := writeFile(dir, "cgroup.subtree_control", "+"+string(c)); err != nil {
			return err
		}
	}
	return nil
}

// makeDir makes one directory, unless it exists. isCpuset says that it is in the hierarchy of the cpuset controller.
func (g *Group) makeDir(dir string, isCpuset bool) error {
	err := os.Mkdir(dir, 0o755)
	if err == nil {
		err = os.Chmod(dir, 0o755) // Language runtimes read their limits here, whatever the job's umask.
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if g.V2 || !isCpuset {
		return nil
	}
	// A new cpuset of version 1 is empty, and takes no process until it has CPUs and memory nodes.
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		if readFile(dir, file) != "" {
			continue
		}
		if err := writeFile(dir, file, readFile(filepath.Dir(dir), file)); err != nil {
			return err
		}
	}
	return nil
}

func (g *Group) limitMemory(limits Limits) error {
	dir := g.Dirs[memory]
	text := func(n int64) string { return strconv.FormatInt(n, 10) }
	switch {
	case limits.Memory == 0:
		return nil
	case g.V2:
		return errors.Join(
			writeFile(dir, "memory.max", text(limits.Memory)),
			ignoreMissing(writeFile(dir, "memory.swap.max", text(limits.Swap))),
			ignoreMissing(writeFile(dir, "memory.oom.group", "1")),
		)
	}
	return errors.Join(
		writeFile(dir, "memory.limit_in_bytes", text(limits.Memory)),
		ignoreMissing(writeFile(dir, "memory.memsw.limit_in_bytes", text(limits.Memory+limits.Swap))),
	)
}
