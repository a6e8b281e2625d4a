package sched

import (
	"sync"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
)

// feasibility says whether a job could start once all other jobs have ended.
type feasibility int

const (
	feasible feasibility = iota
	// needsNodesBack means that the job could start only if nodes that are down or offline came back.
	needsNodesBack
	infeasible
)

// feasibility judges a job against its limits, the calendar and the idle cluster. The last is done once for each
// request shape.
func (p *pass) feasibility(spec *model.Spec) feasibility {
	_, exceeded := p.limitExceededAlone(spec)
	if exceeded || p.loadExceededAlone(spec) != nil || p.hasNoTime(spec) {
		return infeasible
	}
	result, cached := p.feasibilities[spec.RequestShape]
	if !cached {
		result, cached = p.previousFeasibility[spec.RequestShape]
	}
	if !cached && p.cluster(spec.Queue, idleView).whyInfeasible(spec) != nil {
		result = needsNodesBack
		if p.cluster(spec.Queue, idleAllUpView).whyInfeasible(spec) != nil {
			result = infeasible
		}
	}
	p.feasibilities[spec.RequestShape] = result
	return result
}

// limitExceededAlone finds a hard limit that a job would exceed even if nothing else ran.
func (p *pass) limitExceededAlone(spec *model.Spec) (state.Quota, bool) {
	for _, quota := range p.hardLimits(spec) {
		if quota.Exceeded(model.JobTotals{}, p.footprint(spec)) {
			return quota, true
		}
	}
	return state.Quota{}, false
}

// WhyNeverAllowed says why max_run_ps, max_run_pe or the calendar will never let a job start. It is empty if they may.
// It counts only what the job has requested, and reads none of the running jobs.
func WhyNeverAllowed(in Inputs, spec *model.Spec) string {
	hasLoadLimit := in.hasLoadLimit(spec.Queue)
	if !hasLoadLimit && !in.Policy.Calendar.IsSet() {
		return ""
	}
	p := newPools(new(in))
	if hasLoadLimit {
		p.loads = in.idleLoads()
		p.footprintOf = requested
		if o := p.loadExceededAlone(spec); o != nil {
			return o.text()
		}
	}
	if !p.hasNoTime(spec) {
		return ""
	}
	// A queue for which no time is scheduled yet is only paused.
	if o := p.whyNoTime(spec); o.kind == model.NeverFits {
		return o.text()
	}
	return ""
}

// whyInfeasible says why a job does not fit an idle view. It returns nil unless that is certain.
func (c *cluster) whyInfeasible(spec *model.Spec) *obstacle {
	q := c.newQuery(model.JobID{}, spec, 1)
	var first *obstacle
	report := func(o obstacle) {
		if first == nil {
			first = &o
		}
	}
	c.checkPools(q, requested(spec), report)
	if first != nil {
		return first
	}
	if placements := c.place(q, nil); placements != nil {
		if c.placeWithinLimits(q, placements) == nil {
			c.checkCharges(q, placements, report)
		}
		return first
	}
	// Different chunks that may share nodes are packed greedily, so a failure to place them proves nothing by itself.
	placementIsExact := spec.Request.Arrangement != resource.Free || len(spec.Request.Chunks) == 1
	if placementIsExact || c.firstShortChunk(q) != nil || c.describeTotalShortage(q) != "" {
		return new(c.nodeShortage(q))
	}
	return nil
}

// FeasibilityCache keeps the idle cluster from one call of Impossible to the next. It is safe for concurrent use.
// Its zero value is ready to use, and a nil pointer works without caching.
type FeasibilityCache struct {
	mu      sync.Mutex
	key     cacheKey
	cluster *cluster
}

// Impossible reports whether a job could not start even if every node were up and idle, and if so, why.
func (f *FeasibilityCache) Impossible(in Inputs, spec *model.Spec) (why string, never bool) {
	// Refuse nothing while the first nodes have yet to join.
	if in.State.Nodes.Len() == 0 {
		return "", false
	}
	// The nodes of an advance reservation are not cached.
	if f == nil || in.State.ReservationOf(spec.Queue) != nil {
		f = new(FeasibilityCache)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	key := cacheKey{Revisions: in.State.Revisions, policy: in.Policy}
	if key != f.key {
		p := newPass(in)
		p.cachedClusters = map[view]*cluster{}
		if key.policy == f.key.policy {
			p.cachedClusters[idleAllUpView] = f.cluster
		}
		f.key = key
		f.cluster = p.cluster(spec.Queue, idleAllUpView)
	}
	f.cluster.pools = newPools(&in)
	// The cache must not keep this state from being collected.
	defer func() { f.cluster.pools = nil }()
	if o := f.cluster.whyInfeasible(spec); o != nil {
		return o.text(), true
	}
	return "", false
}
