package supervisor

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"purser/agent/cgroup"
	"purser/core/system"
)

// Bury does for a run whose supervisor has died what that would have done. sameBoot says that its processes may live.
func (d Dir) Bury(record Record, sameBoot bool) error {
	if sameBoot {
		Empty(record.Group)
		killByCookie(record.Cookie)
	}
	return d.clear(record)
}

// Empty returns when a group has no process.
func Empty(group *cgroup.Group) {
	for wait := time.Millisecond; len(group.PIDs()) > 0; wait = min(2*wait, time.Second) {
		group.Kill()
		system.Signal(members(group), syscall.SIGKILL)
		group.Freeze(false)
		time.Sleep(wait)
	}
}

// killByCookie trusts a session's number only once a process in it has shown the job's cookie, because numbers are reused.
func killByCookie(cookie string) {
	sessions := map[int]bool{}
	for wait := time.Millisecond; ; wait = min(2*wait, time.Second) {
		processes := system.Processes()
		for _, process := range processes {
			if process.HasVariable(cookieVariable + cookie) {
				sessions[process.Session] = true
			}
		}
		processes = slices.DeleteFunc(processes, func(p system.Process) bool { return !sessions[p.Session] })
		if len(processes) == 0 {
			return
		}
		system.Signal(processes, syscall.SIGKILL)
		time.Sleep(wait)
	}
}

// clear removes all of a run but its record. It may be repeated, and may come before anything was made.
func (d Dir) clear(record Record) error {
	var groupErr, tmpErr error
	// An ssh login may be joining just now, and a process that has died may not quite have left.
	for attempt := range 100 {
		if groupErr = record.Group.Remove(); groupErr == nil {
			break
		}
		Empty(record.Group)
		time.Sleep(time.Duration(attempt) * time.Millisecond)
	}
	if record.TmpDir != "" && syscall.Rmdir(record.TmpDir) != nil {
		tmpErr = record.Account.Act(func() error { return removeTree(record.TmpDir) })
	}
	return errors.Join(groupErr, tmpErr, os.RemoveAll(d.job(record.Run)))
}

// removeTree also removes directories that the job left read-only.
func removeTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // The second removal reports what is left.
		}
		return nil
	})
	return os.RemoveAll(dir)
}
