package sched

import (
	"slices"

	"purser/core/model"
	"purser/core/resource"
)

// offer is what a node has for a query.
type offer struct {
	*node
	free resource.Bundle
	// clash is a claim that the job may not share the node with.
	clash *claim
	// invited is true if a reservation keeps the node for jobs like this one.
	invited bool
}

// bar says why a node can take none of a job whatever is free. It is empty if it can.
func (c *cluster) bar(n *node, q *query) (cause, why string) {
	switch {
	case q.hosts != nil && !slices.Contains(q.hosts, n.Name):
		return "state", "not named"
	case c.within != nil || q.forced && q.hosts != nil:
	case n.Queue != "" && n.Queue != q.spec.Queue:
		return "queue", "kept for queue " + n.Queue
	case n.Queue == "" && q.spec.Queue != "" && c.tied[q.spec.Queue]:
		return "queue", "not tied to queue " + q.spec.Queue
	}
	switch request := &q.spec.Request; {
	case request.Group != "" && len(n.groups(request.Group)) == 0:
		return "feature", "without " + request.Group
	case (request.AllCores || request.Exclusive || request.SingleUser) && c.within != nil && n.capacity.Cores < n.Capacity().Cores:
		return "reservation", "only partly reserved"
	case n.away != "":
		return "state", n.away
	case q.advice != nil:
		return "hook", q.advice.refusal(n.Node)
	}
	return "", ""
}

func (n *node) offer(q *query) offer {
	o := offer{node: n}
	taken := o.survey(q)
	if len(q.repeats) > 0 {
		for window := range q.windows() {
			taken = taken.Max(o.survey(window))
		}
	}
	if o.free = n.capacity.Plus(taken, -1); !q.booksOnly && !q.forced && !q.reserving {
		o.free = o.free.Plus(n.foreign, -1)
	}
	return o
}

func (o *offer) survey(q *query) (taken resource.Bundle) {
	request := &q.spec.Request
	alone, private := request.Exclusive || o.sharing == model.SingleJob, request.SingleUser || o.sharing == model.SingleUser
	if alone || private || o.guarded || len(o.planned)+len(o.series) > 0 {
		for c := range o.claims(q.Window) {
			if r := c.reservation; r != nil && r.Guests != nil && c.Overlaps(q.Window) && !q.heeds(c) {
				o.invited = true
			}
			if o.clash != nil || c.passive || !q.meets(c) {
				continue
			}
			stranger := c.spec == nil || c.spec.Owner != q.spec.Owner
			if alone || c.exclusive || stranger && (private || c.spec != nil && c.spec.Request.SingleUser) {
				o.clash = c
			}
		}
	}
	return o.peak(q)
}
