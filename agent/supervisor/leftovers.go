package supervisor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"purser/agent/cgroup"
	"purser/core/model"
	"purser/core/system"
)

// Bury does for a run whose supervisor has died what that would have done. sameBoot says that its processes may live.
// The remarks are for the job's comment.
func (s Site) Bury(record Record, sameBoot bool) (remarks []string, err error) {
	if sameBoot {
		Empty(record.Group)
		killByCookie(record.Cookie)
	}
	epilogueErr := record.Epilogue.run()
	remarks, record.TmpDir = s.salvage(record)
	return remarks, errors.Join(epilogueErr, s.Dir.clear(record))
}

// salvage delivers the output that was kept on the node, and the results of a job that will not run again.
// It returns the run's TMPDIR, unless that must stay.
func (s Site) salvage(record Record) (remarks []string, tmpDir string) {
	if record.Launch == nil || record.Account == nil || record.Sister {
		return nil, record.TmpDir
	}
	assignment := &Assignment{Site: s, Launch: *record.Launch, Run: record.Run, Account: *record.Account}
	j := &job{Assignment: assignment, aborted: context.Background(), tmpDir: record.TmpDir}
	for _, path := range record.Kept {
		if system.IsFile(path) {
			stream := model.Stream(strings.TrimPrefix(filepath.Ext(path), "."))
			j.output.kept = append(j.output.kept, keptOutput{stream, path})
		}
	}
	if record.Session != 0 && j.Spec.NoRerun {
		j.stageOut()
	}
	j.deliverOutput()
	return j.remarks, j.tmpDir
}

func (e *Epilogue) run() error {
	if e == nil || e.Path == "" {
		return nil
	} else if err := checkScript(e.Path); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), e.Timeout.Duration())
	defer cancel()
	script := exec.CommandContext(ctx, e.Path, e.Args...)
	script.Dir, script.Env, script.Stdout, script.Stderr = filepath.Dir(e.Path), e.Env, os.Stderr, os.Stderr
	script.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	script.Cancel = func() error { return syscall.Kill(-script.Process.Pid, syscall.SIGKILL) }
	return script.Run()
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
	if record.TmpDir != "" {
		tmpErr = removeTmpDir(record)
	}
	return errors.Join(groupErr, tmpErr, d.removeJob(record.Run))
}

// claimSuffix names a file beside the TMPDIR of a job's first node. A sister that sees it shares the directory.
const claimSuffix = ".first"

func removeTmpDir(record Record) error {
	var claim syscall.Stat_t
	if syscall.Lstat(record.TmpDir+claimSuffix, &claim) != nil || claim.Uid != record.Account.UID {
		if syscall.Rmdir(record.TmpDir) == nil {
			return nil
		}
	} else if record.Sister {
		return nil
	}
	return record.Account.Act(func() error {
		_ = syscall.Unlink(record.TmpDir + claimSuffix) // Only a job of several nodes has one.
		return removeTree(record.TmpDir)
	})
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
