package sched

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"purser/core/model"
	"purser/core/model/resource"
)

// This file has cheap tests that rule out nodes and start times before the full check is made. They look only at cores,
// memory and GPUs. They may let through what does not fit, but never rule out what does.

// basicAmounts is the part of a resource.Bundle that is quick to compare.
type basicAmounts struct{ cores, mem, gpus int64 }

func basicAmountsOf(b *resource.Bundle) basicAmounts { return basicAmounts{b.Cores, b.Mem, b.GPUs} }

func (b basicAmounts) bundle() resource.Bundle {
	return resource.Bundle{Cores: b.cores, Mem: b.mem, GPUs: b.gpus}
}

// plus adds a multiple of other.
func (b basicAmounts) plus(other basicAmounts, times int64) basicAmounts {
	return basicAmounts{b.cores + other.cores*times, b.mem + other.mem*times, b.gpus + other.gpus*times}
}

func (b basicAmounts) times(n int64) basicAmounts { return basicAmounts{}.plus(b, n) }

// covers reports whether b has enough of each resource that is needed.
func (b basicAmounts) covers(need basicAmounts) bool {
	return (need.cores == 0 || b.cores >= need.cores) &&
		(need.mem == 0 || b.mem >= need.mem) &&
		(need.gpus == 0 || b.gpus >= need.gpus)
}

// smallestPiece returns the amounts that every piece of a request needs at least.
func smallestPiece(request *resource.Request) basicAmounts {
	least := basicAmounts{math.MaxInt64, math.MaxInt64, math.MaxInt64}
	for i := range request.Chunks {
		each := &request.Chunks[i].Each
		least = basicAmounts{min(least.cores, each.Cores), min(least.mem, each.Mem), min(least.gpus, each.GPUs)}
	}
	return least
}

// freePoint is what a node has free from some time on.
type freePoint struct {
	at   model.Time
	free basicAmounts
}

// freeProfile is what a node has free over time. Its points are in order, and the first is the present.
type freeProfile []freePoint

func compareFreePoints(a, b freePoint) int { return cmp.Compare(a.at, b.at) }

// freeNow returns what the ledger shows as free on the node.
func (n *node) freeNow() basicAmounts {
	return basicAmountsOf(&n.capacity).plus(basicAmountsOf(&n.taken), -1)
}

// ledgerProfile returns what the node has free over time if only its running jobs are counted.
func (n *node) ledgerProfile() freeProfile {
	if n.profile != nil {
		return n.profile
	}
	// This is asked of every node, and few nodes need their claims afterwards, so the claims are not stored.
	running := n.running
	if n.load != nil {
		running = n.load()
	}
	// Each point first holds what is freed at its time, and then the running sum.
	profile := make(freeProfile, 1, len(running)/2+1)
	profile[0].free = n.freeNow()
	for i := range running {
		freed := basicAmountsOf(&running[i].amounts)
		last := &profile[len(profile)-1]
		if last.at == running[i].End {
			last.free = last.free.plus(freed, 1)
		} else {
			profile = append(profile, freePoint{running[i].End, freed})
		}
	}
	slices.SortFunc(profile, compareFreePoints)
	for i := 1; i < len(profile); i++ {
		profile[i].free = profile[i].free.plus(profile[i-1].free, 1)
	}
	n.profile = profile
	n.nextRelease = forever
	if len(profile) > 1 {
		n.nextRelease = profile[1].at
	}
	return profile
}

// mayHave returns false only if the node certainly lacks some of need at the query's start.
func (n *node) mayHave(q *query, need basicAmounts) bool {
	switch {
	case n.unmeasured || q.noWalltimeEnd != 0 || q.hasVictims():
		return true
	case q.Start > n.now && q.Start < n.nextRelease:
		return n.freeNow().covers(need)
	case q.Start > n.now:
		profile := n.ledgerProfile()
		for len(profile) > 1 && profile[1].at <= q.Start {
			profile = profile[1:]
		}
		return profile[0].free.covers(need)
	}
	free := n.freeNow()
	if n.lastStartStep < q.step {
		free.cores -= n.startedCores
	}
	return free.covers(need)
}

// plannedProfile returns the most that the node could have free for a job over time. It counts the running jobs, and
// the starts and backfill reservations of this pass.
func (n *node) plannedProfile(q *query) freeProfile {
	changes := freeProfile{{0, n.freeNow()}}
	for _, running := range n.runningClaims() {
		changes = append(changes, freePoint{running.End, basicAmountsOf(&running.amounts)})
	}
	for i := range n.planned {
		planned := &n.planned[i]
		if planned.loan != nil || !q.respects(planned) {
			continue
		}
		taken := basicAmountsOf(&planned.amounts)
		if planned.exclusive || n.isTakenWholeBy(&q.spec.Request) {
			taken.cores = n.capacity.Cores
		}
		changes = append(changes, freePoint{planned.Start, taken.times(-1)}, freePoint{planned.End, taken})
	}
	slices.SortFunc(changes, compareFreePoints)
	// Turn the changes into running sums, in place, with one point for each time.
	profile := changes[:1]
	for _, point := range changes[1:] {
		last := &profile[len(profile)-1]
		point.free = point.free.plus(last.free, 1)
		if point.at == last.at {
			*last = point
		} else {
			profile = append(profile, point)
		}
	}
	return profile
}

