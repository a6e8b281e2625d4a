package state

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"purser/core/ledger"
	"purser/core/model"
	"purser/core/resource"
)

// ReservedIn iterates over the users' reservations that count in a scope. Each comes with what its running jobs
// already count for there, which must not be counted again. A scope with no party is a queue's resources_available.
func (s *State) ReservedIn(scope Scope) iter.Seq2[*model.Reservation, model.Tally] {
	return func(yield func(*model.Reservation, model.Tally) bool) {
		for r := range s.Reservations.Values() {
			if !countsIn(scope, r) {
				continue
			}
			var inside model.Tally
			if scope.Queue == "" {
				inside = s.headcount(Scope{Queue: r.ID, Party: scope.Party}).running
			}
			if !yield(r, inside) {
				return
			}
		}
	}
}

func countsIn(scope Scope, r *model.Reservation) bool {
	if r == nil || r.Charge == nil || r.Over() {
		return false
	}
	if scope.Queue != "" && scope.Queue != r.Charge.Queue {
		return false
	}
	return scope.Party.Kind == "" || r.Charge.CountsFor(scope.Party)
}

// CheckReservation applies its owner's limits to a reservation that is new, or that is to move to other nodes.
// Soft limits bind it too, because nothing can preempt it.
func (s *State) CheckReservation(r *model.Reservation) error {
	if r.Charge == nil {
		return nil
	}
	spec, need := r.Charge.Spec(), r.Kept()
	if s.Queues.Get(spec.Queue) == nil {
		spec.Queue = ""
	}
	for q := range s.Quotas(spec) {
		if q.Census != model.RunningJobs || q.Of(need) == 0 {
			continue
		}
		others := s.peakDuring(r, q.Scope, q.Of)
		if q.Of(need) > q.Most.Amount-others {
			return model.Errorf(model.OverLimit,
				"the reservation counts as %s, %s has %s more then, and the %s of %s is %s",
				q.Format(q.Of(need)), q.Party, q.Format(others), q.Name(), q.Scope.Owner(), q.Most.Text)
		}
	}
	if spec.Queue == "" {
		return nil
	}
	if err := s.checkMaxima(r); err != nil {
		return err
	}
	return s.checkQueuePools(r)
}

// checkMaxima holds all that a reservation keeps against resources_max. A queue's own replaces the server's.
func (s *State) checkMaxima(r *model.Reservation) error {
	kept, queue := r.Kept().Amounts, s.Queues.Get(r.Charge.Queue)
	for _, limit := range slices.Concat(queue.Max, s.Server.Max) {
		scope, name := Scope{}, limit.Name
		if queue.Max.Has(name) {
			scope.Queue, limit = queue.Name, queue.Max.Get(name)
		}
		if name == resource.Procs || name == resource.CoreCount {
			name = resource.Cores
		}
		if n := kept.Get(name); n > limit.Amount {
			return model.Errorf(model.OverLimit, "the reservation keeps %s=%s, and the resources_max of %s is %s",
				limit.Name, limit.Type.Format(n), scope.Owner(), limit.Text)
		}
	}
	return nil
}

// checkQueuePools counts a reservation against the resources_available of the queue that admitted it.
func (s *State) checkQueuePools(r *model.Reservation) error {
	scope, need := Scope{Queue: r.Charge.Queue}, r.Kept()
	for _, pool := range s.Policy(scope.Queue).Available {
		of := func(t model.Tally) int64 { return t.Amounts.Get(pool.Name) }
		if of(need) == 0 {
			continue
		}
		free := max(pool.Amount-s.peakDuring(r, scope, of), 0)
		if of(need) > free {
			return model.Errorf(model.OverLimit, "the reservation keeps %s=%s, and %s has %s of %s free then",
				pool.Name, pool.Type.Format(of(need)), scope.Owner(), pool.Type.Format(free), pool.Text)
		}
	}
	return nil
}

// A step is a moment at which a scope's use rises or falls.
type step struct {
	at     model.Time
	change int64
}

// peakDuring is the most that running jobs and other reservations have of a scope in any window of a reservation.
func (s *State) peakDuring(r *model.Reservation, scope Scope, of func(model.Tally) int64) int64 {
	var steps []step
	add := func(w model.Window, amount int64) {
		if amount > 0 && r.Overlaps(w) {
			steps = append(steps, step{w.Start, amount}, step{w.End, -amount})
		}
	}
	for other, inside := range s.ReservedIn(scope) {
		if other.ID == r.ID {
			continue
		}
		kept := of(other.Kept())
		add(other.Windows[0], max(kept, of(inside)))
		for _, window := range other.Windows[1:] {
			add(window, kept)
		}
	}
	for a := range s.Ledger.Allocations() {
		if a.Status == ledger.Fenced {
			continue
		}
		job := s.Jobs.Get(a.Run.Job)
		if scope.Covers(job.Spec) && !countsIn(scope, s.ReservationOf(a.Queue)) {
			add(model.Window{End: s.latestEnd(job)}, of(headcountOf(job).running))
		}
	}
	// What ends at a moment makes room for what begins then.
	slices.SortFunc(steps, func(a, b step) int {
		return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.change, b.change))
	})
	var level, peak int64
	for i := 0; i+1 < len(steps); i++ {
		level += steps[i].change
		lasts := model.Window{Start: steps[i].at, End: steps[i+1].at}
		if lasts.Start < lasts.End && r.Overlaps(lasts) {
			peak = max(peak, level)
		}
	}
	return peak
}

// latestEnd is when a running job must have ended.
func (s *State) latestEnd(job *model.Job) model.Time {
	end := model.Time(math.MaxInt64)
	if walltime := job.Spec.Walltime(); walltime > 0 && job.Pause.Since == 0 {
		end = (job.Started + job.Pause.Before).Plus(walltime)
	}
	if r := s.ReservationOf(job.Spec.Queue); r != nil {
		end = min(end, r.Next().End)
	}
	return end
}
