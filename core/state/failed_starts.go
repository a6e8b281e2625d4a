package state

import (
	"fmt"
	"slices"

	"purser/core/model"
)

// A job is held after maxFailedStarts in a row, or once others have been preempted for MaxWastedPreemptions of them.
// An array counts the wasted preemptions of all its members together. An outage never holds a job, but the scheduler
// lets a job with MaxWastedPreemptions preempt no more.
const (
	maxFailedStarts      = 20
	MaxWastedPreemptions = 2
)

// countFailedStart counts a run that never got to its script, and holds the job if that has happened too often. The
// rest of its array is held with it, because each member would otherwise fail as often.
func (s *State) countFailedStart(id model.JobID, outcome model.Outcome) {
	job := *s.Jobs.Get(id)
	wasted := job.HasPreempted
	if !outcome.Outage {
		job.FailedStarts++
	}
	job.HasPreempted = false
	s.putJob(job)

	top := *s.Jobs.Get(arrayOrSelf(id))
	if wasted {
		top.WastedPreemptions++
		s.putJob(top)
	}
	reason := model.HoldReason{Holds: model.ServerHold}
	switch {
	case job.FailedStarts >= maxFailedStarts:
		reason.Text = fmt.Sprintf("job %s failed to start %d times: %s", id, job.FailedStarts, outcome.Detail)
	case top.WastedPreemptions >= MaxWastedPreemptions && !outcome.Outage:
		reason.Text = fmt.Sprintf("job %s failed to start after each of %d preemptions: %s",
			top.ID, top.WastedPreemptions, outcome.Detail)
	default:
		return
	}
	for _, member := range slices.Collect(s.Members(id.Seq)) {
		if member.Phase == model.PhasePending && member.Holds&model.ServerHold == 0 {
			s.holdAfterFailures(*member, reason)
		}
	}
	s.holdAfterFailures(*s.Jobs.Get(top.ID), reason)
}

// arrayOrSelf returns the id of a member's array, or of the job itself if it is not a member.
func arrayOrSelf(id model.JobID) model.JobID {
	if id.IsMember() {
		return model.ArrayID(id.Seq)
	}
	return id
}

// holdAfterFailures holds a job, and resets its counts of failures for when it is released.
func (s *State) holdAfterFailures(job model.Job, reason model.HoldReason) {
	holdAll(&job, reason)
	recordHoldReason(&job, reason)
	job.FailedStarts = 0
	job.WastedPreemptions = 0
	job.HasPreempted = false
	if job.Array == nil {
		job.WaitUntil = 0
	}
	job.AddTrace(s.now, model.TraceEntry{Text: "held: " + reason.Text})
	s.putJob(job)
}

// resetFailedStarts resets the counts of failures after a run whose script did start.
func (s *State) resetFailedStarts(id model.JobID) {
	job := *s.Jobs.Get(id)
	if job.Phase != model.PhaseDone && (job.FailedStarts > 0 || job.HasPreempted) {
		job.FailedStarts = 0
		job.HasPreempted = false
		s.putJob(job)
	}
	top := *s.Jobs.Get(arrayOrSelf(id))
	if top.Phase != model.PhaseDone && top.WastedPreemptions > 0 {
		top.WastedPreemptions = 0
		s.putJob(top)
	}
}
