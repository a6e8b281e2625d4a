package sched

import (
	"fmt"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
)

// obstacle is one reason why a job does not fit.
type obstacle struct {
	kind model.ReasonKind
	// text is a function, because most passes never need the words.
	text func() string
	// timeline is the pool or limit that is short, and scarce names the resource. Both are unset if nodes are short.
	timeline *timeline
	scarce   string
	// limited is the kind of entity whose limit is reached, if that is the obstacle.
	limited model.EntityKind
}

func obstaclef(kind model.ReasonKind, format string, args ...any) obstacle {
	return obstacle{kind: kind, text: func() string { return fmt.Sprintf(format, args...) }}
}

func (o obstacle) reason() model.Reason { return model.Reason{Kind: o.kind, Text: o.text()} }

// fit calls judge, and returns either the placements or the first obstacle.
func (c *cluster) fit(q *query, hint []state.Placement) (placements []state.Placement, first *obstacle) {
	placements = c.judge(q, hint, func(o obstacle) bool {
		first = &o
		return false
	})
	return placements, first
}

// judge decides whether a job fits the query's window. Plans and explanations alike rest on this one function.
//
// It passes each obstacle to yield, and stops once yield returns false. It returns placements only if it found no
// obstacle. If the placements in hint still fit, it uses them without a search.
func (c *cluster) judge(q *query, hint []state.Placement, yield func(obstacle) bool) []state.Placement {
	blocked := false
	stopped := false
	report := func(o obstacle) {
		blocked = true
		if !stopped {
			stopped = !yield(o)
		}
	}
	c.checkQueueOpen(q, report)
	c.checkCalendar(q, report)
	if stopped {
		return nil
	}
	if c.limitsApplyTo(q) {
		c.checkLimits(q, c.minLimitCharge(q.spec), report)
		c.checkIdleLimits(q, report)
	}
	c.checkLeastPrice(q, report)
	c.checkPools(q, c.minPoolCharge(q), report)
	if stopped {
		return nil
	}
	placements := c.checkNodes(q, hint, report)
	if blocked {
		return nil
	}
	// The number of nodes, and the size of whole ones, is known only now.
	allowed := c.placeWithinLimits(q, placements)
	if allowed == nil {
		c.checkCharges(q, placements, report)
	}
	return allowed
}

// checkQueueOpen checks that the job's queue is started, or that its advance reservation is open at the job's start.
func (c *cluster) checkQueueOpen(q *query, report func(obstacle)) {
	if c.isIdleView || q.forReservation {
		return
	}
	r := c.reservation
	switch {
	case r == nil:
		if queue := c.State.Queues.Get(q.spec.Queue); !queue.Started && !q.forced {
			report(obstaclef(model.Paused, "queue %s is stopped", queue.Name))
		}
	case r.Expired():
		report(obstaclef(model.Paused, "reservation %s is over", r.ID))
	case q.Start >= r.Windows[0].End:
		report(obstaclef(model.Paused, "reservation %s ends at %s", r.ID, r.Windows[0].End))
	case q.Start < r.Windows[0].Start || q.Start <= c.Now && !r.Open:
		report(obstaclef(model.OnTime, "reservation %s begins at %s", r.ID, r.Windows[0].Start))
	}
}

// limitsApplyTo reports whether the limits on running jobs apply to a query.
func (c *cluster) limitsApplyTo(q *query) bool {
	return !c.isIdleView && !q.forced && !q.forReservation
}

// checkPools checks that the pools have need free throughout the window, and offer the values that the job wants.
func (c *cluster) checkPools(q *query, need model.JobTotals, report func(obstacle)) {
	for _, queue := range c.poolNames(q) {
		t := c.poolTimeline(queue)
		var taken resource.Bundle
		if !c.isIdleView {
			for window := range q.windows() {
				taken = taken.Max(t.peak(window))
			}
		}
		for _, pool := range c.State.Policy(queue).Available {
			wanted := need.Amounts.Get(pool.Name)
			free := max(pool.Amount-taken.Get(pool.Name), 0)
			if wanted <= free {
				continue
			}
			format := pool.Type.Format
			scope := state.Scope{Queue: queue}.DisplayName()
			o := obstaclef(model.NoResources, "%s needs %s=%s, but %s has %s of %s free", q.subject(),
				pool.Name, format(wanted), scope, format(free), format(pool.Amount))
			if wanted > pool.Amount {
				o = obstaclef(model.NoResources, "%s needs %s=%s, but %s has only %s", q.subject(),
					pool.Name, format(wanted), scope, format(pool.Amount))
			}
			o.timeline = t
			o.scarce = pool.Name
			report(o)
		}
	}
	for _, want := range q.spec.Request.Constraints {
		scope := state.Scope{Queue: q.spec.Queue}
		if q.forReservation || !c.State.Policy(scope.Queue).Available.Has(want.Name) {
			scope.Queue = ""
		}
		// As in OpenPBS, a resource that neither the queue nor the server sets is unlimited.
		offered := c.State.Policy(scope.Queue).Available.Get(want.Name)
		if offered.Name != "" && !want.SatisfiedBy(offered) {
			report(c.notOffered(q, want, offered, scope))
		}
	}
}

