package sched

import (
	"fmt"
	"math"
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
	"purser/core/state/ledger"
)

// This file applies max_run_ps and max_run_pe, which are Maui's MAXPS and MAXPE. Both bound a sum over the running
// jobs, which is called their load here. A load only rises when a job starts. So a job fits if the load is within the
// limit at its own start, and at each planned start during its run.

// loads has the claims that make up the loads. A claim's amounts are all that its job keeps from others.
type loads struct {
	// claims has, for each entity, its running jobs and then those of the first pools.decisions.
	claims    map[model.Entity][]loadClaim
	decisions int
	// cores and mem are the cluster's totals.
	cores, mem float64
}

// loadClaim is a job's claim, with the end of its walltime. That is zero if it has none.
type loadClaim struct {
	claim
	walltimeEnd model.Time
}

// loadLimits lists a job's hard or soft limits on processor-seconds and processor equivalents.
func (in *Inputs) loadLimits(spec *model.Spec, soft bool) []state.Quota {
	return in.schedulerLimits(spec, func(l model.Limit) bool { return !isIdleLimit(l) && l.Soft == soft })
}

// hasLoadLimit reports whether a queue or the server has any such limit.
func (in *Inputs) hasLoadLimit(queue string) bool {
	if in.noSchedulerLimits {
		return false
	}
	isLoadLimit := func(limit model.Limit) bool { return !isIdleLimit(limit) }
	return slices.ContainsFunc(in.State.Policy(queue).SchedulerLimits, isLoadLimit) ||
		slices.ContainsFunc(in.State.Server.SchedulerLimits, isLoadLimit)
}

// currentLoads returns the loads, with all that the pass has decided so far.
func (p *pools) currentLoads() *loads {
	if p.loads == nil {
		p.loads = p.runningLoads()
	}
	for _, d := range p.decisions[p.loads.decisions:] {
		p.loads.add(newLoadClaim(d.claim, d.inLimits))
	}
	p.loads.decisions = len(p.decisions)
	return p.loads
}

func newLoadClaim(c claim, amounts resource.Bundle) loadClaim {
	c.amounts = amounts
	c.neverConflicts = true
	if c.spec.Walltime() == 0 {
		return loadClaim{claim: c}
	}
	return loadClaim{c, c.Start.Plus(c.spec.Walltime())}
}

// idleLoads returns the loads of a cluster that runs no job.
func (in *Inputs) idleLoads() *loads {
	l := &loads{claims: map[model.Entity][]loadClaim{}}
	for n := range in.State.Nodes.Values() {
		l.cores += float64(n.Capacity().Cores)
		l.mem += float64(n.Capacity().Mem)
	}
	return l
}

func (in *Inputs) runningLoads() *loads {
	l := in.idleLoads()
	for a := range in.State.Ledger.Allocations() {
		if a.Status == ledger.Fenced {
			continue
		}
		job := in.State.Jobs.Get(a.Run.Job)
		running := claim{
			// A suspended job has as much walltime left as if it had started later.
			Window: model.Window{Start: in.Now.Plus(-job.Elapsed(in.Now)), End: in.releaseTime(job, a.Status, true)},
			job:    job.ID,
			spec:   job.Spec,
		}
		if job.Suspension.Since == 0 {
			running.Start = min(job.Started+job.Suspension.SuspendedMillis, in.Now)
		}
		l.add(newLoadClaim(running, job.Spec.OccupiedTotals(job.NodeResources).Amounts))
	}
	return l
}

func (l *loads) add(c loadClaim) {
	for entity := range c.spec.Entities() {
		l.claims[entity] = append(l.claims[entity], c)
	}
}

// amount returns what one claim adds to a load at a time within its window. Maui too rounds processor equivalents down.
func (l *loads) amount(measure model.Measure, c *loadClaim, at model.Time) float64 {
	cores := float64(c.amounts.Cores)
	if measure == model.ProcessorSeconds {
		return cores * float64(max(c.walltimeEnd-at, 0)) / 1000
	}
	if l.mem == 0 {
		return cores
	}
	return max(cores, math.Floor(float64(c.amounts.Mem)*l.cores/l.mem))
}

