package sched

import (
	"cmp"
	"slices"

	"purser/core/model"
	"purser/core/state"
)

var (
	aboutToStart = model.Reason{
		Kind: model.AboutToStart,
		Text: "the job fits, and is about to start unless a job ahead in the queue takes the resources",
	}
	waitingForVictims = model.Reason{
		Kind: model.AboutToStart,
		Text: "the job starts as soon as the jobs that it preempts have stopped",
	}
)

// isWaiting reports whether a job, or any member of an array, has yet to start.
func isWaiting(job *model.Job) bool {
	return job.Phase == model.PhasePending && (job.Array == nil || len(job.Array.Pending) > 0)
}

// Explain returns the first reason why a job waits, or nil if it has nothing left to start.
func (e *Explainer) Explain(job *model.Job) *model.Reason {
	if !isWaiting(job) {
		return nil
	}
	if obstacles := e.eligibilityObstacles(job); len(obstacles) > 0 {
		reason := obstacles[0].reason()
		if reason.Kind == model.OnDependency && job.UnmetCount() > 1 {
			reason.Text += ", and for " + model.Plural(job.UnmetCount()-1, "more job")
		}
		return &reason
	}
	c, q := e.queryAsInPass(job)
	key := reasonKey{e.classOf(job), q.step}
	reason, cached := e.reasons[key]
	if !cached {
		reason = e.firstReason(c, q)
		e.reasons[key] = reason
	}
	return &reason
}

// firstReason says why a job that is eligible to run has not started.
func (e *Explainer) firstReason(c *cluster, q *query) model.Reason {
	_, o := c.fit(q, nil)
	switch {
	case e.starts[q.job].preempting:
		return waitingForVictims
	case o == nil:
		return aboutToStart
	case o.kind != model.Paused && e.feasibility(q.spec) != feasible:
		return e.permanentObstacle(q.spec).reason()
	}
	return c.refine(q, *o).reason()
}

// Why returns every reason why a job waits, with its rank and the jobs in its way. It makes no suggestions.
func (e *Explainer) Why(job *model.Job) model.Explanation {
	why := model.Explanation{Obstacles: []model.Reason{}}
	if !isWaiting(job) {
		return why
	}
	obstacles := e.eligibilityObstacles(job)
	// A hold that an older version set has its reason only in the comment.
	if job.Comment.Kind == model.CommentHeld && len(obstacles) > 0 && len(job.HoldReasons) == 0 {
		reason := obstaclef(model.OnHold, "the reason for the hold: %s", job.Comment.Text)
		obstacles = slices.Insert(obstacles, 1, reason)
	}
	if !e.State.Queues.Get(job.Spec.Queue).Route {
		c, q := e.queryAsInPass(job)
		why.Quote = new(e.leastQuote(q))
		if e.starts[q.job].preempting {
			return model.Explanation{Obstacles: []model.Reason{waitingForVictims}, QueueRank: *e.Rank(job)}
		}
		obstacles = append(obstacles, e.resourceObstacles(c, q, &why)...)
	}
	for _, o := range obstacles {
		if reason := o.reason(); !slices.Contains(why.Obstacles, reason) {
			why.Obstacles = append(why.Obstacles, reason)
		}
	}
	if len(obstacles) == 0 {
		why.Obstacles = append(why.Obstacles, aboutToStart)
	}
	why.QueueRank = *e.Rank(job)
	why.Ahead = e.countAhead(job)
	return why
}

// slotLimit returns the slot limit of an array, or of a member's array. The array must have one.
func (e *Explainer) slotLimit(job *model.Job) int {
	return *cmp.Or(job.Array, e.State.Jobs.Get(model.ArrayID(job.ID.Seq)).Array).Limit
}

