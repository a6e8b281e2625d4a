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

// Locate returns the group, with the given name, under which this process can put jobs. It does not make the group.
// mode is agent.cgroups. The result is nil if that is "off", or if it is "auto" and no version works. Under systemd,
// the process first moves into a delegated scope.
func Locate(mode, name string) (*Group, error) {
	inScope, scopeErr := enterScope(name)
	if mode == "off" {
		return nil, nil
	}
	own, err := ownDirs()
	if err != nil {
		return nil, err
	}
	v1 := locateV1(own, name, inScope)
	v2 := locateV2(own[unified], name, inScope)
	switch {
	case mode == "v1" && v1 == nil, mode == "v2" && v2 == nil:
		err := fmt.Errorf("agent.cgroups is %q, and this process cannot make such a cgroup", mode)
		return nil, errors.Join(err, scopeErr)
	case mode == "v1" || mode == "auto" && v1 != nil:
		// A controller belongs to one version only, so version 2 has no memory controller here.
		return v1, nil
	}
	return v2, nil
}

// unified stands for the one hierarchy of version 2, which /proc/self/cgroup lists without a controller.
const unified controller = ""

// ownDirs returns the directory of this process's cgroup for each controller of version 1, and for unified.
func ownDirs() (map[controller]string, error) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	mounts, mountErr := os.ReadFile("/proc/self/mountinfo")
	return parseOwnDirs(string(memberships), string(mounts)), errors.Join(err, mountErr)
}

// parseOwnDirs takes the contents of /proc/self/cgroup and /proc/self/mountinfo.
func parseOwnDirs(memberships, mounts string) map[controller]string {
	paths := map[string]string{}
	for line := range strings.Lines(memberships) {
		// A line is ID:CONTROLLERS:PATH.
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(fields) != 3 {
			continue
		}
		for name := range strings.SplitSeq(fields[1], ",") {
			paths[name] = fields[2]
		}
	}
	dirs := map[controller]string{}
	for line := range strings.Lines(mounts) {
		// A line is "ID PARENT DEVICE ROOT MOUNTPOINT ... - TYPE SOURCE OPTIONS".
		const root, mountPoint = 3, 4
		const fsType, options = 0, 2
		left, right, _ := strings.Cut(line, " - ")
		mount := strings.Fields(left)
		source := strings.Fields(right)
		if len(source) <= options {
			continue
		}
		var names []string
		switch source[fsType] {
		case "cgroup":
			names = strings.Split(source[options], ",")
		case "cgroup2":
			names = []string{string(unified)}
		}
		for _, name := range names {
			// In a container, a mount may show only a part of the hierarchy.
			below, err := filepath.Rel(mount[root], paths[name])
			if err == nil && filepath.IsLocal(below) {
				dirs[controller(name)] = filepath.Join(mount[mountPoint], below)
			}
		}
	}
	return dirs
}

func writable(dir string) bool { return dir != "" && unix.Access(dir, unix.W_OK) == nil }

// scopeDir returns the scope's own directory if dir is its supervisorsLeaf, and otherwise dir.
func scopeDir(dir string, inScope bool) string {
	if inScope && filepath.Base(dir) == supervisorsLeaf {
		return filepath.Dir(dir)
	}
	return dir
}

// locateV1 returns a version 1 group in each hierarchy that can be written, or nil if memory is not among them.
func locateV1(own map[controller]string, name string, inScope bool) *Group {
	parent := &Group{Dirs: map[controller]string{}, Scoped: inScope}
	for _, c := range []controller{memory, cpuset, freezer, cpuacct, devices} {
		if dir := scopeDir(own[c], inScope); writable(dir) {
			parent.Dirs[c] = filepath.Join(dir, name)
		}
	}
	if !parent.has(memory) {
		return nil
	}
	return parent
}

// locateV2 returns a version 2 group with the controllers that can be enabled, or nil if none can be made.
func locateV2(own, name string, inScope bool) *Group {
	own = scopeDir(own, inScope)
	if !writable(own) {
		return nil
	}
	dir := filepath.Join(own, name)
	parent := &Group{V2: true, Dirs: map[controller]string{cpuacct: dir}, Scoped: inScope}
	if os.Geteuid() == 0 {
		parent.Dirs[devices] = dir
	}
	offered, _ := os.ReadFile(filepath.Join(own, "cgroup.controllers"))
	for _, c := range []controller{memory, cpuset} {
		// Enabling a controller fails if the group has processes of its own. Jobs then do without it.
		if slices.Contains(strings.Fields(string(offered)), string(c)) &&
			writeFile(own, "cgroup.subtree_control", "+"+string(c)) == nil {
			parent.Dirs[c] = dir
		}
	}
	return parent
}
