package carry

import (
	"archive/tar"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"purser/core/system"
)

// maxDepth ends a loop of links.
const maxDepth = 32

// SendTree sends a file or a directory, following links, and waits to hear that it has arrived.
func (c *Conn) SendTree(path string) error {
	archive := tar.NewWriter(c)
	failure := pack(archive, path, ".")
	if err := archive.Close(); err != nil {
		return interrupted(cmp.Or(failure, err))
	}
	return cmp.Or(c.Verdict(failure), c.AwaitVerdict())
}

func pack(archive *tar.Writer, path, name string) error {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case strings.Count(name, "/") >= maxDepth:
		return fmt.Errorf("%s lies more than %d directories deep", path, maxDepth)
	case info.Mode().IsRegular():
		if err = archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: int64(info.Mode().Perm()), Size: info.Size()}); err == nil {
			_, err = io.CopyN(archive, file, info.Size())
		}
		return err
	case !info.IsDir():
		return fmt.Errorf("%s is neither a file nor a directory", path)
	}
	children, err := file.Readdirnames(0)
	if err == nil {
		err = archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o777})
	}
	for _, child := range children {
		if err == nil {
			err = pack(archive, filepath.Join(path, child), filepath.Join(name, child))
		}
	}
	return err
}

// receive reads to the end even after a failure, so that the sender gets to hear of it.
func (c *Conn) receive(store func(name string, mode os.FileMode, contents io.Reader) error) (failure error) {
	for archive := tar.NewReader(c); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return cmp.Or(c.AwaitVerdict(), failure)
		} else if err != nil {
			return interrupted(err)
		}
		if failure == nil {
			failure = store(header.Name, header.FileInfo().Mode()&(fs.ModeDir|fs.ModePerm), archive)
		}
	}
}

// ReceiveTree stores what SendTree sent at a path or, as cp does, under its own
// name if the path is a directory. Nothing that the sender says can lead outside it.
func (c *Conn) ReceiveTree(path, ownName string, umask os.FileMode) error {
	if strings.HasSuffix(path, "/") || system.IsDir(path) {
		path = filepath.Join(path, ownName)
	}
	var tree *os.Root
	err := c.receive(func(name string, mode os.FileMode, contents io.Reader) (err error) {
		if mode &^= umask; name != "." {
			if tree == nil {
				return errors.New("the sender's files are out of order")
			}
			return store(tree, name, mode, contents)
		}
		parent, err := os.OpenRoot(filepath.Dir(path))
		if err != nil {
			return err
		}
		defer parent.Close()
		if err = store(parent, filepath.Base(path), mode, contents); err == nil && mode.IsDir() && tree == nil {
			tree, err = os.OpenRoot(path)
		}
		return err
	})
	if tree != nil {
		defer tree.Close()
	}
	return c.Verdict(err)
}

// store renames a finished file into place, which is safe even if the two hosts share it.
func store(root *os.Root, name string, mode os.FileMode, contents io.Reader) error {
	if mode.IsDir() {
		if info, err := root.Stat(name); err == nil && info.IsDir() {
			return nil
		}
		return cmp.Or(root.Mkdir(name, 0o700), root.Chmod(name, mode.Perm()|0o700))
	}
	partial := filepath.Join(filepath.Dir(name), ".purser-"+rand.Text())
	file, err := root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", filepath.Join(root.Name(), name), errors.Unwrap(err))
	}
	defer root.Remove(partial)
	_, err = io.Copy(file, contents)
	if err := errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	return root.Rename(partial, name)
}
