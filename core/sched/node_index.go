package sched

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
)

// nodeIndex spares the search for an immediate start from looking at every node. It leaves out the nodes that are full
// or unavailable, and groups the empty ones by kind.
type nodeIndex struct {
	// kinds numbers the descriptions of nodes. See node.kind.
	kinds map[string]int
	// hostLabels caches the method namesHost.
	hostLabels map[string]bool
	// emptyByKind has the nodes that were empty when the pass began. Some may have been used since.
	emptyByKind [][]*node
	// partlyUsed has the other nodes that had idle cores, and the empty ones that the pass has used.
	partlyUsed []*node
	// dependsOnOwner is true if the room that a job finds may depend on whose job it is.
	dependsOnOwner bool
	// failed has the requests that have found no room in this pass.
	failed map[requestGroup]*failedRequests
}

// isSameKind compares what kindOf looks at, but more cheaply.
func isSameKind(a, b *node) bool {
	return a.capacity.Equal(b.capacity) &&
		a.Capacity().Cores == b.Capacity().Cores &&
		a.Queue == b.Queue &&
		a.sharing == b.sharing &&
		a.unmeasured == b.unmeasured &&
		slices.Equal(a.Properties, b.Properties) &&
		slices.Equal(a.Available, b.Available)
}

// kindOf returns the value for node.kind.
func (x *nodeIndex) kindOf(n *node) int {
	key := fmt.Sprintf("%v %d %q %q %t %q %#v",
		n.capacity, n.Capacity().Cores, n.Queue, n.sharing, n.unmeasured, n.Properties, n.Available)
	if x.kinds == nil {
		x.kinds = map[string]int{}
	}
	if _, ok := x.kinds[key]; !ok {
		x.kinds[key] = len(x.kinds)
	}
	return x.kinds[key]
}

// isEmpty reports whether nothing sets the node apart from others of its kind: no claim, reading or failure.
func (n *node) isEmpty() bool {
	return len(n.planned)+len(n.reserved)+len(n.readings) == 0 && n.load == nil && n.running == nil &&
		!n.suspect && n.suspicion == nil && n.hungHomes == nil
}

// rebuildNodeIndex indexes the nodes at the start of a pass. It reuses the slices of the last pass.
func (c *cluster) rebuildNodeIndex() {
	c.emptyByKind = slices.Grow(c.emptyByKind[:0], len(c.kinds))[:len(c.kinds)]
	for kind := range c.emptyByKind {
		c.emptyByKind[kind] = c.emptyByKind[kind][:0]
	}
	c.partlyUsed = c.partlyUsed[:0]
	for _, list := range c.failed {
		*list = (*list)[:0]
	}
	c.dependsOnOwner = false
	for r := range c.State.Reservations.Values() {
		c.dependsOnOwner = c.dependsOnOwner || r.ACL != nil
	}
	for range c.State.PreemptedJobs() {
		c.dependsOnOwner = true
	}
	for i := range c.nodes {
		n := &c.nodes[i]
		if n.unavailable != "" || n.taken.Cores >= n.capacity.Cores && !n.unmeasured {
			continue
		}
		c.dependsOnOwner = c.dependsOnOwner || n.sharing == model.SingleUser || n.restricted && n.use.SingleUser
		if n.isEmpty() {
			c.emptyByKind[n.kind] = append(c.emptyByKind[n.kind], n)
		} else {
			c.partlyUsed = append(c.partlyUsed, n)
		}
	}
}

// namesHost reports whether a chunk's label may select nodes by name, and not only by a property.
func (c *cluster) namesHost(label string) bool {
	const maxCached = 1000
	if names, cached := c.hostLabels[label]; cached {
		return names
	}
	if c.hostLabels == nil || len(c.hostLabels) == maxCached {
		c.hostLabels = map[string]bool{}
	}
	names := strings.Contains(label, "|") ||
		slices.ContainsFunc(c.nodes, func(n node) bool { return model.SameHost(label, n.Name) })
	c.hostLabels[label] = names
	return names
}

// treatsKindAlike reports whether the empty nodes of one kind are interchangeable for a query.
func (c *cluster) treatsKindAlike(q *query) bool {
	if q.hosts != nil || q.nodeHooks != nil || q.spec.Request.Group != "" || c.nodeSets(q) != nil {
		return false
	}
	namesHost := func(chunk resource.Chunk) bool { return slices.ContainsFunc(chunk.Labels, c.namesHost) }
	return !slices.ContainsFunc(q.spec.Request.Chunks, namesHost)
}

// nodesWithRoomNow iterates, in no order, over the nodes on which a job might start now. Of interchangeable nodes it
// yields only as many as the job can use.
func (c *cluster) nodesWithRoomNow(q *query) iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for _, n := range c.partlyUsed {
			if !yield(n) {
				return
			}
		}
		maxPerKind := int64(len(c.nodes))
		if c.treatsKindAlike(q) {
			maxPerKind = q.spec.Request.Pieces()
		}
		for kind, nodes := range c.emptyByKind {
			// Nodes are mostly used from the front, so dropping those keeps the next search short.
			for len(nodes) > 0 && !nodes[0].isEmpty() {
				nodes = nodes[1:]
			}
			c.emptyByKind[kind] = nodes
			yielded := int64(0)
			for i := 0; i < len(nodes) && yielded < maxPerKind; i++ {
				if !nodes[i].isEmpty() {
					continue
				}
				yielded++
				if !yield(nodes[i]) {
					return
				}
			}
		}
	}
}
