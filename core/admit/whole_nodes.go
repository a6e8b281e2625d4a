package admit

import (
	"cmp"
	"slices"

	"purser/core/model"
	"purser/core/resource"
)

// maxComparedChunks bounds the chunks of one job that are each compared with every node.
const maxComparedChunks = 64

// settleKeeps works out the least that a job would keep from others, if it has its nodes to itself.
func (g Gate) settleKeeps(spec *model.Spec, queue *model.Queue) {
	spec.Keeps = g.leastKept(&spec.Request, queue.Name)
	if spec.Keeps.Cores == 0 || spec.Request.FewestNodes() > 1 || g.keptByChoice(spec).Cores > 0 {
		return
	}
	// If the site itself gives each job a whole node, a limit below one node must still let one job in.
	for quota := range g.State.Quotas(spec) {
		if name := quota.Most.Name; quota.Census != model.RunningJobs && spec.Keeps.Get(name) > quota.Most.Amount {
			spec.Keeps = spec.Keeps.With(name, quota.Most.Amount)
		}
	}
}

// keptByChoice is what a job keeps if its owner has asked for whole nodes where others get shares of nodes.
// It is zero if the site would give it whole nodes anyway, so that the site's own setting breaks no resources_max.
func (g Gate) keptByChoice(spec *model.Spec) resource.Bundle {
	if spec.Request.SingleUser && !spec.Request.Exclusive {
		return g.keptToOneUser(spec)
	}
	if spec.Keeps.Cores == 0 || !g.choseWholeNodes(spec) {
		return resource.Bundle{}
	}
	for _, defaults := range []resource.List{g.State.Policy(spec.Queue).Defaults, g.State.Server.Defaults} {
		if g.makesExclusive(defaults.Get(resource.Place)) || g.makesExclusive(defaults.Get(resource.AccessPolicy)) {
			return resource.Bundle{}
		}
	}
	shared := spec.Request
	shared.Exclusive = false
	if g.leastKept(&shared, spec.Queue).Equal(g.leastKept(&spec.Request, spec.Queue)) {
		return resource.Bundle{}
	}
	return spec.Keeps
}

// keptToOneUser is keptByChoice for a job that shares its nodes only with its owner's other jobs.
func (g Gate) keptToOneUser(spec *model.Spec) resource.Bundle {
	if !slices.Contains(spec.Chosen, resource.AccessPolicy) {
		return resource.Bundle{}
	}
	for _, defaults := range []resource.List{g.State.Policy(spec.Queue).Defaults, g.State.Server.Defaults} {
		if value := defaults.Get(resource.AccessPolicy); value.Name != "" {
			if request, err := g.build(resource.List{value}); err == nil && (request.SingleUser || request.Exclusive) {
				return resource.Bundle{}
			}
		}
	}
	isShared := func(n sizedNode) bool { return cmp.Or(n.Sharing, g.Config.Scheduler.NodeAccess) == model.Shared }
	if !slices.ContainsFunc(queueNodes{g.State, g.Nodes, spec.Queue}.group().nodes, isShared) {
		return resource.Bundle{}
	}
	whole := spec.Request
	whole.Exclusive = true
	return g.leastKept(&whole, spec.Queue)
}

func (g Gate) choseWholeNodes(spec *model.Spec) bool {
	if spec.Exclusive && slices.Contains(spec.Chosen, "exclusive") {
		return true
	}
	for _, name := range []string{resource.Place, resource.AccessPolicy, resource.WholeNodes} {
		if slices.Contains(spec.Chosen, name) && g.makesExclusive(spec.Given.Get(name)) {
			return true
		}
	}
	return false
}

func (g Gate) makesExclusive(value resource.Value) bool {
	if value.Name == "" {
		return false
	}
	request, err := g.build(resource.List{value})
	return err == nil && request.Exclusive
}

