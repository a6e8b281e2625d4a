package state

import (
	"cmp"
	"hash/maphash"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
)

// scopeKey is a scope with its hash, which makes most comparisons quick. The hash differs between heads, so nothing
// may depend on the order.
type scopeKey struct {
	hash uint64
	Scope
}

func (k scopeKey) compare(other scopeKey) int {
	if k.hash != other.hash || k.Scope == other.Scope {
		return cmp.Compare(k.hash, other.hash)
	}
	return cmp.Or(k.Entity.Compare(other.Entity), strings.Compare(k.Queue, other.Queue))
}

var scopeSeed = maphash.MakeSeed()

func (s Scope) key() scopeKey { return scopeKey{maphash.Comparable(scopeSeed, s), s} }

// scopeUsage is the totals of a scope's jobs, which limits are compared with.
type scopeUsage struct {
	running, pending model.JobTotals
	// surplus is what the running jobs keep beyond what they were granted.
	surplus resource.Bundle
}

func (usage scopeUsage) plus(other scopeUsage, times int64) scopeUsage {
	return scopeUsage{
		running: usage.running.Plus(other.running, times),
		pending: usage.pending.Plus(other.pending, times),
		surplus: usage.surplus.Plus(other.surplus, times),
	}
}

func (usage scopeUsage) equal(other scopeUsage) bool {
	return usage.running.Equal(other.running) && usage.pending.Equal(other.pending) &&
		usage.surplus.Equal(other.surplus)
}

func (usage scopeUsage) totalsOf(counted model.CountedJobs) model.JobTotals {
	switch counted {
	case model.RunningJobs:
		return usage.running
	case model.PendingJobs:
		return usage.pending
	}
	return usage.running.Plus(usage.pending, 1)
}

// Surplus returns what a run keeps from other jobs beyond what it was granted, such as the rest of an exclusive
// node. A suspended run has no surplus, because others may share its nodes.
func Surplus(job *model.Job) (surplus resource.Bundle) {
	if job.Suspension.Since != 0 {
		return surplus
	}
	for _, part := range job.NodeResources {
		if part.WholeNode != nil {
			surplus = surplus.Plus(*part.WholeNode, 1).Plus(part.Amounts, -1)
		}
	}
	return surplus
}

// usageOf returns what one job's record adds to each of its scopes.
func usageOf(job *model.Job) (usage scopeUsage) {
	switch {
	case job.Phase == model.PhaseDone:
	case job.Phase != model.PhasePending:
		usage.running = job.Spec.OccupiedTotals(job.NodeResources)
		usage.surplus = Surplus(job)
	case job.Array != nil:
		usage.pending = usage.pending.Plus(job.Spec.PendingTotals(), int64(job.Array.Pending.Len()))
	default:
		usage.pending = job.Spec.PendingTotals()
	}
	return usage
}

// updateScopeUsage replaces the old version of a job with the new one in the totals of its scopes. Either may be
// nil.
func (x *indexes) updateScopeUsage(old, job *model.Job) {
	switch {
	case old != nil && job != nil && old.Spec.SameEntities(job.Spec):
		x.addUsage(job.Spec, usageOf(job).plus(usageOf(old), -1))
	case old != nil:
		x.addUsage(old.Spec, scopeUsage{}.plus(usageOf(old), -1))
		x.updateScopeUsage(nil, job)
	case job != nil:
		x.addUsage(job.Spec, usageOf(job))
	}
}

// usageDelta is the combined change from consecutive jobs of a batch that are in the same scopes as spec.
type usageDelta struct {
	spec   *model.Spec
	change scopeUsage
}

// addUsage adds a change to all the scopes of a job. During a batch it may leave the change in batchDelta.
func (x *indexes) addUsage(spec *model.Spec, change scopeUsage) {
	if x.batchDelta == nil {
		x.addUsageNow(spec, change)
		return
	}
	if x.batchDelta.spec != nil && !x.batchDelta.spec.SameEntities(spec) {
		x.flushBatchDelta()
	}
	*x.batchDelta = usageDelta{spec, x.batchDelta.change.plus(change, 1)}
}

// flushBatchDelta adds the change in batchDelta, if there is one, to its scopes.
func (x *indexes) flushBatchDelta() {
	if x.batchDelta != nil {
		x.addUsageNow(x.batchDelta.spec, x.batchDelta.change)
		*x.batchDelta = usageDelta{}
	}
}

func (x *indexes) addUsageNow(spec *model.Spec, change scopeUsage) {
	if change.equal(scopeUsage{}) {
		return
	}
	for entity := range spec.Entities() {
		for _, scope := range [...]scopeKey{Scope{"", entity}.key(), Scope{spec.Queue, entity}.key()} {
			sum := model.WithDefault(scopeUsage{}, x.scopeUsages.Get(scope)).plus(change, 1)
			if sum.equal(scopeUsage{}) {
				x.scopeUsages.Delete(scope)
			} else {
				x.scopeUsages.Set(scope, new(sum))
			}
		}
	}
}

// usageIn returns the totals of a scope.
func (x *indexes) usageIn(scope Scope) scopeUsage {
	x.flushBatchDelta()
	return model.WithDefault(scopeUsage{}, x.scopeUsages.Get(scope.key()))
}
