package admit

import (
	"cmp"
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
)

// maxComparedChunks bounds the chunks of one job that are each compared with every node.
const maxComparedChunks = 64

// setWholeNodeAmounts sets spec.Keeps: the least that the job would occupy, if it has its nodes to itself.
func (a Admitter) setWholeNodeAmounts(spec *model.Spec, queue *model.Queue) {
	spec.WholeNodeAmounts = a.minWholeNodeAmounts(&spec.Request, queue.Name)
	if spec.WholeNodeAmounts.Cores == 0 || spec.Request.MinNodes() > 1 || a.chosenWholeNodeAmounts(spec).Cores > 0 {
		return
	}
	// If the site itself gives each job a whole node, a limit below one node must still let one job in.
	for quota := range a.State.Quotas(spec) {
		name := quota.Max.Name
		if quota.AppliesTo != model.RunningJobs && spec.WholeNodeAmounts.Get(name) > quota.Max.Amount {
			spec.WholeNodeAmounts = spec.WholeNodeAmounts.With(name, quota.Max.Amount)
		}
	}
}

// chosenWholeNodeAmounts returns what a job occupies if its owner has asked for whole nodes where other jobs share
// them. It is zero if the site would give the job whole nodes anyway, so that the site's own setting breaks no
// resources_max.
func (a Admitter) chosenWholeNodeAmounts(spec *model.Spec) resource.Bundle {
	if spec.Request.SingleUser && !spec.Request.Exclusive {
		return a.singleUserAmounts(spec)
	}
	if spec.WholeNodeAmounts.Cores == 0 || !a.choseWholeNodes(spec) {
		return resource.Bundle{}
	}
	for _, defaults := range []resource.List{a.State.Policy(spec.Queue).Defaults, a.State.Server.Defaults} {
		if a.makesExclusive(defaults.Get(resource.Place)) || a.makesExclusive(defaults.Get(resource.AccessPolicy)) {
			return resource.Bundle{}
		}
	}
	shared := spec.Request
	shared.Exclusive = false
	if a.minWholeNodeAmounts(&shared, spec.Queue).Equal(a.minWholeNodeAmounts(&spec.Request, spec.Queue)) {
		return resource.Bundle{}
	}
	return spec.WholeNodeAmounts
}

// singleUserAmounts is chosenWholeNodeAmounts for a job that shares its nodes only with its owner's other jobs.
func (a Admitter) singleUserAmounts(spec *model.Spec) resource.Bundle {
	if !slices.Contains(spec.SetByUser, resource.AccessPolicy) {
		return resource.Bundle{}
	}
	for _, defaults := range []resource.List{a.State.Policy(spec.Queue).Defaults, a.State.Server.Defaults} {
		value := defaults.Get(resource.AccessPolicy)
		if value.Name == "" {
			continue
		}
		request, err := a.buildRequest(resource.List{value})
		if err == nil && (request.SingleUser || request.Exclusive) {
			return resource.Bundle{}
		}
	}
	isShared := func(n sizedNode) bool { return cmp.Or(n.Sharing, a.Config.Scheduler.NodeAccess) == model.Shared }
	if !slices.ContainsFunc(queueNodes{a.State, a.Nodes, spec.Queue}.group().nodes, isShared) {
		return resource.Bundle{}
	}
	whole := spec.Request
	whole.Exclusive = true
	return a.minWholeNodeAmounts(&whole, spec.Queue)
}

// choseWholeNodes reports whether the user, and not a default or a hook, has made the job exclusive.
func (a Admitter) choseWholeNodes(spec *model.Spec) bool {
	if spec.Exclusive && slices.Contains(spec.SetByUser, "exclusive") {
		return true
	}
	for _, name := range []string{resource.Place, resource.AccessPolicy, resource.WholeNodes} {
		if slices.Contains(spec.SetByUser, name) && a.makesExclusive(spec.Explicit.Get(name)) {
			return true
		}
	}
	return false
}

// makesExclusive reports whether one resource by itself makes a job exclusive.
func (a Admitter) makesExclusive(value resource.Value) bool {
	if value.Name == "" {
		return false
	}
	request, err := a.buildRequest(resource.List{value})
	return err == nil && request.Exclusive
}