// eligibilityObstacles lists the obstacles that have nothing to do with resources, such as holds and dependencies.
func (e *Explainer) eligibilityObstacles(job *model.Job) []obstacle {
	obstacles := e.holdObstacles(job)
	add := func(kind model.ReasonKind, format string, args ...any) {
		obstacles = append(obstacles, obstaclef(kind, format, args...))
	}
	if job.WaitUntil != 0 {
		add(model.OnTime, "waiting until %s", job.WaitUntil)
	}
	if job.Holds&model.LimitHold != 0 || job.Array != nil && job.Array.FreeSlots() == 0 {
		add(model.AtLimit, "the array may run only %s at once (its slot limit); raise that with qalter -t %%N",
			model.Plural(e.slotLimit(job), "subjob"))
	}
	if queue := e.State.Queues.Get(job.Spec.Queue); queue.Route && !queue.Started {
		add(model.Paused, "queue %s is stopped", queue.Name)
	} else if queue.Route {
		add(model.Routing, "waiting in routing queue %s until a destination queue accepts the job", queue.Name)
	}
	if result := e.hookResult(job.ID); result != nil && result.Refusal != "" {
		add(model.ByHook, "a required hook has failed, so tell an administrator: %s", result.Refusal)
	} else if result == nil && e.HookResults != nil && len(obstacles) == 0 {
		add(model.ByHook, "the hooks have not checked the job yet")
	}
	if !e.State.Server.Scheduling {
		add(model.Paused, "scheduling is turned off (the server has scheduling = False)")
	}
	return obstacles
}

// holdObstacles lists a job's holds and unmet dependencies.
func (e *Explainer) holdObstacles(job *model.Job) (obstacles []obstacle) {
	add := func(kind model.ReasonKind, format string, args ...any) {
		obstacles = append(obstacles, obstaclef(kind, format, args...))
	}
	if job.Array == nil || len(job.Array.Unheld()) == 0 {
		for _, hold := range job.HoldStatuses() {
			if hold.Owner != model.HeldByDependency {
				add(model.OnHold, "%s", hold)
			}
		}
	}
	const maxNamed = 20
	unmet := job.Unmet()
	for _, dependency := range unmet[:min(len(unmet), maxNamed)] {
		add(model.OnDependency, "waiting for %s", dependency.Describe(e.State.Server.Name))
	}
	if len(unmet) > maxNamed {
		add(model.OnDependency, "waiting for %s", model.Plural(len(unmet)-maxNamed, "more job"))
	}
	if job.ExpectedParents > 0 {
		add(model.OnDependency, "waiting for %s to name this job with -W depend=before...",
			model.Plural(job.ExpectedParents, "more job"))
	}
	return obstacles
}

// permanentObstacle returns an obstacle that the end of no other job can remove, or nil if the job is feasible.
func (e *Explainer) permanentObstacle(spec *model.Spec) *obstacle {
	if quota, exceeded := e.limitExceededAlone(spec); exceeded {
		least := quota.AmountIn(e.footprint(spec))
		text := quota.DescribeExcess(least)
		if least > quota.AmountIn(requested(spec)) {
			text += "; a job that takes whole nodes is charged for all of them"
		}
		return new(obstaclef(model.NeverFits, "%s", text))
	}
	if o := e.loadExceededAlone(spec); o != nil {
		return o
	}
	if e.hasNoTime(spec) {
		return new(e.whyNoTime(spec))
	}
	switch e.feasibility(spec) {
	case infeasible:
		return &obstacle{kind: model.NeverFits, text: e.cluster(spec.Queue, idleAllUpView).whyInfeasible(spec).text}
	case needsNodesBack:
		return &obstacle{kind: model.NodesDown, text: e.cluster(spec.Queue, idleView).whyInfeasible(spec).text}
	}
	return nil
}

