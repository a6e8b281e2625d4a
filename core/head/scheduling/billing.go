package scheduling

import (
	"purser/core/config"
	"purser/core/state"
)

// billingCopy keeps the state's prices and accounts the same as the policy's. A site may have thousands of accounts, so
// it compares them only when the policy has changed.
type billingCopy struct {
	// committed is the policy that the state was last found to match.
	committed *config.Scheduler
}

// update returns the operation that brings the state up to date, or nil if it is.
func (b *billingCopy) update(view *state.State, policy *config.Scheduler) *state.SetBilling {
	if policy == b.committed || view.FormatLevel() < state.BillingFormat {
		return nil
	}
	billing := policy.Billing()
	if !billing.Equal(&view.Billing) {
		b.committed = nil
		return &state.SetBilling{Billing: billing}
	}
	b.committed = policy
	return nil
}
