package supervisor

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"purser/agent/cgroup"
	"purser/core/model"
	"purser/core/platform/system"
	"purser/core/platform/users"
)

// CleanUpOrphan finishes a run whose supervisor has died: it kills the processes, runs root's epilogue, delivers
// files and removes the rest. sameBoot says that the processes may still be alive. The comments are for the job's
// comment.
func (s NodeConfig) CleanUpOrphan(record Record, sameBoot bool) (comments []string, err error) {
	// The supervisor of an abandoned run has killed its processes. Some may be waiting to close a file.
	if sameBoot && record.Abandoned == nil {
		KillGroup(record.Group)
		killByCookie(record.Cookie)
	}
	epilogueErr := record.Epilogue.run()
	comments, record.TmpDir = s.deliverOrphanFiles(record)
	if record.TmpDir != "" && record.Account.CheckPaths(users.HangTimeout, record.TmpDir) != nil {
		record.TmpDir = ""
	}
	return comments, errors.Join(epilogueErr, s.Dir.cleanUpRun(record))
}

// deliverOrphanFiles delivers an orphan's spooled output and, unless the job is lost and will run again, its stageout
// files. It returns the run's TMPDIR, or "" if that must not be removed.
func (s NodeConfig) deliverOrphanFiles(record Record) (comments []string, tmpDir string) {
	if record.Launch == nil || record.Account == nil || record.Sister {
		return nil, record.TmpDir
	}
	assignment := &Assignment{NodeConfig: s, Launch: *record.Launch, Run: record.Run, Account: *record.Account}
	j := &job{Assignment: assignment, aborted: context.Background(), tmpDir: record.TmpDir}
	for _, path := range record.SpooledOutput {
		if system.IsFile(path) {
			stream := model.Stream(strings.TrimPrefix(filepath.Ext(path), "."))
			j.output.spooled = append(j.output.spooled, spooledOutput{stream, path})
		}
	}
	if record.Session != 0 && (j.Spec.NoRerun || record.Abandoned != nil) {
		j.stageOut()
	}
	j.deliverOutput()
	return j.comments, j.tmpDir
}

// isOrphan reports whether the agent is finishing the run, in place of its supervisor.
func (j *job) isOrphan() bool { return j.control == nil }

// checkOrphanPaths returns a users.HungError if the run is an orphan, and would have to wait for one of some paths.
func (j *job) checkOrphanPaths(paths ...string) error {
	if !j.isOrphan() {
		return nil
	}
	return j.Account.CheckPaths(users.HangTimeout, paths...)
}

// run runs a recorded epilogue, unless it has been run already.
func (e *Epilogue) run() error {
	if e == nil || e.Path == "" {
		return nil
	}
	if err := checkScript(e.Path); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), e.Timeout.Duration())
	defer cancel()
	script := exec.CommandContext(ctx, e.Path, e.Args...)
	script.Dir = filepath.Dir(e.Path)
	script.Env = e.Env
	script.Stdout = os.Stderr
	script.Stderr = os.Stderr
	script.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	script.Cancel = func() error { return syscall.Kill(-script.Process.Pid, syscall.SIGKILL) }
	return script.Run()
}

// KillGroup kills the processes of a cgroup, and returns when none is left.
func KillGroup(group *cgroup.Group) {
	for wait := time.Millisecond; len(group.PIDs()) > 0; wait = min(2*wait, time.Second) {
		group.Kill()
		system.Signal(cgroupProcesses(group), syscall.SIGKILL)
		group.Freeze(false)
		time.Sleep(wait)
	}
}

// killByCookie kills every session that has a process with a run's cookie, and returns when they are empty. The
// recorded session id is not enough, because ids are reused.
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

// cleanUpRun removes everything of a run but its record. It may be repeated, and may be called before anything was
// made.
func (d Dir) cleanUpRun(record Record) error {
	var groupErr, tmpErr error
	// The agent removes an abandoned run's cgroup as a stray, once the last process has closed its files.
	if record.Abandoned != nil {
		record.Group = nil
	}
	// Retry, because an ssh login may be joining the cgroup, and a dead process takes a moment to leave it.
	for attempt := range 100 {
		groupErr = record.Group.Remove()
		if groupErr == nil {
			break
		}
		KillGroup(record.Group)
		time.Sleep(time.Duration(attempt) * time.Millisecond)
	}
	if record.TmpDir != "" {
		tmpErr = removeTmpDir(record)
	}
	return errors.Join(groupErr, tmpErr, d.removeJobFiles(record.Run))
}

// firstNodeSuffix names a marker file beside the TMPDIR of a job's first node. A sister that sees the marker shares
// the directory, and leaves it alone.
const firstNodeSuffix = ".first"

// removeTmpDir removes a run's TMPDIR, unless this node is a sister that shares it with the first.
func removeTmpDir(record Record) error {
	marker := record.TmpDir + firstNodeSuffix
	var stat syscall.Stat_t
	hasMarker := syscall.Lstat(marker, &stat) == nil && stat.Uid == record.Account.UID
	if hasMarker && record.Sister {
		return nil
	}
	// An empty directory goes without the cost of taking the owner's ids.
	if !hasMarker && syscall.Rmdir(record.TmpDir) == nil {
		return nil
	}
	return record.Account.RunAs(func() error {
		_ = syscall.Unlink(marker) // Only a job of several nodes has one.
		return system.RemoveTree(record.TmpDir)
	})
}
