package transfer

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"purser/core/model"
	"purser/core/model/userdb"
	"purser/core/platform/system"
	"purser/core/platform/users"
)

// MarkerPrefix begins the name of every temporary file that Purser makes in a user's directories.
const MarkerPrefix = ".purser-"

// NotShared is the code of the answer to a Probe, if the marker file is not there.
const NotShared = model.Gone

// Serve carries out a request on the host that is not the job's node. It touches files only as the job's owner.
func Serve(c *Conn, req Request, directory *userdb.Directory) error {
	account, err := directory.ByName(req.Spec.Owner)
	if err != nil {
		return c.SendResult(err)
	}
	if os.Getuid() != 0 && int(account.UID) != os.Getuid() {
		return c.SendResult(errors.New("the daemon on that host is not running as root"))
	}
	return ServeAs(c, req, account)
}

// ServeAs is like Serve, for a caller that already has the owner's account.
func ServeAs(c *Conn, req Request, account users.Account) error {
	stage, err := req.Stage(req.Spec)
	if err != nil {
		return c.SendResult(err)
	}
	paths := model.Paths{
		Options: &req.Spec.Model().Options,
		ID:      req.Run.Job,
		Server:  req.Server,
		Owner:   account.Name,
		Home:    account.Home,
	}
	umask := os.FileMode(model.WithDefault(0o077, req.Spec.Umask))
	remote := paths.Within(req.Spec.WorkDir, stage.Remote)
	baseName := filepath.Base(paths.Expand(stage.Local))
	stream := model.Stream(req.subject())
	return account.RunAs(func() error {
		switch req.Kind {
		case StageIn:
			return errors.Join(c.SendResult(nil), c.SendTree(remote))
		case StageOut:
			return errors.Join(c.SendResult(nil), c.ReceiveTree(remote, baseName, umask))
		case Probe:
			return c.SendResult(findMarker(paths.Output(stream, system.IsDir), req.Marker))
		case Fallback:
			// A missing home or submission directory is not made, because it may only be unmounted.
			path := req.FallbackPath(paths)
			if _, err := os.Stat(filepath.Dir(path)); err != nil {
				return c.SendResult(err)
			}
			if req.For == StageOut {
				return errors.Join(c.SendResult(nil), c.ReceiveTree(path, baseName, umask))
			}
			return c.receiveOutput(path, req.Append, umask)
		}
		appending := req.Append || paths.IsShared(stream, system.IsDir)
		return c.receiveOutput(paths.Output(stream, system.IsDir), appending, umask)
	})
}

// findMarker returns nil if a marker file is in any of the directories above a file.
func findMarker(file, marker string) error {
	if !strings.HasPrefix(marker, MarkerPrefix) || strings.Contains(marker, "/") {
		return model.Errorf(model.BadValue, "%q is not the name of a marker", marker)
	}
	for dir := file; dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		if _, err := os.Lstat(filepath.Join(dir, marker)); err == nil {
			return nil
		}
	}
	return model.Errorf(NotShared, "the directory is not shared")
}

// MakeDirs makes a directory and those above it, as mkdir -p would under a umask.
func MakeDirs(dir string, umask os.FileMode) error {
	// Any error but a missing directory shows when a file is opened there.
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return nil
	}
	if err := MakeDirs(filepath.Dir(dir), umask); err != nil {
		return err
	}
	mode := os.ModePerm&^umask | 0o700
	err := os.Mkdir(dir, mode)
	if errors.Is(err, fs.ErrExist) {
		return nil // Another job has just made it.
	}
	if err != nil {
		return err
	}
	// This process's own umask may have removed more permissions. The directory is usable even if Chmod fails.
	if info, err := os.Stat(dir); err == nil && info.Mode().Perm()&mode != mode {
		_ = os.Chmod(dir, info.Mode()|mode)
	}
	return nil
}

// receiveOutput writes a job's output to a file. If the transfer fails it removes what it has added, so that the
// transfer can be repeated.
func (c *Conn) receiveOutput(path string, appending bool, umask os.FileMode) error {
	if err := MakeDirs(filepath.Dir(path), umask); err != nil {
		return c.SendResult(err)
	}
	_, err := os.Stat(path)
	isNew := err != nil
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o600)
	if err != nil {
		return c.SendResult(err)
	}
	defer file.Close()
	// The members of an array may share the file.
	unlock := lockPath(path)
	defer unlock()
	if isNew {
		err = file.Chmod(0o666 &^ umask)
	} else if !appending {
		err = file.Truncate(0)
	}
	sizeBefore, seekErr := file.Seek(0, io.SeekEnd)
	if err := c.SendResult(errors.Join(err, seekErr)); err != nil {
		return err
	}
	err = c.receiveEntries(func(_ *tar.Header, contents io.Reader) error {
		_, err := io.Copy(file, contents)
		return errors.Join(err, file.Sync())
	})
	if err != nil {
		err = errors.Join(err, file.Truncate(sizeBefore))
	}
	return c.SendResult(err)
}

// pathLocks has a channel for each output file that is being received. The channel is closed when the file is free.
var pathLocks sync.Map

// lockPath waits until no other transfer in this process is writing to a path, and takes its turn.

func lockPath(path string) (unlock func()) {
	done := make(chan struct{})
	for {
		other, busy := pathLocks.LoadOrStore(path, done)
		if !busy {
			break
		}
		<-other.(chan struct{})
	}
	return func() {
		pathLocks.Delete(path)
		close(done)
	}
}
