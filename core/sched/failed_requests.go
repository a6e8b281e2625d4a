package sched

import (
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
)

// simpleRequest is a request for some equal pieces, starting now.
type simpleRequest struct {
	// basicAmounts and other are the size of one piece.
	basicAmounts
	other       []resource.Amount
	count       int64
	arrangement resource.Arrangement
	end         model.Time
	step        int
}

// simpleRequestOf describes a query that has only one chunk.
func simpleRequestOf(q *query) simpleRequest {
	chunk := &q.spec.Request.Chunks[0]
	return simpleRequest{
		basicAmounts: basicAmountsOf(&chunk.Each),
		other:        chunk.Each.Other,
		count:        chunk.Count,
		arrangement:  q.spec.Request.Arrangement,
		end:          q.End,
		step:         q.step,
	}
}

// failedRequests lists the requests of one requestGroup that have found no room. Room only shrinks during a pass, so
// no request that is at least as large as one of them will find any.
type failedRequests []simpleRequest

// ruleOut reports whether a request is certain to fail.
func (f failedRequests) ruleOut(r *simpleRequest) bool {
	for i := range f {
		failed := &f[i]
		if r.end < failed.end || r.cores < failed.cores || r.mem < failed.mem || r.gpus < failed.gpus {
			continue
		}
		// If not even one piece fitted, the count and the arrangement do not matter.
		asManyPieces := failed.count == 1 || r.count >= failed.count && r.arrangement == failed.arrangement
		if r.step >= failed.step && asManyPieces && r.needsAtLeast(failed.other) {
			return true
		}
	}
	return false
}

// needsAtLeast reports whether each piece needs at least the given amounts of the other resources.
func (r *simpleRequest) needsAtLeast(amounts []resource.Amount) bool {
	needed := resource.Bundle{Other: r.other}
	return !slices.ContainsFunc(amounts, func(a resource.Amount) bool { return needed.Get(a.Name) < a.N })
}

// requestGroup is equal for simple requests that may use the same nodes in the same way, and so differ only in size.
type requestGroup struct {
	queue, labels       string
	nodeHooks           *NodeHookResult
	exclusive, allCores bool
	// hasLookahead is true for jobs with no walltime. They fit beside distant reservations where a long job does not.
	hasLookahead bool
}

// failedRequestsLike returns the list of failures with which a query can be compared, or nil if there is no such list.
func (c *cluster) failedRequestsLike(q *query) *failedRequests {
	if c.isIdleView || c.dependsOnOwner || q.Start != c.Now || !q.isSimple() || c.nodeSets(q) != nil {
		return nil
	}
	if c.avoiding[q.spec.LikeJobs()] || c.hasHungHome[q.spec.Owner] {
		return nil
	}
	request := &q.spec.Request
	group := requestGroup{
		queue:        q.spec.Queue,
		labels:       strings.Join(request.Chunks[0].Labels, "\x00"),
		nodeHooks:    q.nodeHooks,
		exclusive:    request.Exclusive,
		allCores:     request.AllCores,
		hasLookahead: q.lookaheadEnd != 0 && c.State.Reservations.Len() > 0,
	}
	if c.failed == nil {
		c.failed = map[requestGroup]*failedRequests{}
	}
	if c.failed[group] == nil {
		c.failed[group] = new(failedRequests)
	}
	return c.failed[group]
}

// isSimple reports whether a simpleRequest and a requestGroup together say all that matters about a query.
func (q *query) isSimple() bool {
	if q.forced || q.forReservation || q.ignoreTelemetry || q.ignoreOwnStart || q.hosts != nil || q.hasVictims() {
		return false
	}
	r := &q.spec.Request
	return len(r.Chunks) == 1 && len(r.Chunks[0].Constraints) == 0 && !r.SingleUser && r.Group == "" && r.NodeLimit <= 0
}
