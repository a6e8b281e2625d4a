package sched

import (
	"cmp"
	"slices"
	"sort"

	"purser/core/config"
	"purser/core/model"
	"purser/core/state"
)

const (
	// latestStart keeps a chain of jobs with no walltime from overflowing the time.
	latestStart = 4096 * horizon
	// maxSearchRanges bounds the ranges of start times that earliestStart tries before it jumps to the last.
	maxSearchRanges = 128
	// maxBackfillScopes bounds the queues that have backfill reservations on the same nodes, because each reservation
	// makes the next one costlier to find.
	maxBackfillScopes = 100
)

// plannedStart says when and where a job starts. If the start is later than now, it is a backfill reservation.
type plannedStart struct {
	job model.JobID
	// requestShape identifies the request for which the placements were chosen.
	requestShape string
	start        model.Time
	placements   []state.Placement
	// step is the step of the pass that decided it.
	step int
	// preempting is true if the job waits for its victims to stop. It comes before all other jobs until they have.
	preempting bool
}

// tryReserve gives a job a backfill reservation at its earliest start, unless backfill_depth jobs already have one.
func (p *pass) tryReserve(c *cluster, q *query, next *candidate) bool {
	scope, depth := p.backfillScopeOf(q.spec)
	if next.Starving || p.Policy.StrictOrdering {
		depth = max(depth, 1)
	}
	if p.backfillCounts[scope] >= depth || next.OverSoft {
		return false
	}
	hasOwnNodes := c.reservation != nil || c.queuesWithNodes[q.spec.Queue]
	if p.backfillCounts[scope] == 0 && len(p.backfillCounts) >= maxBackfillScopes && !hasOwnNodes {
		return false
	}
	later, placements := c.earliestStart(q, p.previousStart(next).placements)
	if later == nil || c.wouldRunLast(q, placements) {
		return false
	}
	if !p.isQueueClosed(q.spec) {
		p.backfillCounts[scope]++
	}
	if !isKnown(later.Start) {
		later.assumedStart = c.assumedStart(later, placements)
		// The assumed start recedes as time passes, and longer jobs then fit before it.
		p.recheckAt(p.Now.Plus(recheckSeconds))
	}
	p.addToPlan(c, q, c.recordStart(later, placements))
	return true
}

// backfillScope returns a queue's backfill_depth, and a name that is the same for all queues that share it. A queue
// that sets its own depth shares it with no other, and nor does the queue of an advance reservation.
func (in *Inputs) backfillScope(queue string) (scope string, depth int) {
	if own := in.State.Queues.Get(queue).BackfillDepth; own != nil {
		return queue, int(*own)
	}
	if in.Policy.BackfillScope == config.WholeCluster && in.State.ReservationOf(queue) == nil {
		return "", in.Policy.BackfillDepth
	}
	return queue, in.Policy.BackfillDepth
}

// addToPlan adds a backfill reservation to the plan. Even under strict_ordering, a job that the calendar keeps waiting
// does not hold up the jobs that it lets start.
func (p *pass) addToPlan(c *cluster, q *query, planned plannedStart) {
	p.starts[planned.job] = planned
	p.plan.Planned[planned.job] = planned
	if p.Policy.StrictOrdering && !p.waitsForCalendar(q.spec) {
		c.barrier = &planned
	}
}

// recordStart adds a job's claims to every timeline that it touches, so that the later steps see them.
func (c *cluster) recordStart(q *query, placements []state.Placement) plannedStart {
	request := &q.spec.Request
	jobClaim := claim{
		Window:    model.Window{Start: q.Start, End: min(q.End, endOf(q.Start, q.spec.Walltime()))},
		step:      q.step,
		job:       q.job,
		spec:      q.spec,
		exclusive: request.Exclusive,
	}
	if q.assumedStart != 0 {
		jobClaim.Start = q.assumedStart
		jobClaim.assumed = true
	}
	parts := c.sumByNode(request, placements)
	inPools, inLimits := c.charges(q, parts)
	for _, part := range parts {
		n := c.node(part.Node)
		nodeClaim := jobClaim
		nodeClaim.amounts = part.Amounts
		c.addClaim(n, nodeClaim)
		if q.Start > c.Now {
			continue
		}
		c.idleCores -= part.Amounts.Cores
		if !n.runsBatch && !q.spec.Interactive {
			n.runsBatch = true
			c.batchNodesLeft--
		}
	}
	c.addDecision(decision{jobClaim, totalsToBundle(inPools), totalsToBundle(inLimits)})
	c.recordSpending(q, jobClaim, parts)
	return plannedStart{
		job:          q.job,
		requestShape: q.spec.RequestShape,
		start:        q.Start,
		placements:   placements,
		step:         q.step,
	}
}

