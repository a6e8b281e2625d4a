package state

import (
	"iter"

	"purser/core/model"
	"purser/core/state/ledger"
)

// Record is one item of a snapshot. Exactly one field is set. Totals and indexes have no records, because loading
// recomputes them.
type Record struct {
	Header      *Header                `json:"header,omitempty"`
	Queue       *model.Queue           `json:"queue,omitempty"`
	Node        *model.Node            `json:"node,omitempty"`
	Host        *model.Host            `json:"host,omitempty"`
	Token       *model.Token           `json:"token,omitempty"`
	UserToken   *model.UserToken       `json:"user_token,omitempty"`
	Job         *model.Job             `json:"job,omitempty"`
	Finished    *FinishedJob           `json:"finished,omitempty"`
	Allocation  *ledger.Allocation     `json:"allocation,omitempty"`
	Receipt     *Receipt               `json:"receipt,omitempty"`
	Reservation *model.Reservation     `json:"reservation,omitempty"`
	Meter       *Meter                 `json:"meter,omitempty"`
	Stored      *model.StoreWrite      `json:"stored,omitempty"`
	Change      *model.ChangeRecord    `json:"change,omitempty"`
	Entry       *model.AccountingEntry `json:"entry,omitempty"`
	SharedSpec  *model.Spec            `json:"like,omitempty"`
	Packed      *PackedJob             `json:"packed,omitempty"`
	Backlog     *BacklogItem           `json:"backlog,omitempty" since:"3"`
	Mail        *model.Mail            `json:"letter,omitempty" since:"3"`
	Policy      *model.PolicyVersion   `json:"policy,omitempty" since:"3"`
	Budget      *ledger.Account        `json:"budget,omitempty" since:"3"`
	BudgetHold  *ledger.Hold           `json:"budget_hold,omitempty" since:"3"`
	BudgetEntry *model.BudgetEntry     `json:"budget_entry,omitempty" since:"3"`
	BudgetTotal *model.MonthlyTotal    `json:"budget_total,omitempty" since:"3"`

	IdleJob          *IdleJob          `json:"idle_job,omitempty" since:"3"`
	IneligibleShape  *IneligibleShape  `json:"ineligible_shape,omitempty" since:"3"`
	IneligibleOffset *IneligibleOffset `json:"ineligible_offset,omitempty" since:"3"`
	Suspicion        *model.Suspicion  `json:"suspicion,omitempty" since:"3"`
	FailedJob        *model.FailedJob  `json:"failed_job,omitempty" since:"3"`
}

// PackedJob is a packed job in a snapshot. SharedSpec is the index of its spec among the SharedSpec records before
// it.
type PackedJob struct {
	ID         model.JobID `json:"id"`
	SharedSpec int         `json:"like"`
	Own        *Packed     `json:"own"`
}

// FinishedJob is an entry of State.Finished.
type FinishedJob struct {
	Number int64       `json:"number"`
	ID     model.JobID `json:"id"`
}

// Records iterates over the whole state. Equal states give equal records in the same order.
func (s *State) Records() iter.Seq[Record] {
	return s.records(func(yield func(Record) bool) bool {
		return yieldEach(s.Jobs.Values(), yield, func(job *model.Job) Record {
			// Format 2 does not store the dependencies that have been met, so only some heads still have them.
			if job.Met != nil && s.followsFormat2() {
				job = withoutMetDependencies(*job)
			}
			return Record{Job: job}
		})
	})
}

// PackedRecords is like Records, but leaves pending jobs packed, which makes a snapshot much smaller. Equal states
// may give different records.
func (s *State) PackedRecords() iter.Seq[Record] {
	return s.records(func(yield func(Record) bool) bool {
		numbers := map[*model.Spec]int{}
		for id, r := range s.Jobs.rows.All() {
			record := Record{Job: r.whole}
			if r.packed != nil {
				number, known := numbers[r.packed.sharedSpec]
				if !known {
					number = len(numbers)
					numbers[r.packed.sharedSpec] = number
					if !yield(Record{SharedSpec: r.packed.sharedSpec}) {
						return false
					}
				}
				record.Packed = &PackedJob{id, number, r.packed}
			}
			if !yield(record) {
				return false
			}
		}
		return true
	})
}

