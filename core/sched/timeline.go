package sched

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"

	"purser/core/model"
	"purser/core/model/resource"
)

const (
	// horizon stands for an unknown time. A job with no walltime ends at the next multiple of it, so a job that must
	// wait for one such job starts at horizon, a job that must wait for two in a row at 2*horizon, and so on.
	horizon model.Time = 1 << 50
	// forever is the end of a claim that only an admin or a node's report can release.
	forever model.Time = math.MaxInt64
)

// isKnown reports whether t is a real time.
func isKnown(t model.Time) bool { return t < horizon }

// endOf returns when a job must end. A walltime of zero means that it has none.
func endOf(start model.Time, walltime int64) model.Time {
	if walltime == 0 {
		return (start/horizon + 1) * horizon
	}
	return start.Plus(walltime)
}

// claim is resources that a job or an advance reservation has, or will have, for a window of time.
type claim struct {
	model.Window
	amounts resource.Bundle
	// step is the step of the pass that made the claim. It is zero for a claim that comes from the state.
	step int
	// A claim belongs to a job, whose spec it has, or else to an advance reservation.
	job         model.JobID
	spec        *model.Spec
	reservation *model.Reservation
	// exclusive is true if nothing may share the node with the claim.
	exclusive bool
	// neverConflicts is true if the claim uses up its amounts, but never keeps another job from sharing the node.
	// The part of a job that stays when it is suspended is such a claim.
	neverConflicts bool
	// assumed is true for a backfill reservation whose start is unknown. Start is then only the time by which
	// backfilled jobs must have ended.
	assumed bool
	// loan is set on the cores that a preempted job has given up while it is suspended.
	loan *loan
}

// loan says who may use the cores of a job that was suspended by preemption. The job that preempted it may. So may a
// job whose preemption level is above level, if its window is no longer than slack.
type loan struct {
	level       int64
	borrowerSeq int64
	slack       model.Time
}

// timeline holds the claims on a node, a pool or a limit.
type timeline struct {
	now model.Time
	// taken is what the ledger shows as in use now. That is enough to judge most starts.
	taken resource.Bundle
	// running divides taken into claims. They are made by load, which is not called until the future matters. The
	// slice that load returns is valid only until the next call of any timeline's load.
	running []claim
	load    func() []claim
	// planned has the claims that this pass has added, and loans. They are not part of taken.
	planned []claim
	// reserved has the advance reservations.
	reserved []reservedClaims
}

// reservedClaims stands for the claims of an advance reservation, one for each of its windows. They are made only for
// the windows that a query overlaps.
type reservedClaims struct {
	claim
	// used is what the reservation's own jobs hold of an open window. The ledger already counts it.
	used resource.Bundle
}

func newReservedClaims(r *model.Reservation, amounts, used resource.Bundle) reservedClaims {
	exclusive := !r.Partial
	if r.Request != nil {
		exclusive = r.Request.Exclusive
	}
	return reservedClaims{claim{amounts: amounts, reservation: r, exclusive: exclusive}, used}
}

// during yields the claims that overlap a window, and returns false if yield did. To bound the work, all that follow
// the first few count as one long claim, which errs on the side of the reservation.
func (r *reservedClaims) during(w model.Window, yield func(*claim) bool) bool {
	const maxClaims = 32
	windows := r.reservation.Windows
	first := sort.Search(len(windows), func(i int) bool { return windows[i].End > w.Start })
	for i := first; i < min(len(windows), first+maxClaims) && windows[i].Start < w.End; i++ {
		c := r.claim
		c.Window = windows[i]
		if i == first+maxClaims-1 {
			c.End = windows[len(windows)-1].End
		} else if i == 0 && r.reservation.Open {
			c.amounts = excess(c.amounts, r.used)
		}
		if !yield(&c) {
			return false
		}
	}
	return true
}

// excess returns a minus b, with no amount below zero.
func excess(a, b resource.Bundle) resource.Bundle { return resource.Bundle{}.Max(a.Plus(b, -1)) }

// runningClaims returns the claims of running jobs, and loads them if need be.
func (t *timeline) runningClaims() []claim {
	if t.load != nil {
		t.running = slices.Clone(t.load())
		t.load = nil
	}
	return t.running
}

// futureClaims iterates over all planned claims, and over the claims of advance reservations that overlap w.
func (t *timeline) futureClaims(w model.Window) iter.Seq[*claim] {
	return func(yield func(*claim) bool) {
		for i := range t.planned {
			if !yield(&t.planned[i]) {
				return
			}
		}
		for i := range t.reserved {
			if !t.reserved[i].during(w, yield) {
				return
			}
		}
	}
}

// claims iterates over the running claims and then the future ones. An empty window leaves out advance reservations.
func (t *timeline) claims(w model.Window) iter.Seq[*claim] {
	return func(yield func(*claim) bool) {
		running := t.runningClaims()
		for i := range running {
			if !yield(&running[i]) {
				return
			}
		}
		t.futureClaims(w)(yield)
	}
}

// peak returns the most of each resource that is taken at any moment of the query's window.
//
// It first finds what is taken at the window's start. If no claim begins later in the window, that is the peak.
// Otherwise it sweeps over the starts and ends of the claims in order.
func (t *timeline) peak(q *query) resource.Bundle {
	type edge struct {
		at   model.Time
		sign int64
		*claim
	}
	var edges []edge
	taken := t.taken
	for c := range t.futureClaims(q.Window) {
		if !q.competesWith(c) {
			continue
		}
		if c.Start <= q.Start {
			taken = taken.Plus(c.amounts, 1)
		} else {
			edges = append(edges, edge{c.Start, 1, c})
		}
	}
	if len(edges) == 0 && q.Start <= t.now {
		return taken
	}
	running := t.runningClaims()
	for i := range running {
		if !q.competesWith(&running[i]) {
			taken = taken.Plus(running[i].amounts, -1)
		}
	}
	if len(edges) == 0 {
		return taken
	}
	for c := range t.claims(q.Window) {
		if c.End < q.End && q.competesWith(c) {
			edges = append(edges, edge{c.End, -1, c})
		}
	}
	// At the same time, ends come before starts.
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.sign, b.sign)) })
	peak := taken
	for _, e := range edges {
		taken = taken.Plus(e.amounts, e.sign)
		if e.sign > 0 {
			peak = peak.Max(taken)
		}
	}
	return peak
}