// load is the claims that one limit counts against one query.
type load struct {
	*loads
	quota   state.Quota
	counted []*loadClaim
}

// loadOf returns a limit's load from the query's start on.
func (p *pools) loadOf(q *query, quota state.Quota) load {
	l := load{loads: p.currentLoads(), quota: quota}
	future := *q
	future.End = forever
	claims := l.claims[quota.Entity]
	for i := range claims {
		c := &claims[i]
		if (quota.Scope.Queue == "" || quota.Scope.Queue == c.spec.Queue) && future.competesWith(&c.claim) {
			l.counted = append(l.counted, c)
		}
	}
	return l
}

// at returns the load at one time.
func (l load) at(t model.Time) (sum float64) {
	for _, c := range l.counted {
		if c.Start <= t && t < c.End {
			sum += l.amount(l.quota.Measure(), c, t)
		}
	}
	return sum
}

// exceededAt reports whether a job's own claim would take the load over the limit at one time.
func (l load) exceededAt(own *loadClaim, t model.Time) bool {
	return l.at(t)+l.amount(l.quota.Measure(), own, t) > float64(l.quota.Max.Amount)
}

// roomAfter returns the first whole second after a time at which the processor-seconds of the jobs that have started by
// then leave room for an amount. It returns zero if they already do, or if the amount alone is over the limit.
func (l load) roomAfter(from model.Time, amount float64) model.Time {
	started := l
	started.counted = slices.DeleteFunc(slices.Clone(l.counted), func(c *loadClaim) bool { return c.Start > from })
	hasRoom := func(t model.Time) bool { return started.at(t)+amount <= float64(l.quota.Max.Amount) }
	if hasRoom(from) || amount > float64(l.quota.Max.Amount) {
		return 0
	}
	// Counting whole seconds from 1970 gives the same answer in every pass.
	low, high := from/1000, from/1000+1
	for _, c := range started.counted {
		high = max(high, c.walltimeEnd/1000+1)
	}
	for high-low > 1 {
		if middle := (low + high) / 2; hasRoom(middle * 1000) {
			high = middle
		} else {
			low = middle
		}
	}
	return high * 1000
}

// ownLoad returns the claim of a job that starts at the query's start.
func ownLoad(q *query, need model.JobTotals) *loadClaim {
	return new(newLoadClaim(claim{Window: q.Window, spec: q.spec}, need.Amounts))
}

// lacksWalltimeFor reports whether a job has no walltime, and a limit needs one. It would count for ever.
func lacksWalltimeFor(quota state.Quota, spec *model.Spec) bool {
	return quota.Measure() == model.ProcessorSeconds && spec.Walltime() == 0
}

// checkLoadLimits checks that adding need exceeds no hard limit on a load at any time in the window.
func (p *pools) checkLoadLimits(q *query, need model.JobTotals, report func(obstacle)) {
	for _, quota := range p.loadLimits(q.spec, false) {
		l := p.loadOf(q, quota)
		own := ownLoad(q, need)
		if lacksWalltimeFor(quota, q.spec) {
			report(obstacle{kind: model.AtLimit, text: func() string { return describeMissingWalltime(quota) }})
			continue
		}
		if l.exceededAt(own, q.Start) {
			report(l.obstacle(model.AtLimit, "is already running", own, q.Start))
			continue
		}
		for _, c := range l.counted {
			if c.Start > q.Start && c.Start < q.End && l.exceededAt(own, c.Start) {
				report(l.obstacle(model.Reserved, "is already scheduled to run", own, c.Start))
				break
			}
		}
	}
}

func (l load) obstacle(kind model.ReasonKind, verb string, own *loadClaim, t model.Time) obstacle {
	return obstacle{kind: kind, limited: l.quota.Entity.Kind, text: func() string {
		return fmt.Sprintf("%s %s jobs with %s, this job needs %.0f more, and the limit is %s", l.quota.Subject(), verb,
			formatLoad(l.quota, l.at(t)), math.Ceil(l.amount(l.quota.Measure(), own, t)), l.quota.Setting())
	}}
}

