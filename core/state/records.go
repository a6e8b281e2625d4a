package state

import (
	"errors"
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
	Job         *model.Job          `json:"job,omitempty"`
	Finished    *FinishedJob        `json:"finished,omitempty"`
	Allocation  *ledger.Allocation  `json:"allocation,omitempty"`
	Receipt     *Receipt            `json:"receipt,omitempty"`
	Reservation *model.Reservation  `json:"reservation,omitempty"`
	Meter       *Meter              `json:"meter,omitempty"`
	Stored      *model.StoreWrite   `json:"stored,omitempty"`
	Change      *model.ChangeRecord `json:"change,omitempty"`
	Entry       *model.Entry        `json:"entry,omitempty"`
}

// FinishedJob is an entry of State.Finished.
type FinishedJob struct {
	Number int64       `json:"number"`
	ID     model.JobID `json:"id"`
}

// Records iterates over the whole state, in an order that depends on nothing else.
func (s *State) Records() iter.Seq[Record] {
	return func(yield func(Record) bool) {
		more := yield(Record{Header: &s.Header}) &&
			each(s.Queues.Values(), yield, func(v *model.Queue) Record { return Record{Queue: v} }) &&
			each(s.Nodes.Values(), yield, func(v *model.Node) Record { return Record{Node: v} }) &&
			each(s.Hosts.Values(), yield, func(v *model.Host) Record { return Record{Host: v} }) &&
			each(s.Tokens.Values(), yield, func(v *model.Token) Record { return Record{Token: v} }) &&
			each(s.Jobs.Values(), yield, func(v *model.Job) Record { return Record{Job: v} }) &&
			each(s.Ledger.Allocations(), yield, func(v *ledger.Allocation) Record { return Record{Allocation: v} }) &&
			each(s.Reservations.Values(), yield, func(v *model.Reservation) Record { return Record{Reservation: v} }) &&
			each(s.Meters.Values(), yield, func(v Meter) Record { return Record{Meter: &v} }) &&
			each(s.Store.Keys(), yield, func(key string) Record { return Record{Stored: &model.StoreWrite{Key: key, Value: s.Store.Get(key)}} }) &&
			each(s.Changes.Values(), yield, func(v *model.ChangeRecord) Record { return Record{Change: v} }) &&
			each(s.Entries.Values(), yield, func(v *model.Entry) Record { return Record{Entry: v} }) &&
			each(s.receipts.byKey.Values(), yield, func(v *Receipt) Record { return Record{Receipt: v} })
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

// Load adds one of the Records of another state to a New one.
func (s *State) Load(r Record) error {
	switch {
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
	case r.Job != nil:
		s.Jobs.Set(r.Job.ID, r.Job)
		s.index(r.Job)
	case r.Finished != nil:
		s.Finished.Set(r.Finished.Number, r.Finished.ID)
	case r.Allocation != nil:
		s.Ledger.Restore(r.Allocation)
		s.Ledger.TakeChanged()
	case r.Reservation != nil:
		s.Reservations.Set(r.Reservation.ID, r.Reservation)
	case r.Meter != nil:
		s.loadMeter(*r.Meter)
	case r.Stored != nil:
		s.Store.Set(r.Stored.Key, r.Stored.Value)
	case r.Change != nil:
		s.Changes.Set(r.Change.Number, r.Change)
	case r.Entry != nil:
		s.Entries.Set(r.Entry.Number, r.Entry)
	case r.Receipt != nil:
		s.receipts.add(r.Receipt)
	default:
		return errors.New("a record is of no known kind")
	}
	return nil
}

func (x *indexes) index(job *model.Job) {
	x.recount(nil, job)
	if x.add(job); job.Phase != model.Done {
		x.link(job.ID, job.Depends)
	}
}