// notOffered returns the obstacle for a job that wants another value of a resource than its queue or the server has.
func (c *cluster) notOffered(q *query, want, offered resource.Value, scope state.Scope) obstacle {
	if c.State.Catalog.Definition(want.Name).Hidden() {
		return obstaclef(model.NeverFits, "%s needs %s, which %s does not offer",
			q.subject(), want, scope.DisplayName())
	}
	return obstaclef(model.NeverFits, "%s needs %s, but %s has %s", q.subject(), want, scope.DisplayName(), offered)
}

// checkLimits checks that adding need exceeds no hard limit at any time in the window.
func (c *cluster) checkLimits(q *query, need model.JobTotals, report func(obstacle)) {
	for _, quota := range c.hardLimits(q.spec) {
		t := c.limitTimeline(quota)
		used := bundleToTotals(t.peak(q))
		if !quota.Exceeded(used, need) {
			continue
		}
		o := obstacle{kind: model.AtLimit, timeline: t, scarce: quota.Max.Name, limited: quota.Entity.Kind}
		verb := "is already running"
		if !quota.Exceeded(bundleToTotals(t.peak(q.firstInstant())), need) {
			// The limit is reached only later in the window, by something that is planned.
			o.kind = model.Reserved
			verb = "is already scheduled to run"
		}
		o.text = func() string { return describeLimit(quota, verb, used, need) }
		report(o)
	}
	c.checkLoadLimits(q, need, report)
}

func describeLimit(quota state.Quota, verb string, used, need model.JobTotals) string {
	text := fmt.Sprintf("%s %s ", quota.Subject(), verb)
	if quota.Max.Name == "" {
		text += quota.Format(quota.AmountIn(used))
	} else {
		text += fmt.Sprintf("jobs with %s, this job needs %s more",
			quota.Format(quota.AmountIn(used)), quota.Max.Type.Format(quota.AmountIn(need)))
	}
	return text + ", and the limit is " + quota.Setting()
}

// checkNodes applies strict_ordering, finds nodes for the job and applies interactive_nodes. The placements that it
// returns are valid only if it reported nothing.
func (c *cluster) checkNodes(q *query, hint []state.Placement, report func(obstacle)) []state.Placement {
	if b := c.barrier; b != nil && b.step < q.step && q.Start < b.start && !q.ignoresStartOf(b.job) {
		report(obstaclef(model.Reserved, "job %s is ahead in the queue, and strict_ordering allows no backfill", b.job))
	}
	placements := hint
	if hint == nil || !c.stillFits(q, hint) {
		placements = c.place(q, nil)
	}
	if placements == nil {
		report(c.nodeShortage(q))
		return nil
	}
	if !c.takesInteractiveNodes(q, placements) {
		return placements
	}
	placements = c.place(q, func(a, b offer) int { return model.TrueFirst(a.runsBatch, b.runsBatch) })
	if placements == nil || c.exceedsBatchNodes(placements) {
		kept := model.Plural(c.interactiveNodes(q), "node")
		report(obstaclef(model.AtLimit, "%s must stay free for interactive jobs (interactive_nodes)", kept))
	}
	return placements
}

// nodeShortage returns the obstacle for a job that the nodes have no room for.
func (c *cluster) nodeShortage(q *query) obstacle {
	return obstacle{kind: model.NoResources, text: func() string { return c.describeShortage(q) }}
}

// takesInteractiveNodes reports whether starting a job at once would leave too few nodes for interactive jobs.
func (c *cluster) takesInteractiveNodes(q *query, placements []state.Placement) bool {
	return c.interactiveNodes(q) > 0 && q.Start <= c.soon() && c.exceedsBatchNodes(placements)
}

// interactiveNodes returns how many nodes the job must leave to interactive jobs.
func (c *cluster) interactiveNodes(q *query) int64 {
	if c.isIdleView || c.reservation != nil || q.forced || q.forReservation || q.spec.Interactive {
		return 0
	}
	return model.WithDefault(0, c.State.Server.InteractiveNodes)
}

// exceedsBatchNodes reports whether the placements would give batch jobs more nodes than they may have.
func (c *cluster) exceedsBatchNodes(placements []state.Placement) bool {
	added := map[string]bool{}
	for _, p := range placements {
		if !c.node(p.Node).runsBatch {
			added[p.Node] = true
		}
	}
	return len(added) > max(c.batchNodesLeft, 0)
}
