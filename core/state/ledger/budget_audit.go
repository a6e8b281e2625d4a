package ledger

import (
	"fmt"
	"maps"
	"slices"

	"purser/core/model"
)

// recomputed is what the entries, the monthly totals and the holds say about one account.
type recomputed struct {
	granted, charged model.Credits
	// refundedByEntries and refundedByTotals must be equal.
	refundedByEntries, refundedByTotals model.Credits
	heldByGrant                         map[int64]model.Credits
}

// Audit recomputes every account from the entries, the monthly totals and the holds, and describes each difference.
func (b *Budgets) Audit() (findings []string) {
	accounts := b.recompute()
	for _, name := range slices.Sorted(maps.Keys(accounts)) {
		account := model.WithDefault(Account{}, b.accounts.Get(name))
		for _, problem := range account.differencesFrom(accounts[name]) {
			findings = append(findings, "the budget of account "+name+" "+problem)
		}
	}
	return findings
}

func (b *Budgets) recompute() map[string]*recomputed {
	accounts := map[string]*recomputed{}
	of := func(name string) *recomputed {
		if accounts[name] == nil {
			accounts[name] = &recomputed{heldByGrant: map[int64]model.Credits{}}
		}
		return accounts[name]
	}
	for name := range b.accounts.Keys() {
		of(name)
	}
	for entry := range b.entries.Values() {
		switch entry.Kind {
		case model.GrantEntry:
			of(entry.Account).granted += entry.Amount
		case model.TransferEntry:
			of(entry.Account).granted -= entry.Amount
			of(entry.To).granted += entry.Amount
		case model.RevokeEntry:
			of(entry.Account).granted -= entry.Amount
		case model.RefundEntry:
			of(entry.Account).refundedByEntries += entry.Amount
		}
	}
	for total := range b.totals.Values() {
		of(total.Payer).charged += total.Charged
		of(total.Payer).refundedByTotals += total.Refunded
	}
	for hold := range b.holds.Values() {
		for _, part := range hold.Parts {
			of(hold.Account).heldByGrant[part.Grant] += part.Amount
		}
	}
	return accounts
}

// differencesFrom describes where an account differs from its recomputation.
func (a *Account) differencesFrom(want *recomputed) (problems []string) {
	report := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }
	balance := a.Balance(0)
	if total := a.Total(); total != want.granted {
		report("has grants of %s, but its entries add up to %s", total, want.granted)
	}
	if spent := want.charged - want.refundedByEntries; balance.Spent != spent {
		report("has spent %s, but its charges less its refunds are %s", balance.Spent, spent)
	}
	if want.refundedByEntries != want.refundedByTotals {
		report("has refunds of %s, but its monthly totals have %s", want.refundedByEntries, want.refundedByTotals)
	}
	var held model.Credits
	for _, amount := range want.heldByGrant {
		held += amount
	}
	if balance.Held != held {
		report("has %s on hold, but its holds add up to %s", balance.Held, held)
	}
	for _, grant := range a.Grants {
		if grant.Held != want.heldByGrant[grant.ID] || min(grant.Held, grant.Spent, grant.unused()) < 0 {
			report("has held %s and spent %s of the %s in grant %d, which does not add up",
				grant.Held, grant.Spent, grant.Amount, grant.ID)
		}
	}
	return problems
}