// resourceObstacles lists all that judge finds against a job, and fills in why.Blockers and why.Rejections.
func (e *Explainer) resourceObstacles(c *cluster, q *query, why *model.Explanation) (obstacles []obstacle) {
	var found []obstacle
	c.judge(q, nil, func(o obstacle) bool {
		found = append(found, o)
		return true
	})
	permanent := e.permanentObstacle(q.spec)
	if permanent != nil {
		obstacles = append(obstacles, *permanent)
	} else {
		why.Blockers = c.blockers(q, found)
	}
	_, exceedsLimitAlone := e.limitExceededAlone(q.spec)
	exceedsLimitAlone = exceedsLimitAlone || e.loadExceededAlone(q.spec) != nil
	for _, o := range found {
		aboutNodes := o.kind == model.NoResources && o.timeline == nil
		if aboutNodes {
			why.Rejections = c.rejections(q)
		}
		// Leave out what the permanent obstacle already says.
		sameLimit := exceedsLimitAlone && o.kind == model.AtLimit
		sameTime := o.kind == model.OnTime && e.hasNoTime(q.spec)
		if permanent != nil && (aboutNodes || sameLimit || sameTime || o.text() == permanent.text()) {
			continue
		}
		obstacles = append(obstacles, c.refine(q, o))
	}
	if len(found) == 0 {
		return obstacles
	}
	if permanent == nil && e.isIneligible(c, q) {
		obstacles = append(obstacles, obstaclef(model.AtLimit, "the job gains no eligible time while it is at a limit"))
	}
	if e.runsLast(q) {
		demoted := obstaclef(model.NoBudget, "all other jobs go first, because %s", e.leastQuote(q).DescribeShortfall())
		return append(obstacles, demoted)
	}
	if permanent == nil && !e.isShortOfCredits(c, q) && !e.isBeyondIdleLimit(q) {
		obstacles = append(obstacles, e.preemptionObstacles(c, q)...)
	}
	if quota, over := e.demotingSoftLimit(q); over {
		demoted := obstaclef(model.AtLimit, "%s would exceed the soft limit of %s, so all other jobs go first",
			quota.Subject(), quota.Setting())
		obstacles = append(obstacles, demoted)
	}
	return obstacles
}

// preemptionObstacles says why a job that may preempt others does not.
func (e *Explainer) preemptionObstacles(c *cluster, q *query) []obstacle {
	if len(e.Policy.PreemptOrder) == 0 || !e.mayOutrankAny(q) || c.reservation != nil || e.waitsForCalendar(q.spec) {
		return nil
	}
	if job := e.State.Find(q.job); job != nil && e.postponedAfterPreempting(job) {
		if e.hasWastedPreemptions(job) {
			const text = "an outage postponed the job after it had preempted others, so it may not preempt again"
			return []obstacle{obstaclef(model.OnTime, text)}
		}
		const text = "a hook postponed the job after it had preempted others, so it may not preempt again"
		return []obstacle{obstaclef(model.ByHook, text)}
	}
	soon := c.moveQuery(q, c.soon())
	search := victimSearch{cluster: c, q: soon, preemptible: e.preemptibleBy(q)}
	_, soon.victims = search.methods()
	if len(soon.victims) == 0 {
		return []obstacle{obstaclef(model.NoResources, "there is no running job that this job may preempt")}
	}
	if _, o := c.fit(soon, nil); o != nil {
		const format = "preemption would not free enough (suspending a job frees only its cores): %s"
		return []obstacle{obstaclef(model.NoResources, format, o.text())}
	}
	return nil
}

// demotingSoftLimit finds the soft limit that sends a job to the back. None does so to a job that had a backfill
// reservation in the previous plan.
func (e *Explainer) demotingSoftLimit(q *query) (state.Quota, bool) {
	quota, over := e.exceededSoftLimit(q)
	return quota, over && e.Planned[q.job].requestShape != q.spec.RequestShape
}

// countAhead counts the jobs and array members that could start, and that rank before this job.
func (e *Explainer) countAhead(job *model.Job) (count int) {
	own := e.rank(job)
	for head := range e.State.Shapes() {
		queue := e.State.Queues.Get(head.Spec.Queue)
		if queue.Route || !queue.Started || e.infeasibleShapes[head.Spec.Shape] {
			continue
		}
		for other := range e.classHeads(head) {
			for ; other != nil && !e.isAbandoned(); other = e.nextInClass(other) {
				if other.ID == job.ID || other.Array != nil && other.ID.Seq == job.ID.Seq {
					continue
				}
				if r := e.rank(other); r.compare(&own) > 0 {
					break
				}
				count += other.Startable()
			}
		}
	}
	return count
}
