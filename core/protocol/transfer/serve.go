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
	"sync"
	"syscall"
	"time"

	"purser/core/model"
	"purser/core/model/userdb"
	"purser/core/platform/system"
	"purser/core/platform/users"
)

// MarkerPrefix begins the name of every temporary file that Purser makes in a user's directories.
const MarkerPrefix = ".purser-"

// NotShared is the code of the answer to a Probe, if the marker file is not there.
const NotShared = model.Gone

// Hung is the code of the answer to a request that must wait for a file system. Nothing has been moved.
const Hung = model.Busy

const (
	// checkInterval is how long a transfer may make no progress before its file system is checked.
	checkInterval = 10 * time.Second
	// probeHangTimeout is shorter than the time for which a node waits for the answer to a Probe.
	probeHangTimeout = 3 * time.Second
)

// Serve carries out a request on the host that is not the job's node. It touches files only as the job's owner.
func Serve(c *Conn, req Request, directory *userdb.Directory) error {
	account, err := directory.ByName(req.Spec.Owner)
	if err != nil {
		return c.SendResult(err)
	}
	if os.Getuid() != 0 && int(account.UID) != os.Getuid() {
		return c.SendResult(errors.New("the daemon on that host is not running as root"))
	}
	if err := checkFileSystem(req, account); err != nil {
		return c.SendResult(err)
	}
	if req.Kind == Probe {
		return ServeAs(c, req, account) // It opens no file.
	}
	return serveThroughHelper(c, req, account)
}

// serveThroughHelper has a helper carry out a request. It returns early if the request's file system hangs.
func serveThroughHelper(c *Conn, req Request, account users.Account) error {
	unlock := func() {}
	if req.Kind != StageIn {
		var locked bool
		if unlock, locked = lockPath(req.lockName(account)); !locked {
			return c.SendResult(model.Errorf(Hung, "another transfer is still writing %s", req.path(account)))
		}
	}
	helper, err := startHelper(unlock)
	if err != nil {
		unlock()
		return c.SendResult(interruptedError(err))
	}
	defer helper.Close()
	if err := Send(helper, helperRequest{req, account}); err != nil {
		return c.SendResult(interruptedError(err))
	}
	spliced := make(chan struct{})
	go func() {
		Splice(c, helper)
		close(spliced)
	}()
	progress := func() int64 { return c.writes.Load() + helper.writes.Load() }
	for {
		before := progress()
		select {
		case <-spliced:
			return nil
		case <-time.After(checkInterval):
		}
		// A large transfer can itself make a file system slow to answer a check.
		if progress() != before {
			continue
		}
		// The node learns the reason when it tries again.
		if err := checkFileSystem(req, account); err != nil && progress() == before {
			return errors.Join(err, c.Close())
		}
	}
}

// checkFileSystem returns an error with the code Hung if a request would have to wait for a file server.
func checkFileSystem(req Request, account users.Account) error {
	timeout := users.HangTimeout
	if req.Kind == Probe {
		timeout = probeHangTimeout
	}
	path := req.path(account)
	if err := account.CheckPaths(timeout, path); err != nil {
		return model.Errorf(Hung, "%v", err)
	}
	// Only on the submit host is a directory known to exist.
	if stage, _ := req.Stage(req.Spec); stage.Host != req.Spec.SubmitHost {
		return nil
	}
	return account.RunAs(func() error {
		if dir := users.FailedAutomount(path, req.Spec.WorkDir); dir != "" {
			return model.Errorf(Hung, "the automounter cannot mount %s", dir)
		}
		return nil
	})
}

// paths returns what is needed to expand the job's paths on this host.
func (r Request) paths(account users.Account) model.Paths {
	return model.Paths{
		Options: &r.Spec.Model().Options,
		ID:      r.Run.Job,
		Server:  r.Server,
		Owner:   account.Name,
		Home:    account.Home,
	}
}

// path returns the file that a request is about, or a directory above it. It touches no file system.
func (r Request) path(account users.Account) string {
	paths := r.paths(account)
	if r.Kind == Fallback {
		return r.FallbackPath(paths)
	}
	if r.subject().isOutput() {
		return paths.Output(model.Stream(r.subject()), func(string) bool { return false })
	}
	stage, _ := r.Stage(r.Spec) // ServeAs refuses a request for a file that the job does not have.
	return paths.Within(r.Spec.WorkDir, stage.Remote)
}

// lockName is equal for the requests that must not write at the same time. The members of an array may share an output
// file. And an earlier attempt at the same item may have yet to undo what it wrote.
func (r Request) lockName(account users.Account) string {
	name := fmt.Sprint(r.Item)
	if r.Kind.isOutput() {
		// If the ids cannot be taken, the helper fails as well, and reports that.
		_ = account.RunAs(func() error {
			name = r.paths(account).Output(model.Stream(r.Kind), system.IsDir)
			return nil
		})
	}
	return name
}

// ServeAs carries out a request in this process, as the job's owner.
func ServeAs(c *Conn, req Request, account users.Account) error {
	stage, err := req.Stage(req.Spec)
	if err != nil {
		return c.SendResult(err)
	}
	paths := req.paths(account)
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

// pathLocks has a channel for the lockName of each helper. The channel is closed when the helper has exited.
var pathLocks sync.Map

// lockPath waits until no other helper of this process is writing to a path, and takes its turn. It gives up well
// before the node would, so that an attempt which the node has left cannot overwrite a later one.
func lockPath(path string) (unlock func(), locked bool) {
	done := make(chan struct{})
	timeout := time.After(Timeout / 2)
	for {
		other, busy := pathLocks.LoadOrStore(path, done)
		if !busy {
			break
		}
		select {
		case <-other.(chan struct{}):
		case <-timeout:
			return nil, false
		}
	}
	return func() {
		pathLocks.Delete(path)
		close(done)
	}, true
}
