package admit

import (
	"cmp"
	"slices"

	"purser/core/model"
	"purser/core/resource"
)

// buildIn multiplies pmem for size=, whose request names one core of each node.
func (g Gate) buildIn(queue string, list resource.List) (resource.Request, error) {
	request, err := g.build(list)
	perCore := list.Get(resource.MemPerCore).Amount
	if err != nil || !request.AllCores || perCore == 0 {
		return request, err
	}
	cores := g.coresOfEach(&request, queue, perCore)
	return g.build(list.With(resource.Number(resource.MemPerCore, resource.Size, min(perCore, resource.MaxAmount/cores)*cores)))
}

// coresOfEach is those of the largest node that a request for whole ones could be given, with some memory for each core if any has that.
func (g Gate) coresOfEach(request *resource.Request, queue string, memPerCore int64) int64 {
	var most, mostWithMemory int64
	for _, n := range g.nodesFor(queue) {
		has := n.Capacity()
		if !slices.ContainsFunc(request.Chunks, func(chunk resource.Chunk) bool { _, lacks := n.Lacks(&chunk); return !lacks }) {
			continue
		}
		if most = max(most, has.Cores); has.Mem/max(has.Cores, 1) >= memPerCore {
			mostWithMemory = max(mostWithMemory, has.Cores)
		}
	}
	return cmp.Or(mostWithMemory, most, 1)
}

// nodesFor is those of a reservation, or of a queue, or else of no queue. Failing those it is all, as for a routing queue.
func (g Gate) nodesFor(queue string) (nodes []*model.Node) {
	if r := g.State.ReservationOf(queue); r != nil {
		for _, plot := range r.Plots {
			if n := g.State.Nodes.Get(plot.Node); n != nil {
				nodes = append(nodes, n)
			}
		}
		return nodes
	}
	nodes = slices.Collect(g.State.Nodes.Values())
	for _, tie := range []string{queue, ""} {
		if slices.ContainsFunc(nodes, func(n *model.Node) bool { return n.Queue == tie }) {
			return slices.DeleteFunc(nodes, func(n *model.Node) bool { return n.Queue != tie })
		}
	}
	return nodes
}
