package sched

import (
	"math"

	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state/ledger"
)

// node is a model.Node with its timeline.
type node struct {
	*model.Node
	timeline

	// These change only when the model.Node does.

	// index is the node's position in cluster.nodes.
	index int
	// kind is equal for nodes that no job can tell apart when they are empty.
	kind int
	// weight is higher for nodes with GPUs or more memory. As in Slurm, nodes of low weight are used first, which
	// leaves the others for the jobs that need them.
	weight int64
	// capacity is what this cluster's jobs may use. In an advance reservation it is only the reserved part.
	capacity resource.Bundle
	sharing  model.Sharing
	// unmeasured is true, in an idle view, if the node has not reported its hardware. Any job might then fit it.
	unmeasured bool

	// These are set again in every pass.

	// suspect is true if the node has just failed to start a job.
	suspect bool
	// suspicion is set if jobs have failed quickly on the node.
	suspicion *model.Suspicion
	// hungHomes has the users whose homes do not answer on the node.
	hungHomes []string
	// runsBatch is true if the node runs a batch job, or this pass starts one there.
	runsBatch bool
	// unavailable is "down" or "offline", or empty for a node that can take jobs.
	unavailable string
	// readings are the node's own measurements, for the resources on which the policy counts them.
	readings []reading
	// untracked is what the readings show to be in use beyond what the ledger has.
	untracked resource.Bundle
	// startedCores counts the cores of the jobs that this pass starts here. The last started in lastStartStep.
	startedCores  int64
	lastStartStep int

	// These are derived from the ledger.

	// use is the ledger entry from which the timeline was made.
	use *ledger.NodeUse
	// validUntil is when the loaded running claims go stale even though the ledger entry is the same.
	validUntil model.Time
	// profile caches ledgerProfile. nextRelease is the time of its first future point, or zero while it is nil.
	profile     freeProfile
	nextRelease model.Time
	// restricted is true if a job that runs here limits who may share the node.
	restricted bool
	// ledgerHasBatch is true if the ledger has a batch job here.
	ledgerHasBatch bool
}

// reading is how much of one resource a node has measured as free.
type reading struct {
	name string
	free int64
	// known is false if the node has reported no figure.
	known bool
}

// cluster is the nodes that some jobs compete for: those of one advance reservation, or all of them.
type cluster struct {
	*pools
	nodes []node
	// byName is built when it is first needed.
	byName map[string]*node
	// reservation is the advance reservation whose nodes these are, or nil.
	reservation *model.Reservation
	// queuesWithNodes has the queues to which some nodes are tied.
	queuesWithNodes map[string]bool
	// hasSingleJobNodes is true if any node takes only one job at a time.
	hasSingleJobNodes bool
	// avoiding has the like jobs that are kept off some node.
	avoiding map[model.LikeJobs]bool
	// hasHungHome has the users whose homes do not answer on some node.
	hasHungHome map[string]bool
	// isIdleView is true if the cluster leaves out all jobs and advance reservations.
	isIdleView bool
	// idleCores is an upper bound on the cores of a job that can start now.
	idleCores int64
	// batchNodesLeft is how many more nodes batch jobs may take, if interactive_nodes keeps some from them.
	batchNodesLeft int
	// barrier is the last backfill reservation made under strict_ordering. No later job may start before it.
	barrier *plannedStart
	// exceedsEverySet caches, by request shape, whether a job is too large for every node set.
	exceedsEverySet map[string]bool
	// These are the revisions at which the nodes were last read, and last found up or down.
	nodesRevision, livenessRevision uint64
	// These buffers are reused for each list of offers, and of a node's running claims.
	offerBuf []offer
	claimBuf []claim
	nodeIndex
}

// node returns the node with a name, or nil if it is not in this cluster.
func (c *cluster) node(name string) *node {
	if c.byName == nil {
		c.byName = make(map[string]*node, len(c.nodes))
		for i := range c.nodes {
			c.byName[c.nodes[i].Name] = &c.nodes[i]
		}
	}
	return c.byName[name]
}

// addClaim adds a planned claim to a node's timeline, and keeps the node index up to date.
func (c *cluster) addClaim(n *node, planned claim) {
	if n.isEmpty() {
		c.partlyUsed = append(c.partlyUsed, n)
	}
	n.planned = append(n.planned, planned)
	if planned.Start <= c.Now {
		n.startedCores += planned.amounts.Cores
		n.lastStartStep = max(n.lastStartStep, planned.step)
	}
	c.dependsOnOwner = c.dependsOnOwner || planned.spec.Request.SingleUser
}

