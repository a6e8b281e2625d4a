package state_test

import (
	"purser/core/config"
	"purser/core/model"
	"purser/core/state"
	"purser/tests/statetest"
)

// useBudgets puts budgets in force. Ann's account spends its parent's budget until it gets its own. A core costs a
// credit a second, so that the credits run out.
func (f *fuzzer) useBudgets() {
	policy := &f.config.Scheduler
	policy.Price = map[string]float64{"ncpus": 3600, "mem": 1000, "licence": 500.5}
	policy.Accounts = map[string]config.Member{
		"science": {},
		"physics": {Department: config.Department{Parent: "science"}},
		"art":     {},
	}
	policy.Users = map[string]config.Member{"ann": {Account: "physics"}, "ben": {Account: "art"}}
	f.apply(&state.SetBilling{Billing: policy.Billing()})
	for _, account := range []string{"science", "art"} {
		entry := model.BudgetEntry{Kind: model.GrantEntry, Account: account, Amount: 300 * model.OneCredit}
		f.apply(&state.ChangeBudget{Entry: entry})
	}
}

// changeBudget makes a random grant, transfer, revocation or refund, which may be refused.
func (f *fuzzer) changeBudget() {
	op := &state.ChangeBudget{Entry: model.BudgetEntry{
		Kind: statetest.OneOf(f.rng,
			model.GrantEntry, model.GrantEntry, model.TransferEntry, model.RevokeEntry, model.RefundEntry),
		Account: statetest.OneOf(f.rng, "science", "physics", "art"),
		To:      statetest.OneOf(f.rng, "science", "physics", "art"),
		Amount:  model.Credits(f.rng.Int64N(200_000_000)),
		Period: model.Period{
			From:  statetest.OneOf(f.rng, 0, 0, f.now.Plus(10)),
			Until: statetest.OneOf(f.rng, 0, f.now.Plus(20), f.now.Plus(60)),
		},
		// The first two grants are left alone, so that budgets stay in force.
		Grant: 3 + f.rng.Int64N(f.state.Budgets.LastEntry()),
	}}
	if op.Entry.Kind == model.RefundEntry {
		if len(f.charges) == 0 {
			return
		}
		charge := statetest.OneOf(f.rng, f.charges...)
		spending, _ := charge.Spending()
		op.Refund = &state.Refund{Job: charge.Job.ID, Charges: []model.Spending{spending}}
	}
	f.apply(op)
}

// grantEndedSince reports whether any grant has expired after some time.
func (f *fuzzer) grantEndedSince(earlier model.Time) bool {
	for entry := range f.state.Budgets.Entries() {
		if entry.Period.HasEnded(f.now) && !entry.Period.HasEnded(earlier) {
			return true
		}
	}
	return false
}

// checkBudgets checks that each account has spent exactly its runs' prices less its refunds, and is not overdrawn.
func (f *fuzzer) checkBudgets() {
	owed := map[string]model.Credits{}
	for _, charge := range f.charges {
		owed[charge.Job.Bill.Payer] += charge.Job.Price()
	}
	for entry := range f.state.Budgets.Entries() {
		if entry.Kind == model.RefundEntry {
			owed[entry.Account] -= entry.Amount
		}
	}
	for _, name := range []string{"science", "physics", "art"} {
		balance := f.state.Budgets.Account(name).Balance(f.now)
		if balance.Spent != owed[name] || balance.Available() < 0 {
			f.Fatalf("account %s has %+v, and its runs cost %s", name, balance, owed[name])
		}
	}
}
