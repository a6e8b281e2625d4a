package sched

import (
	"cmp"
	"slices"

	"purser/core/resource"
	"purser/core/state"
)

// arrange puts a whole request on the first offers that will do, or returns nil.
func arrange(request *resource.Request, offers []offer) (placements []state.Placement) {
	switch request.Arrangement {
	case resource.Pack:
		for i := 0; i < len(offers) && placements == nil; i++ {
			placements = fill(request, offers[i:i+1])
		}
	case resource.Scatter:
		placements = scatter(request, offers)
	default:
		// Packing is greedy, and can miss a way that exists on separate nodes.
		if placements = fill(request, offers); placements == nil && len(request.Chunks) > 1 {
			placements = scatter(request, offers)
		}
		if request.NodeLimit > 0 && int64(len(placements)) > request.NodeLimit {
			placements = fill(request, roomiest(request, offers))
		}
	}
	// The first chunk's node runs the script.
	slices.SortStableFunc(placements, func(a, b state.Placement) int { return a.Chunk - b.Chunk })
	return placements
}

// fill packs the hardest chunks first.
func fill(request *resource.Request, nodes []offer) []state.Placement {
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
			if room := n.room(chunk, n.free.Plus(used[i], -1)); room > 0 {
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
	nodes   []offer
	// owner maps a node to its chunk. No node before a chunk's cursor is both free and fit for it.
	owner  map[int]int
	taken  []int
	cursor []int
}

func scatter(request *resource.Request, nodes []offer) []state.Placement {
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
	return m.nodes[at].room(&m.request.Chunks[chunk], m.nodes[at].free) > 0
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

// roomiest is the offers, up to its limit, that take most of a request of one chunk.
func roomiest(request *resource.Request, offers []offer) []offer {
	chunk := &request.Chunks[0]
	offers = slices.SortedStableFunc(slices.Values(offers), func(a, b offer) int { return cmp.Compare(b.room(chunk, b.free), a.room(chunk, a.free)) })
	return offers[:min(int64(len(offers)), request.NodeLimit)]
}
