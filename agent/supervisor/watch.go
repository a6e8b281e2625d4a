package supervisor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/system"
	"purser/core/protocol"
)

const (
	// A job with a limit on memory or CPU time is sampled at the shortest interval. For other jobs, the interval
	// doubles up to the longest.
	minSampleInterval = time.Second
	maxSampleInterval = 8 * time.Second

	freezePollInterval = 20 * time.Millisecond
	// sisterGrace is added to a sister's walltime, so that the first node is the one that ends a job for it.
	sisterGrace = 5 * time.Second
)

// appliedControl is how much of the head's RunControl has been acted on.
type appliedControl struct {
	// freeze is the number of the current suspension, or zero.
	freeze int
	// freezing is true until every process has stopped.
	freezing bool
	// signals lists the signals that qsig has sent.
	signals []int
	// signalsSent and messagesSent count what has been delivered.
	signalsSent, messagesSent int
}

// watch applies the head's controls and enforces the job's limits. It returns nil when the shell has exited, or else
// the reason why the job must end.
func (j *job) watch(shell system.Child) error {
	defer j.meter.pause()
	defer j.writeMessages()
	memoryLimit, _ := j.memoryLimits()
	hasLimit := memoryLimit != 0 || j.resourceAmount(resource.CPUTime) != 0
	interval := minSampleInterval
	sampleTimer := time.NewTimer(interval)
	defer sampleTimer.Stop()
	for {
		j.applyControl(j.control.Get(), shell)
		var walltimeExpired, freezePoll <-chan time.Time
		if j.walltimeSeconds() > 0 && !j.meter.runningSince.IsZero() {
			walltimeExpired = time.After(j.walltime() - j.meter.wall())
		}
		if j.applied.freezing {
			freezePoll = time.After(freezePollInterval)
		}
		select {
		case j.shellStatus = <-shell.Exited:
			return nil
		case <-j.stopped.Done():
			if j.evicted.Load() {
				_ = j.sample() // The job ends in any case, but its usage should show why.
			}
			return context.Cause(j.stopped)
		case <-walltimeExpired:
			used := int64(j.meter.wall().Seconds())
			return withCause(model.OverWalltime, errors.New(model.DescribeOverWalltime(used, j.walltimeSeconds())))
		case <-j.tasks.started:
			j.startMeter()
		case <-j.memoryWarnings:
			j.handleMemoryWarning()
			interval = minSampleInterval
			sampleTimer.Reset(0)
		case <-j.control.Changed:
		case <-freezePoll:
		case <-sampleTimer.C:
			if err := j.sample(); err != nil {
				return err
			}
			if err := j.outOfMemory(); err != nil {
				return err
			}
			j.updateReport(func(r *protocol.RunReport) { r.Usage = j.meter.usage() })
			if !hasLimit && !j.oom.warned {
				interval = min(2*interval, maxSampleInterval)
			}
			sampleTimer.Reset(interval)
		}
	}
}

// walltimeSeconds returns the job's walltime limit, which qalter may have changed. Zero means no limit.
func (j *job) walltimeSeconds() int64 {
	return cmp.Or(j.control.Get().Walltime, j.reports.Get().Walltime, j.Spec.Walltime())
}

// walltime returns the running time after which this node ends the job.
func (j *job) walltime() time.Duration {
	limit := time.Duration(j.walltimeSeconds()) * time.Second
	if !j.isFirstNode() {
		limit += j.killDelay() + sisterGrace
	}
	return limit
}

// applyControl writes messages, changes the walltime, suspends, resumes and signals, as the head wants. It may be
// repeated. Signals wait while the job is suspended.
func (j *job) applyControl(control protocol.RunControl, shell system.Child) {
	if control.Stop {
		return
	}
	j.writeMessages()
	if control.Walltime != 0 && control.Walltime != j.reports.Get().Walltime {
		_ = j.Dir.AppendRecord(j.Run, Record{Walltime: control.Walltime}) // The report says it too.
		j.updateReport(func(r *protocol.RunReport) { r.Walltime = control.Walltime })
	}
	j.applyFreeze(control.Freeze)
	if j.applied.freeze != 0 {
		return
	}
	for _, signal := range control.Signals.After(j.applied.signalsSent) {
		processes := j.processes()
		// The login shell is spared, so that a script which traps the signal can go on.
		if j.Settings.LoginShell && !j.Spec.Interactive && len(processes) > 1 {
			processes = slices.DeleteFunc(processes, func(p system.Process) bool { return p.PID == shell.PID })
		}
		system.Signal(processes, syscall.Signal(signal))
		j.applied.signals = append(j.applied.signals, signal)
	}
	// The count may go down, because a restored head continues from an earlier one.
	j.applied.signalsSent = control.Signals.Sent
}

// applyFreeze works towards the suspension with the given number, or resumes the job if that is zero. A suspension is
// reported only once every process has stopped.
func (j *job) applyFreeze(number int) {
	applied := &j.applied
	if number != applied.freeze {
		applied.freeze = number
		applied.freezing = number != 0
		if applied.freezing {
			j.meter.pause()
		} else {
			j.thaw()
			j.meter.resume()
		}
		j.reportFrozen(0)
	}
	if applied.freezing && j.freeze() {
		applied.freezing = false
		j.reportFrozen(number)
	}
}

// reportFrozen records and reports the number of the suspension that is in effect, or zero.
func (j *job) reportFrozen(number int) {
	_ = j.Dir.AppendRecord(j.Run, Record{Frozen: &number}) // The report says it too.
	j.updateReport(func(r *protocol.RunReport) { r.Frozen = number })
}

// writeMessages adds the new messages of qmsg to the job's output.
func (j *job) writeMessages() {
	messages := j.control.Get().Messages
	for _, message := range messages.After(j.applied.messagesSent) {
		writeLine(j.output.file(message.To), message.Text)
	}
	j.applied.messagesSent = messages.Sent
}
