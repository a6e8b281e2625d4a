package sched

import (
	"cmp"
	"container/heap"
	"fmt"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/state"
)

// Explainer answers for one snapshot, from the same pass that would make its plan.
// It does no work until it is asked, and judges each shape once.
type Explainer struct {
	*pass
	// lastTurn is the first turn that is not part of the plan, and is zero until the pass has been made.
	lastTurn int
	reasons  map[judged]model.Reason
	// unplaced has the shapes for which the forecast found no start, and forecasts counts its work.
	unplaced  map[string]bool
	forecasts int
	// front has the lanes that led the line before the forecast began.
	front map[string]bool
}

type judged struct {
	lane string
	turn int
}

// NewExplainer explains the jobs as they are.
func NewExplainer(in Inputs) *Explainer {
	return &Explainer{pass: newPass(in), reasons: map[judged]model.Reason{}, unplaced: map[string]bool{}}
}

// Supposing explains one job that is not as the state has it, or is not there at all.
// counsel is what the hooks say of it, or nil.
func Supposing(in Inputs, job *model.Job, counsel *Counsel) *Explainer {
	in.trialCounsel = counsel
	e := NewExplainer(in)
	e.trial = job
	return e
}

// Starts tells whether the scheduler would start a job, or an array's next member, now or as soon as others have made way.
func (e *Explainer) Starts(job *model.Job) bool {
	if len(e.ownObstacles(job)) > 0 {
		return false
	}
	e.walk()
	b := e.bookings[subject(job)]
	return b.start == e.Now || b.preempting
}

// MayStart tells quickly whether a job would start if it were changed like this. It puts the job in the pass that
// has been made, without working out what that changes for the others. Supposing gives the sure answer.
func (e *Explainer) MayStart(job *model.Job) bool {
	e.walk()
	own := e.rank(job)
	ahead, _ := slices.BinarySearchFunc(e.ranks, &own, func(r rank, own *rank) int { return r.compare(own) })
	c := e.cluster(job.Spec.Queue, asItIs)
	q := c.query(subject(job), job.Spec, ahead+1)
	if len(e.Policy.PreemptOrder) > 0 && e.mayOutrank(q) {
		return e.prospect(job.Spec) == hopeful
	}
	q.moved = true
	if e.Advice != nil {
		// The hooks have not seen the job as it is here, and may put it first.
		q.turn, q.advice = 1, nil
	}
	placements, _ := c.fit(q, nil)
	return placements != nil
}

// HasPlace tells whether a waiting job is about to start, or has a place kept for it.
func (e *Explainer) HasPlace(id model.JobID) bool {
	e.walk()
	b, booked := e.bookings[id]
	return booked && b.turn < e.lastTurn
}

// IsBooked tells whether the plan, or the forecast so far, has a start for a job.
func (e *Explainer) IsBooked(id model.JobID) bool {
	_, booked := e.bookings[id]
	return booked
}

// walk makes the pass, and lines up the jobs that it passed over for the forecast.
func (e *Explainer) walk() {
	if e.lastTurn != 0 {
		return
	}
	if e.trial != nil && (e.trial.Startable() == 0 || e.State.Queues.Get(e.trial.Spec.Queue).Route) {
		e.trial = nil
	}
	all, _ := e.State.ShapesSince(state.Mark{})
	e.ranks = []rank{}
	e.run(all)
	e.turn++
	e.lastTurn, e.line = e.turn, e.passedOver
	heap.Init(&e.line)
	for first := range e.State.Shapes() {
		if queue := first.Spec.Queue; !e.State.Queues.Get(queue).Started && e.opens(queue) {
			for job := range e.lanes(first) {
				e.join(job)
			}
		}
	}
	if e.trial != nil && !e.State.Queues.Get(e.trial.Spec.Queue).Started && e.opens(e.trial.Spec.Queue) {
		e.join(e.trial)
	}
}

// subject is the job itself, or the member of an array that would start next.
func subject(job *model.Job) model.JobID {
	if job.Array != nil && len(job.Array.Next()) > 0 {
		return (&entry{job: job, members: job.Array.Next()}).id()
	}
	return job.ID
}

func waits(job *model.Job) bool {
	return job.Phase == model.Pending && (job.Array == nil || len(job.Array.Pending) > 0)
}

