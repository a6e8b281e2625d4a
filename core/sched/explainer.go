package sched

import (
	"cmp"
	"container/heap"
	"slices"

	"purser/core/model"
	"purser/core/state"
)

// Explainer answers questions about the waiting jobs of one snapshot, from the same pass that would make its plan. It
// does no work until it is asked, and judges each class of jobs once. It is not safe for concurrent use.
type Explainer struct {
	*pass
	// endStep is the first step that is not part of the plan. It is zero until the pass has run.
	endStep int
	// reasons caches Explain.
	reasons map[reasonKey]model.Reason
	// forecasts counts the jobs that the forecast has tried. noForecast has the classes for which it found no start.
	forecasts  int
	noForecast map[string]bool
	// forecastClasses caches isWithinForecast.
	forecastClasses map[string]bool
}

// reasonKey is equal for jobs that wait for the same reason.
type reasonKey struct {
	class string
	step  int
}

// NewExplainer returns an Explainer for the jobs as they are.
func NewExplainer(in Inputs) *Explainer {
	return &Explainer{pass: newPass(in), reasons: map[reasonKey]model.Reason{}, noForecast: map[string]bool{}}
}

// NewTrialExplainer returns an Explainer for one trial job, which is new or a changed copy of a job in the state. The
// result is what the hooks say about that job, or nil.
func NewTrialExplainer(in Inputs, job *model.Job, result *HookResult) *Explainer {
	in.trialHookResult = result
	e := NewExplainer(in)
	e.trial = job
	return e
}

// ensurePass runs the pass if it has not yet run, and then makes the skipped jobs the candidates of the forecast.
func (e *Explainer) ensurePass() {
	if e.endStep != 0 {
		return
	}
	if e.trial != nil && (e.trial.Startable() == 0 || e.State.Queues.Get(e.trial.Spec.Queue).Route) {
		e.trial = nil
	}
	shapes, _ := e.State.ShapesSince(state.ShapeCursor{})
	e.ranks = []rank{}
	e.run(shapes)
	e.step++
	e.endStep = e.step

	e.candidates = e.skipped
	heap.Init(&e.candidates)
	for head := range e.State.Shapes() {
		if e.opensLater(head.Spec.Queue) {
			for job := range e.classHeads(head) {
				e.addCandidate(job)
			}
		}
	}
	if e.trial != nil && e.opensLater(e.trial.Spec.Queue) {
		e.addCandidate(e.trial)
	}
}

// opensLater reports whether a queue is stopped, but will be started when its advance reservation begins.
func (e *Explainer) opensLater(queue string) bool {
	if e.State.Queues.Get(queue).Started {
		return false
	}
	r := e.State.ReservationOf(queue)
	return r != nil && !r.Expired()
}

// queryAsInPass returns the query that the pass made for a job, which sees only what the pass had decided by then.
func (e *Explainer) queryAsInPass(job *model.Job) (*cluster, *query) {
	e.ensurePass()
	id := nextToStart(job)
	step := cmp.Or(e.skippedAt[e.classOf(job)], e.endStep)
	if idleAt, isIdle := e.idleSteps[id]; !isIdle || idleAt >= e.endStep {
		step = cmp.Or(e.blockedAt[e.classOf(job)], step)
	}
	if planned, ok := e.starts[id]; ok && planned.step < e.endStep {
		step = planned.step
	}
	c := e.cluster(job.Spec.Queue, currentView)
	return c, c.newQuery(id, job.Spec, step)
}

// Starts reports whether the scheduler would start a job, or an array's next member, now or once its victims have
// stopped.
func (e *Explainer) Starts(job *model.Job) bool {
	if len(e.eligibilityObstacles(job)) > 0 {
		return false
	}
	e.ensurePass()
	planned := e.starts[nextToStart(job)]
	return planned.start == e.Now || planned.preempting
}

// MayStart guesses quickly whether a new or changed job would start. It tries the job at its rank in the pass that has
// already run, without working out what that would change for the others. NewTrialExplainer gives the certain answer.
func (e *Explainer) MayStart(job *model.Job) bool {
	e.ensurePass()
	own := e.rank(job)
	ahead, _ := slices.BinarySearchFunc(e.ranks, &own, func(r rank, own *rank) int { return r.compare(own) })
	c := e.cluster(job.Spec.Queue, currentView)
	q := c.newQuery(nextToStart(job), job.Spec, ahead+1)
	if len(e.Policy.PreemptOrder) > 0 && e.mayOutrankAny(q) {
		return e.feasibility(job.Spec) == feasible
	}
	q.ignoreOwnStart = true
	if e.HookResults != nil {
		// The hooks have not seen this version of the job, and may put it first.
		q.step = 1
		q.nodeHooks = nil
	}
	placements, _ := c.fit(q, nil)
	return placements != nil
}

// HasPlannedStart reports whether a waiting job is about to start, or has a backfill reservation.
func (e *Explainer) HasPlannedStart(id model.JobID) bool {
	e.ensurePass()
	planned, ok := e.starts[id]
	return ok && planned.step < e.endStep
}

// IsReserved reports whether the plan, or the forecast so far, has a start for a job. It does not run the pass.
func (e *Explainer) IsReserved(id model.JobID) bool {
	_, ok := e.starts[id]
	return ok
}

// Availability lists what a new job like this one could have at once, as Maui's showbf does. A node may have several
// entries: the most cores first, and then fewer for longer.
func (e *Explainer) Availability(spec *model.Spec) []model.Availability {
	e.ensurePass()
	c := e.cluster(spec.Queue, currentView)
	q := c.newQuery(model.JobID{}, spec, e.endStep)
	q.lookaheadEnd = 0
	all := []model.Availability{}
	opening := e.openingNow(spec)
	if opening.closed != "" || c.barrier != nil && c.barrier.step < q.step {
		return all
	}
	for i := range c.nodes {
		if n := &c.nodes[i]; c.isEligible(n, q) {
			all = append(all, n.availability(*q, opening.deadline)...)
		}
	}
	return all
}

// availability tries windows that end at the start of each future claim, and keeps each that has more cores free than
// the longer ones. No window ends after the deadline.
func (n *node) availability(q query, deadline model.Time) (entries []model.Availability) {
	ends := []model.Time{deadline}
	for other := range n.futureClaims(model.Window{Start: n.now, End: deadline}) {
		if other.Start > n.now && other.Start < deadline {
			ends = append(ends, other.Start)
		}
	}
	slices.Sort(ends)
	mostCores := int64(0)
	for _, end := range slices.Backward(ends) {
		q.End = end
		o := n.offer(&q)
		entry := model.Availability{Node: n.Name, Cores: o.free.Cores, Mem: max(o.free.Mem, 0)}
		if isKnown(end) {
			entry.Seconds = end.SecondsSince(n.now)
		}
		if o.conflict == nil && entry.Cores > mostCores && (entry.Seconds > 0 || !isKnown(end)) {
			entries = slices.Insert(entries, 0, entry)
			mostCores = entry.Cores
		}
	}
	return entries
}
