package transfer

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// A tree travels as a tar stream whose first entry is named ".". The sender's result follows it, and the receiver
// answers with its own.

// maxDepth ends a loop of symbolic links.
const maxDepth = 32

// identityRecord is the PAX record, in the first entry, with the fileIdentity of the source.
const identityRecord = "PURSER.identity"

// Unreadable means that the sender could not read some or all of its files. The others have arrived.
type Unreadable struct{ error }

// SendTree sends a file or a directory, following symbolic links, and waits to hear that it has arrived.
func (c *Conn) SendTree(path string) error {
	archive := tar.NewWriter(c)
	p := packer{archive: archive}
	packErr := p.pack(path, ".")
	if packErr == nil {
		packErr = p.firstSkipped
	}
	if err := archive.Close(); err != nil {
		if packErr != nil {
			return interruptedError(packErr)
		}
		return interruptedError(err)
	}
	if err := c.SendResult(packErr); packErr == nil && err != nil {
		return err
	}
	result := c.ReceiveResult()
	switch {
	case result == nil:
		return packErr
	// A receiver that has no failure of its own repeats the sender's.
	case packErr != nil && result.Error() == packErr.Error():
		return Unreadable{packErr}
	}
	return result
}

// packer writes a tree to an archive. It goes on past a file that it cannot read.
type packer struct {
	archive *tar.Writer
	// firstSkipped says why the first such file could not be read.
	firstSkipped error
}

func (p *packer) skip(reason error) {
	if p.firstSkipped == nil {
		p.firstSkipped = reason
	}
}

// pack adds a file or a directory under a name. It returns only the errors that end the whole transfer.
func (p *packer) pack(path, name string) error {
	file, info, err := openAndStat(path)
	if err != nil {
		p.skip(err)
		return nil
	}
	defer file.Close()
	if strings.Count(name, "/") >= maxDepth {
		return fmt.Errorf("%s lies more than %d directories deep", path, maxDepth)
	}
	header := &tar.Header{Name: name}
	if name == "." {
		header.PAXRecords = map[string]string{identityRecord: fileIdentity(info)}
	}
	switch {
	case info.IsDir():
		return p.packDir(file, header)
	case info.Mode().IsRegular():
		return p.packFile(file, info, header)
	}
	p.skip(fmt.Errorf("%s is neither a file nor a directory", path))
	return nil
}

func (p *packer) packFile(file *os.File, info fs.FileInfo, header *tar.Header) error {
	header.Typeflag = tar.TypeReg
	header.Mode = int64(info.Mode().Perm())
	header.Size = info.Size()
	if err := p.archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.CopyN(p.archive, file, info.Size())
	return err
}

func (p *packer) packDir(dir *os.File, header *tar.Header) error {
	children, err := dir.Readdirnames(0)
	if err != nil {
		return err
	}
	header.Typeflag = tar.TypeDir
	header.Mode = 0o777
	if err := p.archive.WriteHeader(header); err != nil {
		return err
	}
	for _, child := range children {
		if err := p.pack(filepath.Join(dir.Name(), child), filepath.Join(header.Name, child)); err != nil {
			return err
		}
	}
	return nil
}

// openAndStat opens a file for reading, and does not block on a named pipe. Unlike a plain stat, an open makes a
// network file system refresh what it knows of the file.
func openAndStat(path string) (*os.File, fs.FileInfo, error) {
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

// fileIdentity returns a text that is the same on two hosts that share a file, and is very unlikely to be otherwise.
func fileIdentity(info fs.FileInfo) string {
	stat := info.Sys().(*syscall.Stat_t)
	return fmt.Sprint(stat.Ino, stat.Size, stat.Ctim.Nano())
}