// addReadings applies the nodes' own measurements, if [scheduler.availability] asks for any.
func (c *cluster) addReadings() {
	measured := c.Policy.Availability.Measured()
	if len(measured) == 0 {
		return
	}
	for i := range c.nodes {
		n := &c.nodes[i]
		n.setReadings(measured, model.WithDefault(model.Telemetry{}, c.Telemetry(n.Name)))
	}
}

// setReadings sets the node's readings, and from them its untracked use.
func (n *node) setReadings(measured map[string]config.Basis, t model.Telemetry) {
	n.readings = nil
	n.untracked = resource.Bundle{}
	memory := model.WithDefault(model.Memory{}, t.Memory)
	load := int64(math.Round(model.WithDefault(0, t.Load)))
	for _, r := range []reading{
		{resource.Cores, max(n.Capacity().Cores-load, 0), t.Load != nil},
		{resource.Mem, int64(min(memory.Available, resource.MaxAmount)), t.Memory != nil},
		{resource.Swap, int64(min(memory.SwapFree, resource.MaxAmount)), t.Memory != nil},
	} {
		if basis := measured[r.name]; basis == "" || basis == config.Combined && !r.known {
			continue
		}
		// Without a figure, the whole resource counts as in use.
		untracked := n.capacity.Get(r.name)
		if r.known {
			untracked -= n.taken.Get(r.name) + r.free
		}
		n.readings = append(n.readings, r)
		n.untracked = n.untracked.With(r.name, max(untracked, 0))
	}
}

// addReservations puts the advance reservations on the nodes' timelines.
//
// Inside one reservation, another that names its nodes counts in full, because it takes them whatever else is planned.
// Any other counts only for the resources that this one has not reserved, so that the jobs here cannot take those.
func (c *cluster) addReservations() {
	if c.reservation != nil && c.reservation.Request == nil {
		return
	}
	own := map[string]resource.Bundle{}
	if c.reservation != nil {
		for _, part := range c.reservation.Nodes {
			own[part.Node] = part.Amounts
		}
	}
	for r := range c.State.Reservations.Values() {
		if r == c.reservation {
			continue
		}
		for _, part := range r.Nodes {
			n := c.node(part.Node)
			if n == nil {
				continue
			}
			reserved := newReservedClaims(r, part.Amounts, c.usedBy(r, c.State.Ledger.Node(n.Name)))
			reserved.neverConflicts = c.reservation != nil && r.Request != nil
			if reserved.neverConflicts {
				for name := range own[part.Node].All() {
					reserved.amounts = reserved.amounts.With(name, 0)
				}
			}
			n.reserved = append(n.reserved, reserved)
		}
	}
}

// usedBy returns what the jobs of an advance reservation hold of one node.
func (c *cluster) usedBy(r *model.Reservation, use ledger.NodeUse) (used resource.Bundle) {
	for _, a := range use.Allocations {
		inQueue := c.State.Ledger.Allocation(a.Run).Queue == r.ID
		if inQueue || r.Partial && a.Status != ledger.Fenced && r.ACL.Admits(c.State.Jobs.Get(a.Run.Job).Spec) {
			used = used.Plus(a.Amounts(), 1)
		}
	}
	return used
}

// addLoans keeps the cores of each suspended victim from the jobs that could not have preempted it.
func (c *cluster) addLoans() {
	for job := range c.State.PreemptedJobs() {
		endIfResumedNow := endOf(c.Now.Plus(-job.Elapsed(c.Now)), job.Spec.Walltime())
		terms := &loan{
			level:       c.preemptionLevel(job.Spec),
			borrowerSeq: job.Suspension.PreemptedBy.Seq,
			slack:       c.slack(job, endIfResumedNow),
		}
		for _, part := range job.NodeResources {
			n := c.node(part.Node)
			if n == nil {
				continue
			}
			n.planned = append(n.planned, claim{
				Window:         model.Window{End: horizon},
				amounts:        resource.Bundle{Cores: part.Amounts.Cores},
				job:            job.ID,
				spec:           job.Spec,
				neverConflicts: true,
				loan:           terms,
			})
		}
	}
}