// earliestRoom is earliestStart for a query to which no calendar applies.
//
// A job can only come to fit at a time when some claim ends, so only those times are tried. Moving the window later
// can only gain room, until the window's end passes the start of another claim. So the times are divided into ranges
// at those points, and each range is searched by bisection.
func (c *cluster) earliestRoom(q *query, hint []state.Placement) (*query, []state.Placement) {
	try := func(start model.Time) []state.Placement {
		placements, _ := c.fit(c.moveQuery(q, start), hint)
		return placements
	}
	bound := c.startLowerBound(q)
	if bound > latestStart {
		return nil, nil
	}
	if bound > q.Start {
		if placements := try(bound); placements != nil {
			return c.moveQuery(q, bound), placements
		}
	}
	ends, starts := c.eventTimes(q)
	tooEarly, _ := slices.BinarySearch(ends, bound+1)
	ends = ends[tooEarly:]
	for searched := 0; len(ends) > 0; searched++ {
		// A job that fits none of the nearest gaps of a standing reservation is planned after its last occurrence,
		// until the later gaps come nearer.
		if searched == maxSearchRanges {
			last, _ := slices.BinarySearch(ends, starts[len(starts)-1])
			ends = ends[min(last, len(ends)-1):]
		}
		// startsPassed counts the claims that begin before the job would end, if it started at ends[i].
		startsPassed := func(i int) int {
			later := c.moveQuery(q, ends[i])
			count, _ := slices.BinarySearch(starts, cmp.Or(later.lookaheadEnd, later.End))
			return count
		}
		length := sort.Search(len(ends), func(i int) bool { return startsPassed(i) > startsPassed(0) })
		first := gallopingSearch(length, func(i int) bool { return try(ends[i]) != nil })
		if first < length {
			return c.moveQuery(q, ends[first]), try(ends[first])
		}
		ends = ends[length:]
	}
	return nil, nil
}

// eventTimes lists, in order, the later times at which claims that matter to a job end, and those at which they start.
func (c *cluster) eventTimes(q *query) (ends, starts []model.Time) {
	timelines := c.timelinesOf(q)
	for i := range c.nodes {
		if c.isEligible(&c.nodes[i], q) {
			timelines = append(timelines, &c.nodes[i].timeline)
		}
	}
	add := func(w model.Window) {
		if w.End > q.Start && w.End <= latestStart {
			ends = append(ends, w.End)
		}
		if w.Start > q.Start {
			starts = append(starts, w.Start)
		}
	}
	reservations := map[*model.Reservation]bool{}
	for _, t := range timelines {
		for other := range t.claims(model.Window{}) {
			if q.respects(other) {
				add(other.Window)
			}
		}
		for i := range t.reserved {
			reservations[t.reserved[i].reservation] = q.respects(&t.reserved[i].claim)
		}
	}
	for r, respected := range reservations {
		if !respected {
			continue
		}
		for _, w := range r.Windows {
			add(w)
		}
	}
	for _, w := range c.loadWindows(q) {
		add(w)
	}
	for _, end := range c.idleEnds(q) {
		add(model.Window{End: end})
	}
	if c.barrier != nil {
		ends = append(ends, c.barrier.start)
	}
	if r := c.reservation; r != nil && !r.Expired() {
		// A job in an advance reservation can start when that opens, and not after it closes.
		ends = append(ends, max(r.Windows[0].Start, q.Start+1))
		ends = slices.DeleteFunc(ends, func(end model.Time) bool { return end >= r.Windows[0].End })
	}
	slices.Sort(ends)
	slices.Sort(starts)
	return slices.Compact(ends), slices.Compact(starts)
}

// gallopingSearch is like sort.Search, but looks at blocks of growing size from the front. That is cheaper when the
// answer is likely to be early or absent, and the late indexes cost more to test.
func gallopingSearch(n int, test func(int) bool) int {
	from := 0
	for size := 16; from < n; size *= 4 {
		last := min(from+size, n) - 1
		if test(last) {
			return from + sort.Search(last-from, func(i int) bool { return test(from + i) })
		}
		from += size
	}
	return n
}
