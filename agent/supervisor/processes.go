package supervisor

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"purser/agent/cgroup"
	"purser/core/link"
	"purser/core/model"
	"purser/core/system"
)

func members(group *cgroup.Group) (processes []system.Process) {
	for _, pid := range group.PIDs() {
		if process, alive := system.FindProcess(pid); alive {
			processes = append(processes, process)
		}
	}
	return processes
}

// processes is those that count as the job's, and include an adopted ssh login.
func (j *job) processes() []system.Process {
	if j.group != nil {
		return members(j.group)
	}
	return system.Descendants(os.Getpid())
}

// freeze tells whether every process has stopped. It is repeated until they have.
func (j *job) freeze() bool {
	if j.group.Freeze(true) {
		return j.group.Frozen()
	}
	processes := j.processes()
	system.Signal(processes, syscall.SIGSTOP)
	// One that is held in the kernel will stop before it runs again.
	return !slices.ContainsFunc(processes, func(p system.Process) bool { return !strings.ContainsAny(p.State, "TtD") })
}

func (j *job) thaw() {
	if !j.group.Freeze(false) {
		system.Signal(j.processes(), syscall.SIGCONT)
	}
}

func (j *job) remain() bool { return j.children.Remain() || len(j.group.PIDs()) > 0 }

// signalAll also reaches what is below this process and outside the group.
func (j *job) signalAll(signals ...syscall.Signal) []system.Process {
	processes := append(members(j.group), system.Descendants(os.Getpid())...)
	slices.SortFunc(processes, func(a, b system.Process) int { return a.PID - b.PID })
	processes = slices.CompactFunc(processes, func(a, b system.Process) bool { return a.PID == b.PID })
	for _, signal := range signals {
		system.Signal(processes, signal)
	}
	j.group.Freeze(false)
	return processes
}

// await tells whether the job's processes ended within some time.
func (j *job) await(patience time.Duration, enough func() bool) bool {
	for deadline := time.Now().Add(patience); j.remain(); {
		if time.Now().After(deadline) || enough() {
			return false
		}
		select {
		case <-j.children.Changed:
		case <-time.After(20 * time.Millisecond):
		}
	}
	return true
}

// terminate returns when no process is left, however long that takes.
func (j *job) terminate(outcome model.Outcome) {
	j.starting.Lock()
	j.closed = true
	j.starting.Unlock()
	if !j.remain() {
		return
	}
	hurried := func() bool { return j.wish.Get().Kill || j.evicted.Load() || j.aborted.Err() != nil }
	if !hurried() {
		warning := []syscall.Signal{syscall.SIGTERM, syscall.SIGCONT}
		if j.Spec.Interactive {
			warning = append(warning, syscall.SIGHUP) // A shell at a terminal ignores TERM.
		}
		j.signalAll(warning...)
	}
	if !j.await(j.killDelay(), hurried) {
		j.kill(outcome)
	}
}

// kill lets the head end the job without a process that will not die, and goes on waiting for that.
func (j *job) kill(outcome model.Outcome) {
	since, reported := time.Now(), false
	for wait := 10 * time.Millisecond; j.remain(); wait = min(2*wait, time.Second) {
		j.group.Kill()
		left := j.signalAll(syscall.SIGKILL)
		if !reported && len(left) > 0 && time.Since(since) > j.Settings.KillTimeout.Duration() {
			stuck := fmt.Sprintf("process %d (%s, in state %s) outlives KILL", left[0].PID, left[0].Name, left[0].State)
			outcome.Detail, outcome.Usage, reported = strings.TrimPrefix(outcome.Detail+"; "+stuck, "; "), j.meter.usage(), true
			if outcome.Cause == model.Exited {
				outcome.Code, outcome.Signal = j.decode(j.meter.exit)
			}
			j.report(func(r *link.RunReport) { r.Stuck = &outcome })
		}
		j.await(wait, func() bool { return false })
	}
}

// interruption recognises a job that init killed while shutting the node down, which is no end of its own.
func (j *job) interruption(outcome model.Outcome) error {
	byTerm := outcome.Signal == int(syscall.SIGTERM) || outcome.Code == 128+int(syscall.SIGTERM)
	// systemd may signal the job before its supervisor, and the job may catch the signal.
	if byTerm && time.Since(j.termed.Get()) < time.Minute || outcome.Cause == model.Exited && !outcome.Succeeded() && isShuttingDown() {
		return errShutdown
	}
	return nil
}
