package state

import (
	"cmp"
	"hash/maphash"
	"iter"
	"math"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/resource"
)

// Scope is a party's jobs in one queue, or in all if Queue is empty.
type Scope struct {
	Queue string
	Party model.Party
}

// scopeKey has a hash of the scope, which settles most comparisons. Nothing depends on the order.
type scopeKey struct {
	hash uint64
	Scope
}

var scopeSeed = maphash.MakeSeed()

func (s Scope) key() scopeKey { return scopeKey{maphash.Comparable(scopeSeed, s), s} }

func (k scopeKey) compare(other scopeKey) int {
	if k.hash != other.hash || k.Scope == other.Scope {
		return cmp.Compare(k.hash, other.hash)
	}
	return cmp.Or(k.Party.Compare(other.Party), strings.Compare(k.Queue, other.Queue))
}

// Covers tells whether a job counts. A scope with no party has all the jobs of its queue.
func (s Scope) Covers(spec *model.Spec) bool {
	return (s.Queue == "" || s.Queue == spec.Queue) && (s.Party.Kind == "" || slices.Contains(slices.Collect(spec.Parties()), s.Party))
}

// Owner is the queue or the server, in words.
func (s Scope) Owner() string {
	if s.Queue == "" {
		return "the server"
	}
	return "queue " + s.Queue
}

// headcount is what limits count of a scope.
type headcount struct {
	running, pending model.Tally
	// surplus is what the running jobs keep beyond what they were granted.
	surplus resource.Bundle
}

func (h headcount) plus(other headcount, times int64) headcount {
	return headcount{h.running.Plus(other.running, times), h.pending.Plus(other.pending, times),
		h.surplus.Plus(other.surplus, times)}
}

func (h headcount) equal(other headcount) bool {
	return h.running.Equal(other.running) && h.pending.Equal(other.pending) && h.surplus.Equal(other.surplus)
}

func (h headcount) of(census model.Census) model.Tally {
	switch census {
	case model.RunningJobs:
		return h.running
	case model.PendingJobs:
		return h.pending
	}
	return h.running.Plus(h.pending, 1)
}

// Surplus is what a run keeps from others beyond what it was granted. A suspended one lets others share its nodes.
func Surplus(job *model.Job) (surplus resource.Bundle) {
	if job.Pause.Since != 0 {
		return surplus
	}
	for _, share := range job.Shares {
		if share.Kept != nil {
			surplus = surplus.Plus(*share.Kept, 1).Plus(share.Amounts, -1)
		}
	}
	return surplus
}

func headcountOf(job *model.Job) (h headcount) {
	switch {
	case job.Phase == model.Done:
	case job.Phase != model.Pending:
		h.running, h.surplus = job.Spec.Kept(job.Shares), Surplus(job)
	case job.Array != nil:
		h.pending = h.pending.Plus(job.Spec.Asked(), int64(job.Array.Pending.Len()))
	default:
		h.pending = job.Spec.Asked()
	}
	return h
}

// recount moves a job's part in its scopes from one version to the next. Either may be nil.
func (x *indexes) recount(old, job *model.Job) {
	switch {
	case old != nil && job != nil && old.Spec.CountsWith(job.Spec):
		x.post(job.Spec, headcountOf(job).plus(headcountOf(old), -1))
	case old != nil:
		x.post(old.Spec, headcount{}.plus(headcountOf(old), -1))
		x.recount(nil, job)
	case job != nil:
		x.post(job.Spec, headcountOf(job))
	}
}

// arrears are the changes of some consecutive jobs of a batch, which are posted together.
type arrears struct {
	spec   *model.Spec
	change headcount
}

func (x *indexes) post(spec *model.Spec, change headcount) {
	if x.arrears == nil {
		x.postNow(spec, change)
		return
	}
	if x.arrears.spec != nil && !x.arrears.spec.CountsWith(spec) {
		x.payArrears()
	}
	*x.arrears = arrears{spec, x.arrears.change.plus(change, 1)}
}

func (x *indexes) payArrears() {
	if x.arrears != nil {
		x.postNow(x.arrears.spec, x.arrears.change)
		*x.arrears = arrears{}
	}
}

func (x *indexes) postNow(spec *model.Spec, change headcount) {
	if change.equal(headcount{}) {
		return
	}
	for party := range spec.Parties() {
		for _, scope := range [...]scopeKey{Scope{"", party}.key(), Scope{spec.Queue, party}.key()} {
			if sum := model.Or(headcount{}, x.headcounts.Get(scope)).plus(change, 1); sum.equal(headcount{}) {
				x.headcounts.Delete(scope)
			} else {
				x.headcounts.Set(scope, new(sum))
			}
		}
	}
}

// Quota is a limit as it applies to one job.
type Quota struct {
	model.Limit
	Scope Scope
}

// Quotas iterates over the limits of a job's queue, and then of the server.
func (s *State) Quotas(spec *model.Spec) iter.Seq[Quota] {
	return func(yield func(Quota) bool) {
		for _, queue := range [...]string{spec.Queue, ""} {
			for limit := range s.Policy(queue).LimitsOn(spec) {
				if !yield(Quota{limit, Scope{queue, limit.Party}}) {
					return
				}
			}
		}
	}
}

// Policy is that of a queue that exists, or the server's if the name is empty.
func (s *State) Policy(queue string) *model.Policy {
	if queue == "" {
		return &s.Server.Policy
	}
	return &s.Queues.Get(queue).Policy
}

// Taken is what a queue's jobs, or all if the name is empty, keep from others.
// A job in a reservation counts for what it was granted, because the reservation keeps the rest.
func (s *State) Taken(queue string) resource.Bundle {
	surplus := func(queue string) resource.Bundle {
		return s.headcount(Scope{Queue: queue, Party: model.Party{Kind: model.Overall}}).surplus
	}
	if s.ReservationOf(queue) != nil {
		return s.Ledger.Queue(queue).Taken()
	}
	if queue != "" {
		return s.Ledger.Queue(queue).Taken().Plus(surplus(queue), 1)
	}
	taken := s.Ledger.Total().Taken().Plus(surplus(""), 1)
	for r := range s.Reservations.Values() {
		if r.Guests == nil {
			taken = taken.Plus(surplus(r.ID), -1)
		}
	}
	return taken
}

// Used is what counts against a quota now.
func (s *State) Used(q Quota) model.Tally { return s.headcount(q.Scope).of(q.Census) }

// CheckRoom applies the limits on waiting jobs to some more of them or, if old is set, to some that change.
func (s *State) CheckRoom(spec *model.Spec, jobs int, old *model.Spec) error {
	for q := range s.Quotas(spec) {
		each, used := q.Of(spec.Asked()), q.Of(s.Used(q))
		if old != nil && q.Scope.Covers(old) {
			each -= q.Of(old.Asked())
		}
		if q.Census == model.RunningJobs || each <= 0 || int64(jobs) <= (q.Most.Amount-used)/each {
			continue
		}
		code := model.UserQueueFull
		if q.Party.Kind == model.Overall {
			code = model.QueueFull
		}
		if q.Most.Name != "" {
			code = model.ResourceQuota
		}
		return model.Errorf(code, "the %s of %s is %s for %s, who has %s there already and asks for %s more",
			q.Name(), q.Scope.Owner(), q.Most.Text, q.Party, q.Format(used), q.Format(min(each, math.MaxInt64/int64(jobs))*int64(jobs)))
	}
	return nil
}

func (x *indexes) headcount(scope Scope) headcount {
	x.payArrears()
	return model.Or(headcount{}, x.headcounts.Get(scope.key()))
}
