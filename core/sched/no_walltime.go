package sched

import (
	"cmp"
	"fmt"
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
	"purser/core/state/ledger"
)

// This file has the rules for jobs with no walltime, whose ends are unknown.
//
// Taken strictly, such a job could never start on a node with any future reservation, and nothing could be backfilled
// while a job waits for it. So it and an advance reservation ignore each other when they are over a day apart, and for
// backfill it is assumed to run as long again as it has so far.

const (
	// lookaheadSeconds is how far ahead a job with no walltime and an advance reservation take account of each other.
	lookaheadSeconds = model.Day
	// minAssumedSeconds is how long such a job is assumed to go on, however new it is.
	minAssumedSeconds = 3600
	// moveIntervalSeconds is how often an advance reservation tries to move away from such jobs.
	moveIntervalSeconds = 60
)

// hasNoWalltime reports whether a claim lasts until a job with no walltime ends.
func (c *claim) hasNoWalltime() bool {
	return c.spec != nil && !isKnown(c.End) && c.End != forever && c.spec.Walltime() == 0
}

// isBeyondLookahead reports whether the query and the claim are a job with no walltime and an advance reservation,
// either way round, that are too far apart to keep each other out.
func (q *query) isBeyondLookahead(c *claim) bool {
	if q.forReservation {
		return q.noWalltimeEnd != 0 && q.Start >= q.noWalltimeEnd && c.hasNoWalltime()
	}
	return q.lookaheadEnd != 0 && c.reservation != nil && c.Start >= q.lookaheadEnd
}

// assumedEnd returns a claim's end. If that is unknown, it assumes that the job runs as long again as it has so far.
func (in *Inputs) assumedEnd(c *claim) model.Time {
	if isKnown(c.End) || c.End == forever {
		return c.End
	}
	if job := in.State.Jobs.Get(c.job); job != nil && job.Started != 0 {
		return in.Now + max(in.Now-job.Started, 0)
	}
	return in.Now
}

// assumedStart guesses the start of a backfill reservation that waits for jobs with no walltime. Other jobs may use its
// nodes until then.
func (c *cluster) assumedStart(q *query, placements []state.Placement) model.Time {
	start := c.Now.Plus(minAssumedSeconds)
	for _, part := range c.sumByNode(&q.spec.Request, placements) {
		start = max(start, c.assumedFreeAt(q, part))
	}
	for _, queue := range c.poolNames(q) {
		for other := range c.poolTimeline(queue).claims(model.Window{}) {
			if other.Start <= c.Now && other.hasNoWalltime() && c.competesInPool(q, other, queue) {
				start = max(start, c.assumedEnd(other))
			}
		}
	}
	return start
}

// competesInPool reports whether a claim has any of what a job needs from a pool.
func (c *cluster) competesInPool(q *query, other *claim, queue string) bool {
	need := q.spec.Request.Total()
	return slices.ContainsFunc(c.State.Policy(queue).Available, func(pool resource.Value) bool {
		return need.Get(pool.Name) > 0 && other.amounts.Get(pool.Name) > 0
	})
}

// assumedFreeAt guesses when enough of the jobs on a node will have ended to free a part of it.
func (c *cluster) assumedFreeAt(q *query, part model.NodeReservation) model.Time {
	type runningClaim struct {
		*claim
		end model.Time
	}
	n := c.node(part.Node)
	var running []runningClaim
	for other := range n.claims(model.Window{}) {
		if other.Start <= c.Now {
			running = append(running, runningClaim{other, c.assumedEnd(other)})
		}
	}
	// Go back in time from the empty node, to the first claim that leaves too little.
	slices.SortStableFunc(running, func(a, b runningClaim) int { return cmp.Compare(b.end, a.end) })
	free := n.capacity
	for _, other := range running {
		free = free.Plus(other.amounts, -1)
		times, _ := part.Amounts.FitsIn(free)
		conflicts := !other.neverConflicts && (other.exclusive || n.isTakenWholeBy(&q.spec.Request))
		if other.end != forever && (times < 1 || conflicts) {
			return other.end
		}
	}
	return c.Now
}

// describeOverruns has a line for each node on which jobs with no walltime leave an advance reservation too little.
func (in *Inputs) describeOverruns(r *model.Reservation) (problems []string) {
	if r.Request == nil || r.Expired() {
		return nil
	}
	for _, part := range r.Nodes {
		n := in.State.Nodes.Get(part.Node)
		if n == nil {
			continue
		}
		free := n.Capacity()
		for _, a := range in.State.Ledger.Node(part.Node).Allocations {
			if a.Status != ledger.Active {
				continue
			}
			spec := in.State.Jobs.Get(a.Run.Job).Spec
			if spec.Walltime() > 0 || in.State.ReservationOf(spec.Queue) != nil {
				continue
			}
			free = free.Plus(a.Resources.Amounts, -1)
			if times, _ := part.Amounts.FitsIn(free); times < 1 || a.Exclusive || r.Request.Exclusive {
				problems = append(problems, fmt.Sprintf("%s runs job %s, which has no walltime", n.Name, a.Run.Job))
				break
			}
		}
	}
	return problems
}

// lookaheadStart returns when an advance reservation begins to keep out jobs with no walltime.
func lookaheadStart(r *model.Reservation) model.Time { return r.Next().Start.Plus(-lookaheadSeconds) }

// overrunReservations lists the advance reservations that begin within the lookahead, and that jobs with no walltime
// would leave short. It also returns when to look again, or zero.
func (in *Inputs) overrunReservations() (ids []string, recheck model.Time) {
	for r := range in.State.Reservations.Values() {
		if r.Open || len(in.describeOverruns(r)) == 0 {
			continue
		}
		at := lookaheadStart(r)
		if at <= in.Now {
			ids = append(ids, r.ID)
			at = in.Now.Plus(moveIntervalSeconds)
		}
		recheck = min(cmp.Or(recheck, forever), at)
	}
	return ids, recheck
}
