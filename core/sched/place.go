package sched

import (
	"cmp"
	"math"
	"slices"

	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
)

// offerOrder compares two offers. The one that should be used first is the lesser.
type offerOrder func(a, b offer) int

// place finds nodes for a whole job, or returns nil. If prefer is not nil, it takes precedence over the usual order.
func (c *cluster) place(q *query, prefer offerOrder) []state.Placement {
	failed := c.failedRequestsLike(q)
	if failed == nil {
		return c.searchNodes(q, prefer)
	}
	request := simpleRequestOf(q)
	if failed.ruleOut(&request) {
		return nil
	}
	placements := c.searchNodes(q, prefer)
	if placements == nil {
		*failed = append(*failed, request)
	}
	return placements
}

// searchNodes collects the nodes' offers, sorts them, and puts the job on the first that will do.
func (c *cluster) searchNodes(q *query, prefer offerOrder) []state.Placement {
	request := &q.spec.Request
	offers := c.offers(q)
	usual := c.nodeOrder(q)
	order := usual
	if prefer != nil {
		order = func(a, b offer) int { return cmp.Or(prefer(a, b), usual(a, b)) }
	}
	if len(offers) > 1 && request.Pieces() == 1 {
		offers = []offer{slices.MinFunc(offers, order)}
	}
	slices.SortStableFunc(offers, order)
	if request.Group != "" {
		return arrangeInSet(request, offers, func(n *node) []string { return n.groupValues(request.Group) })
	}
	if sets := c.nodeSets(q); sets != nil {
		if placements := arrangeInSet(request, offers, sets); placements != nil || !c.maySpanSets(q, sets) {
			return placements
		}
	}
	return arrange(request, offers)
}

// nodeOrder returns the usual order of offers. Suspect nodes come last, and nodes that are reserved for the job first.
// Then the hooks' scores decide, and then the policy. Equal nodes stay in the order of their names.
func (c *cluster) nodeOrder(q *query) offerOrder {
	order := c.policyOrder(q)
	if q.lookaheadEnd != 0 && c.State.Reservations.Len() > 0 {
		// A job with no walltime may run into any advance reservation, so it takes reserved nodes last.
		rest := order
		order = func(a, b offer) int {
			return cmp.Or(model.TrueFirst(len(a.reserved) == 0, len(b.reserved) == 0), rest(a, b))
		}
	}
	if q.nodeHooks != nil && len(q.nodeHooks.Scores) > 0 {
		rest := order
		order = func(a, b offer) int {
			return cmp.Or(cmp.Compare(q.nodeHooks.Scores[b.Name], q.nodeHooks.Scores[a.Name]), rest(a, b))
		}
	}
	return func(a, b offer) int {
		return cmp.Or(
			model.TrueFirst(b.suspect, a.suspect),
			model.TrueFirst(a.reservedForJob, b.reservedForJob),
			order(a, b),
		)
	}
}

// policyOrder follows node_order for a job that starts now. A backfill reservation has orders of its own.
func (c *cluster) policyOrder(q *query) offerOrder {
	switch {
	case !isKnown(q.Start):
		// Prefer the nodes that are nearest to empty, which the reservation then drains.
		return func(a, b offer) int {
			return cmp.Or(cmp.Compare(a.weight, b.weight), cmp.Compare(a.taken.Cores, b.taken.Cores))
		}
	case q.Start > c.soon():
		// Prefer the nodes that are busy anyway, which leaves the idle ones for backfill.
		return func(a, b offer) int {
			return cmp.Or(cmp.Compare(a.weight, b.weight), cmp.Compare(a.idleCores(), b.idleCores()))
		}
	case c.Policy.NodeOrder == config.FirstFit:
		return func(offer, offer) int { return 0 }
	case c.Policy.NodeOrder == config.Spread:
		return func(a, b offer) int {
			return cmp.Or(cmp.Compare(a.weight, b.weight), cmp.Compare(b.free.Cores, a.free.Cores))
		}
	}
	return bestFit(&q.spec.Request)
}

// idleCores counts the cores that have no job, even after this pass's starts.
func (n *node) idleCores() int64 {
	idle := n.capacity.Cores - n.taken.Cores
	for i := range n.planned {
		if n.planned[i].Start <= n.now {
			idle -= n.planned[i].amounts.Cores
		}
	}
	return idle
}

// bestFit prefers nodes of low weight, and then the fullest. Nodes that cannot hold the whole job come after those that
// can, and the emptiest first, so that the job spans few of them.
func bestFit(request *resource.Request) offerOrder {
	var jobCores int64
	if request.Arrangement == resource.Free {
		jobCores = request.Total().Cores
	}
	waste := func(o offer) int64 {
		if o.free.Cores >= jobCores {
			return o.free.Cores
		}
		return math.MaxInt64 - o.free.Cores
	}
	return func(a, b offer) int {
		return cmp.Or(
			cmp.Compare(a.weight, b.weight),
			cmp.Compare(waste(a), waste(b)),
			cmp.Compare(a.free.Mem, b.free.Mem),
		)
	}
}

// sumByNode adds up what the placements take of each node. The nodes keep the order in which they first appear.
func (c *cluster) sumByNode(request *resource.Request, placements []state.Placement) (parts []model.NodeReservation) {
	index := map[string]int{}
	for _, p := range placements {
		if _, seen := index[p.Node]; !seen {
			index[p.Node] = len(parts)
			parts = append(parts, model.NodeReservation{Node: p.Node})
		}
		part := &parts[index[p.Node]]
		part.Amounts = part.Amounts.Plus(request.Chunks[p.Chunk].Each, p.Count)
		if request.AllCores {
			part.Amounts.Cores = max(part.Amounts.Cores, c.node(p.Node).capacity.Cores)
		}
	}
	return parts
}

// stillFits reports whether placements that were chosen earlier for a job are free in the query's window.
func (c *cluster) stillFits(q *query, placements []state.Placement) bool {
	offers := map[string]offer{}
	for _, p := range placements {
		n := c.node(p.Node)
		if n == nil || n.suspect || !c.isEligible(n, q) {
			return false
		}
		o, seen := offers[p.Node]
		if !seen {
			o = n.offer(q)
		}
		chunk := &q.spec.Request.Chunks[p.Chunk]
		if o.room(chunk, o.free) < p.Count {
			return false
		}
		o.free = o.free.Plus(chunk.Each, -p.Count)
		offers[p.Node] = o
	}
	return true
}
