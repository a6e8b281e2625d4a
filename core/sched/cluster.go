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
	// unmeasured nodes have not reported their hardware, so nothing can be ruled out on them.
	unmeasured bool
	// readings are its reports, for the resources on which they count. foreign is what they show to be in use beyond the books.
	readings []reading
	foreign  resource.Bundle
	// class is higher for nodes that are better kept for the jobs that need them.
	class int64
	// index is its place among the nodes. kind is equal for those that no job can tell apart when they are empty.
	index, kind int
	// use is the books from which the track was made. What has been loaded of it is true before settled.
	use      *ledger.NodeUse
	hasBatch bool
	settled  model.Time
	releases []release
	// nextFreed is the time of the first of them to come, or zero if they are not known.
	nextFreed model.Time
	// begun is the cores of this pass's starts, of which the last was in the turn lastBegun.
	begun     int64
	lastBegun int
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
	// hasSingleJob is true if any node takes only one job at a time.
	hasSingleJob bool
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
	// These are the revisions at which the nodes were last read, and found up or down.
	revision, presence uint64
	// offered and loaded are room for the next list of offers, and of a node's claims.
	offered []offer
	loaded  []claim
	kinds
	vacancies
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
	n.readings, n.foreign = nil, resource.Bundle{}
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
