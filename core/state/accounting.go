package state

import "purser/core/model"

// enter queues a record for the accounting files.
func (s *State) enter(entry model.Entry) {
	s.Entered++
	entry.Number, entry.At = s.Entered, s.now
	s.Entries.Set(entry.Number, &entry)
	if entry.Kind == model.JobRequeued {
		s.settleTentative(entry.Job)
	}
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
	s.writeLetters(old, job)
}

// enterReservation records a step of a reservation. The entry keeps only one of its windows.
func (s *State) enterReservation(kind model.EntryKind, step model.ReservationStep, by string) {
	// The accounting files already have the entries of such a log, under the numbers that they had then.
	if s.followsFormat2() {
		return
	}
	step.Count = step.Past + len(step.Windows)
	step.Windows, step.Weekly = []model.Window{step.Next()}, nil
	s.enter(model.Entry{Kind: kind, Reservation: &step, By: by})
}

// enterTurn records and charges for what a change of a reservation amounts to. old is nil for a new one.
func (s *State) enterTurn(old, r *model.Reservation) {
	step := model.ReservationStep{Reservation: *r}
	if old == nil {
		s.enterReservation(model.ReservationRequested, step, r.Owner+"@"+r.Host)
		s.enterReservation(model.ReservationConfirmed, step, s.scheduler())
	}
	wasOpen := old != nil && old.Open
	if wasOpen && r.Open && old.Past == r.Past {
		return
	}
	if wasOpen {
		ended := model.ReservationStep{Reservation: *old}
		window := model.Window{Start: max(old.Next().Start, old.Created), End: min(old.Next().End, s.now)}
		ended.Windows, ended.Unused = []model.Window{window}, s.stopCharging(old, window.End)
		s.enterReservation(model.ReservationFinished, ended, "")
	}
	if r.Open {
		s.startCharging(r)
		s.enterReservation(model.ReservationBegan, step, "")
	}
}

// scheduler is the requestor of what no person has asked for, as OpenPBS names it.
func (s *State) scheduler() string { return "Scheduler@" + s.Server.Name }

// Account forgets the entries that the heads now have on disk.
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
