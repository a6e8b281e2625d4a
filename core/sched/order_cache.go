package sched

import (
	"cmp"
	"container/heap"
	"slices"

	"purser/core/model"
)

// minCachedOrder is how many candidates a pass must have skipped before it pays to cache their order.
const minCachedOrder = 200

// orderCache holds the candidates that a full pass skipped, in priority order. For some seconds, later passes reuse
// their priorities, and consider only those that may find room or get a backfill reservation.
type orderCache struct {
	// rankedAt is the time of the full pass. The cache must not be used from expires on.
	rankedAt, expires model.Time
	// recheck is Plan.Recheck of the full pass.
	recheck    model.Time
	candidates []cachedCandidate
	// indexOf maps the first job of a shape to its index in candidates, or to notScheduled.
	indexOf map[*model.Job]int
	// byOwner has the indexes of each user's candidates.
	byOwner map[string][]int
	// passes counts the passes that have used the cache.
	passes int
	// reranked counts how often those passes have found candidates out of order.
	reranked int

	// These let a new job be ranked on the same terms as the cached ones.
	shareTree    *shareTree
	targetUsage  *targetUsage
	longestWaits map[int64]model.Time
	recentTurns  map[string]model.QueuePosition
}

// notScheduled marks a shape that is infeasible, or whose queue is not scheduled.
const notScheduled = -1

// cachedCandidate is a candidate, with what is needed to tell quickly that it still cannot start.
type cachedCandidate struct {
	candidate
	backfillScope string
	backfillDepth int
	cores         int64
	// request is set only if failed is not nil.
	request simpleRequest
	failed  *failedRequests
	// lastSeen is the last of the cache's passes in which the job was still the first of its shape.
	lastSeen int
}

// newOrderCache caches the order after a full pass. It returns nil if few candidates were skipped, or if hooks or
// preemption could change the order at any moment.
func (p *pass) newOrderCache() *orderCache {
	if len(p.skipped) < minCachedOrder || !p.plan.Complete || p.HookResults != nil || len(p.Policy.PreemptOrder) > 0 {
		return nil
	}
	// Only a pass that considers every job can tell which ones wait at a limit.
	if p.limitsAffectWaits() {
		return nil
	}
	cache := &orderCache{
		rankedAt:     p.Now,
		expires:      min(cmp.Or(p.plan.Recheck, forever), p.Now.Plus(recheckSeconds)),
		recheck:      p.plan.Recheck,
		candidates:   make([]cachedCandidate, 0, len(p.skipped)),
		indexOf:      map[*model.Job]int{},
		byOwner:      map[string][]int{},
		shareTree:    p.shareTree,
		targetUsage:  p.targetUsage,
		longestWaits: p.longestWaits,
		recentTurns:  p.recentTurns(),
	}
	if p.plan.Recheck == 0 && !p.hasTiers {
		cache.expires = forever
	}
	// A job may have been skipped before its owner had a turn.
	p.reranked = 0
	for _, skipped := range p.skipped {
		p.rerank(skipped)
	}
	if p.reranked > 0 {
		slices.SortFunc(p.skipped, compareCandidates)
	}
	for _, skipped := range p.skipped {
		p.cacheCandidate(cache, skipped)
	}
	scheduled := make(map[string]bool, len(p.shapes))
	for _, shape := range p.shapes {
		scheduled[shape] = !p.infeasibleShapes[shape]
	}
	for head := range p.State.Shapes() {
		if !scheduled[head.Spec.Shape] {
			cache.indexOf[head] = notScheduled
		}
	}
	return cache
}

// cacheCandidate appends a candidate to the cache. Jobs in an advance reservation or over a soft limit are left out,
// so every pass ranks them afresh.
func (p *pass) cacheCandidate(cache *orderCache, skipped *candidate) {
	spec := skipped.job.Spec
	c := p.cluster(spec.Queue, currentView)
	if c.reservation != nil || skipped.OverSoft {
		return
	}
	q := c.newQuery(skipped.id(), spec, p.step)
	cached := cachedCandidate{
		candidate: *skipped,
		cores:     spec.Request.Total().Cores,
		failed:    c.failedRequestsLike(q),
	}
	cached.backfillScope, cached.backfillDepth = p.backfillScopeOf(spec)
	if cached.failed != nil {
		cached.request = simpleRequestOf(q)
	}
	index := len(cache.candidates)
	cache.candidates = append(cache.candidates, cached)
	cache.indexOf[skipped.job] = index
	cache.byOwner[spec.Owner] = append(cache.byOwner[spec.Owner], index)
}

// runFromCache makes the pass, ranking only the shapes whose first job is new or changed, and merging the cached
// candidates in among them. If too much has changed, it decides nothing and returns false.
func (p *pass) runFromCache(cache *orderCache) bool {
	var changed []*model.Job
	cache.passes++
	for head := range p.State.Shapes() {
		if index, cached := cache.indexOf[head]; !cached {
			changed = append(changed, head)
		} else if index != notScheduled {
			cache.candidates[index].lastSeen = cache.passes
		}
	}
	if len(changed) > len(cache.candidates)/4 || cache.reranked > len(cache.candidates) {
		return false
	}
	p.orderCache = cache
	p.rankedAt = cache.rankedAt
	p.shareTree = cache.shareTree
	p.targetUsage = cache.targetUsage
	p.longestWaits = cache.longestWaits
	p.plan.Recheck = cache.recheck
	p.addShapes(changed)

	c := p.cluster("", currentView)
	remaining := cache.candidates
	// lastFull is the last candidate whose scope had all its backfill reservations. It spares most map look-ups.
	var lastFull *cachedCandidate
	p.considerAll(func() {
		for len(remaining) > 0 && (len(p.candidates) == 0 || remaining[0].compare(&p.candidates[0].rank) < 0) {
			cached := &remaining[0]
			remaining = remaining[1:]
			scopeIsFull := lastFull != nil && cached.backfillScope == lastFull.backfillScope
			if !scopeIsFull && p.backfillCounts[cached.backfillScope] >= max(cached.backfillDepth, 1) {
				lastFull = cached
				scopeIsFull = true
			}
			if cached.lastSeen != cache.passes || scopeIsFull && !c.mayStart(cached, p.step) {
				continue
			}
			next := cached.candidate
			if next.job.Array != nil {
				next.members = next.job.Array.Startable()
			}
			heap.Push(&p.candidates, &next)
		}
	})
	cache.reranked += p.reranked
	return true
}

// appendHeads appends those of a user's cached jobs that are still the first of their shapes.
func (cache *orderCache) appendHeads(heads []*model.Job, user string) []*model.Job {
	for _, index := range cache.byOwner[user] {
		if cached := &cache.candidates[index]; cached.lastSeen == cache.passes {
			heads = append(heads, cached.job)
		}
	}
	return heads
}

// mayStart returns false only if a cached candidate certainly cannot start now.
func (c *cluster) mayStart(cached *cachedCandidate, step int) bool {
	if cached.cores > c.idleCores {
		return false
	}
	cached.request.end = c.expectedEnd(cached.job.Spec, c.Now)
	cached.request.step = step
	return c.dependsOnOwner || cached.failed == nil || !cached.failed.ruleOut(&cached.request)
}
