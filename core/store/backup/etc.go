package backup

import (
	"archive/tar"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"purser/core/platform/system"
	"purser/core/platform/users"
)

// directory finds the groups of the configuration's files. Package tar knows only those in /etc/group.
var directory users.Directory

// nameGroup puts the name of a file's group in its header, if that is a file of the configuration. On the host that
// restores it, the group may have another number. If the look-up fails, the number has to do.
func nameGroup(header *tar.Header) {
	if header.Gname != "" || !strings.HasPrefix(header.Name, etcDir) {
		return
	}
	if group, err := directory.Group(strconv.Itoa(header.Gid)); err == nil {
		header.Gname = group.Name
	}
}

// restoreGroup gives a file of the configuration the group that it had, through which the hooks' user may read it. The
// owner is not restored, because it must be the head's user.
func restoreGroup(path string, header *tar.Header) error {
	if os.Geteuid() != 0 || !strings.HasPrefix(header.Name, etcDir) {
		return nil
	}
	gid := header.Gid
	if header.Gname != "" {
		if group, err := directory.Group(header.Gname); err == nil {
			gid = int(group.GID)
		}
	}
	return os.Chown(path, -1, gid)
}

// restoreEtc copies the unpacked configuration to its place, and then removes the unpacked one. It fills in r.Files and
// r.Extra.
func (r *Restored) restoreEtc(from, to string) error {
	if !system.IsDir(from) {
		return nil
	}
	r.Extra = extraHooks(from, to)
	err := fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return restoreDir(filepath.Join(to, name), info)
		}
		return r.restoreFile(filepath.Join(from, name), filepath.Join(to, name), info)
	})
	return errors.Join(err, os.RemoveAll(from))
}

// extraHooks returns the paths of the hooks in the present configuration that the backup's lacks.
func extraHooks(backupEtc, etc string) []string {
	hooks, _ := filepath.Glob(filepath.Join(etc, "hooks", "*.lua")) // It fails only if etc is not a valid pattern.
	return slices.DeleteFunc(hooks, func(path string) bool {
		return system.IsFile(filepath.Join(backupEtc, "hooks", filepath.Base(path)))
	})
}

// restoreDir makes a directory like the one that info describes, unless it exists.
func restoreDir(target string, info fs.FileInfo) error {
	if system.IsDir(target) {
		return nil
	}
	if err := system.MakeDir(target, info.Mode().Perm()); err != nil {
		return err
	}
	return copyPermissions(target, info)
}

// restoreFile copies a file, unless the target has the same contents already. A target that differs is kept.
func (r *Restored) restoreFile(source, target string, info fs.FileInfo) error {
	text, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	if present, err := os.ReadFile(target); err == nil {
		if bytes.Equal(present, text) {
			return nil
		}
		if err := os.Rename(target, freeOrigName(target)); err != nil {
			return err
		}
	}
	r.Files = append(r.Files, target)
	if err := system.WriteFile(target, text); err != nil {
		return err
	}
	return copyPermissions(target, info)
}

// freeOrigName returns PATH.orig or, if that is taken, PATH.orig.2 and so on.
func freeOrigName(path string) string {
	name := path + ".orig"
	for n := 2; system.IsFile(name); n++ {
		name = path + ".orig." + strconv.Itoa(n)
	}
	return name
}

// copyPermissions gives a file the mode and the group that info has.
func copyPermissions(path string, info fs.FileInfo) error {
	if err := os.Chmod(path, info.Mode().Perm()); err != nil {
		return err
	}
	return os.Chown(path, -1, int(info.Sys().(*syscall.Stat_t).Gid))
}
