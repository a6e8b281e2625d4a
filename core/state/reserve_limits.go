package state

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state/ledger"
)

// ReservedIn iterates over the users' reservations that count in a scope. Each comes with what its running jobs
// already count for there, which must not be counted again. A scope with no entity stands for a queue's
// resources_available.
func (s *State) ReservedIn(scope Scope) iter.Seq2[*model.Reservation, model.JobTotals] {
	return func(yield func(*model.Reservation, model.JobTotals) bool) {
		for r := range s.Reservations.Values() {
			if !countsIn(scope, r) {
				continue
			}
			var inside model.JobTotals
			if scope.Queue == "" {
				inside = s.usageIn(Scope{Queue: r.ID, Entity: scope.Entity}).running
			}
			if !yield(r, inside) {
				return
			}
		}
	}
}

// countsIn reports whether a reservation, which may be nil, counts against the limits of a scope.
func countsIn(scope Scope, r *model.Reservation) bool {
	if r == nil || r.Charge == nil || r.Expired() {
		return false
	}
	if scope.Queue != "" && scope.Queue != r.Charge.Queue {
		return false
	}
	return scope.Entity.Kind == "" || r.Charge.CountsFor(scope.Entity)
}

// CheckReservation applies its owner's limits to a reservation that is new, or that is to move to other nodes.
// Soft limits bind it too, because nothing can preempt it.
func (s *State) CheckReservation(r *model.Reservation) error {
	if r.Charge == nil {
		return nil
	}
	spec := r.Charge.Spec()
	need := r.OccupiedTotals()
	if s.Queues.Get(spec.Queue) == nil {
		spec.Queue = ""
	}
	for q := range s.Quotas(spec) {
		if q.AppliesTo != model.RunningJobs || q.AmountIn(need) == 0 {
			continue
		}
		others := s.peakDuring(r, q.Scope, q.AmountIn)
		if q.AmountIn(need) > q.Max.Amount-others {
			return model.Errorf(model.OverLimit,
				"the reservation counts as %s, %s already has %s at that time, and the limit is %s",
				q.Format(q.AmountIn(need)), q.Subject(), q.Format(others), q.Setting())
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

// checkMaxima compares all that a reservation keeps with resources_max. A queue's maximum replaces the server's.
func (s *State) checkMaxima(r *model.Reservation) error {
	kept := r.OccupiedTotals().Amounts
	queue := s.Queues.Get(r.Charge.Queue)
	for _, limit := range slices.Concat(queue.Max, s.Server.Max) {
		scope := Scope{}
		name := limit.Name
		if queue.Max.Has(name) {
			scope.Queue = queue.Name
			limit = queue.Max.Get(name)
		}
		if name == resource.Procs || name == resource.CoreCount {
			name = resource.Cores
		}
		if n := kept.Get(name); n > limit.Amount {
			return model.Errorf(model.OverLimit, "the reservation needs %s=%s, but resources_max of %s is %s",
				limit.Name, limit.Type.Format(n), scope.DisplayName(), limit.Text)
		}
	}
	return nil
}

// checkQueuePools counts a reservation against the resources_available of the queue that admitted it.
func (s *State) checkQueuePools(r *model.Reservation) error {
	scope := Scope{Queue: r.Charge.Queue}
	need := r.OccupiedTotals()
	for _, pool := range s.Policy(scope.Queue).Available {
		of := func(t model.JobTotals) int64 { return t.Amounts.Get(pool.Name) }
		if of(need) == 0 {
			continue
		}
		free := max(pool.Amount-s.peakDuring(r, scope, of), 0)
		if of(need) > free {
			return model.Errorf(model.OverLimit,
				"the reservation needs %s=%s, but %s has %s of %s free at that time",
				pool.Name, pool.Type.Format(of(need)), scope.DisplayName(), pool.Type.Format(free), pool.Text)
		}
	}
	return nil
}

// usageStep is a moment at which a scope's usage rises or falls.
type usageStep struct {
	at     model.Time
	change int64
}

// peakDuring returns the most that running jobs and other reservations use of a scope in any window of a
// reservation. of picks the amount to add up.
func (s *State) peakDuring(r *model.Reservation, scope Scope, of func(model.JobTotals) int64) int64 {
	var steps []usageStep
	add := func(w model.Window, amount int64) {
		if amount > 0 && r.Overlaps(w) {
			steps = append(steps, usageStep{w.Start, amount}, usageStep{w.End, -amount})
		}
	}
	for other, inside := range s.ReservedIn(scope) {
		if other.ID == r.ID {
			continue
		}
		kept := of(other.OccupiedTotals())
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
			add(model.Window{End: s.latestEnd(job)}, of(usageOf(job).running))
		}
	}
	// At equal times the decreases come first, because what ends at a moment makes room for what begins then.
	slices.SortFunc(steps, func(a, b usageStep) int {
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

// latestEnd returns the time by which a running job must have ended.
func (s *State) latestEnd(job *model.Job) model.Time {
	end := model.Time(math.MaxInt64)
	if walltime := job.Spec.Walltime(); walltime > 0 && job.Suspension.Since == 0 {
		end = (job.Started + job.Suspension.SuspendedMillis).Plus(walltime)
	}
	if r := s.ReservationOf(job.Spec.Queue); r != nil {
		end = min(end, r.Next().End)
	}
	return end
}
