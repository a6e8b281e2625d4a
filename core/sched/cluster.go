package sched

import (
	"cmp"
	"math"
	"slices"

	"purser/core/config"
	"purser/core/ledger"
	"purser/core/model"
	"purser/core/resource"
)

// node is a node with its timeline.
type node struct {
	*model.Node
	track
	capacity resource.Bundle
	// away is down or offline, or else empty.
	away    string
	sharing model.Sharing
	// guarded is true if a job that runs here limits who may join it.
	guarded, batch, suspect bool
	// unmeasured nodes have never reported, so nothing can be ruled out on them.
	unmeasured bool
	// readings are its reports, for the resources on which they count. foreign is what they show to be in use beyond the books.
	readings []reading
	foreign  resource.Bundle
	// class is higher for nodes that are better kept for the jobs that need them.
	class int64
}

type reading struct {
	name  string
	free  int64
	known bool
}

// cluster is the nodes that jobs compete for: those of one reservation, or all.
type cluster struct {
	*pools
	nodes  []node
	byName map[string]*node
	within *model.Reservation
	// tied is the queues that have nodes of their own.
	tied map[string]bool
	// bare clusters have no jobs and no reservations.
	bare bool
	// idleCores is an upper bound on what can start now.
	idleCores int64
	// batchRoom is how many more nodes batch jobs may take, if some are kept for interactive ones.
	batchRoom int
	// leader is the last job that strict_ordering lets nothing pass.
	leader *booking
	// outgrown has, by form, whether a job is too large for every set of nodes.
	outgrown map[string]bool
}

func (p *pools) newCluster(within *model.Reservation, bare bool) *cluster {
	c := &cluster{pools: p, within: within, bare: bare, tied: map[string]bool{}, outgrown: map[string]bool{}, batchRoom: -int(model.Or(0, p.State.Server.InteractiveNodes))}
	measured := p.Policy.Availability.Measured()
	if within == nil {
		c.nodes = make([]node, 0, p.State.Nodes.Len())
		for n := range p.State.Nodes.Values() {
			c.addNode(n, n.Capacity(), measured)
			c.tied[n.Queue] = true
		}
	} else {
		for _, plot := range within.Plots {
			if n := p.State.Nodes.Get(plot.Node); n != nil {
				capacity := n.Capacity()
				for name, amount := range plot.Amounts.All() {
					capacity = capacity.With(name, min(amount, capacity.Get(name)))
				}
				c.addNode(n, capacity, measured)
			}
		}
	}
	if !bare {
		c.addReservations()
		c.addYielding()
	}
	return c
}

func (c *cluster) addNode(base *model.Node, capacity resource.Bundle, measured map[string]config.Basis) {
	n := node{Node: base, capacity: capacity, track: track{now: c.Now}, sharing: cmp.Or(base.Sharing, c.Policy.NodeAccess)}
	// Half powers of two, so that nodes which differ by a few megabytes count as alike.
	n.class = capacity.GPUs<<8 + int64(math.Round(2*math.Log2(float64(capacity.Mem+1))))
	if c.Up != nil && !c.Up(n.Name) {
		n.away = "down"
	} else if c.Up != nil && n.Offline {
		n.away = "offline"
	}
	if n.unmeasured = c.bare && n.Boot == ""; c.bare && measured[resource.Swap] != "" {
		// Swap can be added to a running node, so a lack of it is not for good.
		n.capacity = capacity.With(resource.Swap, resource.MaxAmount)
	} else if !c.bare {
		c.addUse(&n, c.State.Ledger.Node(n.Name))
		n.read(measured, c.Telemetry)
	}
	c.nodes = append(c.nodes, n)
}

func (c *cluster) addUse(n *node, use ledger.NodeUse) {
	n.guarded, n.batch, n.suspect = use.Exclusive || use.SingleUser, use.Batch, c.Suspect != nil && c.Suspect(n.Name)
	if len(use.Holdings) > 0 {
		whole := n.Capacity()
		n.taken, n.load = whole.Plus(use.Free(whole), -1), func() []claim { return c.nodeClaims(use, c.within) }
		if c.within != nil {
			n.taken, n.held = c.intrusion(n.holders(), whole.Plus(n.capacity, -1))
		}
	}
	if n.away == "" {
		c.idleCores += max(n.capacity.Cores-n.taken.Cores, 0)
		if !n.batch {
			c.batchRoom++
		}
	}
}

