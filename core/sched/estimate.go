package sched

import (
	"container/heap"
	"fmt"
	"slices"

	"purser/core/model"
)

// Rank returns a job's priority, the factors that make it up, and its estimated start. It returns nil if the job has
// nothing left to start.
func (e *Explainer) Rank(job *model.Job) *model.QueueRank {
	if !isWaiting(job) {
		return nil
	}
	r := e.rank(job)
	factors := e.factors(job, e.seniority(job))
	r.Factors = slices.DeleteFunc(factors[:], func(f model.Factor) bool { return f.Weight == 0 })
	r.Factors = append(r.Factors, groupCapTerms(e.Policy.Caps, r.Factors)...)
	hasSoftLimit := len(e.softLimits(job.Spec))+len(e.loadLimits(job.Spec, true)) > 0
	if hasSoftLimit && !e.State.Queues.Get(job.Spec.Queue).Route {
		_, q := e.queryAsInPass(job)
		_, r.OverSoft = e.demotingSoftLimit(q)
	}
	if e.State.Billing.AtZero == model.LastAtZero && !e.State.Queues.Get(job.Spec.Queue).Route {
		_, q := e.queryAsInPass(job)
		r.OverSoft = r.OverSoft || e.runsLast(q)
	}
	return &model.QueueRank{
		Priority:          r.Priority,
		Position:          r.submitted,
		EffectivePosition: r.position,
		OwnerPriority:     r.ownOrder,
		Estimate:          e.estimate(job),
		EligibleSeconds:   e.eligibleSeconds(job),
		Capped:            cappedFactors(e.Policy.Caps, r.Factors),
	}
}

// estimate says when and where a job should start, or why that is unknown.
func (e *Explainer) estimate(job *model.Job) model.Estimate {
	obstacles := e.eligibilityObstacles(job)
	deferred := len(obstacles) == 1 && obstacles[0].kind == model.OnTime
	if len(obstacles) > 0 && !deferred {
		return model.Estimate{Unknown: obstacles[0].text()}
	}
	if deferred && job.WaitUntil != job.Spec.NotBefore {
		return model.Estimate{Unknown: "the job may be postponed again (" + job.Comment.String() + ")"}
	}
	c, q := e.queryAsInPass(job)
	if why := e.whyNeverStarts(job.Spec); why != "" {
		return model.Estimate{Unknown: why}
	}
	if e.isShortOfCredits(c, q) {
		return model.Estimate{Unknown: "the job waits for credits"}
	}
	var planned plannedStart
	var found bool
	if deferred {
		planned, found = e.forecastDeferred(c, c.moveQuery(q, max(job.WaitUntil, c.soon())))
	} else {
		planned, found = e.forecast(q.job, e.classOf(job))
	}
	reserved := planned.step < e.endStep
	switch {
	case !found && (deferred || e.noForecast[e.classOf(job)]):
		return model.Estimate{Unknown: "the job will not fit even when the jobs and reservations in its way have ended"}
	case !found:
		return model.Estimate{Unknown: fmt.Sprintf("more than %d jobs are ahead in the queue", e.forecastDepth())}
	case !isKnown(planned.start):
		return model.Estimate{Unknown: c.whyStartUnknown(q, planned), Reserved: reserved}
	case planned.start > e.Now.Plus(model.Endless/2):
		return model.Estimate{Unknown: "a reservation with no end time is in the way"}
	}
	nodes := c.sumByNode(&job.Spec.Request, planned.placements)
	return model.Estimate{Start: planned.start, Nodes: nodes, Reserved: reserved}
}

// whyNeverStarts says why waiting alone will not start a job. It is empty if it will.
func (e *Explainer) whyNeverStarts(spec *model.Spec) string {
	if e.hasNoTime(spec) {
		return e.whyNoTime(spec).text()
	}
	switch e.feasibility(spec) {
	case infeasible:
		return "the job can never start unless its request or the cluster changes"
	case needsNodesBack:
		return "the job needs nodes that are down or offline"
	}
	if !e.State.Queues.Get(spec.Queue).Started && !e.opensLater(spec.Queue) {
		return "queue " + spec.Queue + " is stopped"
	}
	return ""
}

// forecastDepth returns how many jobs the forecast may try. It keeps the work about the same on clusters of any size.
func (e *Explainer) forecastDepth() int { return min(max(20_000/(e.State.Nodes.Len()+1), 10), 300) }

// isWithinForecast reports whether a class is among the first forecastDepth candidates. For any other class the
// forecast is not worth making.
func (e *Explainer) isWithinForecast(class string) bool {
	if e.forecastClasses == nil {
		e.forecastClasses = map[string]bool{}
		order := slices.SortedFunc(slices.Values(e.candidates), compareCandidates)
		for _, next := range order[:min(len(order), e.forecastDepth())] {
			e.forecastClasses[e.classOf(next.job)] = true
		}
	}
	return e.forecastClasses[class]
}

// forecast returns a job's start. If the plan has none, it gives the skipped jobs backfill reservations in priority
// order, as if backfill_depth had no limit, until it reaches this job. Explanations do not see those, because they
// come in later steps. Users take turns here as they do when jobs start.
func (e *Explainer) forecast(id model.JobID, class string) (plannedStart, bool) {
	for {
		if planned, ok := e.starts[id]; ok {
			return planned, true
		}
		exhausted := len(e.candidates) == 0 || e.forecasts >= e.forecastDepth()
		if !e.isWithinForecast(class) || e.noForecast[class] || exhausted || e.isAbandoned() {
			return plannedStart{}, false
		}
		next := heap.Pop(&e.candidates).(*candidate)
		if e.rerank(next) {
			e.push(next)
			continue
		}
		e.forecasts++
		e.step++
		c := e.cluster(next.job.Spec.Queue, currentView)
		later, placements := c.earliestStart(c.newQuery(next.id(), next.job.Spec, e.step), nil)
		if later == nil {
			e.noForecast[e.classOf(next.job)] = true
			continue
		}
		e.starts[later.job] = c.recordStart(later, placements)
		e.countAsIdle(later)
		e.recordTurn(next.job.Spec.Owner)
		e.advance(next)
	}
}

// forecastDeferred finds a start for a job that may not run before the query's start. It records no claim.
func (e *Explainer) forecastDeferred(c *cluster, q *query) (plannedStart, bool) {
	placements, _ := c.fit(q, nil)
	if placements == nil {
		q, placements = c.earliestStart(q, nil)
	}
	if placements == nil {
		return plannedStart{}, false
	}
	return plannedStart{start: q.Start, placements: placements, step: e.endStep}, true
}

// whyStartUnknown names the first job with an unknown end that a planned start waits for.
func (c *cluster) whyStartUnknown(q *query, planned plannedStart) string {
	timelines := c.timelinesOf(q)
	for _, p := range planned.placements {
		timelines = append(timelines, &c.node(p.Node).timeline)
	}
	var first *claim
	for _, t := range timelines {
		for other := range t.claims(model.Window{}) {
			if other.spec == nil || other.step >= planned.step || isKnown(other.End) || other.End > planned.start {
				continue
			}
			if first == nil || other.step < first.step {
				first = other
			}
		}
	}
	if first == nil {
		return "the start time of a job ahead in the queue is unknown"
	}
	return first.name() + " " + c.whyEndUnknown(first)
}
