package sched

import (
	"cmp"
	"math"

	"purser/core/config"
	"purser/core/ledger"
	"purser/core/model"
	"purser/core/resource"
)

// unused stands for the books of a node that holds nothing.
var unused ledger.NodeUse

// renew readies a new cluster, or that of an earlier pass under the same policy. It works only on the nodes that have changed.
func (c *cluster) renew(p *pools) *cluster {
	c.pools, c.idleCores, c.leader, c.outgrown = p, 0, nil, map[string]bool{}
	c.batchRoom = -int(model.Or(0, p.State.Server.InteractiveNodes))
	c.renewNodes()
	next := 0
	if !c.bare && c.within == nil {
		for name, use := range p.State.Ledger.Uses() {
			for ; next < len(c.nodes) && c.nodes[next].use != use && c.nodes[next].Name < name; next++ {
				c.renewUse(&c.nodes[next], &unused)
			}
			if next < len(c.nodes) && (c.nodes[next].use == use || c.nodes[next].Name == name) {
				c.renewUse(&c.nodes[next], use)
				next++
			}
		}
	}
	for ; next < len(c.nodes); next++ {
		use := &unused
		if !c.bare && c.within != nil {
			use = new(p.State.Ledger.Node(c.nodes[next].Name))
		}
		c.renewUse(&c.nodes[next], use)
	}
	if !c.bare {
		c.addReadings()
		c.addReservations()
		c.addYielding()
	}
	c.listVacancies()
	return c
}

func (c *cluster) renewNodes() {
	if c.within != nil {
		c.addPlots()
		return
	}
	if c.nodes != nil && c.revision == c.State.Revisions.Nodes && c.presence == c.Revision {
		return
	}
	changed := len(c.nodes) != c.State.Nodes.Len() || c.nodes == nil
	if changed {
		c.nodes, c.byName, c.kinds = make([]node, c.State.Nodes.Len()), nil, kinds{}
	}
	i := 0
	for base := range c.State.Nodes.Values() {
		if n := &c.nodes[i]; n.Node != base {
			if n.Node != nil && n.Name != base.Name {
				c.byName, c.hostLabels = nil, nil
			}
			changed = true
			c.setNode(i, base, base.Capacity())
		} else if c.presence != c.Revision {
			n.away = c.whyAway(base)
		}
		i++
	}
	if c.revision, c.presence = c.State.Revisions.Nodes, c.Revision; changed {
		c.tied = map[string]bool{}
		for i := range c.nodes {
			if queue := c.nodes[i].Queue; queue != "" {
				c.tied[queue] = true
			}
		}
	}
}

func (c *cluster) addPlots() {
	for _, plot := range c.within.Plots {
		if n := c.State.Nodes.Get(plot.Node); n != nil {
			capacity := n.Capacity()
			for name, amount := range plot.Amounts.All() {
				capacity = capacity.With(name, min(amount, capacity.Get(name)))
			}
			c.nodes = append(c.nodes, node{})
			c.setNode(len(c.nodes)-1, n, capacity)
		}
	}
}

func (c *cluster) setNode(i int, base *model.Node, capacity resource.Bundle) {
	n := &c.nodes[i]
	*n = node{Node: base, index: i, capacity: capacity, sharing: cmp.Or(base.Sharing, c.Policy.NodeAccess),
		away: c.whyAway(base)}
	n.unmeasured = c.bare && (base.Boot == "" || base.Capacity().Cores == 0)
	c.hasSingleJob = c.hasSingleJob || n.sharing == model.SingleJob
	// Half powers of two, so that nodes which differ by a few megabytes count as alike.
	n.class = capacity.GPUs<<8 + int64(math.Round(2*math.Log2(float64(capacity.Mem+1))))
	// Swap can be added to a running node, so a lack of it is not for good.
	if c.bare && cmp.Or(c.Policy.Availability.Swap, config.Dedicated) != config.Dedicated {
		n.capacity = capacity.With(resource.Swap, resource.MaxAmount)
	}
	if i > 0 && alike(n, &c.nodes[i-1]) {
		n.kind = c.nodes[i-1].kind
	} else {
		n.kind = c.kindOf(n)
	}
}

func (c *cluster) whyAway(n *model.Node) string {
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

func (c *cluster) renewUse(n *node, use *ledger.NodeUse) {
	n.now, n.planned, n.series, n.begun, n.lastBegun = c.Now, nil, nil, 0, 0
	if n.use != use || n.settled <= c.soon() {
		c.setUse(n, use)
	}
	n.batch, n.suspect = n.hasBatch, !c.bare && c.Suspect != nil && c.Suspect(n.Name)
	if n.away == "" {
		c.idleCores += max(n.capacity.Cores-n.taken.Cores, 0)
		if !n.batch {
			c.batchRoom++
		}
	}
}

func (c *cluster) setUse(n *node, use *ledger.NodeUse) {
	n.use, n.settled, n.releases, n.nextFreed, n.guarded, n.track = use, forever, nil, 0, use.Exclusive || use.SingleUser, track{now: c.Now}
	if n.hasBatch = use.Batch; len(use.Holdings) == 0 {
		return
	}
	whole := n.Capacity()
	n.taken, n.load = whole.Plus(use.Free(whole), -1), func() []claim {
		c.loaded = c.nodeClaims(c.loaded[:0], *use, c.within)
		n.settled = c.settledUntil(use, c.loaded)
		return c.loaded
	}
	if c.within != nil {
		n.taken, n.held = c.intrusion(n.holders(), whole.Plus(n.capacity, -1))
	}
}

// settledUntil is when a node's claims may change although its books do not.
func (c *cluster) settledUntil(use *ledger.NodeUse, claims []claim) model.Time {
	for _, h := range use.Holdings {
		if h.Status != ledger.Active {
			return 0
		}
	}
	until := forever
	for i := range claims {
		if until = min(until, claims[i].End); claims[i].spec == nil || c.State.Reservations.Len() > 0 && c.State.ReservationOf(claims[i].spec.Queue) != nil {
			return 0
		}
	}
	return until
}

func (c *cluster) addReadings() {
	if measured := c.Policy.Availability.Measured(); len(measured) > 0 {
		for i := range c.nodes {
			c.nodes[i].read(measured, c.Telemetry)
		}
	}
}
