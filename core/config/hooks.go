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

// HooksDir is the hooks directory within a configuration directory.
func HooksDir(etc string) string { return filepath.Join(etc, "hooks") }

// isLeftover is true of what editors and package managers leave beside a file.
func isLeftover(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "#") || strings.HasSuffix(name, "~") ||
		slices.Contains([]string{".swp", ".bak", ".orig", ".tmp", ".rpmnew", ".rpmsave", ".dpkg-dist", ".dpkg-old", ".dpkg-new"}, filepath.Ext(name))
}

// walkHooks follows links, and visits each directory before what is in it. A missing top is an empty one.
func walkHooks(dir, name string, visit func(name string, info fs.FileInfo) error) error {
	path := filepath.Join(dir, name)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) && name == "" {
		return nil
	} else if err != nil {
		return err
	} else if err := visit(name, info); err != nil || !info.IsDir() {
		return err
	} else if strings.Count(name, "/") > maxHookDepth {
		return fmt.Errorf("%s is more than %d directories deep", path, maxHookDepth)
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if err == nil && !isLeftover(entry.Name()) {
			err = walkHooks(dir, filepath.Join(name, entry.Name()), visit)
		}
	}
	return err
}

// HooksSignature changes when anything in the directory does, and is cheap to take.
func HooksSignature(dir string) string {
	var signature strings.Builder
	files := 0
	err := walkHooks(dir, "", func(name string, info fs.FileInfo) error {
		stat := info.Sys().(*syscall.Stat_t)
		if fmt.Fprintln(&signature, name, stat.Mode, stat.Uid); !info.IsDir() {
			fmt.Fprintln(&signature, stat.Ino, stat.Size, stat.Ctim)
		}
		if files++; files > 2*maxHookFiles {
			return fs.SkipAll
		}
		return nil
	})
	return fmt.Sprint(signature.String(), err)
}

// ReadHooks reads a whole hooks directory. It refuses what others can write, and with owned also what belongs to another user.
func ReadHooks(dir string, owned bool) (set model.HookSet, err error) {
	var size int64
	err = walkHooks(dir, "", func(name string, info fs.FileInfo) error {
		shown, owner := filepath.Join("hooks", name), info.Sys().(*syscall.Stat_t).Uid
		switch {
		case info.Mode()&0o022 != 0:
			return fmt.Errorf("%s: others can write it; run chmod go-w", shown)
		case owned && owner != 0 && int(owner) != os.Getuid():
			return fmt.Errorf("%s: it belongs to another user, who can write it", shown)
		case info.IsDir():
			return nil
		case !info.Mode().IsRegular():
			return fmt.Errorf("%s: not a plain file", shown)
		}
		if size += info.Size(); size > maxHookBytes || len(set.Files) == maxHookFiles {
			return fmt.Errorf("%s: the hooks are more than the limit of %d files or %s", shown, maxHookFiles, Size(maxHookBytes))
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		set.Files = append(set.Files, model.HookFile{Name: name, Data: data})
		return err
	})
	return set, err
}

// HookLimits is for the head, or for nodes.
func (l Limits) HookLimits(onNodes bool) model.HookLimits {
	if onNodes {
		return model.HookLimits{Time: l.NodeHookTime.Duration(), Memory: int64(l.HookMemory)}
	}
	return model.HookLimits{Time: l.HookTime.Duration(), Memory: int64(l.HookMemory)}
}