// intrusion counts against a reservation its own jobs, and what the others hold beyond the rest
// of the node: what it has not reserved, or what they should have given back by now.
func (c *cluster) intrusion(claims []claim, rest resource.Bundle) (taken resource.Bundle, _ []claim) {
	slices.SortStableFunc(claims, func(a, b claim) int { return cmp.Compare(b.End, a.End) })
	for i, held := range claims {
		if held.spec == nil || held.spec.Queue != c.within.ID {
			claims[i].amounts, rest = resource.Bundle{}.Max(held.amounts.Plus(rest, -1)), resource.Bundle{}.Max(rest.Plus(held.amounts, -1))
		}
		taken = taken.Plus(claims[i].amounts, 1)
	}
	return taken, claims
}

func (n *node) read(measured map[string]config.Basis, telemetry func(string) *model.Telemetry) {
	if len(measured) == 0 {
		return
	}
	t := model.Or(model.Telemetry{}, telemetry(n.Name))
	memory := model.Or(model.Memory{}, t.Memory)
	for _, r := range []reading{
		{resource.Cores, max(n.Capacity().Cores-int64(math.Round(model.Or(0, t.Load))), 0), t.Load != nil},
		{resource.Mem, int64(min(memory.Available, resource.MaxAmount)), t.Memory != nil},
		{resource.Swap, int64(min(memory.SwapFree, resource.MaxAmount)), t.Memory != nil},
	} {
		if basis := measured[r.name]; basis == "" || basis == config.Combined && !r.known {
			continue
		}
		free := n.capacity.Get(r.name)
		if r.known {
			free -= n.taken.Get(r.name) + r.free
		}
		n.readings, n.foreign = append(n.readings, r), n.foreign.With(r.name, max(free, 0))
	}
}

func (c *cluster) node(name string) *node {
	if c.byName == nil {
		c.byName = make(map[string]*node, len(c.nodes))
		for i := range c.nodes {
			c.byName[c.nodes[i].Name] = &c.nodes[i]
		}
	}
	return c.byName[name]
}

// usedBy is what the jobs of a reservation hold of a node.
func (c *cluster) usedBy(r *model.Reservation, use ledger.NodeUse) (used resource.Bundle) {
	for _, h := range use.Holdings {
		if c.State.Ledger.Allocation(h.Run).Queue == r.ID || r.Partial && h.Status != ledger.Fenced && r.Guests.Include(c.State.Jobs.Get(h.Run.Job).Spec) {
			used = used.Plus(h.Amounts(), 1)
		}
	}
	return used
}

// addReservations lets one of named nodes reach into another reservation. The others
// count there only for what that has not reserved, and so may not take from them.
func (c *cluster) addReservations() {
	own := map[string]resource.Bundle{}
	for _, plot := range model.Or(model.Reservation{}, c.within).Plots {
		own[plot.Node] = plot.Amounts
	}
	for r := range c.State.Reservations.Values() {
		if r == c.within || c.within != nil && c.within.Request == nil {
			continue
		}
		for _, plot := range r.Plots {
			n := c.node(plot.Node)
			if n == nil {
				continue
			}
			s := seriesOf(r, plot.Amounts, c.usedBy(r, c.State.Ledger.Node(n.Name)))
			if s.passive = c.within != nil && r.Request != nil; s.passive {
				for name := range own[plot.Node].All() {
					s.amounts = s.amounts.With(name, 0)
				}
			}
			n.series = append(n.series, s)
		}
	}
}

// addYielding keeps the cores of a preempted job from those that could not have preempted it.
func (c *cluster) addYielding() {
	for job := range c.State.Yielding() {
		lent := &yield{c.level(job.Spec), job.Pause.For.Seq, c.slack(job, endOf(c.Now.Plus(-job.Elapsed(c.Now)), job.Spec.Walltime()))}
		for _, share := range job.Shares {
			if n := c.node(share.Node); n != nil {
				n.planned = append(n.planned, claim{Window: model.Window{End: horizon}, job: job.ID, spec: job.Spec, passive: true,
					amounts: resource.Bundle{Cores: share.Amounts.Cores}, yields: lent})
			}
		}
	}
}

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
