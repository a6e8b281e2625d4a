package sched

import (
	"cmp"
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
)

// This file works out what a job is charged in pools and limits. They count all that the job keeps from others, so a
// job that has a node to itself is charged for the whole node, however little it asked for. The charge can therefore
// depend on which nodes the job gets.

// maxFootprints bounds the cache of footprints.
const maxFootprints = 10_000

// requested returns what a job asks for.
func requested(spec *model.Spec) model.JobTotals {
	return model.JobTotals{Jobs: 1, Amounts: spec.Request.Total().With(resource.NodeCount, spec.Request.MinNodes())}
}

// isTakenWholeBy reports whether a job with this request would have the node to itself.
func (n *node) isTakenWholeBy(request *resource.Request) bool {
	return request.Exclusive || n.sharing == model.SingleJob
}

// charges returns what a job on some nodes counts for in pools and in limits. The state machine counts in the same way.
func (c *cluster) charges(q *query, parts []model.NodeReservation) (inPools, inLimits model.JobTotals) {
	offNodes := q.spec.Request.ServerResources.With(resource.NodeCount, int64(len(parts)))
	granted := model.JobTotals{Jobs: 1, Amounts: offNodes}
	kept := granted
	for _, part := range parts {
		granted.Amounts = granted.Amounts.Plus(part.Amounts, 1)
		kept.Amounts = kept.Amounts.Plus(c.node(part.Node).charge(q, part.Amounts), 1)
	}
	if c.reservation != nil || q.forReservation {
		return granted, kept
	}
	return kept, kept
}

// charge returns what a job that is granted some amounts of the node counts for. Of the jobs that restrict the node to
// one user, the first is charged for all of it and the others for nothing.
func (n *node) charge(q *query, amounts resource.Bundle) resource.Bundle {
	request := &q.spec.Request
	switch {
	case n.isTakenWholeBy(request), request.SingleUser && !n.isChargedToSameUser(q):
		return amounts.Max(n.Capacity())
	case request.SingleUser:
		return resource.Bundle{}
	}
	return amounts
}

// isChargedToSameUser reports whether the node has, at the query's start, a single-user job under the same limits.
func (n *node) isChargedToSameUser(q *query) bool {
	atStart := q.firstInstant()
	for other := range n.claims(atStart.Window) {
		if other.spec == nil || other.neverConflicts || !atStart.competesWith(other) {
			continue
		}
		if other.spec.Request.SingleUser && other.spec.SameEntities(q.spec) {
			return true
		}
	}
	return false
}

// mayShareCharge reports whether a request could go on nodes for which its owner's other jobs are already charged.
func mayShareCharge(request *resource.Request) bool { return request.SingleUser && !request.Exclusive }

// minPoolCharge returns the least that starting a job could take from a pool.
func (c *cluster) minPoolCharge(q *query) model.JobTotals {
	if c.reservation == nil && !q.forReservation && mayShareCharge(&q.spec.Request) {
		return c.minLimitCharge(q.spec)
	}
	return requested(q.spec)
}

// minLimitCharge returns the least that starting a job could add to what its limits count.
func (c *cluster) minLimitCharge(spec *model.Spec) model.JobTotals {
	if request := &spec.Request; mayShareCharge(request) {
		return model.JobTotals{Jobs: 1, Amounts: request.ServerResources.With(resource.NodeCount, request.MinNodes())}
	}
	return c.footprintOf(spec)
}

// lowChargeOrders returns node orders that tend to keep a job's charge low. They prefer, in turn, nodes with few cores,
// nodes of low weight, nodes with many free cores (so that few are needed), nodes that the user may have already, and
// nodes with little memory.
func lowChargeOrders() []offerOrder {
	return []offerOrder{
		func(a, b offer) int { return cmp.Compare(a.Capacity().Cores, b.Capacity().Cores) },
		func(a, b offer) int { return cmp.Compare(a.weight, b.weight) },
		func(a, b offer) int { return cmp.Compare(b.free.Cores, a.free.Cores) },
		func(a, b offer) int {
			return model.TrueFirst(a.restricted || a.startedCores > 0, b.restricted || b.startedCores > 0)
		},
		func(a, b offer) int {
			x, y := a.Capacity(), b.Capacity()
			return cmp.Or(cmp.Compare(x.Mem, y.Mem), cmp.Compare(x.Cores, y.Cores))
		},
	}
}

