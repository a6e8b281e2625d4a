package carry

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
	"purser/core/system"
	"purser/core/users"
)

// MarkerPrefix begins the name of every file that Purser makes among a user's for a moment.
const MarkerPrefix = ".purser-"

// NotShared is the code of a Probe's answer if the marker is not there.
const NotShared = model.Gone

// Serve is the other host's part. It touches files only as the job's owner.
func Serve(c *Conn, order Order, directory *users.Directory) error {
	account, err := directory.ByName(order.Spec.Owner)
	if err != nil {
		return c.Verdict(err)
	}
	if os.Getuid() != 0 && int(account.UID) != os.Getuid() {
		return c.Verdict(errors.New("the daemon there runs without root"))
	}
	return ServeAs(c, order, account)
}

// ServeAs is Serve for a caller that knows the owner's account.
func ServeAs(c *Conn, order Order, account users.Account) error {
	stage, err := order.Stage(order.Spec)
	if err != nil {
		return c.Verdict(err)
	}
	paths := model.Paths{
		Options: &order.Spec.Options, ID: order.Run.Job, Server: order.Server, Owner: account.Name, Home: account.Home,
	}
	umask := os.FileMode(model.Or(0o077, order.Spec.Umask))
	remote, ownName := paths.Within(order.Spec.WorkDir, stage.Remote), filepath.Base(paths.Expand(stage.Local))
	stream := model.Stream(order.subject())
	return account.Act(func() error {
		switch order.Kind {
		case StageIn:
			return errors.Join(c.Verdict(nil), c.SendTree(remote))
		case StageOut:
			return errors.Join(c.Verdict(nil), c.ReceiveTree(remote, ownName, umask))
		case Probe:
			return c.Verdict(findMarker(paths.Output(stream, system.IsDir), order.Marker))
		case Fallback:
			// A directory of submission or a home that is missing is not made: it may be one that is not mounted.
			path := order.FallbackPath(paths)
			if _, err := os.Stat(filepath.Dir(path)); err != nil {
				return c.Verdict(err)
			}
			if order.For == StageOut {
				return errors.Join(c.Verdict(nil), c.ReceiveTree(path, ownName, umask))
			}
			return c.receiveOutput(path, order.Append, umask)
		}
		add := order.Append || paths.IsShared(stream, system.IsDir)
		return c.receiveOutput(paths.Output(stream, system.IsDir), add, umask)
	})
}

// findMarker looks in each directory above a file.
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
	// Any other trouble shows when a file is opened there.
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
	// This process's own umask may have taken more. The directory is usable even if that cannot be mended.
	if info, err := os.Stat(dir); err == nil && info.Mode().Perm()&mode != mode {
		_ = os.Chmod(dir, info.Mode()|mode)
	}
	return nil
}

// receiveOutput takes back what it has added if the transfer fails, so that it can be repeated.
func (c *Conn) receiveOutput(path string, add bool, umask os.FileMode) error {
	if err := MakeDirs(filepath.Dir(path), umask); err != nil {
		return c.Verdict(err)
	}
	_, missing := os.Stat(path)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o600)
	if err != nil {
		return c.Verdict(err)
	}
	defer file.Close()
	// The members of an array may share the file.
	defer lockPath(path)()
	if missing != nil {
		err = file.Chmod(0o666 &^ umask)
	} else if !add {
		err = file.Truncate(0)
	}
	before, seekErr := file.Seek(0, io.SeekEnd)
	if err := c.Verdict(errors.Join(err, seekErr)); err != nil {
		return err
	}
	err = c.receive(func(_ *tar.Header, contents io.Reader) error {
		_, err := io.Copy(file, contents)
		return errors.Join(err, file.Sync())
	})
	if err != nil {
		err = errors.Join(err, file.Truncate(before))
	}
	return c.Verdict(err)
}

// writing has a channel for each output file that is being received, which is closed when that is over.
var writing sync.Map

func lockPath(path string) (unlock func()) {
	done := make(chan struct{})
	for {
		other, busy := writing.LoadOrStore(path, done)
		if !busy {
			break
		}
		<-other.(chan struct{})
	}
	return func() {
		writing.Delete(path)
		close(done)
	}
}
