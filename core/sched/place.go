package sched

import (
	"cmp"
	"math"
	"slices"

	"purser/core/resource"
	"purser/core/state"
)

// refusal is why a node takes no piece of a chunk. At most one field is set.
type refusal struct {
	closed, lacks, short string
}

// room is how many pieces of a chunk the node can take out of free.
func (n *node) room(request *resource.Request, chunk *resource.Chunk, free resource.Bundle) (int64, refusal) {
	if what, lacks := n.Lacks(chunk); lacks {
		return 0, refusal{lacks: what}
	}
	if n.closed != "" {
		return 0, refusal{closed: n.closed}
	}
	if request.Exclusive && n.busy {
		return 0, refusal{closed: "in use, and the job wants whole nodes"}
	}
	if n.unmeasured {
		return math.MaxInt32, refusal{}
	}
	times, scarcest := chunk.Each.FitsIn(free)
	return times, refusal{short: scarcest}
}

// place finds nodes for a whole request, first fit, or returns nil.
func (c *cluster) place(request *resource.Request) []state.Placement {
	var placements []state.Placement
	switch request.Arrangement {
	case resource.Pack:
		for i := 0; i < len(c.nodes) && placements == nil; i++ {
			placements = fill(request, c.nodes[i:i+1])
		}
	case resource.Scatter:
		placements = scatter(request, c.nodes)
	default:
		// Packing is greedy, and can miss a way that exists on separate nodes.
		if placements = fill(request, c.nodes); placements == nil && len(request.Chunks) > 1 {
			placements = scatter(request, c.nodes)
		}
		if request.NodeLimit > 0 && int64(len(placements)) > request.NodeLimit {
			placements = fill(request, c.roomiest(request))
		}
	}
	// The first chunk's node runs the script.
	slices.SortStableFunc(placements, func(a, b state.Placement) int { return a.Chunk - b.Chunk })
	return placements
}

// fill packs the hardest chunks first.
func fill(request *resource.Request, nodes []node) []state.Placement {
	order := make([]int, len(request.Chunks))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int {
		a, b := &request.Chunks[i], &request.Chunks[j]
		return cmp.Or(len(b.Labels)+len(b.Wants)-len(a.Labels)-len(a.Wants),
			cmp.Compare(b.Each.GPUs, a.Each.GPUs), cmp.Compare(b.Each.Cores, a.Each.Cores), cmp.Compare(b.Each.Mem, a.Each.Mem))
	})
	var placements []state.Placement
	used := map[int]resource.Bundle{}
	for _, index := range order {
		chunk := &request.Chunks[index]
		left := chunk.Count
		for i := 0; i < len(nodes) && left > 0; i++ {
			n := &nodes[i]
			if n.free.Cores < chunk.Each.Cores && !n.unmeasured {
				continue
			}
			if room, _ := n.room(request, chunk, n.free.Plus(used[i], -1)); room > 0 {
				count := min(room, left)
				placements = append(placements, state.Placement{Chunk: index, Node: n.Name, Count: count})
				used[i], left = used[i].Plus(chunk.Each, count), left-count
			}
		}
		if left > 0 {
			return nil
		}
	}
	return placements
}

// matching gives each piece a node of its own. A chunk that finds none free
// takes one from another chunk that can move, so no possible way is missed.
type matching struct {
	request *resource.Request
	nodes   []node
	// owner maps a node to its chunk. No node before a chunk's cursor is both free and fit for it.
	owner  map[int]int
	taken  []int
	cursor []int
}

func scatter(request *resource.Request, nodes []node) []state.Placement {
	if request.Pieces() > int64(len(nodes)) {
		return nil
	}
	m := matching{request: request, nodes: nodes, owner: map[int]int{}, cursor: make([]int, len(request.Chunks))}
	for index, chunk := range request.Chunks {
		for range chunk.Count {
			if !m.takeFree(index) && !m.displace(index, map[int]bool{}) {
				return nil
			}
		}
	}
	slices.Sort(m.taken)
	placements := make([]state.Placement, len(m.taken))
	for i, at := range m.taken {
		placements[i] = state.Placement{Chunk: m.owner[at], Node: nodes[at].Name, Count: 1}
	}
	return placements
}

func (m *matching) fits(chunk, at int) bool {
	room, _ := m.nodes[at].room(m.request, &m.request.Chunks[chunk], m.nodes[at].free)
	return room > 0
}

func (m *matching) takeFree(chunk int) bool {
	for ; m.cursor[chunk] < len(m.nodes); m.cursor[chunk]++ {
		at := m.cursor[chunk]
		if _, owned := m.owner[at]; !owned && m.fits(chunk, at) {
			m.owner[at], m.taken = chunk, append(m.taken, at)
			return true
		}
	}
	return false
}

func (m *matching) displace(chunk int, asked map[int]bool) bool {
	asked[chunk] = true
	for _, at := range m.taken {
		if other := m.owner[at]; !asked[other] && m.fits(chunk, at) && (m.takeFree(other) || m.displace(other, asked)) {
			m.owner[at] = chunk
			return true
		}
	}
	return false
}

// roomiest is the nodes, up to its limit, that take most of a request of one chunk.
func (c *cluster) roomiest(request *resource.Request) []node {
	room := func(n node) int64 {
		pieces, _ := n.room(request, &request.Chunks[0], n.free)
		return pieces
	}
	nodes := slices.SortedStableFunc(slices.Values(c.nodes), func(a, b node) int { return cmp.Compare(room(b), room(a)) })
	return nodes[:min(int64(len(nodes)), request.NodeLimit)]
}