func formatLoad(quota state.Quota, amount float64) string {
	unit := "processor equivalent"
	if quota.Measure() == model.ProcessorSeconds {
		unit = "processor-second"
	}
	return model.Plural(int64(min(math.Ceil(amount), 1<<62)), unit)
}

func describeMissingWalltime(quota state.Quota) string {
	return fmt.Sprintf("the job needs a walltime, because the limit for %s is %s", quota.Subject(), quota.Setting())
}

// loadExceededAlone returns an obstacle if a job would exceed a hard limit on a load even if nothing else ran.
func (p *pools) loadExceededAlone(spec *model.Spec) *obstacle {
	for _, quota := range p.loadLimits(spec, false) {
		if lacksWalltimeFor(quota, spec) {
			return neverWithin(quota, describeMissingWalltime(quota))
		}
		own := ownLoad(&query{spec: spec}, p.footprintOf(spec))
		if amount := p.currentLoads().amount(quota.Measure(), own, 0); amount > float64(quota.Max.Amount) {
			return neverWithin(quota, fmt.Sprintf("the job counts as %s, but the limit for %s is %s",
				formatLoad(quota, amount), quota.Subject(), quota.Setting()))
		}
	}
	return nil
}

func neverWithin(quota state.Quota, text string) *obstacle {
	return &obstacle{kind: model.NeverFits, limited: quota.Entity.Kind, text: func() string { return text }}
}

// exceededSoftLoadLimit finds a soft limit on a load that the job would exceed if it started now.
func (p *pools) exceededSoftLoadLimit(q *query) (state.Quota, bool) {
	for _, quota := range p.loadLimits(q.spec, true) {
		own := ownLoad(q, p.footprintOf(q.spec))
		if lacksWalltimeFor(quota, q.spec) || p.loadOf(q, quota).exceededAt(own, q.Start) {
			return quota, true
		}
	}
	return state.Quota{}, false
}

// loadWindows lists the windows of the claims on a job's hard limits. Processor-seconds run down while no claim ends,
// so it adds a window that ends at each time when they have made room for the job.
func (p *pools) loadWindows(q *query) (windows []model.Window) {
	for _, quota := range p.loadLimits(q.spec, false) {
		l := p.loadOf(q, quota)
		rises := []model.Time{q.Start}
		for _, c := range l.counted {
			windows = append(windows, c.Window)
			if c.Start > q.Start {
				rises = append(rises, c.Start)
			}
		}
		if quota.Measure() != model.ProcessorSeconds {
			continue
		}
		amount := l.amount(model.ProcessorSeconds, ownLoad(q, p.footprintOf(q.spec)), q.Start)
		for _, from := range rises {
			windows = append(windows, model.Window{End: l.roomAfter(from, amount)})
		}
	}
	return windows
}

// recheckLoads asks for another pass at the time when processor-seconds have run down enough for a job. No commit wakes
// the scheduler then.
func (p *pass) recheckLoads(q *query) {
	isProcessorSeconds := func(l model.Limit) bool { return l.Measure() == model.ProcessorSeconds }
	for _, quota := range p.schedulerLimits(q.spec, isProcessorSeconds) {
		l := p.loadOf(q, quota)
		least := l.amount(model.ProcessorSeconds, ownLoad(q, p.footprint(q.spec)), p.Now)
		if at := l.roomAfter(p.Now, least); at != 0 {
			p.recheckAt(at)
		} else if request := &q.spec.Request; request.Exclusive || request.AllCores || request.SingleUser ||
			p.cluster(q.spec.Queue, currentView).hasSingleJobNodes {
			// The nodes that are free may be larger than the smallest, and the job then needs more.
			p.recheckAt(p.Now.Plus(recheckSeconds))
		}
	}
}
