package supervisor

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"purser/agent/cgroup"
	"purser/core/model"
	"purser/core/platform/system"
	"purser/core/protocol"
)

// cgroupProcesses returns the live processes of a cgroup.
func cgroupProcesses(group *cgroup.Group) (processes []system.Process) {
	for _, pid := range group.PIDs() {
		if process, alive := system.FindProcess(pid); alive {
			processes = append(processes, process)
		}
	}
	return processes
}

// processes returns the job's processes. With a cgroup, they include any adopted ssh login.
func (j *job) processes() []system.Process {
	if j.group != nil {
		return cgroupProcesses(j.group)
	}
	return system.Descendants(os.Getpid())
}

// freeze starts to stop every process of the job, and reports whether all have stopped. It is called until they
// have.
func (j *job) freeze() bool {
	if j.group.Freeze(true) {
		return j.group.Frozen()
	}
	processes := j.processes()
	system.Signal(processes, syscall.SIGSTOP)
	// A process in state D is held in the kernel, and will stop before it runs again.
	return !slices.ContainsFunc(processes, func(p system.Process) bool { return !strings.ContainsAny(p.State, "TtD") })
}

func (j *job) thaw() {
	if !j.group.Freeze(false) {
		system.Signal(j.processes(), syscall.SIGCONT)
	}
}

func (j *job) hasProcesses() bool { return j.children.AnyLeft() || len(j.group.PIDs()) > 0 }

// signalAll signals the processes in the job's cgroup and all descendants of the supervisor, and returns them. It
// thaws the cgroup, so that the signals arrive.
func (j *job) signalAll(signals ...syscall.Signal) []system.Process {
	processes := append(cgroupProcesses(j.group), system.Descendants(os.Getpid())...)
	slices.SortFunc(processes, func(a, b system.Process) int { return a.PID - b.PID })
	processes = slices.CompactFunc(processes, func(a, b system.Process) bool { return a.PID == b.PID })
	for _, signal := range signals {
		system.Signal(processes, signal)
	}
	j.group.Freeze(false)
	return processes
}

// awaitExit waits until the job has no process, and reports whether that happened. It gives up after the timeout, or
// when giveUp returns true.
func (j *job) awaitExit(timeout time.Duration, giveUp func() bool) bool {
	deadline := time.Now().Add(timeout)
	for j.hasProcesses() {
		if time.Now().After(deadline) || giveUp() {
			return false
		}
		select {
		case <-j.children.Changed:
		case <-time.After(20 * time.Millisecond):
		}
	}
	return true
}

// terminate sends the job's processes SIGTERM and, after the kill delay, SIGKILL. It returns when none is left, however
// long that takes.
func (j *job) terminate(outcome model.Outcome) {
	j.startMu.Lock()
	j.closed = true
	j.startMu.Unlock()
	if !j.hasProcesses() {
		return
	}
	killNow := func() bool { return j.control.Get().Kill || j.evicted.Load() || j.aborted.Err() != nil }
	if !killNow() {
		signals := []syscall.Signal{syscall.SIGTERM, syscall.SIGCONT}
		if j.Spec.Interactive {
			signals = append(signals, syscall.SIGHUP) // A shell at a terminal ignores SIGTERM.
		}
		j.signalAll(signals...)
	}
	signalled := time.Now()
	exited := j.awaitExit(j.killDelay(), killNow)
	j.meter.stopping = min(time.Since(signalled), j.killDelay())
	if !exited {
		j.kill(outcome)
	}
}

// kill sends SIGKILL until no process is left. If one outlives agent.kill_timeout, the run is reported as stuck, so
// that the head can end the job while the wait goes on. That is left out while a file system of the run hangs, because
// the process may still have output to write.
func (j *job) kill(outcome model.Outcome) {
	since := time.Now()
	reported := false
	for wait := 10 * time.Millisecond; j.hasProcesses(); wait = min(2*wait, time.Second) {
		j.group.Kill()
		left := j.signalAll(syscall.SIGKILL)
		if j.isHung() {
			since = time.Now()
		}
		if !reported && len(left) > 0 && time.Since(since) > j.Settings.KillTimeout.Duration() {
			j.reportUnkillable(outcome, left[0])
			reported = true
		}
		j.awaitExit(wait, func() bool { return false })
	}
}

// reportUnkillable reports the outcome of a run that has a process which will not die.
func (j *job) reportUnkillable(outcome model.Outcome, process system.Process) {
	outcome.Usage = j.meter.usage()
	if outcome.Cause == model.Exited {
		outcome.Code, outcome.Signal = j.decodeStatus(j.shellStatus)
	}
	j.reportSurvivor(outcome, process)
}

// reportSurvivor is reportUnkillable for an outcome that is complete but for the name of the process.
func (j *job) reportSurvivor(outcome model.Outcome, process system.Process) {
	stuck := fmt.Sprintf("process %d (%s, in state %s) has survived SIGKILL", process.PID, process.Name, process.State)
	outcome.Detail = strings.TrimPrefix(outcome.Detail+"; "+stuck, "; ")
	j.updateReport(func(r *protocol.RunReport) { r.UnkillableOutcome = &outcome })
}
