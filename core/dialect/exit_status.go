package dialect

import (
	"syscall"

	"purser/core/api"
	"purser/core/model"
)

const (
	// signalStatusBase plus a signal's number is the exit status of a job that the signal killed.
	signalStatusBase = 256
	terminatedStatus = signalStatusBase + int(syscall.SIGTERM)
)

// causeStatus is the exit status of the jobs that end for one cause.
type causeStatus struct {
	cause  model.Cause
	status int
}

// ExitStatus returns the status that the dialect shows for an outcome. A job that never started may have none.
func (t *Table) ExitStatus(o *model.Outcome, started bool) (status int, known bool) {
	for _, row := range t.exitStatuses {
		if row.cause == o.Cause {
			return row.status, true
		}
	}
	switch {
	case o.Cause == model.DependencyFailed:
		return t.failedDependencyStatus, t.failedDependencyStatus != 0
	case o.Signal != 0:
		return signalStatusBase + o.Signal, true
	case o.Cause == model.Exited:
		return o.Code, true
	}
	return terminatedStatus, started
}

// JobExitStatus returns a job's exit status as text. That is empty until the job has finished, because some tools take
// a status to mean that the job is over.
func (t *Table) JobExitStatus(j *api.JobStatus) string {
	if j.State != model.Finished || j.Detail.Outcome == nil {
		return ""
	}
	status, known := t.ExitStatus(j.Detail.Outcome.Model(), j.Detail.Started != 0)
	return textIf(known, status)
}
