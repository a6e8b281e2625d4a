package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Locate finds where this process can put jobs, in a parent group with the given
// name. mode is agent.cgroups. The result is nil if that is "off", or is "auto" and nothing works.
// Under systemd, the process moves into a delegated scope.
func Locate(mode, name string) (*Group, error) {
	inScope, scopeErr := enterScope(name)
	if mode == "off" {
		return nil, nil
	}
	own, err := ownDirs()
	if err != nil {
		return nil, err
	}
	v1, v2 := locateV1(own, name, inScope), locateV2(own[""], name, inScope)
	switch {
	case mode == "v1" && v1 == nil, mode == "v2" && v2 == nil:
		return nil, errors.Join(fmt.Errorf("agent.cgroups is %q, and this process cannot make such a cgroup", mode), scopeErr)
	case mode == "v1" || mode == "auto" && v1 != nil:
		// A controller belongs to one version only, so v2 has no memory controller here.
		return v1, nil
	}
	return v2, nil
}

// ownDirs gives this process's directory for each v1 controller, and for v2 under "".
func ownDirs() (map[controller]string, error) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	mounts, mountErr := os.ReadFile("/proc/self/mountinfo")
	paths, dirs := map[string]string{}, map[controller]string{}
	for line := range strings.Lines(string(memberships)) {
		if fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); len(fields) == 3 {
			for name := range strings.SplitSeq(fields[1], ",") {
				paths[name] = fields[2]
			}
		}
	}
	for line := range strings.Lines(string(mounts)) {
		const root, mountPoint, kind, options = 3, 4, 0, 2
		left, right, _ := strings.Cut(line, " - ")
		mount, source := strings.Fields(left), strings.Fields(right)
		if len(source) <= options || source[kind] != "cgroup" && source[kind] != "cgroup2" {
			continue
		}
		names := []string{""}
		if source[kind] == "cgroup" {
			names = strings.Split(source[options], ",")
		}
		for _, name := range names {
			if below, err := filepath.Rel(mount[root], paths[name]); err == nil && filepath.IsLocal(below) {
				dirs[controller(name)] = filepath.Join(mount[mountPoint], below)
			}
		}
	}
	return dirs, errors.Join(err, mountErr)
}

func writable(dir string) bool { return dir != "" && unix.Access(dir, unix.W_OK) == nil }

// above is the scope itself for a process in its leaf.
func above(dir string, inScope bool) string {
	if inScope && filepath.Base(dir) == supervisorsLeaf {
		return filepath.Dir(dir)
	}
	return dir
}

func locateV1(own map[controller]string, name string, inScope bool) *Group {
	parent := &Group{Dirs: map[controller]string{}, Scoped: inScope}
	for _, c := range []controller{memory, cpuset, freezer, cpuacct, devices} {
		if dir := above(own[c], inScope); writable(dir) {
			parent.Dirs[c] = filepath.Join(dir, name)
		}
	}
	if !parent.has(memory) {
		return nil
	}
	return parent
}

func locateV2(own, name string, inScope bool) *Group {
	if own = above(own, inScope); !writable(own) {
		return nil
	}
	dir := filepath.Join(own, name)
	parent := &Group{V2: true, Dirs: map[controller]string{cpuacct: dir}, Scoped: inScope}
	if os.Geteuid() == 0 {
		parent.Dirs[devices] = dir
	}
	offered, _ := os.ReadFile(filepath.Join(own, "cgroup.controllers"))
	for _, c := range []controller{memory, cpuset} {
		// This fails if the group has processes of its own. Jobs then do without.
		if slices.Contains(strings.Fields(string(offered)), string(c)) && write(own, "cgroup.subtree_control", "+"+string(c)) == nil {
			parent.Dirs[c] = dir
		}
	}
	return parent
}
