package sched

import (
	"cmp"
	"slices"

	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

// This file works out what a job counts for. Pools and limits count all that it keeps from others.

// maxFootprints bounds the forms whose footprints are remembered.
const maxFootprints = 10_000

// requested is what a job asks for.
func requested(spec *model.Spec) model.Tally {
	return model.Tally{Jobs: 1, Amounts: spec.Request.Total().With(resource.NodeCount, spec.Request.FewestNodes())}
}

// isKeptWhole tells whether a job would have the node to itself.
func (n *node) isKeptWhole(request *resource.Request) bool {
	return request.Exclusive || n.sharing == model.SingleJob
}

// tallies is what a start counts for in a pool and in a limit, as the state checks it.
func (c *cluster) tallies(q *query, plots []model.Plot) (pooled, kept model.Tally) {
	spec := q.spec
	granted := model.Tally{Jobs: 1, Amounts: spec.Request.Tokens.With(resource.NodeCount, int64(len(plots)))}
	kept = granted
	for _, plot := range plots {
		granted.Amounts = granted.Amounts.Plus(plot.Amounts, 1)
		kept.Amounts = kept.Amounts.Plus(c.node(plot.Node).keptBy(q, plot.Amounts), 1)
	}
	if c.within != nil || q.reserving {
		return granted, kept
	}
	return kept, kept
}

// leastPooled is the least that a start takes from a pool.
func (c *cluster) leastPooled(q *query) model.Tally {
	if c.within == nil && !q.reserving && mayJoin(&q.spec.Request) {
		return c.leastAdded(q.spec)
	}
	return requested(q.spec)
}

// mayJoin is true of a request whose nodes its owner's other jobs may already count.
func mayJoin(request *resource.Request) bool { return request.SingleUser && !request.Exclusive }

// keptBy is what a job counts for on the node. Of the jobs that keep it to one user, only the first counts it.
func (n *node) keptBy(q *query, amounts resource.Bundle) resource.Bundle {
	switch request := &q.spec.Request; {
	case n.isKeptWhole(request), request.SingleUser && !n.isKeptToOneUser(q):
		return amounts.Max(n.Capacity())
	case request.SingleUser:
		return resource.Bundle{}
	}
	return amounts
}

// isKeptToOneUser tells whether a job that has asked for that, and has the same limits,
// is on the node at the query's start.
func (n *node) isKeptToOneUser(q *query) bool {
	atStart := q.instant()
	for other := range n.claims(atStart.Window) {
		if other.spec == nil || other.passive || !atStart.meets(other) {
			continue
		}
		if other.spec.Request.SingleUser && other.spec.CountsWith(q.spec) {
			return true
		}
	}
	return false
}

// leastAdded is the least that a start adds to what its limits count.
func (c *cluster) leastAdded(spec *model.Spec) model.Tally {
	if request := &spec.Request; mayJoin(request) {
		return model.Tally{Jobs: 1, Amounts: request.Tokens.With(resource.NodeCount, request.FewestNodes())}
	}
	return c.footprint(spec)
}

// thriftyOrders choose nodes on which a job counts for little:
// those with few cores, the plainest, the fewest, and those that are already kept to one user.
func thriftyOrders() []func(a, b offer) int {
	return []func(a, b offer) int{
		func(a, b offer) int { return cmp.Compare(a.Capacity().Cores, b.Capacity().Cores) },
		func(a, b offer) int { return cmp.Compare(a.class, b.class) },
		func(a, b offer) int { return cmp.Compare(b.free.Cores, a.free.Cores) },
		func(a, b offer) int { return model.TrueFirst(a.guarded || a.begun > 0, b.guarded || b.begun > 0) },
	}
}

// footprint is the least that a job would count for in a limit by itself, on any nodes that the scheduler may choose.
func (p *pass) footprint(spec *model.Spec) model.Tally {
	if !p.limitsAny(spec.Queue, func(name string) bool { return name != "" }) {
		return requested(spec)
	}
	least, known := p.footprints[spec.Form]
	if !known {
		least = p.measure(spec)
		if len(p.footprints) >= maxFootprints {
			clear(p.footprints)
		}
		p.footprints[spec.Form] = least
	}
	return least
}

// limitsAny tells whether a queue or the server has a limit on running jobs whose resource matches.
func (in *Inputs) limitsAny(queue string, matches func(resource string) bool) bool {
	applies := func(limit model.Limit) bool { return limit.Census == model.RunningJobs && matches(limit.Most.Name) }
	return slices.ContainsFunc(in.State.Policy(queue).Limits, applies) ||
		slices.ContainsFunc(in.State.Server.Limits, applies)
}

func (p *pass) measure(spec *model.Spec) model.Tally {
	request := &spec.Request
	limitsNodes := p.limitsAny(spec.Queue, func(name string) bool { return name == resource.NodeCount })
	maySpread := limitsNodes && request.MostNodes() > request.FewestNodes()
	keepsNodes := request.Exclusive || request.AllCores || request.SingleUser
	if !keepsNodes && !maySpread && !p.cluster(spec.Queue, asItIs).hasSingleJob {
		return requested(spec)
	}
	c := p.cluster(spec.Queue, whenWhole)
	q := c.query(model.JobID{}, spec, 1)
	var least model.Tally
	for _, order := range append(thriftyOrders(), nil) {
		placements := c.place(q, order)
		if placements == nil {
			continue
		}
		_, kept := c.tallies(q, c.plots(request, placements))
		if least.Jobs == 0 {
			least = kept
		}
		for name, n := range least.Amounts.All() {
			least.Amounts = least.Amounts.With(name, min(n, kept.Amounts.Get(name)))
		}
	}
	if least.Jobs == 0 {
		return requested(spec)
	}
	return least
}

// checkPlaced applies the pools and the limits to a job on its nodes.
func (c *cluster) checkPlaced(q *query, placements []state.Placement, note func(obstacle)) {
	pooled, kept := c.tallies(q, c.plots(&q.spec.Request, placements))
	if c.isLimited(q) && !kept.Equal(c.leastAdded(q.spec)) {
		c.checkLimits(q, kept, note)
	}
	if !pooled.Equal(c.leastPooled(q)) {
		c.checkPools(q, pooled, note)
	}
}

// affordable gives placements that the pools and the limits allow: these, or else some that count for less, or nil.
func (c *cluster) affordable(q *query, placements []state.Placement) []state.Placement {
	allowed := func(placements []state.Placement) bool {
		ok := true
		c.checkPlaced(q, placements, func(obstacle) { ok = false })
		return ok
	}
	if allowed(placements) {
		return placements
	}
	for _, order := range thriftyOrders() {
		other := c.place(q, order)
		if other != nil && !c.takesInteractiveNodes(q, other) && allowed(other) {
			return other
		}
	}
	return nil
}
