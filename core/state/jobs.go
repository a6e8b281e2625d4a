package state

import (
	"cmp"

	"purser/core/model"
	"purser/core/resource"
)

// put is the one way in which a job's record changes. It keeps the indexes, a
// member's array and the numbering of finished jobs in step.
func (s *State) put(job model.Job) {
	s.budget--
	old := s.Jobs.Get(job.ID)
	if job.Array != nil && job.Array.Progress.Over() {
		job.Phase = model.Done
		if progress := job.Array.Progress; job.Outcome == nil {
			job.Outcome = &model.Outcome{Cause: model.Exited}
			if progress.Failed > 0 || progress.Partial {
				job.Outcome.Code = 1
			}
		}
	}
	if job.Modified = s.now; job.Eligible == 0 && job.Startable() > 0 {
		job.Eligible = s.now
	}
	if job.Place.Since == 0 && job.Startable() > 0 {
		job.Place.Since = s.now
	}
	forgetReleasedHolds(&job)
	s.discountKeptBack(&job)
	if job.Phase == model.Pending || old != nil && old.Phase == model.Pending {
		s.touched = append(s.touched, job.ID)
	}
	if job.Phase == model.Done {
		s.unlink(&job)
		job.Ended, job.WaitUntil = s.now, 0
		s.Ended++
		s.Finished.Set(s.Ended, job.ID)
	}
	if old != nil {
		s.remove(old)
	}
	s.add(&job)
	s.recount(old, &job)
	s.charge(old, &job)
	s.enterStep(old, &job)
	s.keep(&job)

	var before model.Progress
	if old != nil {
		before = old.Progress()
	}
	if job.Progress() != before {
		s.advanced = append(s.advanced, job.ID)
	}
	if job.ID.IsMember() {
		s.editArray(job.ID.Seq, func(array *model.Array) {
			if old == nil {
				position, _ := array.Position(job.ID.Index)
				array.Take(resource.One(position))
				array.Began = cmp.Or(array.Began, s.now)
			} else {
				tally(array, old, -1)
			}
			tally(array, &job, 1)
			if job.Progress().Failed > 0 {
				array.RecordFailure(&job)
			}
		})
	}
}

func tally(array *model.Array, member *model.Job, sign int) {
	array.Progress = array.Progress.Plus(member.Progress(), sign)
	if member.Phase != model.Done {
		array.Live += sign
	}
	if member.Phase == model.Active || member.Phase == model.Closing {
		array.Running += sign
	}
	if member.State() == model.Held {
		array.CountHeld(member.Holds, sign)
	}
}

func (s *State) editArray(seq int64, edit func(*model.Array)) {
	job := *s.Jobs.Get(model.ArrayID(seq))
	array := *job.Array
	edit(&array)
	job.Array = &array
	s.put(job)
}

// Tick releases the jobs whose time has come, opens and closes reservations, and works off the backlog.
type Tick struct{}

func (s *State) tick() {
	s.turnReservations()
	for s.budget > 0 {
		timer, _, found := s.timers.First()
		if !found || timer.at > s.now {
			break
		}
		job := *s.Jobs.Get(timer.id)
		job.WaitUntil = 0
		s.put(job)
	}
	s.workOffBacklog()
}

// Archive forgets finished jobs that the history now holds.
type Archive struct {
	Through int64 `json:"through"`
}

func (s *State) archive(c *Archive) {
	for s.Archived < min(c.Through, s.Ended) {
		s.Archived++
		s.Jobs.rows.Delete(s.Finished.Get(s.Archived))
		s.Finished.Delete(s.Archived)
	}
	s.Digested = max(s.Digested, s.Archived)
}
