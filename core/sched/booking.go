package sched

import (
	"cmp"
	"slices"
	"sort"

	"purser/core/model"
	"purser/core/state"
)

// lastStart keeps a chain of jobs with no walltime from running off the end of time.
const lastStart = 4096 * horizon

const maxGaps = 128

// booking is a start, now or later.
type booking struct {
	job        model.JobID
	form       string
	start      model.Time
	placements []state.Placement
	turn       int
	// preempting jobs come first until their victims have made way.
	preempting bool
}

// query asks about a start now.
func (c *cluster) query(job model.JobID, spec *model.Spec, turn int) *query {
	q := &query{job: job, spec: spec, turn: turn, level: c.level(spec)}
	if counsel := c.counsel(job); counsel != nil && !c.bare {
		q.advice = counsel.Nodes
	}
	return c.move(q, c.Now)
}

// move gives a query another start. A job in a reservation ends with it at the latest.
func (c *cluster) move(q *query, start model.Time) *query {
	if q = q.at(start); c.within != nil && !c.within.Over() {
		q.End = max(min(q.End, c.within.Windows[0].End), start+1)
		q.sight = 0
	}
	return q
}

// book puts a start on every timeline that it touches.
func (c *cluster) book(q *query, placements []state.Placement) booking {
	request := &q.spec.Request
	whole := claim{Window: model.Window{Start: q.Start, End: min(q.End, endOf(q.Start, q.spec.Walltime()))}, turn: q.turn, job: q.job, spec: q.spec, exclusive: request.Exclusive}
	if q.assumedStart != 0 {
		whole.Start, whole.assumed = q.assumedStart, true
	}
	plots := c.plots(request, placements)
	pooled, kept := c.tallies(q, plots)
	for _, plot := range plots {
		n, part := c.node(plot.Node), whole
		part.amounts = plot.Amounts
		if c.claim(n, part); q.Start > c.Now {
			continue
		}
		if c.idleCores -= plot.Amounts.Cores; !n.batch && !q.spec.Interactive {
			n.batch, c.batchRoom = true, c.batchRoom-1
		}
	}
	c.add(decision{whole, withCount(pooled), withCount(kept)})
	return booking{job: q.job, form: q.spec.Form, start: q.Start, placements: placements, turn: q.turn}
}

// moments lists the later times at which something that a job meets ends, and those at which something begins.
func (c *cluster) moments(q *query) (ends, starts []model.Time) {
	tracks := c.tracksOf(q)
	for i := range c.nodes {
		if _, why := c.bar(&c.nodes[i], q); why == "" {
			tracks = append(tracks, &c.nodes[i].track)
		}
	}
	add := func(w model.Window) {
		if w.End > q.Start && w.End <= lastStart {
			ends = append(ends, w.End)
		}
		if w.Start > q.Start {
			starts = append(starts, w.Start)
		}
	}
	reservations := map[*model.Reservation]bool{}
	for _, t := range tracks {
		for claim := range t.claims(model.Window{}) {
			if q.heeds(claim) {
				add(claim.Window)
			}
		}
		for i := range t.series {
			reservations[t.series[i].reservation] = q.heeds(&t.series[i].claim)
		}
	}
	for r, heeded := range reservations {
		for i := 0; heeded && i < len(r.Windows); i++ {
			add(r.Windows[i])
		}
	}
	if c.leader != nil {
		ends = append(ends, c.leader.start)
	}
	if r := c.within; r != nil && !r.Over() {
		ends = append(ends, max(r.Windows[0].Start, q.Start+1))
		ends = slices.DeleteFunc(ends, func(end model.Time) bool { return end >= r.Windows[0].End })
	}
	slices.Sort(ends)
	slices.Sort(starts)
	return slices.Compact(ends), slices.Compact(starts)
}

// earliest finds the first later window that a job can have, or returns nil.
//
// Moving a window later only gains room, until its end passes the start of
// another claim. So each stretch between such points can be searched by halves.
func (c *cluster) earliest(q *query, promise booking) (*query, []state.Placement) {
	try := func(start model.Time) []state.Placement {
		placements, _ := c.fit(c.move(q, start), promise.placements)
		return placements
	}
	bound := c.notBefore(q)
	if bound > lastStart {
		return nil, nil
	} else if bound > q.Start {
		if placements := try(bound); placements != nil {
			return c.move(q, bound), placements
		}
	}
	ends, starts := c.moments(q)
	tried, _ := slices.BinarySearch(ends, bound+1)
	ends = ends[tried:]
	for gaps := 0; len(ends) > 0; gaps++ {
		// A job that fits none of the nearest gaps of a standing reservation is planned after the last, until they come nearer.
		if gaps == maxGaps {
			last, _ := slices.BinarySearch(ends, starts[len(starts)-1])
			ends = ends[min(last, len(ends)-1):]
		}
		passed := func(i int) int {
			later := c.move(q, ends[i])
			n, _ := slices.BinarySearch(starts, cmp.Or(later.sight, later.End))
			return n
		}
		stretch := sort.Search(len(ends), func(i int) bool { return passed(i) > passed(0) })
		if i := firstOf(stretch, func(i int) bool { return try(ends[i]) != nil }); i < stretch {
			return c.move(q, ends[i]), try(ends[i])
		}
		ends = ends[stretch:]
	}
	return nil, nil
}

// firstOf is sort.Search for an answer that is likely to be early, or absent, when late ones cost more to try.
func firstOf(n int, holds func(int) bool) int {
	for from, length := 0, 16; from < n; from, length = from+length, 4*length {
		if last := min(from+length, n) - 1; holds(last) {
			return from + sort.Search(last-from, func(i int) bool { return holds(from + i) })
		}
	}
	return n
}
