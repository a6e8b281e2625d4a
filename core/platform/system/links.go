package system

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Link creates a symbolic link to a binary in dir for each name. It replaces only links to a file of the binary's own
// name, and changes nothing if anything else is in the way.
func Link(binary, dir string, names []string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if err := MakeDir(dir, 0o755); err != nil {
		return err
	}
	for _, name := range names {
		path := filepath.Join(dir, name)
		target, err := os.Readlink(path)
		if !errors.Is(err, fs.ErrNotExist) && filepath.Base(target) != filepath.Base(binary) {
			return fmt.Errorf("%s exists and is not a link to %s; nothing was changed", path, filepath.Base(binary))
		}
	}
	// Links beside the binary are relative, so that they survive a move of the whole directory.
	if actual, _ := filepath.EvalSymlinks(dir); actual == filepath.Dir(binary) {
		binary = filepath.Base(binary)
	}
	for _, name := range names {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.RemoveAll(path), os.Symlink(binary, path)); err != nil {
			return err
		}
	}
	return nil
}
