package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"purser/agent/cgroup"
	"purser/core/model"
	"purser/core/platform/system"
	"purser/core/platform/users"
)

// The interval at which a run's file systems are checked doubles from the shortest to the longest. It is the shortest
// again while one of them is hung.
const (
	minCheckInterval = 2 * time.Second
	maxCheckInterval = 30 * time.Second
)

// abandonTimeout is how long one check must go unanswered before a stopped run is abandoned. That leaves out some of
// the run's last steps, so a file system that is only slow must not cause it.
const abandonTimeout = 30 * time.Second

// CheckPaths returns a users.HungError if a file system that the run needs on this node does not answer. The agent
// calls it before a start, while nothing has been made that would have to be undone.
func (a *Assignment) CheckPaths() error {
	// Without a TMPDIR, the paths in it would be taken for paths in the root directory.
	j := job{Assignment: a, tmpDir: a.Settings.TmpDir}
	paths := []string{j.Account.Home, j.startDir(), j.tmpDir}
	if j.isFirstNode() {
		for _, stage := range slices.Concat(j.Spec.StageIn, j.Spec.StageOut) {
			paths = append(paths, j.localPath(stage))
		}
	}
	if j.isFirstNode() && !j.Spec.Interactive {
		isDir := func(string) bool { return false }
		paths = append(paths, j.paths().Output(model.Stdout, isDir), j.paths().Output(model.Stderr, isDir))
	}
	return j.Account.CheckPaths(users.HangTimeout, paths...)
}

// waits has the reasons for which a run makes no progress, or "".
type waits struct {
	// here is about this node's file systems, and there about those of the other host of a transfer.
	here, there string
}

// setWait sets one of the fields of j.waits to an error, which may be nil, and reports the change.
func (j *job) setWait(field *string, err error) {
	j.reportMu.Lock()
	defer j.reportMu.Unlock()
	text := ""
	if err != nil {
		text = err.Error()
	}
	if *field == text {
		return
	}
	*field = text
	j.reportWaits()
}

// reportWaits puts j.waits in the report. The caller holds reportMu.
func (j *job) reportWaits() {
	report := j.reports.Get()
	report.Waiting = cmp.Or(j.waits.here, j.waits.there)
	j.reports.Set(report)
}

// isHung reports whether one of the run's file systems on this node did not answer the last check.
func (j *job) isHung() bool {
	j.reportMu.Lock()
	defer j.reportMu.Unlock()
	return j.waits.here != ""
}

// awaitOutcome waits for the run to end, and meanwhile reports any of its file systems that hangs. Every step of a run
// can block on those, even the start of a process, which closes the output files. So if the run stays hung after the
// head has stopped it, awaitOutcome kills it and returns without it. The supervisor must then exit.
func (j *job) awaitOutcome(ended <-chan ending) ending {
	var lastHang error
	var checked chan error
	var unwantedSince time.Time
	interval := minCheckInterval
	timer := time.NewTimer(interval)
	defer timer.Stop()
	stopped := j.stopped.Done()
	for {
		select {
		case end := <-ended:
			if lastHang != nil && end.outcome.Cause == model.OverWalltime {
				end.outcome.Detail += fmt.Sprintf("; during the run, %v", lastHang)
			}
			return end
		case <-stopped:
			stopped = nil
			interval = minCheckInterval
			timer.Reset(interval)
		case <-timer.C:
			if checked == nil {
				checked = make(chan error, 1)
				go func(result chan<- error) { result <- j.CheckPaths() }(checked)
			}
		case hang := <-checked:
			checked = nil
			j.setWait(&j.waits.here, hang)
			if unwantedSince.IsZero() && j.isUnwanted() {
				unwantedSince = time.Now()
			}
			if j.mustAbandon(hang, unwantedSince) {
				return j.abandon(hang)
			}
			interval = min(2*interval, maxCheckInterval)
			if hang != nil {
				lastHang = hang
				interval = minCheckInterval
			}
			timer.Reset(interval)
		}
	}
}

// isUnwanted reports whether the head has stopped the run, other than because its script has ended.
func (j *job) isUnwanted() bool {
	control := j.control.Get()
	return control.Kill || control.Stop && !j.reports.Get().ScriptEnded
}

// mustAbandon reports whether a hang has lasted for abandonTimeout, and an unwanted run has had its kill delay.
func (j *job) mustAbandon(hang error, unwantedSince time.Time) bool {
	hung, isHung := errors.AsType[users.HungError](hang)
	if !isHung || unwantedSince.IsZero() || !j.isUnwanted() {
		return false
	}
	return time.Since(hung.Since) >= abandonTimeout && time.Since(unwantedSince) >= j.killDelay()
}

// abandon kills a hung run. It uses only the record and the report, because the rest of the job belongs to the
// goroutine that hangs.
func (j *job) abandon(hang error) ending {
	j.leftToAgent.Store(true)
	killAt := time.Now()
	for ; ; time.Sleep(100 * time.Millisecond) {
		record, _ := j.Dir.ReadRecord(j.Run) // Without the cgroup, the descendants are still killed.
		report := j.reports.Get()
		outcome := model.Outcome{Cause: model.Stopped, Detail: hang.Error(), Session: report.Session}
		outcome.Usage = report.Usage
		left := j.killWithoutLocks(record.Group)
		if len(left) == 0 {
			return ending{outcome: outcome, abandoned: true}
		}
		if report.UnkillableOutcome == nil && time.Since(killAt) > j.Settings.KillTimeout.Duration() {
			j.reportSurvivor(outcome, left[0])
		}
	}
}

// haltIfAbandoned never returns once abandon has been called. The agent does the run's remaining steps, and an
// epilogue that abandon has killed must not be recorded as done.
func (j *job) haltIfAbandoned() {
	if j.leftToAgent.Load() {
		select {}
	}
}

// killWithoutLocks sends SIGKILL to the run's processes, and returns those that may still use what the run was
// allocated. A process that has given up its memory only waits to close its files, but one of those may be a GPU.
func (j *job) killWithoutLocks(group *cgroup.Group) []system.Process {
	processes := append(cgroupProcesses(group), system.Descendants(os.Getpid())...)
	system.Signal(processes, syscall.SIGKILL)
	group.Freeze(false)
	if len(j.OwnResources().GPUs) > 0 {
		return processes
	}
	return slices.DeleteFunc(processes, func(p system.Process) bool { return p.Exiting })
}

// outageError marks a reason to postpone a start that lies with a file server, and so is not held against the job.
type outageError struct{ error }

// isServerError reports whether an error is one that a network file system gives while its server is away.
func isServerError(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return slices.Contains([]syscall.Errno{
		syscall.EIO, syscall.ESTALE, syscall.ETIMEDOUT, syscall.ENOTCONN, syscall.EHOSTDOWN, syscall.EHOSTUNREACH,
	}, errno)
}
