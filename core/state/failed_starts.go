package state

import (
	"fmt"
	"slices"

	"purser/core/model"
)

// A job is held after maxFailedStarts in a row, or once others have been preempted for maxWastedPreemptions of them.
// An array counts the wasted preemptions of all its members together.
const (
	maxFailedStarts      = 20
	maxWastedPreemptions = 2
)

// countFailedStart holds a job that has failed to start too often. The rest of its array is held with it,
// because each member would otherwise fail as often.
func (s *State) countFailedStart(id model.JobID, detail string) {
	job := *s.Jobs.Get(id)
	wasted := job.HasPreempted
	job.FailedStarts++
	job.HasPreempted = false
	s.put(job)

	whole := *s.Jobs.Get(wholeOf(id))
	if wasted {
		whole.WastedPreemptions++
		s.put(whole)
	}
	reason := model.HoldReason{Holds: model.ServerHold}
	switch {
	case job.FailedStarts >= maxFailedStarts:
		reason.Text = fmt.Sprintf("job %s failed to start %d times: %s", id, job.FailedStarts, detail)
	case whole.WastedPreemptions >= maxWastedPreemptions:
		reason.Text = fmt.Sprintf("job %s failed to start after each of %d preemptions: %s", whole.ID, whole.WastedPreemptions, detail)
	default:
		return
	}
	for _, member := range slices.Collect(s.Members(id.Seq)) {
		if member.Phase == model.Pending && member.Holds&model.ServerHold == 0 {
			s.holdAfterFailures(*member, reason)
		}
	}
	s.holdAfterFailures(*s.Jobs.Get(whole.ID), reason)
}

// wholeOf gives a member's array, or the job itself.
func wholeOf(id model.JobID) model.JobID {
	if id.IsMember() {
		return model.ArrayID(id.Seq)
	}
	return id
}

// holdAfterFailures also starts the counts afresh, for when the job is released.
func (s *State) holdAfterFailures(job model.Job, reason model.HoldReason) {
	holdWhole(&job, reason)
	explainHold(&job, reason)
	job.FailedStarts, job.WastedPreemptions, job.HasPreempted = 0, 0, false
	if job.Array == nil {
		job.WaitUntil = 0
	}
	job.Note(s.now, model.Step{Text: "held: " + reason.Text})
	s.put(job)
}

// forgetFailedStarts follows a run whose script did start.
func (s *State) forgetFailedStarts(id model.JobID) {
	if job := *s.Jobs.Get(id); job.Phase != model.Done && (job.FailedStarts > 0 || job.HasPreempted) {
		job.FailedStarts, job.HasPreempted = 0, false
		s.put(job)
	}
	if whole := *s.Jobs.Get(wholeOf(id)); whole.Phase != model.Done && whole.WastedPreemptions > 0 {
		whole.WastedPreemptions = 0
		s.put(whole)
	}
}
