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

	"purser/core/model"
	"purser/core/system"
)

// maxDepth ends a loop of links.
const maxDepth = 32

// SendTree sends a file or a directory, following links, and waits to hear that it has arrived.
func (c *Conn) SendTree(path string) error {
	archive := tar.NewWriter(c)
	packer := packer{archive: archive}
	failure := cmp.Or(packer.pack(path, "."), packer.skipped)
	if err := archive.Close(); err != nil {
		return interrupted(cmp.Or(failure, err))
	}
	if err := c.Verdict(failure); failure == nil && err != nil {
		return err
	}
	// A receiver that has no failure of its own repeats the sender's.
	verdict := c.AwaitVerdict()
	if failure != nil && verdict != nil && verdict.Error() == failure.Error() {
		return Unreadable{failure}
	}
	return cmp.Or(verdict, failure)
}

// Unreadable means that the sender could not read some or all of its files. The others have arrived.
type Unreadable struct{ error }

// packer goes on past a file that it cannot read, and remembers the first.
type packer struct {
	archive *tar.Writer
	skipped error
}

func (p *packer) pack(path, name string) error {
	file, info, err := open(path)
	if err == nil {
		defer file.Close()
		if strings.Count(name, "/") >= maxDepth {
			return fmt.Errorf("%s lies more than %d directories deep", path, maxDepth)
		} else if !info.Mode().IsRegular() && !info.IsDir() {
			err = fmt.Errorf("%s is neither a file nor a directory", path)
		}
	}
	if err != nil {
		p.skipped = cmp.Or(p.skipped, err)
		return nil
	}
	header := &tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o777}
	if name == "." {
		header.PAXRecords = map[string]string{identityRecord: identity(info)}
	}
	if !info.IsDir() {
		header.Typeflag, header.Mode, header.Size = tar.TypeReg, int64(info.Mode().Perm()), info.Size()
		if err = p.archive.WriteHeader(header); err == nil {
			_, err = io.CopyN(p.archive, file, info.Size())
		}
		return err
	}
	children, err := file.Readdirnames(0)
	if err == nil {
		err = p.archive.WriteHeader(header)
	}
	for _, child := range children {
		if err == nil {
			err = p.pack(filepath.Join(path, child), filepath.Join(name, child))
		}
	}
	return err
}

// open also makes a network file system refresh what it knows of the file.
func open(path string) (*os.File, fs.FileInfo, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, info, nil
}

const identityRecord = "PURSER.identity"

// identity is the same on two hosts that share a file, and by chance on no others.
func identity(info fs.FileInfo) string {
	stat := info.Sys().(*syscall.Stat_t)
	return fmt.Sprint(stat.Ino, stat.Size, stat.Ctim.Nano())
}

func isSame(path string, header *tar.Header) bool {
	file, info, err := open(path)
	return err == nil && file.Close() == nil && identity(info) == header.PAXRecords[identityRecord]
}

// receive reads to the end even after a failure, so that the sender gets to hear of it.
func (c *Conn) receive(store func(*tar.Header, io.Reader) error) (failure error) {
	for archive := tar.NewReader(c); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			verdict := c.AwaitVerdict()
			if model.HasCode(verdict, model.Unavailable) {
				return verdict
			}
			return cmp.Or(failure, verdict)
		} else if err != nil {
			return interrupted(err)
		}
		if failure == nil {
			failure = store(header, archive)
		}
	}
}

// ReceiveTree stores what SendTree sent at a path or, as cp does, under its own
// name if the path is a directory. It makes missing directories.
// Nothing that the sender says can lead outside it.
func (c *Conn) ReceiveTree(path, ownName string, umask os.FileMode) error {
	u := unpacker{path: path, ownName: ownName, umask: umask}
	err := c.receive(u.add)
	if u.tree != nil {
		defer u.tree.Close()
	}
	if u.partial != "" && model.HasCode(err, model.Unavailable) {
		_ = os.RemoveAll(u.partial) // The transfer is repeated.
	} else if u.partial != "" {
		err = cmp.Or(os.Rename(u.partial, u.path), err)
	}
	return c.Verdict(err)
}

type unpacker struct {
	path, ownName string
	umask         os.FileMode
	tree          *os.Root
	// partial holds a new directory until it is complete, so that a second attempt does not copy into the first.
	partial string
	// shared means that source and destination are one, and there is nothing to do.
	shared bool
}

func (u *unpacker) add(header *tar.Header, contents io.Reader) error {
	mode := header.FileInfo().Mode() & (fs.ModeDir | fs.ModePerm) &^ u.umask
	switch {
	case u.shared:
		return nil
	case u.tree != nil:
		return store(u.tree, header.Name, mode, contents)
	case header.Name != ".":
		return errors.New("the sender's files are out of order")
	}
	if u.shared = isSame(u.path, header) || isSame(filepath.Join(u.path, u.ownName), header); u.shared {
		return nil
	}
	if strings.HasSuffix(u.path, "/") || system.IsDir(u.path) {
		u.path = filepath.Join(u.path, u.ownName)
	}
	if err := MakeDirs(filepath.Dir(u.path), u.umask); err != nil {
		return err
	}
	target, err := filepath.EvalSymlinks(u.path)
	isNew := err != nil && mode.IsDir()
	if isNew {
		target = filepath.Join(filepath.Dir(u.path), MarkerPrefix+rand.Text())
	} else if err != nil {
		target = u.path
	}
	parent, err := os.OpenRoot(filepath.Dir(target))
	if err != nil {
		return err
	}
	defer parent.Close()
	if err = store(parent, filepath.Base(target), mode, contents); err != nil || !mode.IsDir() {
		return err
	} else if isNew {
		u.partial = target
	}
	u.tree, err = os.OpenRoot(target)
	return err
}

// store renames a finished file into place.
func store(root *os.Root, name string, mode os.FileMode, contents io.Reader) error {
	if mode.IsDir() {
		if info, err := root.Stat(name); err == nil && info.IsDir() {
			return nil
		}
		return cmp.Or(root.Mkdir(name, 0o700), root.Chmod(name, mode.Perm()|0o700))
	}
	partial := filepath.Join(filepath.Dir(name), MarkerPrefix+rand.Text())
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