// ownObstacles are those that have nothing to do with resources.
func (e *Explainer) ownObstacles(job *model.Job) (obstacles []obstacle) {
	add := func(kind model.ReasonKind, format string, args ...any) {
		obstacles = append(obstacles, because(kind, format, args...))
	}
	if job.Array == nil || len(job.Array.Unheld()) == 0 {
		for _, hold := range job.HoldStatuses() {
			if hold.Owner != model.HeldByDependency {
				add(model.OnHold, "%s", hold)
			}
		}
	}
	unmet := job.Unmet()
	const maxNamed = 20
	for _, dependency := range unmet[:min(len(unmet), maxNamed)] {
		add(model.OnDependency, "waiting for %s", dependency.Format(e.State.Server.Name))
	}
	if len(unmet) > maxNamed {
		add(model.OnDependency, "waiting for %d more jobs", len(unmet)-maxNamed)
	}
	if job.Awaits > 0 {
		add(model.OnDependency, "waiting for %d more jobs to name it in a before dependency", job.Awaits)
	}
	if job.WaitUntil != 0 {
		add(model.OnTime, "waiting until %s", job.WaitUntil)
	}
	if job.Holds&model.LimitHold != 0 || job.Array != nil && job.Array.Room() == 0 {
		add(model.AtLimit, "the array's slot limit is reached")
	}
	if queue := e.State.Queues.Get(job.Spec.Queue); queue.Route && !queue.Started {
		add(model.Paused, "queue %s is stopped", queue.Name)
	} else if queue.Route {
		add(model.Routing, "in routing queue %s, until one of its destinations takes it", queue.Name)
	}
	if counsel := e.counsel(job.ID); counsel != nil && counsel.Refusal != "" {
		add(model.ByHook, "a hook that must not be skipped has failed: %s", counsel.Refusal)
	} else if counsel == nil && e.Advice != nil && len(obstacles) == 0 {
		add(model.ByHook, "the site's hooks have yet to judge it")
	}
	if !e.State.Server.Scheduling {
		add(model.Paused, "the server has scheduling = False")
	}
	return obstacles
}

// ask is the question that the pass put about a job, with only what it had decided by then.
func (e *Explainer) ask(job *model.Job) (*cluster, *query) {
	e.walk()
	turn := cmp.Or(e.turns[e.lane(job)], e.lastTurn)
	if b, booked := e.bookings[subject(job)]; booked && b.turn < e.lastTurn {
		turn = b.turn
	}
	c := e.cluster(job.Spec.Queue, asItIs)
	return c, c.query(subject(job), job.Spec, turn)
}

// outlook is set for a job that no other job's end can help.
func (e *Explainer) outlook(spec *model.Spec) *obstacle {
	if quota, beyond := e.beyondLimit(spec); beyond {
		verb, least := "asks for", quota.Of(e.footprint(spec))
		if least > quota.Of(requested(spec)) {
			verb = "would keep"
		}
		return new(because(model.NeverFits, "it %s %s by itself, and the %s of %s is %s for %s",
			verb, quota.Format(least), quota.Name(), quota.Scope.Owner(), quota.Most.Text, quota.Party))
	}
	switch e.prospect(spec) {
	case hopeless:
		return &obstacle{kind: model.NeverFits, words: e.cluster(spec.Queue, whenWhole).impossible(spec).words}
	case needsNodesBack:
		return &obstacle{kind: model.NodesAway, words: e.cluster(spec.Queue, whenIdle).impossible(spec).words}
	}
	return nil
}

var (
	aboutToStart = model.Reason{Kind: model.AboutToStart, Text: "it fits, and starts unless a job ahead of it takes the room"}
	makingWay    = model.Reason{Kind: model.AboutToStart, Text: "it starts as soon as other jobs have made way"}
)

// Explain gives the first obstacle. It is nil for a job that has nothing left to start.
func (e *Explainer) Explain(job *model.Job) *model.Reason {
	if !waits(job) {
		return nil
	}
	if own := e.ownObstacles(job); len(own) > 0 {
		reason := own[0].reason()
		if reason.Kind == model.OnDependency && job.UnmetCount() > 1 {
			reason.Text += fmt.Sprintf(" and %d more", job.UnmetCount()-1)
		}
		return &reason
	}
	c, q := e.ask(job)
	key := judged{e.lane(job), q.turn}
	if _, known := e.reasons[key]; !known {
		e.reasons[key] = aboutToStart
		if _, o := c.fit(q, nil); e.bookings[q.job].preempting {
			e.reasons[key] = makingWay
		} else if o != nil && o.kind != model.Paused && e.prospect(job.Spec) != hopeful {
			e.reasons[key] = e.outlook(job.Spec).reason()
		} else if o != nil {
			e.reasons[key] = c.refine(q, *o).reason()
		}
	}
	return new(e.reasons[key])
}

