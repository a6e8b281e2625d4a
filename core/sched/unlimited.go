package sched

import (
	"cmp"
	"fmt"
	"slices"

	"purser/core/ledger"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

// This file has the rules for jobs with no walltime, whose ends are unknown.

const (
	// reservationSight is how many seconds ahead a job with no walltime and a reservation heed each other.
	reservationSight = model.Day
	// leastAssumed is the seconds for which such a job is taken to go on, however new it is.
	leastAssumed = 3600
	// moveSeconds is how often a reservation tries to move away from such jobs.
	moveSeconds = 60
)

// isUnlimited is true of a claim that lasts until a job with no walltime ends.
func (c *claim) isUnlimited() bool {
	return c.spec != nil && !known(c.End) && c.End != forever && c.spec.Walltime() == 0
}

// outOfSight is true if a job with no walltime and a reservation are too far apart to keep each other out.
func (q *query) outOfSight(c *claim) bool {
	if q.reserving {
		return q.unlimitedEnd != 0 && q.Start >= q.unlimitedEnd && c.isUnlimited()
	}
	return q.sight != 0 && c.reservation != nil && c.Start >= q.sight
}

// assumedEnd takes a job whose end is unknown to run as long again as it has so far.
func (in *Inputs) assumedEnd(c *claim) model.Time {
	if known(c.End) || c.End == forever {
		return c.End
	}
	if job := in.State.Jobs.Get(c.job); job != nil && job.Started != 0 {
		return in.Now + max(in.Now-job.Started, 0)
	}
	return in.Now
}

// assumedStart is when a place whose start is unknown is taken to begin. Later jobs may use it until then.
func (c *cluster) assumedStart(q *query, placements []state.Placement) model.Time {
	start := c.Now.Plus(leastAssumed)
	for _, plot := range c.plots(&q.spec.Request, placements) {
		start = max(start, c.assumedRoom(q, plot))
	}
	for _, queue := range c.poolNames(q) {
		for held := range c.pool(queue).claims(model.Window{}) {
			if held.Start <= c.Now && held.isUnlimited() && c.sharesPool(q, held, queue) {
				start = max(start, c.assumedEnd(held))
			}
		}
	}
	return start
}

// sharesPool tells whether a claim has any of what a job needs from a pool.
func (c *cluster) sharesPool(q *query, held *claim, queue string) bool {
	need := q.spec.Request.Total()
	return slices.ContainsFunc(c.State.Policy(queue).Available, func(pool resource.Value) bool {
		return need.Get(pool.Name) > 0 && held.amounts.Get(pool.Name) > 0
	})
}

// assumedRoom is when enough of the jobs on a node are taken to have ended.
func (c *cluster) assumedRoom(q *query, plot model.Plot) model.Time {
	type holder struct {
		*claim
		end model.Time
	}
	n := c.node(plot.Node)
	var holders []holder
	for held := range n.claims(model.Window{}) {
		if held.Start <= c.Now {
			holders = append(holders, holder{held, c.assumedEnd(held)})
		}
	}
	slices.SortStableFunc(holders, func(a, b holder) int { return cmp.Compare(b.end, a.end) })
	free := n.capacity
	for _, h := range holders {
		free = free.Plus(h.amounts, -1)
		times, _ := plot.Amounts.FitsIn(free)
		clashes := !h.passive && (h.exclusive || n.isKeptWhole(&q.spec.Request))
		if h.end != forever && (times < 1 || clashes) {
			return h.end
		}
	}
	return c.Now
}

// overstayers names the jobs with no walltime that leave a reservation too little of its nodes.
func (in *Inputs) overstayers(r *model.Reservation) (problems []string) {
	if r.Request == nil || r.Over() {
		return nil
	}
	for _, plot := range r.Plots {
		n := in.State.Nodes.Get(plot.Node)
		if n == nil {
			continue
		}
		free := n.Capacity()
		for _, h := range in.State.Ledger.Node(plot.Node).Holdings {
			if h.Status != ledger.Active {
				continue
			}
			spec := in.State.Jobs.Get(h.Run.Job).Spec
			if spec.Walltime() > 0 || in.State.ReservationOf(spec.Queue) != nil {
				continue
			}
			free = free.Plus(h.Share.Amounts, -1)
			if times, _ := plot.Amounts.FitsIn(free); times < 1 || h.Exclusive || r.Request.Exclusive {
				problems = append(problems, fmt.Sprintf("%s runs job %s, which has no walltime", n.Name, h.Run.Job))
				break
			}
		}
	}
	return problems
}

// inSight is when a reservation begins to keep out jobs with no walltime.
func inSight(r *model.Reservation) model.Time { return r.Next().Start.Plus(-reservationSight) }

// overstayed lists the reservations in sight that such jobs would leave short, and says when to look again.
func (in *Inputs) overstayed() (ids []string, review model.Time) {
	for r := range in.State.Reservations.Values() {
		if r.Open || len(in.overstayers(r)) == 0 {
			continue
		}
		at := inSight(r)
		if at <= in.Now {
			ids = append(ids, r.ID)
			at = in.Now.Plus(moveSeconds)
		}
		review = min(cmp.Or(review, forever), at)
	}
	return ids, review
}
