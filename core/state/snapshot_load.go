package state

import (
	"errors"

	"purser/core/model"
)

// Loader builds a state from the records of a snapshot.
type Loader struct {
	s           *State
	sharedSpecs []*model.Spec
	// jobsPerSpec counts the packed jobs of each shared spec, so that they can be added to the limits' totals
	// together.
	jobsPerSpec []int64
	scratch     unpacked
}

// NewLoader returns a loader with an empty state.
func NewLoader() *Loader { return &Loader{s: New()} }

// Load adds one record. Records must come in the order in which they were written.
func (l *Loader) Load(r *Record) error {
	s := l.s
	switch {
	case r.Packed != nil:
		return l.loadPacked(r.Packed)
	case r.SharedSpec != nil:
		l.sharedSpecs = append(l.sharedSpecs, r.SharedSpec)
		l.jobsPerSpec = append(l.jobsPerSpec, 0)
	case r.Header != nil:
		s.Header = *r.Header
	case r.Queue != nil:
		s.Queues.Set(r.Queue.Name, r.Queue)
	case r.Node != nil:
		s.Nodes.Set(r.Node.Name, r.Node)
	case r.Host != nil:
		s.Hosts.Set(r.Host.Name, r.Host)
	case r.Token != nil:
		s.Tokens.Set(r.Token.Hash, r.Token)
	case r.UserToken != nil:
		s.UserTokens.Set(r.UserToken.Hash, r.UserToken)
	case r.Job != nil:
		s.storeJob(r.Job)
		s.updateScopeUsage(nil, r.Job)
		s.indexLoadedJob(r.Job)
	case r.Finished != nil:
		s.Finished.Set(r.Finished.Number, r.Finished.ID)
	case r.Allocation != nil:
		s.Ledger.Put(r.Allocation)
		s.Ledger.TakeChanged()
	case s.loadBudgetRecord(r):
	case s.loadSuspicionRecord(r):
	case r.Reservation != nil:
		s.Reservations.Set(r.Reservation.ID, r.Reservation)
	case s.loadSchedulerRecord(r):
	case r.Meter != nil:
		s.Meters.Set(r.Meter.FairShareKey, *r.Meter)
	case r.Stored != nil:
		s.Store.Set(r.Stored.Key, r.Stored.Value)
	case r.Change != nil:
		s.Changes.Set(r.Change.Number, r.Change)
	case r.Policy != nil:
		s.Policies.Set(r.Policy.Number, r.Policy)
	case r.Entry != nil:
		s.Entries.Set(r.Entry.Number, r.Entry)
	case r.Mail != nil:
		s.Outbox.put(r.Mail)
	case r.Backlog != nil:
		s.backlog.load(r.Backlog)
	case r.Receipt != nil:
		s.receipts.add(*r.Receipt)
	default:
		return errors.New("a record is of no known kind")
	}
	return nil
}

// loadBudgetRecord loads a record if it is a part of the budgets, and reports whether it is.
func (s *State) loadBudgetRecord(r *Record) bool {
	switch {
	case r.Budget != nil:
		s.Budgets.PutAccount(r.Budget)
	case r.BudgetHold != nil:
		s.Budgets.PutHold(r.BudgetHold)
	case r.BudgetEntry != nil:
		s.Budgets.PutEntry(r.BudgetEntry)
	case r.BudgetTotal != nil:
		s.Budgets.PutTotal(*r.BudgetTotal)
	default:
		return false
	}
	return true
}

func (l *Loader) loadPacked(r *PackedJob) error {
	if r.SharedSpec < 0 || r.SharedSpec >= len(l.sharedSpecs) || r.Own == nil {
		return errors.New("a packed job lacks its own fields, or refers to a shared spec that has not been loaded")
	}
	r.Own.sharedSpec = l.sharedSpecs[r.SharedSpec]
	l.jobsPerSpec[r.SharedSpec]++
	l.s.Jobs.rows.Set(r.ID, row{packed: r.Own})
	l.s.indexLoadedJob(l.scratch.fill(r.ID, r.Own))
	return nil
}

// State finishes loading, and returns the state. It must be called only once.
func (l *Loader) State() *State {
	for i, spec := range l.sharedSpecs {
		l.s.addUsage(spec, scopeUsage{pending: model.JobTotals{}.Plus(spec.PendingTotals(), l.jobsPerSpec[i])})
	}
	return l.s
}

// indexLoadedJob adds a job and its dependencies to the indexes. It keeps no pointer to a pending job, so the
// caller may reuse one.
func (x *indexes) indexLoadedJob(job *model.Job) {
	x.addToIndexes(job)
	if job.Phase != model.PhaseDone {
		x.addEdges(job, 0)
	}
}
