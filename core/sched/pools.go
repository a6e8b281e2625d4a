package sched

import (
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
)

// jobCount is a made-up resource that lets a timeline count jobs. No real resource can have this name.
const jobCount = "#jobs"

func totalsToBundle(t model.JobTotals) resource.Bundle { return t.Amounts.With(jobCount, t.Jobs) }

func bundleToTotals(b resource.Bundle) model.JobTotals {
	return model.JobTotals{Jobs: b.Get(jobCount), Amounts: b}
}

// pools holds the timelines of pools and limits, which all clusters of a pass share. A pool is the resources_available
// of a queue or of the server.
type pools struct {
	*Inputs
	// timelines are made when a job first needs them. A scope with no party is a pool, and any other is a limit.
	timelines map[state.Scope]*timeline
	// decisions has every start and backfill reservation of this pass, for the timelines that are made later.
	decisions []decision
	// spending has the decisions that take credits from each account's budget.
	spending map[string][]spending
	// starts has every start that the pass has decided, for now or for later.
	starts map[model.JobID]plannedStart
	// idle has the jobs that count against each limit on idle jobs. idleSteps has the step that counted each job.
	idle      map[state.Scope][]idleJob
	idleSteps map[model.JobID]int
	// calendar and loads are made when a job first needs them.
	calendar *calendar
	loads    *loads
	// footprintOf is pass.footprint. It may be nil for an idle view, which applies no limits.
	footprintOf func(*model.Spec) model.JobTotals
	// leastKeptBy is pass.leastKept, and may be nil likewise.
	leastKeptBy func(*model.Spec) model.JobTotals
}

func newPools(in *Inputs) *pools { return &pools{Inputs: in, timelines: map[state.Scope]*timeline{}} }

// decision is the claim of a start or a backfill reservation, with what it counts for in pools and in limits.
type decision struct {
	claim
	inPools, inLimits resource.Bundle
}

// claimOn returns the decision's claim on one pool or limit.
func (d decision) claimOn(scope state.Scope) claim {
	d.amounts = d.inLimits
	if scope.Entity.Kind == "" {
		d.amounts = d.inPools
	}
	return d.claim
}

// addDecision adds a claim to every pool and limit that covers its job.
func (p *pools) addDecision(d decision) {
	p.decisions = append(p.decisions, d)
	if len(p.timelines) == 0 {
		return
	}
	for _, party := range slices.AppendSeq([]model.Entity{{}}, d.spec.Entities()) {
		for _, queue := range [...]string{"", d.spec.Queue} {
			scope := state.Scope{Queue: queue, Entity: party}
			if t := p.timelines[scope]; t != nil {
				t.planned = append(t.planned, d.claimOn(scope))
			}
		}
	}
}

// newTimeline makes and stores the timeline of a scope, with the claims that the pass has decided so far.
func (p *pools) newTimeline(scope state.Scope) *timeline {
	t := &timeline{now: p.Now}
	for _, d := range p.decisions {
		if scope.Covers(d.spec) {
			t.planned = append(t.planned, d.claimOn(scope))
		}
	}
	p.timelines[scope] = t
	return t
}

// poolTimeline returns the timeline of a queue's pool, or of the server's if the name is empty.
func (p *pools) poolTimeline(queue string) *timeline {
	scope := state.Scope{Queue: queue}
	if t := p.timelines[scope]; t != nil {
		return t
	}
	t := p.newTimeline(scope)
	t.taken = p.State.Taken(queue)
	t.load = func() []claim { return p.poolClaims(queue) }
	if queue != "" {
		for r := range p.State.ReservedIn(scope) {
			t.reserved = append(t.reserved, newReservedClaims(r, r.OccupiedTotals().Amounts, resource.Bundle{}))
		}
		return t
	}
	for r := range p.State.Reservations.Values() {
		if r.Request != nil {
			t.reserved = append(t.reserved, newReservedClaims(r, r.Total(), p.State.Taken(r.ID)))
		}
	}
	return t
}

// limitTimeline returns the timeline of the jobs that a limit counts.
func (p *pools) limitTimeline(quota state.Quota) *timeline {
	if t := p.timelines[quota.Scope]; t != nil {
		return t
	}
	return p.newLimitTimeline(quota)
}

func (p *pools) newLimitTimeline(quota state.Quota) *timeline {
	t := p.newTimeline(quota.Scope)
	t.taken = totalsToBundle(p.State.Used(quota))
	t.load = func() []claim { return p.limitClaims(quota.Scope) }
	for r, used := range p.State.ReservedIn(quota.Scope) {
		t.reserved = append(t.reserved, newReservedClaims(r, totalsToBundle(r.OccupiedTotals()), totalsToBundle(used)))
	}
	return t
}

// hardLimits lists the hard limits on running jobs that apply to a job.
func (p *pools) hardLimits(spec *model.Spec) []state.Quota { return p.runLimits(spec, false) }

// softLimits lists the soft limits on running jobs that apply to a job.
func (p *pools) softLimits(spec *model.Spec) []state.Quota { return p.runLimits(spec, true) }

func (p *pools) runLimits(spec *model.Spec, soft bool) (quotas []state.Quota) {
	for quota := range p.State.Quotas(spec) {
		if quota.AppliesTo == model.RunningJobs && quota.Soft == soft {
			quotas = append(quotas, quota)
		}
	}
	return quotas
}

// poolNames lists the pools that apply to a job: its queue's and the server's (""), if they set resources_available.
func (p *pools) poolNames(q *query) []string {
	names := []string{q.spec.Queue, ""}
	if q.forReservation {
		names = names[1:]
	}
	return slices.DeleteFunc(names, func(queue string) bool { return len(p.State.Policy(queue).Available) == 0 })
}

// timelinesOf lists the timelines of every pool and hard limit that applies to a job.
func (p *pools) timelinesOf(q *query) (timelines []*timeline) {
	for _, queue := range p.poolNames(q) {
		timelines = append(timelines, p.poolTimeline(queue))
	}
	for _, quota := range p.hardLimits(q.spec) {
		timelines = append(timelines, p.limitTimeline(quota))
	}
	return timelines
}

// exceededSoftLimit finds a soft limit that the job would exceed. It counts the running jobs, the open advance
// reservations and every job that got a start in an earlier step, whenever that start is.
func (p *pools) exceededSoftLimit(q *query) (state.Quota, bool) {
	for _, quota := range p.softLimits(q.spec) {
		t := p.limitTimeline(quota)
		used := t.taken
		for i := range t.planned {
			if q.respects(&t.planned[i]) {
				used = used.Plus(t.planned[i].amounts, 1)
			}
		}
		for i := range t.reserved {
			if r := &t.reserved[i]; r.reservation.Open && q.respects(&r.claim) {
				used = used.Plus(excess(r.amounts, r.used), 1)
			}
		}
		if quota.Exceeded(bundleToTotals(used), p.footprintOf(q.spec)) {
			return quota, true
		}
	}
	return p.exceededSoftLoadLimit(q)
}
