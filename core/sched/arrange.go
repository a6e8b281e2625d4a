package sched

import (
	"cmp"
	"slices"

	"purser/core/model/resource"
	"purser/core/state"
)

// This file assigns the pieces of a request to nodes. A chunk asks for Count equal pieces, each on a single node.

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
		placements = fill(request, offers)
		// Filling is greedy, and can miss a solution that exists on separate nodes.
		if placements == nil && len(request.Chunks) > 1 {
			placements = scatter(request, offers)
		}
		if request.NodeLimit > 0 && int64(len(placements)) > request.NodeLimit {
			placements = fill(request, largestOffers(request, offers))
		}
	}
	// The first chunk's node runs the script.
	slices.SortStableFunc(placements, func(a, b state.Placement) int { return a.Chunk - b.Chunk })
	return placements
}

// fill takes the chunks that are hardest to place first, and puts as many pieces on each node as fit there.
func fill(request *resource.Request, offers []offer) []state.Placement {
	order := make([]int, len(request.Chunks))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int { return hardestFirst(&request.Chunks[i], &request.Chunks[j]) })
	var placements []state.Placement
	used := map[int]resource.Bundle{}
	for _, index := range order {
		chunk := &request.Chunks[index]
		left := chunk.Count
		for i := 0; i < len(offers) && left > 0; i++ {
			o := &offers[i]
			if o.free.Cores < chunk.Each.Cores && !o.unmeasured {
				continue
			}
			if room := o.room(chunk, o.free.Plus(used[i], -1)); room > 0 {
				count := min(room, left)
				placements = append(placements, state.Placement{Chunk: index, Node: o.Name, Count: count})
				used[i] = used[i].Plus(chunk.Each, count)
				left -= count
			}
		}
		if left > 0 {
			return nil
		}
	}
	return placements
}

// hardestFirst orders chunks by their number of constraints, and then by size.
func hardestFirst(a, b *resource.Chunk) int {
	return cmp.Or(
		cmp.Compare(len(b.Labels)+len(b.Constraints), len(a.Labels)+len(a.Constraints)),
		cmp.Compare(b.Each.GPUs, a.Each.GPUs),
		cmp.Compare(b.Each.Cores, a.Each.Cores),
		cmp.Compare(b.Each.Mem, a.Each.Mem),
	)
}

// largestOffers returns the NodeLimit offers that take the most pieces of a request with one chunk.
func largestOffers(request *resource.Request, offers []offer) []offer {
	chunk := &request.Chunks[0]
	mostRoomFirst := func(a, b offer) int { return cmp.Compare(b.room(chunk, b.free), a.room(chunk, a.free)) }
	offers = slices.SortedStableFunc(slices.Values(offers), mostRoomFirst)
	return offers[:min(int64(len(offers)), request.NodeLimit)]
}

// scatter gives each piece a node of its own, or returns nil.
//
// This is bipartite matching by augmenting paths. A piece that finds no free node takes one from another chunk that
// can move to a different node. So it finds a solution whenever there is one.
func scatter(request *resource.Request, offers []offer) []state.Placement {
	if request.Pieces() > int64(len(offers)) {
		return nil
	}
	m := matching{request: request, offers: offers, chunkOn: map[int]int{}, cursor: make([]int, len(request.Chunks))}
	for index, chunk := range request.Chunks {
		for range chunk.Count {
			if !m.takeFree(index) && !m.displace(index, map[int]bool{}) {
				return nil
			}
		}
	}
	slices.Sort(m.taken)
	placements := make([]state.Placement, len(m.taken))
	for i, node := range m.taken {
		placements[i] = state.Placement{Chunk: m.chunkOn[node], Node: offers[node].Name, Count: 1}
	}
	return placements
}

// matching is the state of scatter. Chunks and nodes are indexes into request.Chunks and offers.
type matching struct {
	request *resource.Request
	offers  []offer
	// chunkOn maps each node that is taken to its chunk, and taken lists those nodes.
	chunkOn map[int]int
	taken   []int
	// cursor has a node for each chunk. No node before that one is both free and fit for the chunk.
	cursor []int
}

func (m *matching) fits(chunk, node int) bool {
	return m.offers[node].room(&m.request.Chunks[chunk], m.offers[node].free) > 0
}

// takeFree gives a chunk the first free node that fits it, and reports whether there was one.
func (m *matching) takeFree(chunk int) bool {
	for ; m.cursor[chunk] < len(m.offers); m.cursor[chunk]++ {
		node := m.cursor[chunk]
		if _, isTaken := m.chunkOn[node]; !isTaken && m.fits(chunk, node) {
			m.chunkOn[node] = chunk
			m.taken = append(m.taken, node)
			return true
		}
	}
	return false
}

// displace gives a chunk a node of another chunk that can get a replacement, and reports whether there was one.
func (m *matching) displace(chunk int, visited map[int]bool) bool {
	visited[chunk] = true
	for _, node := range m.taken {
		other := m.chunkOn[node]
		if !visited[other] && m.fits(chunk, node) && (m.takeFree(other) || m.displace(other, visited)) {
			m.chunkOn[node] = chunk
			return true
		}
	}
	return false
}