// minWholeNodeAmounts returns a lower bound on what any placement of a request occupies, counting each exclusive
// node whole. It is zero if the job may share all its nodes.
func (a Admitter) minWholeNodeAmounts(request *resource.Request, queue string) resource.Bundle {
	group := queueNodes{a.State, a.Nodes, queue}.group()
	if !request.Exclusive && !group.anySingleJob && a.Config.Scheduler.NodeAccess != model.SingleJob {
		return resource.Bundle{}
	}
	var (
		// apart is what the job occupies if each copy of a chunk has a node of its own, and together if they share.
		apart, together resource.Bundle
		// all sums up the nodes of the chunks that cannot share with other jobs. wholeCores is those chunks' cores.
		all        nodeSummary
		wholeCores int64
		anyChunk   *nodeSummary
	)
	for i := range request.Chunks {
		chunk := &request.Chunks[i]
		var nodes nodeSummary
		named := a.namedNode(chunk)
		switch {
		case named != nil:
			nodes = a.summarizeNodes(named, chunk, request.Exclusive)
		case i < maxComparedChunks:
			nodes = a.summarizeNodes(group.nodes, chunk, request.Exclusive)
		default:
			if anyChunk == nil {
				oneCore := &resource.Chunk{Each: resource.Bundle{Cores: 1}}
				anyChunk = new(a.summarizeNodes(group.nodes, oneCore, request.Exclusive))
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
		return a.countedOnly(apart)
	}
	byCores := resource.Bundle{}.Plus(all.smallest, divideUp(wholeCores, all.mostCores))
	return a.countedOnly(together.Max(byCores))
}

// namedNode returns a list of the one node that a chunk names, or nil.
func (a Admitter) namedNode(chunk *resource.Chunk) []sizedNode {
	for _, label := range chunk.Labels {
		if node := a.State.FindNode(label); node != nil {
			return []sizedNode{{node, node.Capacity()}}
		}
	}
	return nil
}

// nodeSummary summarises the nodes that could take a chunk. It is zero if there are none.
type nodeSummary struct {
	// smallest has the least amount of each resource.
	smallest resource.Bundle
	// mostCores is the most cores that one node has, and mostPieces the most copies of the chunk that one can hold.
	mostCores, mostPieces int64
}

func (r *nodeSummary) add(other nodeSummary) {
	if r.mostCores == 0 {
		*r = other
		return
	}
	r.smallest = r.smallest.Min(other.smallest)
	r.mostCores = max(r.mostCores, other.mostCores)
	r.mostPieces = max(r.mostPieces, other.mostPieces)
}

// summarizeNodes summarises those of some nodes that could take a chunk. It returns zero if the chunk could get a
// node that it shares with other jobs.
func (a Admitter) summarizeNodes(nodes []sizedNode, chunk *resource.Chunk, exclusive bool) nodeSummary {
	var all nodeSummary
	for _, node := range nodes {
		capacity := node.capacity
		// Until its agent has connected, a node may be just large enough.
		if node.Boot == "" {
			capacity = capacity.Max(chunk.Each)
		}
		pieces, _ := chunk.Each.FitsIn(capacity)
		if pieces == 0 || !node.satisfies(chunk) {
			continue
		}
		if !exclusive && cmp.Or(node.Sharing, a.Config.Scheduler.NodeAccess) != model.SingleJob {
			return nodeSummary{}
		}
		all.add(nodeSummary{capacity, capacity.Cores, pieces})
	}
	return all
}

// countedOnly leaves out swap, and the values of nodes that jobs do not use up.
func (a Admitter) countedOnly(amounts resource.Bundle) resource.Bundle {
	for _, amount := range amounts.Other {
		if amount.Name == resource.Swap || !a.State.Catalog.Definition(amount.Name).CountedOnNodes() {
			amounts = amounts.With(amount.Name, 0)
		}
	}
	return amounts
}

func divideUp(n, by int64) int64 { return (n + by - 1) / by }
