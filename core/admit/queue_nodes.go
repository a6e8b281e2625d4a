package admit

import (
	"cmp"
	"slices"
	"sync"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
)

// NodeCache caches the nodes of each queue, so that admission need not go through all nodes for every job. It is
// safe for concurrent use.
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

// sizedNode is a node with its capacity, which is slow to compute each time.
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

// group returns the queue's nodes, from the cache if it can. Those of a reservation are never cached.
func (q queueNodes) group() *nodeGroup {
	if q.cache == nil || q.state.ReservationOf(q.queue) != nil {
		return q.findGroup()
	}
	q.cache.mu.Lock()
	defer q.cache.mu.Unlock()
	if q.cache.byQueue == nil || q.cache.revisions != q.state.Revisions {
		q.cache.revisions = q.state.Revisions
		q.cache.byQueue = map[string]*nodeGroup{}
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

// findNodes returns the nodes of the queue's reservation, or else those that are dedicated to the queue, or else
// those that are dedicated to none. If there are none of those either, it returns all.
func (q queueNodes) findNodes() (nodes []*model.Node) {
	if r := q.state.ReservationOf(q.queue); r != nil {
		for _, reserved := range r.Nodes {
			if n := q.state.Nodes.Get(reserved.Node); n != nil {
				nodes = append(nodes, n)
			}
		}
		return nodes
	}
	nodes = slices.Collect(q.state.Nodes.Values())
	for _, queue := range []string{q.queue, ""} {
		if slices.ContainsFunc(nodes, func(n *model.Node) bool { return n.Queue == queue }) {
			return slices.DeleteFunc(nodes, func(n *model.Node) bool { return n.Queue != queue })
		}
	}
	return nodes
}

// HasProperty reports whether any node in the whole cluster has a property.
func (q queueNodes) HasProperty(name string) bool {
	for node := range q.state.Nodes.Values() {
		if slices.Contains(node.Properties, name) {
			return true
		}
	}
	return false
}

// WholeNodeCores returns the cores of the largest node that the request could get. It prefers nodes that have at
// least memPerCore for each core.
func (q queueNodes) WholeNodeCores(request *resource.Request, memPerCore int64) int64 {
	var most, mostWithMemory int64
	for _, n := range q.group().nodes {
		if !slices.ContainsFunc(request.Chunks, func(chunk resource.Chunk) bool { return n.satisfies(&chunk) }) {
			continue
		}
		most = max(most, n.capacity.Cores)
		if n.capacity.Mem/max(n.capacity.Cores, 1) >= memPerCore {
			mostWithMemory = max(mostWithMemory, n.capacity.Cores)
		}
	}
	return cmp.Or(mostWithMemory, most, 1)
}

func (n sizedNode) satisfies(chunk *resource.Chunk) bool {
	_, lacks := n.MissingRequirement(chunk)
	return !lacks
}