// shortUntil finds the first point in a window at which need is not free, and returns the time of the next point. It
// returns zero if need is free throughout the window.
func (p freeProfile) shortUntil(w model.Window, need basicAmounts) model.Time {
	first := sort.Search(len(p), func(i int) bool { return p[i].at > w.Start }) - 1
	for i := first; i < len(p) && p[i].at < w.End; i++ {
		if p[i].free.covers(need) {
			continue
		}
		if i+1 == len(p) {
			return forever
		}
		return p[i+1].at
	}
	return 0
}

// startLowerBound returns a time before which the nodes have no room for a job. Usually the job fits at that very time.
//
// It takes each chunk by itself. For every node it notes when the node first has room for one piece of the chunk, when
// for two, and so on. The bound is the time at which those add up to the chunk's count.
func (c *cluster) startLowerBound(q *query) (bound model.Time) {
	if c.reservation != nil || q.hasVictims() {
		return 0
	}
	request := &q.spec.Request
	for i := range request.Chunks {
		chunk := &request.Chunks[i]
		b := chunkBound{chunk: chunk, maxPerNode: request.MaxPerNode(chunk), enoughAt: latestStart + 1}
		for j := range c.nodes {
			if n := &c.nodes[j]; len(n.planned) == 0 || len(n.reserved) > 0 {
				c.addGainsFromLedger(&b, n, q)
			}
		}
		b.tighten()
		// Nodes with planned claims cost more to examine, so they come when the time to beat is known.
		for j := range c.nodes {
			if n := &c.nodes[j]; len(n.planned) > 0 && len(n.reserved) == 0 {
				c.addGainsFromTimeline(&b, n, q)
			}
		}
		b.tighten()
		bound = max(bound, b.enoughAt)
	}
	return bound
}

// gain says that some node first has room for some more pieces at some time.
type gain struct {
	at     model.Time
	pieces int64
}

// chunkBound finds how soon the nodes together could have room for all the pieces of a chunk.
type chunkBound struct {
	chunk      *resource.Chunk
	maxPerNode int64
	gains      []gain
	// enoughAt is the earliest time found so far at which the gains add up to the chunk's count.
	enoughAt model.Time
	// tightenAt is the number of gains at which tighten is next called.
	tightenAt int
}

func (b *chunkBound) add(at model.Time, pieces int64) {
	b.gains = append(b.gains, gain{at, pieces})
	if len(b.gains) >= b.tightenAt {
		b.tighten()
	}
}

// tighten updates enoughAt, and drops the gains that come after it.
func (b *chunkBound) tighten() {
	slices.SortFunc(b.gains, func(x, y gain) int { return cmp.Compare(x.at, y.at) })
	var pieces int64
	for i, g := range b.gains {
		pieces += g.pieces
		if pieces >= b.chunk.Count {
			b.enoughAt = g.at
			b.gains = b.gains[:i+1]
			break
		}
	}
	b.tightenAt = 2 * len(b.gains)
}

// suitsChunk reports whether a node is eligible for a job and has the features that a chunk asks for.
func (c *cluster) suitsChunk(n *node, q *query, chunk *resource.Chunk) bool {
	_, lacks := n.MissingRequirement(chunk)
	return !lacks && c.isEligible(n, q)
}

// addGainsFromLedger adds a node's gains, counting only its running jobs.
func (c *cluster) addGainsFromLedger(b *chunkBound, n *node, q *query) {
	each := basicAmountsOf(&b.chunk.Each)
	if n.nextRelease >= b.enoughAt && !n.freeNow().covers(each) {
		return
	}
	counted := int64(0)
	need := each
	for _, point := range n.ledgerProfile() {
		switch {
		case point.at >= b.enoughAt || counted == b.maxPerNode:
			return
		case !point.free.covers(need):
			continue
		case counted == 0 && !c.suitsChunk(n, q, b.chunk):
			return
		}
		room, _ := each.bundle().FitsIn(point.free.bundle())
		room = min(room, b.maxPerNode)
		b.add(point.at, room-counted)
		counted = room
		need = each.times(room + 1)
	}
}

// addGainsFromTimeline adds a node's gains, counting all of its claims over the job's whole walltime.
func (c *cluster) addGainsFromTimeline(b *chunkBound, n *node, q *query) {
	if !c.suitsChunk(n, q, b.chunk) {
		return
	}
	times := []model.Time{q.Start}
	for other := range n.claims(model.Window{}) {
		if other.End > q.Start && other.End < b.enoughAt && q.respects(other) {
			times = append(times, other.End)
		}
	}
	slices.Sort(times)
	profile := n.plannedProfile(q)
	counted := int64(0)
	blockedUntil := model.Time(0)
	for _, at := range slices.Compact(times) {
		if counted == b.maxPerNode || at >= b.enoughAt {
			return
		}
		if at < blockedUntil {
			continue
		}
		later := c.moveQuery(q, at)
		blockedUntil = profile.shortUntil(later.Window, basicAmountsOf(&b.chunk.Each).times(counted+1))
		if blockedUntil != 0 {
			continue
		}
		o := n.offer(later)
		if room := min(o.room(b.chunk, o.free), b.maxPerNode); room > counted {
			b.add(at, room-counted)
			counted = room
		}
	}
}
