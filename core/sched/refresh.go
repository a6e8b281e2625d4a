package sched

import (
	"cmp"
	"math"
	"slices"

	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state/ledger"
)

// noUse is the ledger entry of a node that runs nothing.
var noUse ledger.NodeUse

// refresh prepares a cluster for a pass. The cluster may be new, or from an earlier pass under the same policy.
//
// The state never changes a node or a ledger entry in place. So comparing pointers tells which nodes have changed, and
// only those are rebuilt.
func (c *cluster) refresh(p *pools) {
	c.pools = p
	c.idleCores = 0
	c.barrier = nil
	c.exceedsEverySet = map[string]bool{}
	c.batchNodesLeft = -int(model.WithDefault(0, p.State.Server.InteractiveNodes))
	if c.reservation != nil {
		c.addReservedNodes()
	} else {
		c.refreshNodes()
	}
	c.refreshTimelines()
	if !c.isIdleView {
		c.addReadings()
		c.addReservations()
		c.addLoans()
		c.addSuspicions()
		c.addHungHomes()
	}
	c.rebuildNodeIndex()
}

// refreshNodes brings the list of all nodes up to date with the state, and with which of them are up.
func (c *cluster) refreshNodes() {
	if c.nodes != nil && c.nodesRevision == c.State.Revisions.Nodes && c.livenessRevision == c.Revision {
		return
	}
	changed := len(c.nodes) != c.State.Nodes.Len() || c.nodes == nil
	if changed {
		c.nodes = make([]node, c.State.Nodes.Len())
		c.byName = nil
		c.kinds = nil
		c.hostLabels = nil
	}
	i := 0
	for stored := range c.State.Nodes.Values() {
		if n := &c.nodes[i]; n.Node != stored {
			if n.Node != nil && n.Name != stored.Name {
				c.byName = nil
				c.hostLabels = nil
			}
			changed = true
			c.setNode(i, stored, stored.Capacity())
		} else if c.livenessRevision != c.Revision {
			n.unavailable = c.whyUnavailable(stored)
		}
		i++
	}
	c.nodesRevision = c.State.Revisions.Nodes
	c.livenessRevision = c.Revision
	if !changed {
		return
	}
	c.queuesWithNodes = map[string]bool{}
	for i := range c.nodes {
		if queue := c.nodes[i].Queue; queue != "" {
			c.queuesWithNodes[queue] = true
		}
	}
}

// addReservedNodes fills a new cluster with the nodes of its advance reservation, each cut down to the reserved part.
func (c *cluster) addReservedNodes() {
	for _, part := range c.reservation.Nodes {
		stored := c.State.Nodes.Get(part.Node)
		if stored == nil {
			continue
		}
		capacity := stored.Capacity()
		for name, amount := range part.Amounts.All() {
			capacity = capacity.With(name, min(amount, capacity.Get(name)))
		}
		c.nodes = append(c.nodes, node{})
		c.setNode(len(c.nodes)-1, stored, capacity)
	}
}

// setNode resets the node at an index, and leaves its timeline empty.
func (c *cluster) setNode(i int, stored *model.Node, capacity resource.Bundle) {
	n := &c.nodes[i]
	*n = node{
		Node:        stored,
		index:       i,
		capacity:    capacity,
		sharing:     cmp.Or(stored.Sharing, c.Policy.NodeAccess),
		unavailable: c.whyUnavailable(stored),
		unmeasured:  c.isIdleView && (stored.Boot == "" || stored.Capacity().Cores == 0),
	}
	c.hasSingleJobNodes = c.hasSingleJobNodes || n.sharing == model.SingleJob
	// Memory counts in half powers of two, so that nodes which differ by a few megabytes weigh the same.
	n.weight = capacity.GPUs<<8 + int64(math.Round(2*math.Log2(float64(capacity.Mem+1))))
	// Swap can be added to a running node, so a lack of measured swap never makes a job infeasible.
	if c.isIdleView && cmp.Or(c.Policy.Availability.Swap, config.Dedicated) != config.Dedicated {
		n.capacity = capacity.With(resource.Swap, resource.MaxAmount)
	}
	if i > 0 && isSameKind(n, &c.nodes[i-1]) {
		n.kind = c.nodes[i-1].kind
	} else {
		n.kind = c.kindOf(n)
	}
}

