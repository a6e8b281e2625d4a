package state

import (
	"cmp"

	"purser/core/model"
	"purser/core/model/resource"
)

// putJob stores a new version of a job, and is how operations change one. It updates all that follows from the
// change: the indexes, fair share, accounting, mail, the numbering of finished jobs, and a member's array.
func (s *State) putJob(job model.Job) {
	s.budget--
	old := s.Jobs.Get(job.ID)
	if job.Array != nil && job.Array.Progress.AllEnded() {
		finishArray(&job)
	}
	job.Modified = s.now
	s.applyBan(&job)
	if job.Eligible == 0 && job.Startable() > 0 {
		job.Eligible = s.now
	}
	if job.Position.Since == 0 && job.Startable() > 0 {
		job.Position.Since = s.now
	}
	forgetReleasedHolds(&job)
	s.applyOwnerDelay(&job)
	if job.Phase == model.PhasePending || old != nil && old.Phase == model.PhasePending {
		s.touched = append(s.touched, job.ID)
	}
	if job.Phase == model.PhaseDone {
		s.removeEdges(&job)
		job.Ended = s.now
		job.WaitUntil = 0
		s.Ended++
		s.Finished.Set(s.Ended, job.ID)
	}
	if s.followsFormat2() {
		limitToFormat2(&job)
	}
	if old != nil {
		s.removeFromIndexes(old)
	}
	s.addToIndexes(&job)
	s.updateScopeUsage(old, &job)
	s.updateMeters(old, &job)
	s.accountJobChange(old, &job)
	s.carryIneligibleTime(old, &job)
	s.storeJob(&job)

	var before model.Progress
	if old != nil {
		before = old.Progress()
	}
	if job.Progress() != before {
		s.progressed = append(s.progressed, job.ID)
	}
	if job.ID.IsMember() {
		s.updateArrayOf(old, &job)
	}
}

// finishArray ends an array whose members have all ended. It exits with status 1 unless they all succeeded.
func finishArray(job *model.Job) {
	job.Phase = model.PhaseDone
	if job.Outcome != nil {
		return
	}
	job.Outcome = &model.Outcome{Cause: model.Exited}
	if progress := job.Array.Progress; progress.Failed > 0 || progress.Partial {
		job.Outcome.Code = 1
	}
}

// updateArrayOf updates an array's record for a change of one member. old is nil when the member first starts.
func (s *State) updateArrayOf(old, member *model.Job) {
	job := *s.Jobs.Get(model.ArrayID(member.ID.Seq))
	array := *job.Array
	if old == nil {
		position, _ := array.Position(member.ID.Index)
		array.RemovePending(resource.One(position))
		array.Began = cmp.Or(array.Began, s.now)
	} else {
		countMember(&array, old, -1)
	}
	countMember(&array, member, 1)
	if member.Progress().Failed > 0 {
		array.RecordFailure(member)
	}
	job.Array = &array
	s.putJob(job)
}

// countMember adds a member that has its own record to its array's counts or, with a sign of -1, subtracts it.
func countMember(array *model.Array, member *model.Job, sign int) {
	array.Progress = array.Progress.Plus(member.Progress(), sign)
	if member.Phase != model.PhaseDone {
		array.Live += sign
	}
	if member.Phase == model.PhaseRunning || member.Phase == model.PhaseExiting {
		array.Running += sign
	}
	if member.State() == model.Held {
		array.CountHeld(member.Holds, sign)
	}
}
