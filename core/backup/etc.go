package backup

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"purser/core/system"
)

// giveTo gives a file of the configuration its group, by which the hooks' user may read it. Its owner must be the head's user.
func giveTo(path string, header *tar.Header) error {
	if group, err := user.LookupGroup(header.Gname); err == nil {
		header.Gid, _ = strconv.Atoi(group.Gid) // It is a number on Linux.
	}
	if os.Geteuid() != 0 || !strings.HasPrefix(header.Name, etcDir) {
		return nil
	}
	return os.Chown(path, -1, header.Gid)
}

// restoreFiles keeps a file that differs as NAME.orig, or if that is taken as NAME.orig.2 and so on.
func (r *Restored) restoreFiles(from, to string) error {
	if !system.IsDir(from) {
		return nil
	}
	hooks, _ := filepath.Glob(filepath.Join(to, "hooks", "*.lua")) // A directory with such a name has no hooks to name.
	r.Extra = slices.DeleteFunc(hooks, func(path string) bool { return system.IsFile(filepath.Join(from, "hooks", filepath.Base(path))) })
	err := fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		target := filepath.Join(to, name)
		if err != nil || entry.IsDir() && system.IsDir(target) {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		} else if entry.IsDir() {
			err = system.MakeDir(target, info.Mode().Perm())
		} else if err = r.restoreFile(filepath.Join(from, name), target); !slices.Contains(r.Files, target) {
			return err
		}
		return cmp.Or(err, os.Chmod(target, info.Mode().Perm()), os.Chown(target, -1, int(info.Sys().(*syscall.Stat_t).Gid)))
	})
	return errors.Join(err, os.RemoveAll(from))
}

func (r *Restored) restoreFile(source, target string) error {
	text, err := os.ReadFile(source)
	old, missing := os.ReadFile(target)
	if err != nil || missing == nil && bytes.Equal(old, text) {
		return err
	} else if missing == nil {
		kept := target + ".orig"
		for n := 2; system.IsFile(kept); n++ {
			kept = target + ".orig." + strconv.Itoa(n)
		}
		if err := os.Rename(target, kept); err != nil {
			return err
		}
	}
	r.Files = append(r.Files, target)
	return system.WriteFile(target, text)
}