// footprint returns the least that a job alone would count for in a limit, on any nodes that the scheduler may choose.
func (p *pass) footprint(spec *model.Spec) model.JobTotals {
	if !p.hasRunLimit(spec.Queue, func(name string) bool { return name != "" }) && !p.hasLoadLimit(spec.Queue) {
		return requested(spec)
	}
	return p.leastKept(spec)
}

// leastKept is footprint, whether or not any limit needs it.
func (p *pass) leastKept(spec *model.Spec) model.JobTotals {
	least, cached := p.footprints[spec.RequestShape]
	if !cached {
		least = p.computeFootprint(spec)
		if len(p.footprints) >= maxFootprints {
			clear(p.footprints)
		}
		p.footprints[spec.RequestShape] = least
	}
	return least
}

// hasRunLimit reports whether a queue or the server limits running jobs by a resource whose name matches. A limit on
// the number of jobs has the empty name.
func (in *Inputs) hasRunLimit(queue string, matches func(resource string) bool) bool {
	applies := func(limit model.Limit) bool { return limit.AppliesTo == model.RunningJobs && matches(limit.Max.Name) }
	return slices.ContainsFunc(in.State.Policy(queue).Limits, applies) ||
		slices.ContainsFunc(in.State.Server.Limits, applies)
}

// computeFootprint places a job on the idle cluster in several orders, and takes the least charge for each resource.
func (p *pass) computeFootprint(spec *model.Spec) model.JobTotals {
	request := &spec.Request
	limitsNodes := p.hasRunLimit(spec.Queue, func(name string) bool { return name == resource.NodeCount })
	maySpread := limitsNodes && request.MaxNodes() > request.MinNodes()
	keepsNodes := request.Exclusive || request.AllCores || request.SingleUser
	if !keepsNodes && !maySpread && !p.cluster(spec.Queue, currentView).hasSingleJobNodes {
		return requested(spec)
	}
	c := p.cluster(spec.Queue, idleAllUpView)
	q := c.newQuery(model.JobID{}, spec, 1)
	var least model.JobTotals
	for _, order := range append(lowChargeOrders(), nil) {
		placements := c.place(q, order)
		if placements == nil {
			continue
		}
		_, charge := c.charges(q, c.sumByNode(request, placements))
		if least.Jobs == 0 {
			least = charge
		}
		for name, amount := range least.Amounts.All() {
			least.Amounts = least.Amounts.With(name, min(amount, charge.Amounts.Get(name)))
		}
	}
	if least.Jobs == 0 {
		return requested(spec)
	}
	return least
}

// checkCharges applies the pools, limits and budget to a job on its nodes, if it is charged more than the minimum.
func (c *cluster) checkCharges(q *query, placements []state.Placement, report func(obstacle)) {
	parts := c.sumByNode(&q.spec.Request, placements)
	inPools, inLimits := c.charges(q, parts)
	if c.needsBudget(q) {
		c.checkBudget(q, c.mostKept(q, parts), report)
	}
	if c.limitsApplyTo(q) && !inLimits.Equal(c.minLimitCharge(q.spec)) {
		c.checkLimits(q, inLimits, report)
	}
	if !inPools.Equal(c.minPoolCharge(q)) {
		c.checkPools(q, inPools, report)
	}
}

// placeWithinLimits returns the placements if the pools and limits allow their charge. Otherwise it looks for others
// with a lower charge, and returns nil if it finds none.
func (c *cluster) placeWithinLimits(q *query, placements []state.Placement) []state.Placement {
	allowed := func(placements []state.Placement) bool {
		ok := true
		c.checkCharges(q, placements, func(obstacle) { ok = false })
		return ok
	}
	if allowed(placements) {
		return placements
	}
	for _, order := range lowChargeOrders() {
		other := c.place(q, order)
		if other != nil && !c.takesInteractiveNodes(q, other) && allowed(other) {
			return other
		}
	}
	return nil
}
