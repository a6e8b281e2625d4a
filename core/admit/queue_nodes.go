package admit

import (
	"cmp"
	"slices"
	"sync"

	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

// NodeCache saves admission from going through all nodes for every job. It is safe for concurrent use.
type NodeCache struct {
	mu        sync.Mutex
	revisions state.Revisions
	byQueue   map[string]*nodeGroup
}

// nodeGroup is the nodes that the jobs of one queue could get.
type nodeGroup struct {
	nodes []sizedNode
	// anySingleJob is true if the sharing of some node is singlejob.
	anySingleJob bool
}

type sizedNode struct {
	*model.Node
	capacity resource.Bundle
}

// queueNodes answers questions about the nodes of one queue.
type queueNodes struct {
	state *state.State
	// cache may be nil.
	cache *NodeCache
	queue string
}

func (q queueNodes) group() *nodeGroup {
	if q.cache == nil || q.state.ReservationOf(q.queue) != nil {
		return q.findGroup()
	}
	q.cache.mu.Lock()
	defer q.cache.mu.Unlock()
	if q.cache.byQueue == nil || q.cache.revisions != q.state.Revisions {
		q.cache.revisions, q.cache.byQueue = q.state.Revisions, map[string]*nodeGroup{}
	}
	if q.cache.byQueue[q.queue] == nil {
		q.cache.byQueue[q.queue] = q.findGroup()
	}
	return q.cache.byQueue[q.queue]
}

func (q queueNodes) findGroup() *nodeGroup {
	group := &nodeGroup{}
	for _, node := range q.findNodes() {
		group.nodes = append(group.nodes, sizedNode{node, node.Capacity()})
		group.anySingleJob = group.anySingleJob || node.Sharing == model.SingleJob
	}
	return group
}

// findNodes gives those of a reservation, or of a queue, or else of no queue. Failing those it gives all.
func (q queueNodes) findNodes() (nodes []*model.Node) {
	if r := q.state.ReservationOf(q.queue); r != nil {
		for _, plot := range r.Plots {
			if n := q.state.Nodes.Get(plot.Node); n != nil {
				nodes = append(nodes, n)
			}
		}
		return nodes
	}
	nodes = slices.Collect(q.state.Nodes.Values())
	for _, tie := range []string{q.queue, ""} {
		if slices.ContainsFunc(nodes, func(n *model.Node) bool { return n.Queue == tie }) {
			return slices.DeleteFunc(nodes, func(n *model.Node) bool { return n.Queue != tie })
		}
	}
	return nodes
}

// HasProperty looks at the whole cluster.
func (q queueNodes) HasProperty(name string) bool {
	for node := range q.state.Nodes.Values() {
		if slices.Contains(node.Properties, name) {
			return true
		}
	}
	return false
}

// WholeNodeCores gives the cores of the largest node that the request could get.
// It prefers the nodes that have some memory for each core.
func (q queueNodes) WholeNodeCores(request *resource.Request, memPerCore int64) int64 {
	var most, mostWithMemory int64
	for _, n := range q.group().nodes {
		if !slices.ContainsFunc(request.Chunks, func(chunk resource.Chunk) bool { return n.suits(&chunk) }) {
			continue
		}
		most = max(most, n.capacity.Cores)
		if n.capacity.Mem/max(n.capacity.Cores, 1) >= memPerCore {
			mostWithMemory = max(mostWithMemory, n.capacity.Cores)
		}
	}
	return cmp.Or(mostWithMemory, most, 1)
}

func (n sizedNode) suits(chunk *resource.Chunk) bool {
	_, lacks := n.Lacks(chunk)
	return !lacks
}