// whyUnavailable returns the value for node.unavailable.
func (c *cluster) whyUnavailable(n *model.Node) string {
	switch {
	case c.Up == nil:
		return ""
	case !c.Up(n.Name):
		return "down"
	case n.Offline:
		return "offline"
	}
	return ""
}

// refreshTimelines calls refreshTimeline for every node, with its ledger entry.
func (c *cluster) refreshTimelines() {
	next := 0
	if !c.isIdleView && c.reservation == nil {
		// The nodes and the ledger's entries are both sorted by name, so they are walked together. Comparing the
		// pointers first spares most comparisons of names.
		for name, use := range c.State.Ledger.Uses() {
			for next < len(c.nodes) && c.nodes[next].use != use && c.nodes[next].Name < name {
				c.refreshTimeline(&c.nodes[next], &noUse)
				next++
			}
			if next < len(c.nodes) && (c.nodes[next].use == use || c.nodes[next].Name == name) {
				c.refreshTimeline(&c.nodes[next], use)
				next++
			}
		}
	}
	for ; next < len(c.nodes); next++ {
		use := &noUse
		if !c.isIdleView && c.reservation != nil {
			use = new(c.State.Ledger.Node(c.nodes[next].Name))
		}
		c.refreshTimeline(&c.nodes[next], use)
	}
}

// refreshTimeline removes what the last pass added to a node, rebuilds the rest if it is stale, and adds the node to
// the cluster's totals.
func (c *cluster) refreshTimeline(n *node, use *ledger.NodeUse) {
	n.now = c.Now
	n.planned = nil
	n.reserved = nil
	n.startedCores = 0
	n.lastStartStep = 0
	if n.use != use || n.validUntil <= c.soon() {
		c.rebuildTimeline(n, use)
	}
	n.runsBatch = n.ledgerHasBatch
	n.suspect = !c.isIdleView && c.Suspect != nil && c.Suspect(n.Name)
	n.suspicion = nil
	n.hungHomes = nil
	if n.unavailable != "" {
		return
	}
	c.idleCores += max(n.capacity.Cores-n.taken.Cores, 0)
	if !n.runsBatch {
		c.batchNodesLeft++
	}
}

// rebuildTimeline makes a node's timeline from its ledger entry.
func (c *cluster) rebuildTimeline(n *node, use *ledger.NodeUse) {
	n.timeline = timeline{now: c.Now}
	n.use = use
	n.validUntil = forever
	n.profile = nil
	n.nextRelease = 0
	n.restricted = use.Exclusive || use.SingleUser
	n.ledgerHasBatch = use.Batch
	if len(use.Allocations) == 0 {
		return
	}
	whole := n.Capacity()
	n.taken = whole.Plus(use.Free(whole), -1)
	n.load = func() []claim {
		c.claimBuf = c.appendNodeClaims(c.claimBuf[:0], *use, c.reservation)
		n.validUntil = c.claimsValidUntil(use, c.claimBuf)
		return c.claimBuf
	}
	if c.reservation != nil {
		n.taken = c.trimToReservation(n.runningClaims(), whole.Plus(n.capacity, -1))
	}
}

// trimToReservation cuts a node's running claims down, in place, to what they take from the cluster's advance
// reservation, and returns their sum. The reservation's own jobs count in full. Other jobs first fill the unreserved
// part of the node, those that end last first, and count only for what does not fit there.
func (c *cluster) trimToReservation(claims []claim, unreserved resource.Bundle) (taken resource.Bundle) {
	slices.SortStableFunc(claims, func(a, b claim) int { return cmp.Compare(b.End, a.End) })
	for i, running := range claims {
		if running.spec == nil || running.spec.Queue != c.reservation.ID {
			claims[i].amounts = excess(running.amounts, unreserved)
			unreserved = excess(unreserved, running.amounts)
		}
		taken = taken.Plus(claims[i].amounts, 1)
	}
	return taken
}

// claimsValidUntil returns when a node's running claims may change although its ledger entry does not. It returns zero
// if they depend on the time or on an advance reservation, and so must be rebuilt in every pass.
func (c *cluster) claimsValidUntil(use *ledger.NodeUse, claims []claim) model.Time {
	for _, a := range use.Allocations {
		if a.Status != ledger.Active {
			return 0
		}
	}
	until := forever
	for i := range claims {
		spec := claims[i].spec
		if spec == nil || c.State.Reservations.Len() > 0 && c.State.ReservationOf(spec.Queue) != nil {
			return 0
		}
		until = min(until, claims[i].End)
	}
	return until
}
