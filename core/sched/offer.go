package sched

import (
	"iter"
	"math"
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
)

// offer is what one node has free for a query, throughout its window.
type offer struct {
	*node
	free resource.Bundle
	// conflict is a claim with which the job may not share the node. If it is set, the node takes none of the job.
	conflict *claim
	// reservedForJob is true if an advance reservation keeps the node for jobs like this one, by its access list.
	reservedForJob bool
}

// isEligible reports whether a job may use a node, if there is room.
func (c *cluster) isEligible(n *node, q *query) bool {
	_, why := c.whyIneligible(n, q)
	return why == ""
}

// whyIneligible says why a job may not use a node, whatever is free there. If it may, why is empty. The cause is as in
// model.Rejection.
func (c *cluster) whyIneligible(n *node, q *query) (cause, why string) {
	switch {
	case q.hosts != nil && !slices.Contains(q.hosts, n.Name):
		return "state", "not among the nodes given to qrun"
	case c.reservation != nil || q.forced && q.hosts != nil:
		// An advance reservation, or qrun with hosts, overrides the ties between nodes and queues.
	case n.Queue != "" && n.Queue != q.spec.Queue:
		return "queue", "dedicated to queue " + n.Queue
	case n.Queue == "" && q.spec.Queue != "" && c.queuesWithNodes[q.spec.Queue]:
		return "queue", "not among the nodes of queue " + q.spec.Queue
	}
	request := &q.spec.Request
	wantsWholeNode := request.AllCores || request.Exclusive || request.SingleUser
	switch {
	case request.Group != "" && len(n.groupValues(request.Group)) == 0:
		return "feature", "no value for " + request.Group
	case wantsWholeNode && c.reservation != nil && n.capacity.Cores < n.Capacity().Cores:
		return "reservation", "only partly reserved, but the job needs whole nodes"
	case n.unavailable != "":
		return "state", n.unavailable
	case n.isAvoidedBy(q):
		return "state", avoidedText
	case n.hasHungHome(q):
		return "state", hungHomeText
	case q.nodeHooks != nil:
		return "hook", q.nodeHooks.refusal(n.Node)
	}
	return "", ""
}

// offer returns what the node has free in all of a query's windows.
func (n *node) offer(q *query) offer {
	o := offer{node: n}
	o.findConflict(q)
	taken := n.peak(q)
	if len(q.repeats) > 0 {
		for window := range q.windows() {
			o.findConflict(window)
			taken = taken.Max(n.peak(window))
		}
	}
	o.free = n.capacity.Plus(taken, -1)
	if !q.ignoreTelemetry && !q.forced && !q.forReservation {
		o.free = o.free.Plus(n.untracked, -1)
	}
	return o
}

// findConflict applies the rules on sharing a node to one window, and sets conflict and reservedForJob.
func (o *offer) findConflict(q *query) {
	request := &q.spec.Request
	alone := o.isTakenWholeBy(request)
	singleUser := request.SingleUser || o.sharing == model.SingleUser
	if !alone && !singleUser && !o.restricted && len(o.planned)+len(o.reserved) == 0 {
		return
	}
	for c := range o.claims(q.Window) {
		if r := c.reservation; r != nil && r.ACL != nil && c.Overlaps(q.Window) && !q.respects(c) {
			o.reservedForJob = true
		}
		if o.conflict != nil || c.neverConflicts || !q.competesWith(c) {
			continue
		}
		otherUser := c.spec == nil || c.spec.Owner != q.spec.Owner
		if alone || c.exclusive || otherUser && (singleUser || c.spec != nil && c.spec.Request.SingleUser) {
			o.conflict = c
		}
	}
}

// room returns how many pieces of a chunk the node can take out of free.
func (o *offer) room(chunk *resource.Chunk, free resource.Bundle) int64 {
	if _, lacks := o.MissingRequirement(chunk); lacks || o.conflict != nil {
		return 0
	}
	if o.unmeasured {
		return math.MaxInt32
	}
	pieces, _ := chunk.Each.FitsIn(free)
	return pieces
}

// takesAny reports whether the node has room for at least one piece of a request.
func (o *offer) takesAny(request *resource.Request) bool {
	for i := range request.Chunks {
		if o.room(&request.Chunks[i], o.free) > 0 {
			return true
		}
	}
	return false
}

// offers lists, in order, the nodes that could take some piece of a job. The next call overwrites the list.
func (c *cluster) offers(q *query) []offer {
	request := &q.spec.Request
	least := smallestPiece(request)
	offers := c.offerBuf[:0]
	for n := range c.nodesToTry(q) {
		if !n.mayHave(q, least) || !c.isEligible(n, q) {
			continue
		}
		if o := n.offer(q); o.takesAny(request) {
			offers = append(offers, o)
		}
	}
	slices.SortFunc(offers, func(a, b offer) int { return a.index - b.index })
	c.offerBuf = offers
	return offers
}

// nodesToTry iterates, in no order, over the nodes that are worth asking for an offer.
func (c *cluster) nodesToTry(q *query) iter.Seq[*node] {
	if q.Start <= c.Now {
		return c.nodesWithRoomNow(q)
	}
	return func(yield func(*node) bool) {
		toSkip := c.interactiveNodes(q)
		for i := len(c.nodes) - 1; i >= 0; i-- {
			n := &c.nodes[i]
			// No backfill reservation goes on the nodes that interactive jobs would get.
			if toSkip > 0 && q.Start > c.soon() && !n.runsBatch && n.unavailable == "" {
				toSkip--
			} else if !yield(n) {
				return
			}
		}
	}
}
