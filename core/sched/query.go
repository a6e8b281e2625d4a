package sched

import (
	"cmp"
	"iter"

	"purser/core/model"
)

// query asks whether a job fits a window of time. Its options select which claims count against the job.
type query struct {
	job  model.JobID
	spec *model.Spec
	model.Window
	// repeats are further windows in which the same nodes must be free, for a standing reservation.
	repeats []model.Window
	// step hides the claims that were made in this step of the pass or a later one.
	step int
	// level is the job's preemption level.
	level int64
	// victims are assumed to have been preempted before the window. So are earlierVictims, which the pass has already
	// decided to preempt for other jobs.
	victims, earlierVictims victimSet
	// ignoreTelemetry ignores what the nodes measure, because that lags behind a preemption.
	ignoreTelemetry bool
	// ignoreCalendar ignores prime, non-prime and dedicated time.
	ignoreCalendar bool
	// forced ignores all policy, for qrun.
	forced bool
	// forReservation is true if the query is for an advance reservation, which has no queue yet, and not for a job.
	forReservation bool
	// ignoreOwnStart hides the claims that the pass made for this same job.
	ignoreOwnStart bool
	// lookaheadEnd is set for a job with no walltime, which ignores advance reservations that begin from then on.
	lookaheadEnd model.Time
	// noWalltimeEnd, if set, is when an advance reservation assumes the jobs with no walltime to have ended.
	noWalltimeEnd model.Time
	// assumedStart is set for a backfill reservation whose start is unknown. See claim.assumed.
	assumedStart model.Time
	// nodeHooks is what the hooks say about nodes for this job. It may be nil.
	nodeHooks *NodeHookResult
	// hosts, if set, are the only nodes that the job may use.
	hosts []string
}

// newQuery returns a query for starting a job now.
func (c *cluster) newQuery(job model.JobID, spec *model.Spec, step int) *query {
	q := &query{job: job, spec: spec, step: step, level: c.preemptionLevel(spec)}
	if result := c.hookResult(job); result != nil && !c.isIdleView {
		q.nodeHooks = result.Nodes
	}
	return c.moveQuery(q, c.Now)
}

// moveQuery returns a copy of a query with another start.
func (c *cluster) moveQuery(q *query, start model.Time) *query {
	q = q.startingAt(start)
	if expected := c.expectedEnd(q.spec, start); expected < endOf(start, q.spec.Walltime()) {
		q.End = expected
		q.lookaheadEnd = 0
	}
	if c.reservation != nil && !c.reservation.Expired() {
		// A job in an advance reservation ends with it at the latest.
		q.End = max(min(q.End, c.reservation.Windows[0].End), start+1)
		q.lookaheadEnd = 0
	}
	return q
}

// startingAt returns a copy whose window is the job's walltime from start. Without a walltime the window reaches just
// past the horizon, so that it overlaps the backfill reservations that begin there.
func (q query) startingAt(start model.Time) *query {
	q.Window = model.Window{Start: start, End: endOf(start, q.spec.Walltime())}
	if q.spec.Walltime() == 0 {
		q.End++
		q.lookaheadEnd = start.Plus(lookaheadSeconds)
	}
	return &q
}

// firstInstant returns a copy whose window is only its first millisecond.
func (q query) firstInstant() *query {
	q.End = q.Start + 1
	return &q
}

// windows iterates over the query itself and a copy for each of its repeats.
func (q *query) windows() iter.Seq[*query] {
	return func(yield func(*query) bool) {
		more := yield(q)
		for i := 0; more && i < len(q.repeats); i++ {
			repeat := *q
			repeat.Window = q.repeats[i]
			more = yield(&repeat)
		}
	}
}

func (q *query) hasVictims() bool { return len(q.victims)+len(q.earlierVictims) > 0 }

// competesWith reports whether a claim counts against the job during the query's window.
func (q *query) competesWith(c *claim) bool {
	if q.hasVictims() && c.spec != nil {
		// Suspending a job frees only its cores. The other methods free everything.
		method := cmp.Or(q.victims[c.job], q.earlierVictims[c.job])
		if method != "" && (method != model.BySuspending || !c.neverConflicts) {
			return false
		}
	}
	return c.Overlaps(q.Window) && q.respects(c) && !q.isBeyondLookahead(c)
}

// ignoresStartOf reports whether the query ignores the start that the pass gave a job, because it is about that job.
func (q *query) ignoresStartOf(job model.JobID) bool { return q.ignoreOwnStart && job.Seq == q.job.Seq }

// respects reports whether a claim would count against the job if their windows overlapped.
func (q *query) respects(c *claim) bool {
	r := c.reservation
	switch {
	case c.step >= q.step, c.step > 0 && q.ignoresStartOf(c.job):
		return false
	case c.loan != nil:
		mayBorrow := q.level > c.loan.level && q.End-q.Start <= c.loan.slack
		return !mayBorrow && q.job.Seq != c.loan.borrowerSeq && !q.forced
	case r == nil:
		return true
	case r.ACL != nil:
		return q.forReservation || !r.ACL.Admits(q.spec)
	}
	return r.ID != q.spec.Queue
}
