package admit

import (
	"slices"

	"purser/core/model"
)

// quote returns the least that a job would cost, and the balance of its budget.
func (a Admitter) quote(spec *model.Spec) model.Quote {
	return a.State.Quote(spec, spec.PendingTotals().Amounts, a.Now)
}

// checkBudget refuses a job that no budget would pay for. It also refuses one that its budget does not cover, if the
// site has chosen that, or if no number of credits would do.
func (a Admitter) checkBudget(c *candidate, queue *model.Queue) error {
	// A hook may still give the job an account or a walltime, when the hooks run or at the end of its route.
	if !a.State.EnforcesBudgets() || a.hooksSkipped || queue.Route || c.replayed || keepsItsPrice(c) {
		return nil
	}
	quote := a.quote(&c.spec)
	atZero := a.State.Billing.AtZero
	switch {
	case a.State.LacksPayer(&c.spec, quote):
		return model.Errorf(model.OverBudget, "%s%s", model.DescribeMissingBudget(c.spec.Account), a.accountChoices(c))
	case quote.Payer == "" || quote.IsCovered() || atZero.AllowsOverdraft():
		return nil
	// A job that has waited in a routing queue was accepted earlier, so it waits for credits like any other.
	case atZero == model.RefuseAtZero && !isRerouted(c), quote.Seconds == 0:
		return model.Errorf(model.OverBudget, "%s", quote.DescribeShortfall())
	}
	return nil
}

// keepsItsPrice reports whether a change leaves a stored job's request and account as they are.
func keepsItsPrice(c *candidate) bool {
	if c.stored == nil {
		return false
	}
	old := c.stored.Spec
	return c.spec.Queue == old.Queue && c.spec.Account == old.Account && c.spec.Exclusive == old.Exclusive &&
		slices.Equal(c.spec.Resources, old.Resources)
}

// isRerouted reports whether a stored job is leaving a routing queue.
func isRerouted(c *candidate) bool { return c.stored != nil && c.routedThrough != nil }
