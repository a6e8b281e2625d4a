package sched

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"purser/core/model"
	"purser/core/resource"
)

// basics is the part of a bundle that is quick to compare.
type basics struct{ cores, mem, gpus int64 }

func basicsOf(b *resource.Bundle) basics { return basics{b.Cores, b.Mem, b.GPUs} }

func (b basics) plus(other basics, times int64) basics {
	return basics{b.cores + other.cores*times, b.mem + other.mem*times, b.gpus + other.gpus*times}
}

func (b basics) covers(need basics) bool {
	return (need.cores == 0 || b.cores >= need.cores) && (need.mem == 0 || b.mem >= need.mem) && (need.gpus == 0 || b.gpus >= need.gpus)
}

// leastOf is what every piece of a request needs.
func leastOf(request *resource.Request) basics {
	least := basics{math.MaxInt64, math.MaxInt64, math.MaxInt64}
	for i := range request.Chunks {
		each := &request.Chunks[i].Each
		least = basics{min(least.cores, each.Cores), min(least.mem, each.Mem), min(least.gpus, each.GPUs)}
	}
	return least
}

// release is what a node has free from some time on, by its books alone.
type release struct {
	at   model.Time
	free basics
}

func (n *node) freeNow() basics { return basicsOf(&n.capacity).plus(basicsOf(&n.taken), -1) }

// freed lists them in order, beginning with the present.
func (n *node) freed() []release {
	if n.releases != nil {
		return n.releases
	}
	// Every node is asked this, and few are asked more, so the claims are not kept.
	held := n.held
	if n.load != nil {
		held = n.load()
	}
	steps := append(make([]release, 0, len(held)/2+1), release{0, n.freeNow()})
	for i := range held {
		if last := &steps[len(steps)-1]; last.at == held[i].End {
			last.free = last.free.plus(basicsOf(&held[i].amounts), 1)
		} else {
			steps = append(steps, release{held[i].End, basicsOf(&held[i].amounts)})
		}
	}
	slices.SortFunc(steps, func(a, b release) int { return cmp.Compare(a.at, b.at) })
	for i := 1; i < len(steps); i++ {
		steps[i].free = steps[i].free.plus(steps[i-1].free, 1)
	}
	if n.releases, n.nextFreed = steps, forever; len(steps) > 1 {
		n.nextFreed = steps[1].at
	}
	return steps
}

// mayHave is false only if the node certainly lacks something at the query's start.
func (n *node) mayHave(q *query, need basics) bool {
	switch {
	case n.unmeasured || q.unlimitedEnd != 0 || len(q.evicted)+len(q.gone) > 0:
		return true
	case q.Start > n.now && q.Start < n.nextFreed:
		return n.freeNow().covers(need)
	case q.Start > n.now:
		steps := n.freed()
		for len(steps) > 1 && steps[1].at <= q.Start {
			steps = steps[1:]
		}
		return steps[0].free.covers(need)
	}
	free := n.freeNow()
	if n.lastBegun < q.turn {
		free.cores -= n.begun
	}
	return free.covers(need)
}

// outlook is the most that a node could have free for a job, from each of some times on.
type outlook []release

// outlook adds the pass's starts and promises to the books. It lets a search skip the times that cannot do.
func (n *node) outlook(q *query) outlook {
	steps := outlook{{0, n.freeNow()}}
	for _, held := range n.holders() {
		steps = append(steps, release{held.End, basicsOf(&held.amounts)})
	}
	for i := range n.planned {
		planned := &n.planned[i]
		if planned.yields != nil || !q.heeds(planned) {
			continue
		}
		taken := basicsOf(&planned.amounts)
		if planned.exclusive || n.isKeptWhole(&q.spec.Request) {
			taken.cores = n.capacity.Cores
		}
		steps = append(steps, release{planned.Start, basics{}.plus(taken, -1)}, release{planned.End, taken})
	}
	slices.SortFunc(steps, func(a, b release) int { return cmp.Compare(a.at, b.at) })
	merged := steps[:1]
	for _, step := range steps[1:] {
		last := &merged[len(merged)-1]
		step.free = step.free.plus(last.free, 1)
		if step.at == last.at {
			*last = step
		} else {
			merged = append(merged, step)
		}
	}
	return merged
}

