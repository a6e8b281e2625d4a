package transfer

import (
	"archive/tar"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"purser/core/model"
	"purser/core/platform/system"
)

// ReceiveTree stores what SendTree has sent at a path. If the path is a directory, it stores it within that under
// baseName, as cp does. It makes any missing directories. No name from the sender can lead outside the target.
func (c *Conn) ReceiveTree(path, baseName string, umask os.FileMode) error {
	u := unpacker{path: path, baseName: baseName, umask: umask}
	err := c.receiveEntries(u.unpack)
	return c.SendResult(u.finish(err))
}

// receiveEntries calls store for each entry that SendTree sends. It returns store's first error or else the sender's.
// It reads to the end even after an error, so that the sender gets to hear of it.
func (c *Conn) receiveEntries(store func(*tar.Header, io.Reader) error) error {
	var storeErr error
	archive := tar.NewReader(c)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return interruptedError(err)
		}
		if storeErr == nil {
			storeErr = store(header, archive)
		}
	}
	result := c.ReceiveResult()
	if storeErr == nil || model.HasCode(result, model.Unavailable) {
		return result
	}
	return storeErr
}

// unpacker stores the entries of one tree.
type unpacker struct {
	// path is the target. The first entry may change it to baseName within it.
	path     string
	baseName string
	umask    os.FileMode
	// root is the directory that takes the later entries.
	root *os.Root
	// tempDir holds a new directory until it is complete, so that a second attempt does not copy into the first.
	tempDir string
	// isSource is set if the target is the source itself, on a shared file system. There is then nothing to do.
	isSource bool
}

func (u *unpacker) unpack(header *tar.Header, contents io.Reader) error {
	mode := header.FileInfo().Mode() & (fs.ModeDir | fs.ModePerm) &^ u.umask
	switch {
	case u.isSource:
		return nil
	case u.root != nil:
		return storeEntry(u.root, header.Name, mode, contents)
	case header.Name != ".":
		return errors.New("the sender's files are out of order")
	case isSameFile(u.path, header) || isSameFile(filepath.Join(u.path, u.baseName), header):
		u.isSource = true
		return nil
	}
	return u.unpackTop(mode, contents)
}

// unpackTop stores the first entry, which is the one file or the top directory.
func (u *unpacker) unpackTop(mode os.FileMode, contents io.Reader) error {
	if strings.HasSuffix(u.path, "/") || system.IsDir(u.path) {
		u.path = filepath.Join(u.path, u.baseName)
	}
	if err := MakeDirs(filepath.Dir(u.path), u.umask); err != nil {
		return err
	}
	target, err := filepath.EvalSymlinks(u.path)
	exists := err == nil
	isNewDir := !exists && mode.IsDir()
	if isNewDir {
		target = tempPathBeside(u.path)
	} else if !exists {
		target = u.path
	}
	parent, err := os.OpenRoot(filepath.Dir(target))
	if err != nil {
		return err
	}
	defer parent.Close()
	if err := storeEntry(parent, filepath.Base(target), mode, contents); err != nil {
		return err
	}
	if !mode.IsDir() {
		return nil
	}
	if isNewDir {
		u.tempDir = target
	}
	u.root, err = os.OpenRoot(target)
	return err
}

// finish takes the result of the transfer, and returns the final one. It gives a new directory its name, even if some
// of the files are missing, unless the transfer was interrupted and will be repeated.
func (u *unpacker) finish(result error) error {
	if u.root != nil {
		defer u.root.Close()
	}
	if u.tempDir == "" {
		return result
	}
	if model.HasCode(result, model.Unavailable) {
		_ = os.RemoveAll(u.tempDir) // What is left does not hinder the next attempt.
		return result
	}
	if err := os.Rename(u.tempDir, u.path); err != nil {
		return err
	}
	return result
}

// isSameFile tells whether the file at a path is the very one that the first entry describes.
func isSameFile(path string, header *tar.Header) bool {
	file, info, err := openAndStat(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return fileIdentity(info) == header.PAXRecords[identityRecord]
}

func tempPathBeside(path string) string {
	return filepath.Join(filepath.Dir(path), MarkerPrefix+rand.Text())
}

// storeEntry makes a directory, or writes a file. A file gets its name only once it is complete and on disk.
func storeEntry(root *os.Root, name string, mode os.FileMode, contents io.Reader) error {
	if mode.IsDir() {
		return storeDir(root, name, mode)
	}
	tempName := tempPathBeside(name)
	file, err := root.OpenFile(tempName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", filepath.Join(root.Name(), name), errors.Unwrap(err))
	}
	defer root.Remove(tempName)
	_, err = io.Copy(file, contents)
	if err := errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	return root.Rename(tempName, name)
}

func storeDir(root *os.Root, name string, mode os.FileMode) error {
	if info, err := root.Stat(name); err == nil && info.IsDir() {
		return nil
	}
	if err := root.Mkdir(name, 0o700); err != nil {
		return err
	}
	return root.Chmod(name, mode.Perm()|0o700)
}
