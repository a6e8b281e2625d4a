package sched

import (
	"cmp"
	"fmt"
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
)

// This file names the jobs and advance reservations that are in a waiting job's way.

// maxBlockers bounds how many are named.
const maxBlockers = 100

// name returns "job N" or "reservation R".
func (c *claim) name() string {
	if c.reservation != nil {
		return "reservation " + c.reservation.ID
	}
	return "job " + c.job.String()
}

// whyEndUnknown says why a claim's end is unknown, in words that follow its name.
func (c *cluster) whyEndUnknown(other *claim) string {
	job := c.State.Jobs.Get(other.job)
	switch {
	case other.End == forever:
		return "still holds resources until its node confirms that it has stopped (fenced)"
	case !isKnown(other.Start) || other.assumed:
		return "is ahead in the queue, and its start time is unknown"
	case job != nil && job.State() == model.Suspended:
		return "is suspended"
	}
	return "has no walltime"
}

// describeBlocker says whose a claim is, and when it begins or ends.
func (c *cluster) describeBlocker(other *claim) model.Blocker {
	b := model.Blocker{Name: other.name()}
	if other.Start > c.Now && isKnown(other.Start) && !other.assumed {
		b.From = other.Start
	}
	if isKnown(other.End) {
		b.Until = other.End
	}
	var text string
	switch {
	case other.reservation != nil && other.End > c.Now.Plus(model.Endless/2):
		b.Until = 0
		text = "has no end time, and begins at " + other.Start.String()
	case other.reservation != nil:
		text = fmt.Sprintf("lasts from %s to %s", other.Start, other.End)
	case other.Start == c.soon():
		text = "is ahead in the queue, and starts as soon as other jobs have ended"
	case b.From != 0:
		text = "is ahead in the queue, and is scheduled to start at " + other.Start.String()
	case other.End == c.soon():
		text = "is ending"
	case c.lastsWithReservation(other):
		text = "runs in reservation " + other.spec.Queue + ", which lasts until " + other.End.String()
	case b.Until != 0:
		text = "may run until " + other.End.String()
	default:
		text = c.whyEndUnknown(other)
	}
	b.Text = b.Name + " " + text
	return b
}

// lastsWithReservation reports whether a running job's claim ends with the job's advance reservation. The job itself
// may end earlier, but what it frees stays with the reservation.
func (c *cluster) lastsWithReservation(other *claim) bool {
	r := c.State.ReservationOf(other.spec.Queue)
	return r != nil && r.Open && other.End == r.Windows[0].End
}

// blockers lists who has, or is due to have, the resources that some obstacles are about. Those that have yet to begin
// come first.
func (c *cluster) blockers(q *query, obstacles []obstacle) (blockers []model.Blocker) {
	return c.blockersOn(q, obstacles, func(*node) bool { return true })
}

// blockersOn is blockers that looks only at the nodes which a function accepts.
func (c *cluster) blockersOn(q *query, obstacles []obstacle, accepts func(*node) bool) (blockers []model.Blocker) {
	set := blockerSet{q: q, nodes: map[string][]string{}}
	for _, o := range obstacles {
		if o.timeline != nil {
			hasScarce := func(other *claim) bool { return o.scarce == "" || other.amounts.Get(o.scarce) > 0 }
			set.add(o.timeline, "", hasScarce)
		} else if o.kind == model.NoResources {
			for _, n := range c.contestedNodes(q) {
				if !accepts(n) {
					continue
				}
				// A running job has a claim that can conflict. A suspended job has only one with an unknown end.
				set.add(&n.timeline, n.Name, func(other *claim) bool {
					return !other.neverConflicts || !isKnown(other.End)
				})
			}
		}
	}
	slices.SortStableFunc(set.claims, func(a, b *claim) int {
		return cmp.Or(
			model.TrueFirst(a.Start > c.Now, b.Start > c.Now),
			cmp.Compare(max(a.Start, c.Now), max(b.Start, c.Now)),
			cmp.Compare(a.End, b.End),
		)
	})
	for _, other := range set.claims[:min(len(set.claims), maxBlockers)] {
		b := c.describeBlocker(other)
		b.Nodes = set.nodes[b.Name]
		blockers = append(blockers, b)
	}
	return blockers
}

// blockerSet collects one claim for each job or reservation that competes with a query.
type blockerSet struct {
	q      *query
	claims []*claim
	// nodes has, by the name of a claim, the nodes on which it competes.
	nodes map[string][]string
}

// add collects the relevant claims of one timeline. The node is empty for a pool or a limit.
func (s *blockerSet) add(t *timeline, node string, relevant func(*claim) bool) {
	windows := slices.Collect(s.q.windows())
	span := model.Window{Start: s.q.Start, End: windows[len(windows)-1].End}
	for other := range t.claims(span) {
		if other.spec == nil && other.reservation == nil || !relevant(other) {
			continue
		}
		if !slices.ContainsFunc(windows, func(w *query) bool { return w.competesWith(other) }) {
			continue
		}
		nodes, seen := s.nodes[other.name()]
		if !seen {
			s.claims = append(s.claims, other)
		}
		if node != "" && (len(nodes) == 0 || nodes[len(nodes)-1] != node) {
			nodes = append(nodes, node)
		}
		s.nodes[other.name()] = nodes
	}
}

// contestedNodes lists the nodes that would take more of a job if they were empty.
func (c *cluster) contestedNodes(q *query) (nodes []*node) {
	request := &q.spec.Request
	for i := range c.nodes {
		n := &c.nodes[i]
		if !c.isEligible(n, q) {
			continue
		}
		current := n.offer(q)
		empty := offer{node: n, free: n.capacity.Plus(n.untracked, -1)}
		for j := range request.Chunks {
			chunk := &request.Chunks[j]
			if current.room(chunk, current.free) < min(empty.room(chunk, empty.free), request.MaxPerNode(chunk)) {
				nodes = append(nodes, n)
				break
			}
		}
	}
	return nodes
}

// refine rewords a lack of room if there is room now, but a reservation needs it before the job would end. It returns
// any other obstacle as it is.
func (c *cluster) refine(q *query, o obstacle) obstacle {
	if o.kind != model.NoResources || c.appliesAtStart(q, o) {
		return o
	}
	// Only the nodes that have room now count. What is reserved on the others is not what keeps the job from starting.
	atStart := q.firstInstant()
	blockers := c.blockersOn(q, []obstacle{o}, func(n *node) bool {
		offered := n.offer(atStart)
		return offered.takesAny(&q.spec.Request)
	})
	switch {
	case len(blockers) == 0:
		return o
	case q.spec.Walltime() == 0:
		return obstaclef(model.Reserved,
			"the job fits now, but it has no walltime, so it might not end in time: %s", blockers[0].Text)
	}
	return obstaclef(model.Reserved, "the job fits now, but would not end in time with a walltime of %s: %s",
		resource.FormatDuration(q.spec.Walltime()), blockers[0].Text)
}

// appliesAtStart reports whether a lack of room already holds in the first instant of the query's window.
func (c *cluster) appliesAtStart(q *query, o obstacle) bool {
	atStart := q.firstInstant()
	if o.timeline == nil {
		return c.place(atStart, nil) == nil
	}
	applies := false
	c.judge(atStart, nil, func(other obstacle) bool {
		applies = other.timeline == o.timeline && other.scarce == o.scarce
		return !applies
	})
	return applies
}