// leastKept is never more than any placement of the request would keep. It is zero if the job may share all its nodes.
func (g Gate) leastKept(request *resource.Request, queue string) resource.Bundle {
	group := queueNodes{g.State, g.Nodes, queue}.group()
	if !request.Exclusive && !group.anySingleJob && g.Config.Scheduler.NodeAccess != model.SingleJob {
		return resource.Bundle{}
	}
	var (
		// apart is what the chunks keep if each piece has a node of its own, and together if they share nodes.
		apart, together resource.Bundle
		// all sums up the nodes of the chunks that cannot share with other jobs. wholeCores is those chunks' cores.
		all        nodeRange
		wholeCores int64
		anyChunk   *nodeRange
	)
	for i := range request.Chunks {
		chunk := &request.Chunks[i]
		var nodes nodeRange
		switch named := g.namedNode(chunk); {
		case named != nil:
			nodes = g.rangeOf(named, chunk, request.Exclusive)
		case i < maxComparedChunks:
			nodes = g.rangeOf(group.nodes, chunk, request.Exclusive)
		default:
			if anyChunk == nil {
				oneCore := &resource.Chunk{Each: resource.Bundle{Cores: 1}}
				anyChunk = new(g.rangeOf(group.nodes, oneCore, request.Exclusive))
			}
			nodes = *anyChunk
		}
		if nodes.mostCores == 0 {
			apart = apart.Plus(chunk.Each, chunk.Count)
			continue
		}
		each := nodes.smallest.Max(chunk.Each)
		apart = apart.Plus(each, chunk.Count)
		together = together.Max(resource.Bundle{}.Plus(each, divideUp(chunk.Count, nodes.mostPieces)))
		all.add(nodes)
		wholeCores += chunk.Count * chunk.Each.Cores
	}
	switch {
	case wholeCores == 0:
		return resource.Bundle{}
	case request.Arrangement == resource.Scatter:
		return g.countedOnly(apart)
	}
	byCores := resource.Bundle{}.Plus(all.smallest, divideUp(wholeCores, all.mostCores))
	return g.countedOnly(together.Max(byCores))
}

// namedNode is the one node that a chunk names, or nil.
func (g Gate) namedNode(chunk *resource.Chunk) []sizedNode {
	for _, label := range chunk.Labels {
		if node := g.State.FindNode(label); node != nil {
			return []sizedNode{{node, node.Capacity()}}
		}
	}
	return nil
}

// nodeRange sums up the nodes that could take a chunk. It is zero if there are none.
type nodeRange struct {
	// smallest has the least amount of each resource.
	smallest resource.Bundle
	// mostPieces is the most pieces of the chunk that one node holds.
	mostCores, mostPieces int64
}

func (r *nodeRange) add(other nodeRange) {
	if r.mostCores == 0 {
		*r = other
		return
	}
	r.smallest = r.smallest.Min(other.smallest)
	r.mostCores, r.mostPieces = max(r.mostCores, other.mostCores), max(r.mostPieces, other.mostPieces)
}

// rangeOf is zero if the chunk could have a node that it shares with other jobs.
func (g Gate) rangeOf(nodes []sizedNode, chunk *resource.Chunk, exclusive bool) nodeRange {
	var all nodeRange
	for _, node := range nodes {
		capacity := node.capacity
		// Until its agent has connected, a node may be just large enough.
		if node.Boot == "" {
			capacity = capacity.Max(chunk.Each)
		}
		pieces, _ := chunk.Each.FitsIn(capacity)
		if pieces == 0 || !node.suits(chunk) {
			continue
		}
		if !exclusive && cmp.Or(node.Sharing, g.Config.Scheduler.NodeAccess) != model.SingleJob {
			return nodeRange{}
		}
		all.add(nodeRange{capacity, capacity.Cores, pieces})
	}
	return all
}

// countedOnly leaves out swap, and the values of nodes that jobs do not use up.
func (g Gate) countedOnly(amounts resource.Bundle) resource.Bundle {
	for _, amount := range amounts.Other {
		if amount.Name == resource.Swap || !g.State.Catalog.Definition(amount.Name).CountedOnNodes() {
			amounts = amounts.With(amount.Name, 0)
		}
	}
	return amounts
}

func divideUp(n, by int64) int64 { return (n + by - 1) / by }
