package state

import (
	"iter"

	"purser/core/ledger"
	"purser/core/model"
)

// Record is one piece of a snapshot. Exactly one field is set. Totals and
// indexes are not among them: loading derives them afresh.
type Record struct {
	Header      *Header             `json:"header,omitempty"`
	Queue       *model.Queue        `json:"queue,omitempty"`
	Node        *model.Node         `json:"node,omitempty"`
	Host        *model.Host         `json:"host,omitempty"`
	Token       *model.Token        `json:"token,omitempty"`
	UserToken   *model.UserToken    `json:"user_token,omitempty"`
	Job         *model.Job          `json:"job,omitempty"`
	Finished    *FinishedJob        `json:"finished,omitempty"`
	Allocation  *ledger.Allocation  `json:"allocation,omitempty"`
	Receipt     *Receipt            `json:"receipt,omitempty"`
	Reservation *model.Reservation  `json:"reservation,omitempty"`
	Meter       *Meter              `json:"meter,omitempty"`
	Stored      *model.StoreWrite   `json:"stored,omitempty"`
	Change      *model.ChangeRecord `json:"change,omitempty"`
	Entry       *model.Entry        `json:"entry,omitempty"`
	Like        *model.Spec         `json:"like,omitempty"`
	Packed      *PackedJob          `json:"packed,omitempty"`
	Backlog     *BacklogItem        `json:"backlog,omitempty"`
	Letter      *model.Letter       `json:"letter,omitempty"`
}

// PackedJob refers to the records that have Like by their order.
type PackedJob struct {
	ID   model.JobID `json:"id"`
	Like int         `json:"like"`
	Own  *Packed     `json:"own"`
}

// FinishedJob is an entry of State.Finished.
type FinishedJob struct {
	Number int64       `json:"number"`
	ID     model.JobID `json:"id"`
}

// Records iterates over the whole state, in an order that depends on nothing else.
func (s *State) Records() iter.Seq[Record] {
	return s.records(func(yield func(Record) bool) bool {
		return each(s.Jobs.Values(), yield, func(v *model.Job) Record { return Record{Job: v} })
	})
}

// PackedRecords load as the same state, and are much smaller. Equal states may give different ones.
func (s *State) PackedRecords() iter.Seq[Record] {
	return s.records(func(yield func(Record) bool) bool {
		numbers := map[*model.Spec]int{}
		for id, r := range s.Jobs.rows.All() {
			record := Record{Job: r.whole}
			if r.packed != nil {
				number, known := numbers[r.packed.like]
				if !known {
					number = len(numbers)
					if numbers[r.packed.like] = number; !yield(Record{Like: r.packed.like}) {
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

func (s *State) records(jobs func(yield func(Record) bool) bool) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		more := yield(Record{Header: &s.Header}) &&
			each(s.Queues.Values(), yield, func(v *model.Queue) Record { return Record{Queue: v} }) &&
			each(s.Nodes.Values(), yield, func(v *model.Node) Record { return Record{Node: v} }) &&
			each(s.Hosts.Values(), yield, func(v *model.Host) Record { return Record{Host: v} }) &&
			each(s.Tokens.Values(), yield, func(v *model.Token) Record { return Record{Token: v} }) &&
			each(s.UserTokens.Values(), yield, func(v *model.UserToken) Record { return Record{UserToken: v} }) &&
			jobs(yield) &&
			each(s.Ledger.Allocations(), yield, func(v *ledger.Allocation) Record { return Record{Allocation: v} }) &&
			each(s.Reservations.Values(), yield, func(v *model.Reservation) Record { return Record{Reservation: v} }) &&
			each(s.Meters.Values(), yield, func(v Meter) Record { return Record{Meter: &v} }) &&
			each(s.Store.Keys(), yield, func(key string) Record { return Record{Stored: &model.StoreWrite{Key: key, Value: s.Store.Get(key)}} }) &&
			each(s.Changes.Values(), yield, func(v *model.ChangeRecord) Record { return Record{Change: v} }) &&
			each(s.Entries.Values(), yield, func(v *model.Entry) Record { return Record{Entry: v} }) &&
			each(s.Outbox.all(), yield, func(v *model.Letter) Record { return Record{Letter: v} }) &&
			each(s.backlog.all, yield, func(v *BacklogItem) Record { return Record{Backlog: v} }) &&
			each(s.receipts.all, yield, func(v *Receipt) Record { return Record{Receipt: v} })
		for number, id := range s.Finished.All() {
			if more = more && yield(Record{Finished: &FinishedJob{number, id}}); !more {
				return
			}
		}
	}
}

func each[V any](values iter.Seq[V], yield func(Record) bool, wrap func(V) Record) bool {
	for value := range values {
		if !yield(wrap(value)) {
			return false
		}
	}
	return true
}
