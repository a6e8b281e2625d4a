package sched

import (
	"fmt"

	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

// obstacle is worded only when someone asks, which most passes never do.
type obstacle struct {
	kind  model.ReasonKind
	words func() string
	// track is where to look for those who are in the way, and scarce what they have. Both are unset for nodes.
	track  *track
	scarce string
}

func because(kind model.ReasonKind, format string, args ...any) obstacle {
	return obstacle{kind: kind, words: func() string { return fmt.Sprintf(format, args...) }}
}

func (o obstacle) reason() model.Reason { return model.Reason{Kind: o.kind, Text: o.words()} }

// fit stops at the first obstacle. hint, if it still holds, is used as it is.
func (c *cluster) fit(q *query, hint []state.Placement) (placements []state.Placement, first *obstacle) {
	placements = c.judge(q, hint, func(o obstacle) bool {
		first = &o
		return false
	})
	return placements, first
}

// judge is the one judgement of whether a job can have a window, for plans and
// explanations alike. It goes on for as long as report returns true, and gives
// placements only if it reported nothing.
func (c *cluster) judge(q *query, hint []state.Placement, report func(obstacle) bool) []state.Placement {
	unhindered, going := true, true
	note := func(o obstacle) {
		if unhindered = false; going {
			going = report(o)
		}
	}
	if c.checkTurn(q, note); going {
		c.checkAmounts(q, note)
	}
	if !going {
		return nil
	}
	placements := c.checkNodes(q, hint, note)
	if !unhindered {
		return nil
	}
	// How many nodes, and for whole ones how many cores, is known only now.
	allowed := c.affordable(q, placements)
	if allowed == nil {
		c.checkPlaced(q, placements, note)
	}
	return allowed
}

func (c *cluster) checkTurn(q *query, note func(obstacle)) {
	if c.bare || q.reserving {
		return
	}
	switch r, queue := c.within, c.State.Queues.Get(q.spec.Queue); {
	case r != nil && r.Over():
		note(because(model.Paused, "reservation %s is over", r.ID))
	case r != nil && q.Start >= r.Windows[0].End:
		note(because(model.Paused, "reservation %s ends at %s", r.ID, r.Windows[0].End))
	case r != nil && (q.Start < r.Windows[0].Start || q.Start <= c.Now && !r.Open):
		note(because(model.OnTime, "reservation %s begins at %s", r.ID, r.Windows[0].Start))
	case r == nil && !queue.Started && !q.forced:
		note(because(model.Paused, "queue %s is stopped", queue.Name))
	}
}

// isLimited tells whether the limits on running jobs apply to a query.
func (c *cluster) isLimited(q *query) bool { return !c.bare && !q.forced && !q.reserving }

// checkAmounts applies the limits and the pools to a job whose nodes are not yet known.
func (c *cluster) checkAmounts(q *query, note func(obstacle)) {
	if c.isLimited(q) {
		c.checkLimits(q, c.leastAdded(q.spec), note)
	}
	c.checkPools(q, c.leastPooled(q), note)
}

func (c *cluster) checkPools(q *query, need model.Tally, note func(obstacle)) {
	for _, queue := range c.poolNames(q) {
		var taken resource.Bundle
		t, policy := c.pool(queue), c.State.Policy(queue)
		for window := range q.windows() {
			if !c.bare {
				taken = taken.Max(t.peak(window))
			}
		}
		for _, pool := range policy.Available {
			if n := need.Amounts.Get(pool.Name); n > 0 && n > pool.Amount-taken.Get(pool.Name) {
				format := pool.Type.Format
				o := because(model.NoRoom, "needs %s=%s, and %s has %s of %s free", pool.Name, format(n),
					state.Scope{Queue: queue}.Owner(), format(max(pool.Amount-taken.Get(pool.Name), 0)), format(pool.Amount))
				o.track, o.scarce = t, pool.Name
				note(o)
			}
		}
	}
	for _, want := range q.spec.Request.Wants {
		scope := state.Scope{Queue: q.spec.Queue}
		if q.reserving || !c.State.Policy(scope.Queue).Available.Has(want.Name) {
			scope.Queue = ""
		}
		// As in OpenPBS, what neither sets is no limit.
		if offer := c.State.Policy(scope.Queue).Available.Get(want.Name); !want.SatisfiedBy(offer) && offer.Name != "" {
			note(because(model.NeverFits, "needs %s, which %s does not offer", want, scope.Owner()))
		}
	}
}

func (c *cluster) checkLimits(q *query, need model.Tally, note func(obstacle)) {
	for _, quota := range c.quotas(q.spec, false) {
		t := c.limit(quota)
		used := tallyOf(t.peak(q))
		if !quota.Exceeded(used, need) {
			continue
		}
		o := obstacle{kind: model.AtLimit, track: t, scarce: quota.Most.Name}
		verb := "runs"
		if !quota.Exceeded(tallyOf(t.peak(q.instant())), need) {
			o.kind, verb = model.Reserved, "is due to run"
		}
		o.words = func() string {
			if quota.Party.Kind == model.Overall && quota.Most.Name == "" {
				return fmt.Sprintf("%s %s %s, and its %s is %s", quota.Scope.Owner(), verb, quota.Format(quota.Of(used)), quota.Name(), quota.Most.Text)
			}
			return fmt.Sprintf("%s %s %s, and %s more would pass %s = %s of %s", quota.Party, verb, quota.Format(quota.Of(used)),
				quota.Most.Type.Format(quota.Of(need)), quota.Name(), quota.Most.Text, quota.Scope.Owner())
		}
		note(o)
	}
}

func (c *cluster) checkNodes(q *query, hint []state.Placement, note func(obstacle)) []state.Placement {
	if leader := c.leader; leader != nil && leader.turn < q.turn && q.Start < leader.start && !q.isOwn(leader.job) {
		note(because(model.Reserved, "job %s is ahead of it, and strict_ordering lets no job pass", leader.job))
	}
	placements := hint
	if hint == nil || !c.holds(q, hint) {
		placements = c.place(q, nil)
	}
	if placements == nil {
		note(obstacle{kind: model.NoRoom, words: func() string { return c.describeShortage(q) }})
		return nil
	}
	if c.takesInteractiveNodes(q, placements) {
		if placements = c.place(q, func(a, b offer) int { return model.TrueFirst(a.batch, b.batch) }); placements == nil || c.opens(placements) {
			kept := model.Plural(c.keptNodes(q), "node")
			note(because(model.AtLimit, "%s kept for interactive jobs (interactive_nodes)", kept))
		}
	}
	return placements
}

func (c *cluster) takesInteractiveNodes(q *query, placements []state.Placement) bool {
	return c.keptNodes(q) > 0 && q.Start <= c.soon() && c.opens(placements)
}

// keptNodes is how many nodes the job must leave to interactive ones.
func (c *cluster) keptNodes(q *query) int64 {
	if c.bare || c.within != nil || q.forced || q.reserving || q.spec.Interactive {
		return 0
	}
	return model.Or(0, c.State.Server.InteractiveNodes)
}

// opens tells whether placements would give batch jobs more nodes than they may have.
func (c *cluster) opens(placements []state.Placement) bool {
	opened := map[string]bool{}
	for _, p := range placements {
		if !c.node(p.Node).batch {
			opened[p.Node] = true
		}
	}
	return len(opened) > max(c.batchRoom, 0)
}
