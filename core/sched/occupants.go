package sched

import (
	"cmp"
	"fmt"
	"slices"

	"purser/core/model"
)

const maxOccupants = 100

func (c *claim) name() string {
	if c.reservation != nil {
		return "reservation " + c.reservation.ID
	}
	return "job " + c.job.String()
}

// openEnd says why a claim's end is unknown.
func (c *cluster) openEnd(of *claim) string {
	switch job := c.State.Jobs.Get(of.job); {
	case of.End == forever:
		return "is fenced until its node reports"
	case !known(of.Start) || of.assumed:
		return "is ahead of it, and has an unknown start"
	case job != nil && job.State() == model.Suspended:
		return "is suspended"
	}
	return "has no walltime"
}

func (c *cluster) occupant(of *claim) model.Occupant {
	o := model.Occupant{Name: of.name()}
	if of.Start > c.Now && known(of.Start) && !of.assumed {
		o.From = of.Start
	}
	if known(of.End) {
		o.Until = of.End
	}
	switch {
	case of.reservation != nil && of.End > c.Now.Plus(model.Endless/2):
		o.Until, o.Text = 0, "has no end, from "+of.Start.String()
	case of.reservation != nil:
		o.Text = fmt.Sprintf("lasts from %s to %s", of.Start, of.End)
	case of.Start == c.soon():
		o.Text = "is ahead of it, and starts as soon as others have ended"
	case o.From != 0:
		o.Text = "is ahead of it, and is due to start at " + of.Start.String()
	case of.End == c.soon():
		o.Text = "is ending"
	case o.Until != 0:
		o.Text = "may run until " + of.End.String()
	default:
		o.Text = c.openEnd(of)
	}
	o.Text = o.Name + " " + o.Text
	return o
}

// occupants lists who has, or is promised, what some obstacles are about. Those that are yet to begin come first.
func (c *cluster) occupants(q *query, obstacles []obstacle) (occupants []model.Occupant) {
	var claims []*claim
	nodes, span := map[string][]string{}, q.Window
	for _, repeat := range q.repeats {
		span.End = repeat.End
	}
	gather := func(t *track, node string, counts func(*claim) bool) {
		for claim := range t.claims(span) {
			if claim.spec == nil && claim.reservation == nil || !counts(claim) || !slices.ContainsFunc(slices.Collect(q.windows()), func(w *query) bool { return w.meets(claim) }) {
				continue
			}
			on, seen := nodes[claim.name()]
			if !seen {
				claims = append(claims, claim)
			}
			if node != "" && (len(on) == 0 || on[len(on)-1] != node) {
				on = append(on, node)
			}
			nodes[claim.name()] = on
		}
	}
	for _, o := range obstacles {
		if o.track != nil {
			gather(o.track, "", func(claim *claim) bool { return o.scarce == "" || claim.amounts.Get(o.scarce) > 0 })
		} else if o.kind == model.NoRoom {
			for _, n := range c.contested(q) {
				gather(&n.track, n.Name, func(claim *claim) bool { return !claim.passive || claim.End >= horizon })
			}
		}
	}
	slices.SortStableFunc(claims, func(a, b *claim) int {
		return cmp.Or(model.TrueFirst(a.Start > c.Now, b.Start > c.Now), cmp.Compare(max(a.Start, c.Now), max(b.Start, c.Now)), cmp.Compare(a.End, b.End))
	})
	for _, claim := range claims[:min(len(claims), maxOccupants)] {
		o := c.occupant(claim)
		o.Nodes = nodes[o.Name]
		occupants = append(occupants, o)
	}
	return occupants
}

// contested lists the nodes that would take more of a job if they were empty.
func (c *cluster) contested(q *query) (nodes []*node) {
	request := &q.spec.Request
	for i := range c.nodes {
		n := &c.nodes[i]
		if _, why := c.bar(n, q); why != "" {
			continue
		}
		o, empty := n.offer(q), offer{node: n, free: n.capacity.Plus(n.foreign, -1)}
		for j := range request.Chunks {
			chunk := &request.Chunks[j]
			if o.room(chunk, o.free) < min(empty.room(chunk, empty.free), request.MostOnNode(chunk)) {
				nodes = append(nodes, n)
				break
			}
		}
	}
	return nodes
}

// refine tells room that is kept for something else from room that is not there.
func (c *cluster) refine(q *query, o obstacle) obstacle {
	if o.kind != model.NoRoom {
		return o
	}
	atOnce := q.instant()
	if o.track == nil && c.place(atOnce, nil) == nil {
		return o
	}
	stillShort := false
	if o.track != nil {
		c.judge(atOnce, nil, func(other obstacle) bool {
			stillShort = other.track == o.track && other.scarce == o.scarce
			return !stillShort
		})
	}
	if occupants := c.occupants(q, []obstacle{o}); !stillShort && len(occupants) > 0 {
		if q.spec.Walltime() == 0 {
			return because(model.Reserved, "there is room now, but it has no walltime, and %s", occupants[0].Text)
		}
		return because(model.Reserved, "there is room now, but not for its walltime: %s", occupants[0].Text)
	}
	return o
}