// records iterates over the whole state, and leaves the jobs to the function jobs.
func (s *State) records(jobs func(yield func(Record) bool) bool) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		storedRecord := func(key string) Record {
			return Record{Stored: &model.StoreWrite{Key: key, Value: s.Store.Get(key)}}
		}
		allocationRecord := func(v *ledger.Allocation) Record { return Record{Allocation: v} }
		reservationRecord := func(v *model.Reservation) Record { return Record{Reservation: v} }
		more := yield(Record{Header: &s.Header}) &&
			yieldEach(s.Queues.Values(), yield, func(v *model.Queue) Record { return Record{Queue: v} }) &&
			yieldEach(s.Nodes.Values(), yield, func(v *model.Node) Record { return Record{Node: v} }) &&
			yieldEach(s.Hosts.Values(), yield, func(v *model.Host) Record { return Record{Host: v} }) &&
			yieldEach(s.Tokens.Values(), yield, func(v *model.Token) Record { return Record{Token: v} }) &&
			yieldEach(s.UserTokens.Values(), yield, func(v *model.UserToken) Record { return Record{UserToken: v} }) &&
			jobs(yield) &&
			yieldEach(s.Ledger.Allocations(), yield, allocationRecord) &&
			s.budgetRecords(yield) &&
			s.suspicionRecords(yield) &&
			yieldEach(s.Reservations.Values(), yield, reservationRecord) &&
			yieldEach(s.Meters.Values(), yield, func(v Meter) Record { return Record{Meter: &v} }) &&
			s.schedulerRecords(yield) &&
			yieldEach(s.Store.Keys(), yield, storedRecord) &&
			yieldEach(s.Changes.Values(), yield, func(v *model.ChangeRecord) Record { return Record{Change: v} }) &&
			yieldEach(s.Policies.Values(), yield, func(v *model.PolicyVersion) Record { return Record{Policy: v} }) &&
			yieldEach(s.Entries.Values(), yield, func(v *model.AccountingEntry) Record { return Record{Entry: v} }) &&
			yieldEach(s.Outbox.all(), yield, func(v *model.Mail) Record { return Record{Mail: v} }) &&
			yieldEach(s.backlog.all, yield, func(v *BacklogItem) Record { return Record{Backlog: v} }) &&
			yieldEach(s.receipts.all, yield, func(v *Receipt) Record { return Record{Receipt: v} })
		if !more {
			return
		}
		for number, id := range s.Finished.All() {
			if !yield(Record{Finished: &FinishedJob{number, id}}) {
				return
			}
		}
	}
}

// budgetRecords yields the ledger of budgets. It returns false if the consumer has stopped.
func (s *State) budgetRecords(yield func(Record) bool) bool {
	budgets := s.Budgets
	return yieldEach(budgets.Accounts(), yield, func(v *ledger.Account) Record { return Record{Budget: v} }) &&
		yieldEach(budgets.Holds(), yield, func(v *ledger.Hold) Record { return Record{BudgetHold: v} }) &&
		yieldEach(budgets.Entries(), yield, func(v *model.BudgetEntry) Record { return Record{BudgetEntry: v} }) &&
		yieldEach(budgets.Totals(), yield, func(v model.MonthlyTotal) Record { return Record{BudgetTotal: &v} })
}

// yieldEach yields a record for each value. It returns false if the consumer has stopped.
func yieldEach[V any](values iter.Seq[V], yield func(Record) bool, wrap func(V) Record) bool {
	for value := range values {
		if !yield(wrap(value)) {
			return false
		}
	}
	return true
}
