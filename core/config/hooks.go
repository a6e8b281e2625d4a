package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"purser/core/model"
)

// The bounds of a hooks directory.
const (
	maxHookFiles = 1000
	maxHookBytes = 4 << 20
	maxHookDepth = 8
)

// HooksDir returns the hooks directory within a configuration directory.
func HooksDir(etc string) string { return filepath.Join(etc, "hooks") }

// isLeftover tells whether a file is one that editors and package managers leave behind.
func isLeftover(name string) bool {
	switch filepath.Ext(name) {
	case ".swp", ".bak", ".orig", ".tmp", ".rpmnew", ".rpmsave", ".dpkg-dist", ".dpkg-old", ".dpkg-new":
		return true
	}
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "#") || strings.HasSuffix(name, "~")
}

// walkHooks visits everything below dir/name, each directory before its contents. It follows links, and a missing
// dir counts as empty.
func walkHooks(dir, name string, visit func(name string, info fs.FileInfo) error) error {
	path := filepath.Join(dir, name)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) && name == "" {
		return nil
	}
	if err != nil {
		return err
	}
	if err := visit(name, info); err != nil {
		return err
	}
	if !info.IsDir() {
		return nil
	}
	if strings.Count(name, "/") > maxHookDepth {
		return fmt.Errorf("%s is more than %d directories deep", path, maxHookDepth)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if isLeftover(entry.Name()) {
			continue
		}
		if err := walkHooks(dir, filepath.Join(name, entry.Name()), visit); err != nil {
			return err
		}
	}
	return nil
}

// HooksSignature returns a text that changes when anything in the hooks directory does. It reads no file, so it is
// cheap.
func HooksSignature(dir string) string {
	var signature strings.Builder
	files := 0
	err := walkHooks(dir, "", func(name string, info fs.FileInfo) error {
		stat := info.Sys().(*syscall.Stat_t)
		fmt.Fprintln(&signature, name, stat.Mode, stat.Uid)
		if !info.IsDir() {
			fmt.Fprintln(&signature, stat.Ino, stat.Size, stat.Ctim)
		}
		files++
		if files > 2*maxHookFiles {
			return fs.SkipAll
		}
		return nil
	})
	return fmt.Sprint(signature.String(), err)
}

// ReadHooks reads a whole hooks directory. It refuses a file that the group or others can write. If owned is set,
// it also refuses one that belongs to neither root nor this user.
func ReadHooks(dir string, owned bool) (set model.HookSet, err error) {
	var size int64
	err = walkHooks(dir, "", func(name string, info fs.FileInfo) error {
		shown := filepath.Join("hooks", name)
		owner := info.Sys().(*syscall.Stat_t).Uid
		switch {
		case info.Mode()&0o022 != 0:
			return fmt.Errorf("%s: other users can write to it; run chmod go-w", shown)
		case owned && owner != 0 && int(owner) != os.Getuid():
			return fmt.Errorf("%s: it belongs to another user, who could change it; run chown", shown)
		case info.IsDir():
			return nil
		case !info.Mode().IsRegular():
			return fmt.Errorf("%s: not a plain file", shown)
		}
		size += info.Size()
		if size > maxHookBytes || len(set.Files) == maxHookFiles {
			return hooksTooLarge(shown)
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		set.Files = append(set.Files, model.HookFile{Name: name, Data: data})
		return nil
	})
	return set, err
}

// CheckHooks refuses a set of hooks that ReadHooks could not have read from a directory.
func CheckHooks(set model.HookSet) error {
	size := 0
	names := map[string]bool{}
	for _, file := range set.Files {
		parts := strings.Split(file.Name, "/")
		isBadPart := func(part string) bool { return part == "" || isLeftover(part) || strings.ContainsRune(part, 0) }
		if slices.ContainsFunc(parts, isBadPart) || len(parts) > maxHookDepth+2 || names[file.Name] {
			return fmt.Errorf("%.200q cannot be the name of a file in the hooks directory", file.Name)
		}
		names[file.Name] = true
		size += len(file.Data)
		if size > maxHookBytes || len(names) > maxHookFiles {
			return hooksTooLarge("hooks/" + file.Name)
		}
	}
	for _, file := range set.Files {
		for dir := filepath.Dir(file.Name); dir != "."; dir = filepath.Dir(dir) {
			if names[dir] {
				return fmt.Errorf("hooks/%s would be both a file and a directory", dir)
			}
		}
	}
	return nil
}

func hooksTooLarge(name string) error {
	return fmt.Errorf("%s: the hooks exceed the limit of %d files or %s", name, maxHookFiles, Size(maxHookBytes))
}

// HookLimits returns the limits of one call of a hook, on the head or on a node.
func (l Limits) HookLimits(onNodes bool) model.HookLimits {
	if onNodes {
		return model.HookLimits{Time: l.NodeHookTime.Duration(), Memory: int64(l.HookMemory)}
	}
	return model.HookLimits{Time: l.HookTime.Duration(), Memory: int64(l.HookMemory)}
}