// Why gives every obstacle, but no suggestions.
func (e *Explainer) Why(job *model.Job) model.Explanation {
	why := model.Explanation{Obstacles: []model.Reason{}}
	if !waits(job) {
		return why
	}
	obstacles := e.ownObstacles(job)
	// A hold that an older version set has its reason only in the comment.
	reason, has := strings.CutPrefix(job.Comment, state.HeldBecause)
	if has && len(obstacles) > 0 && len(job.HoldReasons) == 0 {
		obstacles = slices.Insert(obstacles, 1, because(model.OnHold, "the reason for the hold: %s", reason))
	}
	if !e.State.Queues.Get(job.Spec.Queue).Route {
		c, q := e.ask(job)
		if e.bookings[q.job].preempting {
			return model.Explanation{Obstacles: []model.Reason{makingWay}, Standing: *e.Standing(job)}
		}
		var met []obstacle
		c.judge(q, nil, func(o obstacle) bool {
			met = append(met, o)
			return true
		})
		obstacles = append(obstacles, e.tell(c, q, met, &why)...)
	}
	for _, o := range obstacles {
		if reason := o.reason(); !slices.Contains(why.Obstacles, reason) {
			why.Obstacles = append(why.Obstacles, reason)
		}
	}
	if len(obstacles) == 0 {
		why.Obstacles = append(why.Obstacles, aboutToStart)
	}
	why.Standing, why.Ahead = *e.Standing(job), e.ahead(job)
	return why
}

// tell words the obstacles that a judgement met, and fills in the nodes and the jobs behind them.
func (e *Explainer) tell(c *cluster, q *query, met []obstacle, why *model.Explanation) (obstacles []obstacle) {
	outlook := e.outlook(q.spec)
	if outlook != nil {
		obstacles = append(obstacles, *outlook)
	} else {
		why.InTheWay = c.occupants(q, met)
	}
	for _, o := range met {
		if o.kind == model.NoRoom && o.track == nil {
			if why.Rejections = c.rejections(q); outlook != nil {
				continue
			}
		}
		if _, beyond := e.beyondLimit(q.spec); outlook == nil || o.words() != outlook.words() && (!beyond || o.kind != model.AtLimit) {
			obstacles = append(obstacles, c.refine(q, o))
		}
	}
	if outlook == nil && len(met) > 0 {
		obstacles = append(obstacles, e.despitePreemption(c, q)...)
	}
	if quota, over := e.demoted(q); over && len(met) > 0 {
		obstacles = append(obstacles, because(model.AtLimit, "%s would pass %s = %s of %s, so all other jobs come first",
			quota.Party, quota.Name(), quota.Most.Text, quota.Scope.Owner()))
	}
	return obstacles
}

// despitePreemption says what a job that may preempt would still lack.
func (e *Explainer) despitePreemption(c *cluster, q *query) []obstacle {
	if len(e.Policy.PreemptOrder) == 0 || !e.mayOutrank(q) || c.within != nil {
		return nil
	}
	if job := e.State.Find(q.job); job != nil && wastedVictims(job) {
		const text = "it has preempted jobs and been put off by a hook, so it preempts no more"
		return []obstacle{because(model.ByHook, text)}
	}
	h := hunt{cluster: c, q: c.move(q, c.soon()), prey: e.prey(q)}
	if _, h.q.evicted = h.methods(); len(h.q.evicted) == 0 {
		return []obstacle{because(model.NoRoom, "it may preempt none of the running jobs")}
	}
	if _, o := c.fit(h.q, nil); o != nil {
		return []obstacle{because(model.NoRoom, "preempting would not be enough (suspending frees only cores): %s", o.words())}
	}
	return nil
}

// demoted finds the soft limit that sends a job to the back.
func (e *Explainer) demoted(q *query) (state.Quota, bool) {
	quota, over := e.overSoft(q)
	return quota, over && e.Promises[q.job].form != q.spec.Form
}

// ahead counts the jobs that could start, and that come before this one.
func (e *Explainer) ahead(job *model.Job) (n int) {
	own := e.rank(job)
	for first := range e.State.Shapes() {
		if queue := e.State.Queues.Get(first.Spec.Queue); queue.Route || !queue.Started || e.dormant[first.Spec.Shape] {
			continue
		}
		for other := range e.lanes(first) {
			for ; other != nil && !e.isAbandoned(); other = e.nextInLane(other) {
				if rank := e.rank(other); other.ID == job.ID || other.Array != nil && other.ID.Seq == job.ID.Seq {
					continue
				} else if rank.compare(&own) > 0 {
					break
				}
				n += other.Startable()
			}
		}
	}
	return n
}
