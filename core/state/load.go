package state

import (
	"errors"

	"purser/core/model"
)

// Loader makes a state from the Records of another.
type Loader struct {
	s     *State
	likes []*model.Spec
	// packed counts the jobs of each likeness, which are added to the limits together.
	packed  []int64
	scratch unpacked
}

// NewLoader begins with nothing.
func NewLoader() *Loader { return &Loader{s: New()} }

// Load takes them in their order.
func (l *Loader) Load(r *Record) error {
	switch s := l.s; {
	case r.Packed != nil:
		return l.loadPacked(r.Packed)
	case r.Like != nil:
		l.likes, l.packed = append(l.likes, r.Like), append(l.packed, 0)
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
		s.keep(r.Job)
		s.recount(nil, r.Job)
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
	case r.Letter != nil:
		s.Outbox.put(r.Letter)
	case r.Backlog != nil:
		s.backlog.load(r.Backlog)
	case r.Receipt != nil:
		s.receipts.add(*r.Receipt)
	default:
		return errors.New("a record is of no known kind")
	}
	return nil
}

func (l *Loader) loadPacked(r *PackedJob) error {
	if r.Like < 0 || r.Like >= len(l.likes) || r.Own == nil {
		return errors.New("a job is like none that came before")
	}
	r.Own.like = l.likes[r.Like]
	l.packed[r.Like]++
	l.s.Jobs.rows.Set(r.ID, row{packed: r.Own})
	l.s.index(l.scratch.fill(r.ID, r.Own))
	return nil
}

// State ends the loading.
func (l *Loader) State() *State {
	for i, like := range l.likes {
		l.s.post(like, headcount{pending: model.Tally{}.Plus(like.Asked(), l.packed[i])})
	}
	return l.s
}

// index keeps no hold on a job that waits.
func (x *indexes) index(job *model.Job) {
	if x.add(job); job.Phase != model.Done {
		x.link(job, 0)
	}
}
