package sched

import (
	"math"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
)

// A job can start only if its account's budget covers the price of its whole walltime. Credits need no timeline,
// because nobody can tell how many a running job will give back. The jobs that got a start or a backfill reservation in
// earlier steps of the pass have the first claim on them.

// unfundedLevel is the preemption level of a job that runs although its budget could not cover it. Any other job may
// preempt it.
const unfundedLevel = math.MinInt64

// spending is the credits that one decision of the pass takes from a budget.
type spending struct {
	claim
	amount model.Credits
}

// quote returns a job's price if it keeps some amounts, and what the earlier steps have left of its budget.
func (p *pools) quote(q *query, kept resource.Bundle) model.Quote {
	quote := p.State.Quote(q.spec, kept, p.Now)
	earlier := p.spending[quote.Payer]
	for i := range earlier {
		if q.respects(&earlier[i].claim) {
			quote.Available -= earlier[i].amount
			quote.Ahead += earlier[i].amount
		}
	}
	return quote
}

// leastQuote is quote on the nodes where the job would cost least.
func (p *pools) leastQuote(q *query) model.Quote { return p.quote(q, p.leastKeptBy(q.spec).Amounts) }

// mostKept returns what the budget must cover for a job on some nodes. The state machine counts in the same way.
func (c *cluster) mostKept(q *query, parts []model.NodeReservation) resource.Bundle {
	request := &q.spec.Request
	kept := request.ServerResources.With(resource.NodeCount, int64(len(parts)))
	for _, part := range parts {
		amounts := part.Amounts
		if n := c.node(part.Node); n.isTakenWholeBy(request) || request.SingleUser {
			amounts = amounts.Max(n.Capacity())
		}
		kept = kept.Plus(amounts, 1)
	}
	return kept
}

// recordSpending takes the price of a job that got a start from its budget, for the later steps to see.
func (c *cluster) recordSpending(q *query, jobClaim claim, parts []model.NodeReservation) {
	if !c.needsBudget(q) {
		return
	}
	quote := c.quote(q, c.mostKept(q, parts))
	if quote.Payer == "" || !quote.IsCovered() {
		return
	}
	if c.spending == nil {
		c.spending = map[string][]spending{}
	}
	c.spending[quote.Payer] = append(c.spending[quote.Payer], spending{jobClaim, quote.Price()})
}

// needsBudget reports whether budgets apply to a query. They do even to qrun.
func (c *cluster) needsBudget(q *query) bool {
	return c.State.EnforcesBudgets() && !c.isIdleView && !q.forReservation
}

// checkLeastPrice applies the budget to a job whose nodes have not been chosen yet.
func (c *cluster) checkLeastPrice(q *query, report func(obstacle)) {
	if c.needsBudget(q) {
		c.checkBudget(q, c.leastKeptBy(q.spec).Amounts, report)
	}
}

// checkBudget checks that a budget pays for the job, and that it covers the price unless the site lets such jobs run.
func (c *cluster) checkBudget(q *query, kept resource.Bundle, report func(obstacle)) {
	quote := c.quote(q, kept)
	switch {
	case c.State.LacksPayer(q.spec, quote):
		report(obstaclef(model.NoBudget, "%s", model.DescribeMissingBudget(q.spec.Account)))
	case quote.Payer != "" && !quote.IsCovered() && !c.State.Billing.AtZero.AllowsOverdraft():
		report(obstacle{kind: model.NoBudget, text: quote.DescribeShortfall})
	}
}

// isShortOfCredits reports whether its budget keeps a job from starting, whatever the nodes have free.
func (p *pass) isShortOfCredits(c *cluster, q *query) bool {
	short := false
	c.checkLeastPrice(q, func(obstacle) { short = true })
	return short
}

// runsLast reports whether a job goes behind all others, because its budget does not cover it.
func (p *pass) runsLast(q *query) bool {
	if p.State.Billing.AtZero != model.LastAtZero {
		return false
	}
	quote := p.leastQuote(q)
	return quote.Payer != "" && !quote.IsCovered()
}

// wouldRunLast reports whether a job's budget does not cover it on some nodes, although it may on cheaper ones. The job
// could be preempted there at once, so it must not preempt others or reserve those nodes.
func (c *cluster) wouldRunLast(q *query, placements []state.Placement) bool {
	if c.State.Billing.AtZero != model.LastAtZero {
		return false
	}
	quote := c.quote(q, c.mostKept(q, c.sumByNode(&q.spec.Request, placements)))
	return quote.Payer != "" && !quote.IsCovered()
}

// isRunningLast reports whether a running job may be preempted by any other, because its budget did not cover it.
func (in *Inputs) isRunningLast(job *model.Job) bool {
	return in.State.Billing.AtZero == model.LastAtZero && job.Bill != nil && job.Bill.Unfunded
}

// nextGrantStart returns when a grant to a job's budget can first be spent, or zero if none is still to begin.
func (in *Inputs) nextGrantStart(spec *model.Spec) model.Time {
	return in.State.Budgets.Account(in.State.PayerOf(spec.Account)).NextGrantStart(in.Now)
}
