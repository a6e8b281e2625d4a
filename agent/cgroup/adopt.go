package cgroup

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// systemdMounts is the directory in which systemd mounts each hierarchy of version 1.
const systemdMounts = "/sys/fs/cgroup"

// Adopt is like Add, for a process that belongs to another of systemd's units, such as an ssh login.
//
// Under version 1, systemd learns a process's unit from a hierarchy of its own. At a reload it moves each process back
// to its unit's groups in the other hierarchies. So the process joins the jobs' scope in every hierarchy that has it.
func (g *Group) Adopt(pid int) error {
	if g != nil && !g.V2 {
		if err := joinScope(systemdMounts, g.Dirs[memory], pid); err != nil {
			return err
		}
	}
	return g.Add(pid)
}

// joinScope moves a process into the supervisorsLeaf of the scope that contains dir, in each hierarchy under mounts
// that has such a leaf. It does nothing if dir is in no scope.
func joinScope(mounts, dir string, pid int) error {
	// A unit has the same path in all hierarchies.
	_, path, _ := strings.Cut(strings.TrimPrefix(dir, mounts+"/"), "/")
	end := strings.LastIndex(path, ".scope/")
	if end < 0 {
		return nil
	}
	scope := path[:end] + ".scope"
	hierarchies, err := os.ReadDir(mounts)
	for _, hierarchy := range hierarchies {
		// Some entries are links to others.
		if !hierarchy.IsDir() {
			continue
		}
		leaf := filepath.Join(mounts, hierarchy.Name(), scope, supervisorsLeaf)
		err = errors.Join(err, ignoreMissing(writeFile(leaf, "cgroup.procs", strconv.Itoa(pid))))
	}
	return err
}
