package sched

import (
	"slices"

	"purser/core/ledger"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

// jobCount lets a track count jobs beside their resources. No resource can have this name.
const jobCount = "#jobs"

func withCount(t model.Tally) resource.Bundle { return t.Amounts.With(jobCount, t.Jobs) }

func tallyOf(b resource.Bundle) model.Tally { return model.Tally{Jobs: b.Get(jobCount), Amounts: b} }

// pools is the timelines that are not of nodes. Each is made when a job first
// meets it. A scope with no party is the resources_available of a queue or of
// the server; the others are for limits.
type pools struct {
	*Inputs
	tracks map[state.Scope]*track
	// decided has each start and each promise of this pass.
	decided []decision
	// footprint is the pass's. A bare cluster applies no limits, and may have none.
	footprint func(*model.Spec) model.Tally
}

// decision is a start or a promise, with what it counts for in a pool and in a limit.
type decision struct {
	claim
	pooled, kept resource.Bundle
}

func (d decision) claimOn(scope state.Scope) claim {
	d.amounts = d.kept
	if scope.Party.Kind == "" {
		d.amounts = d.pooled
	}
	return d.claim
}

func (p *pools) track(scope state.Scope, start func(*track)) *track {
	if p.tracks[scope] == nil {
		t := &track{now: p.Now}
		start(t)
		for _, d := range p.decided {
			if scope.Covers(d.spec) {
				t.planned = append(t.planned, d.claimOn(scope))
			}
		}
		p.tracks[scope] = t
	}
	return p.tracks[scope]
}

func (p *pools) pool(queue string) *track {
	return p.track(state.Scope{Queue: queue}, func(t *track) {
		t.taken, t.load = p.State.Taken(queue), func() []claim { return p.poolClaims(queue) }
		if queue != "" {
			for r := range p.State.ReservedIn(state.Scope{Queue: queue}) {
				t.series = append(t.series, seriesOf(r, r.Kept().Amounts, resource.Bundle{}))
			}
			return
		}
		for r := range p.State.Reservations.Values() {
			if r.Request != nil {
				t.series = append(t.series, seriesOf(r, r.Total(), p.State.Taken(r.ID)))
			}
		}
	})
}

func (p *pools) limit(quota state.Quota) *track {
	return p.track(quota.Scope, func(t *track) {
		t.taken = withCount(p.State.Used(quota))
		for r, inside := range p.State.ReservedIn(quota.Scope) {
			t.series = append(t.series, seriesOf(r, withCount(r.Kept()), withCount(inside)))
		}
		t.load = func() (claims []claim) {
			for a := range p.State.Ledger.Allocations() {
				if job := p.State.Jobs.Get(a.Run.Job); a.Status != ledger.Fenced && quota.Scope.Covers(job.Spec) {
					claims = append(claims, claim{Window: model.Window{End: p.runEnd(job, a.Status, true)}, job: job.ID, spec: job.Spec,
						amounts: withCount(job.Spec.Kept(job.Shares)), passive: true})
				}
			}
			return claims
		}
	})
}

// quotas lists the hard or the soft limits on a job's running.
func (p *pools) quotas(spec *model.Spec, soft bool) (quotas []state.Quota) {
	for quota := range p.State.Quotas(spec) {
		if quota.Census == model.RunningJobs && quota.Soft == soft {
			quotas = append(quotas, quota)
		}
	}
	return quotas
}

// poolNames is a job's queue and the server, where they offer anything.
func (p *pools) poolNames(q *query) []string {
	names := []string{q.spec.Queue, ""}
	if q.reserving {
		names = names[1:]
	}
	return slices.DeleteFunc(names, func(queue string) bool { return len(p.State.Policy(queue).Available) == 0 })
}

// tracksOf lists every pool and hard limit that a job meets.
func (p *pools) tracksOf(q *query) (tracks []*track) {
	for _, queue := range p.poolNames(q) {
		tracks = append(tracks, p.pool(queue))
	}
	for _, quota := range p.quotas(q.spec, false) {
		tracks = append(tracks, p.limit(quota))
	}
	return tracks
}

// overSoft finds a soft limit that the job would pass, beside all that run or have a place ahead of it.
func (p *pools) overSoft(q *query) (state.Quota, bool) {
	for _, quota := range p.quotas(q.spec, true) {
		t := p.limit(quota)
		used := t.taken
		for i := range t.planned {
			if q.heeds(&t.planned[i]) {
				used = used.Plus(t.planned[i].amounts, 1)
			}
		}
		for i := range t.series {
			if s := &t.series[i]; s.reservation.Open && q.heeds(&s.claim) {
				used = used.Plus(resource.Bundle{}.Max(s.amounts.Plus(s.used, -1)), 1)
			}
		}
		if quota.Exceeded(tallyOf(used), p.footprint(q.spec)) {
			return quota, true
		}
	}
	return state.Quota{}, false
}

func (p *pools) add(d decision) {
	p.decided = append(p.decided, d)
	if len(p.tracks) == 0 {
		return
	}
	for _, party := range slices.AppendSeq([]model.Party{{}}, d.spec.Parties()) {
		for _, queue := range [...]string{"", d.spec.Queue} {
			scope := state.Scope{Queue: queue, Party: party}
			if t := p.tracks[scope]; t != nil {
				t.planned = append(t.planned, d.claimOn(scope))
			}
		}
	}
}
