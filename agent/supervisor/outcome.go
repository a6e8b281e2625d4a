package supervisor

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"purser/core/dialect"
	"purser/core/model"
)

// RetryLater is the cause of a start that the site's prologue put off. It never reaches the head: the agent counts
// such starts, and reports them as model.Postponed.
const RetryLater model.Cause = "retry"

// causeError is an error that ends a run, together with the cause that goes into the outcome.
type causeError struct {
	cause model.Cause
	error
}

// withCause returns err as a causeError, or nil if err is nil.
func withCause(cause model.Cause, err error) error {
	if err == nil {
		return nil
	}
	return causeError{cause, err}
}

// outcomeOf turns the error that ended a run into an outcome. An error without a cause counts as a fault of the node.
func outcomeOf(err error) model.Outcome {
	if err == nil {
		return model.Outcome{Cause: model.Exited}
	}
	if failure, ok := errors.AsType[causeError](err); ok {
		_, isOutage := errors.AsType[outageError](failure.error)
		return model.Outcome{Cause: failure.cause, Detail: err.Error(), Outage: isOutage}
	}
	if errors.Is(err, context.Canceled) {
		return model.Outcome{Cause: model.Stopped}
	}
	return model.Outcome{Cause: model.NodeFault, Detail: err.Error()}
}

// postponeIfLost is for errors before the job has started. Such a job is not lost in a shutdown, and so is requeued
// even with -r n.
func postponeIfLost(err error) error {
	if failure, ok := errors.AsType[causeError](err); ok && failure.cause == model.Lost {
		return withCause(model.Postponed, failure.error)
	}
	return err
}

// stopCauseOr returns why the run was stopped, or err if it was not.
func (j *job) stopCauseOr(err error) error {
	if cause := context.Cause(j.stopped); cause != nil {
		return cause
	}
	return err
}

// jobOutcome returns how the job as a whole ended, given this node's outcome. A node that was told to stop learns
// that from the head.
func (j *job) jobOutcome(own model.Outcome) model.Outcome {
	if own.Cause == RetryLater {
		own.Cause = model.Postponed
	}
	if jobOutcome := j.control.Get().JobOutcome; jobOutcome != nil && own.Cause == model.Stopped {
		own.Cause = jobOutcome.Cause
		if !j.isFirstNode() {
			own.Code = jobOutcome.Code
			own.Signal = jobOutcome.Signal
		}
	}
	return own
}

// killedFromOutside returns the reason if the kernel or a shutdown killed processes of the job, and nil otherwise.
func (j *job) killedFromOutside(outcome model.Outcome) error {
	if err := j.outOfMemory(); err != nil {
		return err
	}
	if err := j.killedByKernel(outcome); err != nil {
		return err
	}
	return j.killedByShutdown(outcome)
}

// killedByShutdown returns errShutdown if init killed the job while shutting the node down.
func (j *job) killedByShutdown(outcome model.Outcome) error {
	if diedOf(outcome, syscall.SIGTERM) && time.Since(j.lastSIGTERM.Get()) < time.Minute {
		return errShutdown
	}
	// systemd may signal the job before its supervisor, and the job may catch the signal.
	if outcome.Cause == model.Exited && !outcome.Succeeded() && isShuttingDown() {
		return errShutdown
	}
	return nil
}

// diedOf reports whether a signal killed the job's shell, or the command whose status the shell passed on.
func diedOf(outcome model.Outcome, signal syscall.Signal) bool {
	return outcome.Signal == int(signal) || outcome.Code == 128+int(signal)
}

// decodeStatus splits the shell's wait status into an exit code and a signal. If the script died of a signal from qsig,
// that counts as if the shell had.
func (j *job) decodeStatus(status syscall.WaitStatus) (code, signal int) {
	if status.Signaled() {
		return 0, int(status.Signal())
	}
	if signal := status.ExitStatus() - 128; slices.Contains(j.applied.signals, signal) {
		return 0, signal
	}
	return status.ExitStatus(), 0
}

// reportKillToUser tells the user why Purser ended the job, if it did, and disconnects an interactive client.
func (j *job) reportKillToUser(outcome model.Outcome) {
	why := j.control.Get().StopReason
	if outcome.Cause == model.OverWalltime || outcome.Cause == model.OverMemory || outcome.Cause == model.OverCPUTime {
		why = outcome.Detail
	}
	if outcome.Cause == model.Lost && j.evicted.Load() {
		why = outcome.Detail
	}
	if why != "" {
		why = dialect.Of(j.Dialect).KilledPrefix + why
		j.output.writeStderr(why)
	}
	j.finishInteractive(outcome, why)
}
