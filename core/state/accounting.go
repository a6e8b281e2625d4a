package state

import "purser/core/model"

// addEntry numbers an entry and queues it for the accounting files.
func (s *State) addEntry(entry model.AccountingEntry) {
	s.LastEntry++
	entry.Number = s.LastEntry
	entry.At = s.now
	if entry.Job != nil && s.followsFormat2() {
		entry.Job = withoutMetDependencies(*entry.Job)
		limitToFormat2(entry.Job)
	}
	entry.ShowsPrice = s.showsPrice(&entry)
	s.Entries.Set(entry.Number, &entry)
	if entry.Kind == model.JobRequeued {
		s.resolveBeginMail(entry.Job)
	}
}

// showsPrice reports whether an entry ends a run or a window at a site that charges. A site charges if it has any
// budget, or its own rates or factors. It may have dropped those since the run began.
func (s *State) showsPrice(entry *model.AccountingEntry) bool {
	var bill *model.Bill
	switch entry.Kind {
	case model.JobEnded, model.JobRequeued:
		bill = entry.Job.Bill
	case model.ReservationFinished:
		bill = entry.Reservation.Bill
	default:
		return false
	}
	hasRates := len(s.Billing.Rates)+len(s.Billing.QueueFactors)+len(s.Billing.QoSFactors) > 0
	return hasRates || bill.RatesOrDefault() != nil || !s.Budgets.IsEmpty()
}

// accountJobChange adds the accounting entries and the mail for a change of a job's phase, queue, holds or
// suspension. old is nil for a new record.
func (s *State) accountJobChange(old, job *model.Job) {
	before := model.WithDefault(model.Job{Spec: job.Spec}, old)
	addIf := func(happened bool, kind model.EntryKind) {
		if happened {
			s.addEntry(model.AccountingEntry{Kind: kind, Job: job})
		}
	}
	submitted := old == nil && !job.ID.IsMember() && job.Phase == model.PhasePending
	addIf(submitted || before.Spec.Queue != job.Spec.Queue, model.JobQueued)

	active := job.Phase == model.PhaseRunning
	suspended := job.Suspension.Since != 0
	wasSuspended := before.Suspension.Since != 0
	addIf(active && job.Runs != before.Runs, model.JobStarted)
	addIf(suspended && !wasSuspended, model.JobSuspended)
	addIf(active && !suspended && wasSuspended, model.JobResumed)

	if job.Phase == model.PhaseDone {
		addIf(job.Started != 0, model.JobEnded)
		addIf(job.Outcome.Cause == model.DependencyFailed, model.JobAborted)
		addIf(job.Started == 0, model.JobDropped)
	}
	if old != nil && job.Phase == model.PhasePending {
		hasPending := job.Array == nil || len(job.Array.Pending) > 0
		addIf(job.IsHeld() && !old.IsHeld(), model.JobHeld)
		addIf(old.IsHeld() && !job.IsHeld() && hasPending, model.JobReleased)
	}
	s.queueJobMail(old, job)
}

// addReservationEntry adds an accounting entry for a reservation. The entry keeps only one of its windows.
func (s *State) addReservationEntry(kind model.EntryKind, step model.ReservationEntry, by string) {
	// Format 2 has no entries for reservations. Adding them would renumber entries that the accounting files
	// already have.
	if s.followsFormat2() {
		return
	}
	step.Count = step.Past + len(step.Windows)
	step.Windows = []model.Window{step.Next()}
	step.Weekly = nil
	s.addEntry(model.AccountingEntry{Kind: kind, Reservation: &step, By: by})
}

// accountReservationChange adds the accounting entries for a change of a reservation, and starts or stops charging
// its owner when a window opens or closes. old is nil for a new reservation.
func (s *State) accountReservationChange(old, r *model.Reservation) {
	step := model.ReservationEntry{Reservation: *r}
	if old == nil {
		s.addReservationEntry(model.ReservationRequested, step, r.Owner+"@"+r.Host)
		s.addReservationEntry(model.ReservationConfirmed, step, s.schedulerRequestor())
	}
	wasOpen := old != nil && old.Open
	if wasOpen && r.Open && old.Past == r.Past {
		return
	}
	if wasOpen {
		ended := model.ReservationEntry{Reservation: *old}
		window := model.Window{Start: max(old.Next().Start, old.Created), End: min(old.Next().End, s.now)}
		ended.Windows = []model.Window{window}
		ended.Unused = s.stopCharging(old, window.End)
		ended.Bill = s.chargeWindow(old, window)
		s.addReservationEntry(model.ReservationFinished, ended, "")
	}
	if r.Open {
		s.startCharging(r)
		s.addReservationEntry(model.ReservationBegan, step, "")
	}
}

// schedulerRequestor returns the requestor that OpenPBS records for what no person has asked for.
func (s *State) schedulerRequestor() string { return "Scheduler@" + s.Server.Name }

// AccountingWritten removes the accounting entries up to a number, which the heads have written to disk.
type AccountingWritten struct {
	Through int64 `json:"through"`
}

func (c *AccountingWritten) apply(s *State, _ *Result) error {
	for {
		number, _, found := s.Entries.First()
		if !found || number > c.Through {
			return nil
		}
		s.Entries.Delete(number)
	}
}

// Accounted returns the number of the last accounting entry that has been written and removed.
func (s *State) Accounted() int64 { return s.LastEntry - int64(s.Entries.Len()) }
