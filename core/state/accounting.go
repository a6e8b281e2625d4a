package state

import "purser/core/model"

// enter queues a record for the accounting files.
func (s *State) enter(entry model.Entry) {
	s.Entered++
	entry.Number, entry.At = s.Entered, s.now
	s.Entries.Set(entry.Number, &entry)
}

// enterStep records what a job's change of phase, queue, hold or suspension amounts to.
func (s *State) enterStep(old, job *model.Job) {
	before, waits := model.Or(model.Job{Spec: job.Spec}, old), old != nil && job.Phase == model.Pending
	for _, step := range []struct {
		kind  model.EntryKind
		taken bool
	}{
		{model.JobQueued, old == nil && !job.ID.IsMember() && job.Phase == model.Pending || before.Spec.Queue != job.Spec.Queue},
		{model.JobStarted, job.Phase == model.Active && job.Runs != before.Runs},
		{model.JobSuspended, job.Pause.Since != 0 && before.Pause.Since == 0},
		{model.JobResumed, job.Phase == model.Active && job.Pause.Since == 0 && before.Pause.Since != 0},
		{model.JobEnded, job.Phase == model.Done && job.Started != 0},
		{model.JobAborted, job.Phase == model.Done && job.Outcome.Cause == model.DependencyFailed},
		{model.JobDropped, job.Phase == model.Done && job.Started == 0},
		{model.JobHeld, waits && job.IsHeld() && !old.IsHeld()},
		{model.JobReleased, waits && old.IsHeld() && !job.IsHeld() && (job.Array == nil || len(job.Array.Pending) > 0)},
	} {
		if step.taken {
			s.enter(model.Entry{Kind: step.kind, Job: job})
		}
	}
}

// Account forgets the entries that the accounting files now hold.
type Account struct {
	Through int64 `json:"through"`
}

func (s *State) account(c *Account) {
	for number, _, found := s.Entries.First(); found && number <= c.Through; number, _, found = s.Entries.First() {
		s.Entries.Delete(number)
	}
}

// Accounted is the number of the last entry that has been forgotten.
func (s *State) Accounted() int64 { return s.Entered - int64(s.Entries.Len()) }
