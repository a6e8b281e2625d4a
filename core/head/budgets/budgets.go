// Package budgets reads the ledger of budgets for people: balances, statements, what a refund should give back, and
// whether the ledger agrees with the history.
package budgets

import (
	"maps"
	"slices"

	"purser/core/api"
	"purser/core/model"
	"purser/core/state"
	"purser/core/store/history"
)

// Reader reads one view of the state.
type Reader struct {
	State *state.State
	// History must have the charges of all the state's accounting entries.
	History *history.History
	Now     model.Time
}

// Accounts lists the accounts that have a budget, or whose jobs another's budget pays for.
func (r Reader) Accounts() []string {
	names := map[string]bool{}
	for account := range r.State.Budgets.Accounts() {
		names[account.Name] = true
	}
	for _, account := range r.State.Billing.Accounts {
		if r.State.PayerOf(account.Name) != "" {
			names[account.Name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// Balance returns the balance of the budget that pays for an account's jobs.
func (r Reader) Balance(name string) api.Balance {
	payer := r.State.PayerOf(name)
	account := r.State.Budgets.Account(payer)
	totals := account.Balance(r.Now)
	expiring, at := account.NextExpiry(r.Now)
	balance := api.Balance{
		Account:    name,
		Granted:    totals.Granted.Float(),
		Held:       totals.Held.Float(),
		Spent:      totals.Spent.Float(),
		Available:  totals.Available().Float(),
		Expired:    totals.Expired.Float(),
		Future:     totals.Future.Float(),
		Expiring:   expiring.Float(),
		NextExpiry: at,
	}
	if payer != name {
		balance.PaidBy = payer
	}
	return balance
}

// Refund returns what a finished job was charged, leaving out the members of an array that have been refunded already.
func (r Reader) Refund(id model.JobID) (*state.Refund, error) {
	id = r.State.Resolve(id)
	if job := r.State.Find(id); job != nil && job.Phase != model.PhaseDone {
		return nil, model.Errorf(model.WrongState, "job %s has not finished", id)
	}
	refund := &state.Refund{Job: id}
	charged := map[model.Spender]model.Credits{}
	err := r.History.ChargesOfJob(id.Seq, func(charge history.Charge) {
		if id.IsPlain() && charge.Job.IsMember() {
			// The brackets were left out of the id of an array that has been archived.
			refund.Job = model.ArrayID(id.Seq)
		}
		isUnrefundedMember := refund.Job.IsArray() && r.State.Budgets.RefundOf(charge.Job) == nil
		if charge.Job == refund.Job || charge.Job.IsMember() && isUnrefundedMember {
			charged[charge.Spender] += charge.Amount
		}
	})
	if err != nil {
		return nil, err
	}
	if len(charged) == 0 && r.State.Budgets.RefundOf(refund.Job) == nil {
		return nil, model.Errorf(model.NoChange, "the history has no charge for job %s that is still to refund", id)
	}
	refund.RefundedMembers = len(r.State.Budgets.RefundedMembers(id.Seq))
	for _, spender := range slices.SortedFunc(maps.Keys(charged), model.Spender.Compare) {
		refund.Charges = append(refund.Charges, model.Spending{Spender: spender, Amount: charged[spender]})
	}
	return refund, nil
}