// shortUntil is the end of the first stretch of a window in which something is lacking, or zero if there is none.
func (o outlook) shortUntil(w model.Window, need basics) model.Time {
	first := sort.Search(len(o), func(i int) bool { return o[i].at > w.Start }) - 1
	for i := first; i < len(o) && o[i].at < w.End; i++ {
		if o[i].free.covers(need) {
			continue
		}
		if i+1 == len(o) {
			return forever
		}
		return o[i+1].at
	}
	return 0
}

// gain is when a node first has room for some more pieces.
type gain struct {
	at     model.Time
	pieces int64
}

// gathering finds how soon the nodes together could have room for all the pieces of a chunk.
type gathering struct {
	chunk *resource.Chunk
	// most is the pieces that one node may take.
	most  int64
	gains []gain
	// by is a time at which there is enough. The gains are sorted again when there are limit of them.
	by    model.Time
	limit int
}

func (g *gathering) add(at model.Time, pieces int64) {
	if g.gains = append(g.gains, gain{at, pieces}); len(g.gains) >= g.limit {
		g.settle()
	}
}

func (g *gathering) settle() {
	slices.SortFunc(g.gains, func(a, b gain) int { return cmp.Compare(a.at, b.at) })
	var pieces int64
	for i, each := range g.gains {
		if pieces += each.pieces; pieces >= g.chunk.Count {
			g.by, g.gains = each.at, g.gains[:i+1]
			break
		}
	}
	g.limit = 2 * len(g.gains)
}

func (c *cluster) mayTake(n *node, q *query, chunk *resource.Chunk) bool {
	_, why := c.bar(n, q)
	_, lacks := n.Lacks(chunk)
	return why == "" && !lacks
}

func (c *cluster) gatherFromBooks(g *gathering, n *node, q *query) {
	each, had := basicsOf(&g.chunk.Each), int64(0)
	need := each
	if n.nextFreed >= g.by && !n.freeNow().covers(need) {
		return
	}
	for _, step := range n.freed() {
		switch {
		case step.at >= g.by || had == g.most:
			return
		case !step.free.covers(need):
			continue
		case had == 0 && !c.mayTake(n, q, g.chunk):
			return
		}
		room, _ := resource.Bundle{Cores: each.cores, Mem: each.mem, GPUs: each.gpus}.FitsIn(resource.Bundle{Cores: step.free.cores, Mem: step.free.mem, GPUs: step.free.gpus})
		room = min(room, g.most)
		g.add(step.at, room-had)
		had, need = room, basics{}.plus(each, room+1)
	}
}

func (c *cluster) gatherFromTrack(g *gathering, n *node, q *query) {
	if !c.mayTake(n, q, g.chunk) {
		return
	}
	times, had := []model.Time{q.Start}, int64(0)
	for claim := range n.claims(model.Window{}) {
		if claim.End > q.Start && claim.End < g.by && q.heeds(claim) {
			times = append(times, claim.End)
		}
	}
	slices.Sort(times)
	steps, blockedUntil := n.outlook(q), model.Time(0)
	for _, at := range slices.Compact(times) {
		if had == g.most || at >= g.by {
			return
		}
		if at < blockedUntil {
			continue
		}
		later := c.move(q, at)
		blockedUntil = steps.shortUntil(later.Window, basics{}.plus(basicsOf(&g.chunk.Each), had+1))
		if blockedUntil != 0 {
			continue
		}
		if o := n.offer(later); o.room(g.chunk, o.free) > had {
			room := min(o.room(g.chunk, o.free), g.most)
			g.add(at, room-had)
			had = room
		}
	}
}

// notBefore is a time before which the nodes have no room for a job. It is usually the very time at which they have.
func (c *cluster) notBefore(q *query) (bound model.Time) {
	request := &q.spec.Request
	if c.within != nil || len(q.evicted)+len(q.gone) > 0 {
		return 0
	}
	for i := range request.Chunks {
		g := gathering{chunk: &request.Chunks[i], most: request.MostOnNode(&request.Chunks[i]), by: lastStart + 1}
		for j := range c.nodes {
			if n := &c.nodes[j]; len(n.planned) == 0 || len(n.series) > 0 {
				c.gatherFromBooks(&g, n, q)
			}
		}
		// These cost more, and so come when the time to beat is known.
		g.settle()
		for j := range c.nodes {
			if n := &c.nodes[j]; len(n.planned) > 0 && len(n.series) == 0 {
				c.gatherFromTrack(&g, n, q)
			}
		}
		g.settle()
		bound = max(bound, g.by)
	}
	return bound
}
