package ledger

import (
	"iter"
	"slices"

	"purser/core/model"
)

// This file has the changes that people make to budgets. Each takes an entry that says who, when and why, and records
// it. Each changes nothing if it returns an error.

// Entries iterates over the entries in the order in which they were made.
func (b *Budgets) Entries() iter.Seq[*model.BudgetEntry] { return b.entries.Values() }

// Entry returns the entry with some number, or nil.
func (b *Budgets) Entry(number int64) *model.BudgetEntry { return b.entries.Get(number) }

// LastEntry returns the number of the latest entry.
func (b *Budgets) LastEntry() int64 { return int64(b.entries.Len()) }

// PutEntry stores an entry that has its number.
func (b *Budgets) PutEntry(entry *model.BudgetEntry) {
	b.entries.Set(entry.Number, entry)
	if entry.Kind != model.RefundEntry {
		return
	}
	if id, err := model.ParseJobRef(entry.Subject); err == nil {
		b.refunded.Set(id.ID, entry.Number)
	}
}

// record numbers an entry and stores it.
func (b *Budgets) record(entry model.BudgetEntry) int64 {
	entry.Number = b.LastEntry() + 1
	b.PutEntry(&entry)
	return entry.Number
}

// checkRoom refuses to take the sum of an account's grants beyond model.MaxCredits.
func (b *Budgets) checkRoom(name string, amount model.Credits) error {
	if amount <= 0 {
		return model.Errorf(model.BadValue, "the amount must be at least %s credits", model.Credits(1))
	}
	if amount > model.MaxCredits-b.accounts.Get(name).Total() {
		return model.Errorf(model.TooLarge, "the grants of one account may add up to at most %s credits",
			model.MaxCredits)
	}
	return nil
}

// Grant adds entry.Amount to the budget of entry.Account, to be spent within entry.Period.
func (b *Budgets) Grant(entry model.BudgetEntry) error {
	if err := b.checkRoom(entry.Account, entry.Amount); err != nil {
		return err
	}
	if period := entry.Period; period.HasEnded(max(entry.At, period.From)) {
		return model.Errorf(model.BadTime, "the grant would expire at %s, before it could be spent", period.Until)
	}
	account := b.edit(entry.Account, entry.At)
	account.add(b.record(entry), entry.Period, entry.Amount)
	account.payOverdraft(entry.At)
	return nil
}

// Transfer moves entry.Amount of available credits from entry.Account to entry.To. It moves those that expire first,
// and they keep their dates.
func (b *Budgets) Transfer(entry model.BudgetEntry) error {
	if entry.Account == entry.To {
		return model.Errorf(model.BadValue, "a transfer needs two different accounts")
	}
	if err := b.checkRoom(entry.To, entry.Amount); err != nil {
		return err
	}
	if available := b.accounts.Get(entry.Account).Balance(entry.At).Available(); entry.Amount > available {
		return model.Errorf(model.OverBudget, "account %s has only %s credits available", entry.Account, available)
	}
	b.record(entry)
	from := b.edit(entry.Account, entry.At)
	to := b.edit(entry.To, entry.At)
	left := entry.Amount
	for i := range from.Grants {
		grant := &from.Grants[i]
		if moved := min(left, grant.available(entry.At)); moved > 0 {
			grant.Amount -= moved
			to.add(grant.ID, grant.Period, moved)
			left -= moved
		}
	}
	to.payOverdraft(entry.At)
	return nil
}

// Revoke takes back what an account has neither held nor spent of the grant entry.Grant. It fills in the entry's
// account and amount. An account that is left with nothing at all no longer has a budget.
func (b *Budgets) Revoke(entry model.BudgetEntry) error {
	granted := b.entries.Get(entry.Grant)
	if granted == nil || granted.Kind != model.GrantEntry {
		return model.Errorf(model.BadValue, "there is no grant %d; purser budget statement shows the numbers",
			entry.Grant)
	}
	// The overdraft is paid first, so the amount is worked out on a copy that has done that.
	trial := b.Clone().edit(granted.Account, entry.At).grant(entry.Grant)
	if trial == nil || trial.unused() == 0 {
		return model.Errorf(model.NoChange, "account %s has nothing left of grant %d", granted.Account, entry.Grant)
	}
	entry.Account = granted.Account
	entry.Amount = trial.unused()
	b.record(entry)
	account := b.edit(entry.Account, entry.At)
	account.grant(entry.Grant).Amount -= entry.Amount
	account.Grants = slices.DeleteFunc(account.Grants, func(g Grant) bool { return g.Amount == 0 })
	if len(account.Grants) == 0 && account.Overdraft == 0 {
		b.accounts.Delete(account.Name)
	}
	return nil
}

// RefundOf returns the entry that has refunded a job, or the array that it is a member of. It returns nil if none has.
func (b *Budgets) RefundOf(id model.JobID) *model.BudgetEntry {
	number := b.refunded.Get(id)
	if number == 0 && id.IsMember() {
		number = b.refunded.Get(model.ArrayID(id.Seq))
	}
	return b.entries.Get(number)
}

// RefundedMembers lists the members of an array that have been refunded one by one.
func (b *Budgets) RefundedMembers(seq int64) (members []model.JobID) {
	for id := range b.refunded.From(model.JobID{Seq: seq}) {
		if id.Seq != seq {
			break
		}
		members = append(members, id)
	}
	return members
}

// Refund gives back what a job was charged. It records an entry for each budget that paid.
func (b *Budgets) Refund(entry model.BudgetEntry, job model.JobID, charges []model.Spending) error {
	if earlier := b.RefundOf(job); earlier != nil {
		return model.Errorf(model.NoChange, "job %s was already refunded by %s at %s", job, earlier.By, earlier.At)
	}
	refunds := map[string]model.Credits{}
	for _, charge := range charges {
		refunds[charge.Payer] += charge.Amount
		if spent := b.accounts.Get(charge.Payer).Balance(entry.At).Spent; refunds[charge.Payer] > spent {
			return model.Errorf(model.WrongState, "account %s has spent only %s credits", charge.Payer, spent)
		}
	}
	for _, charge := range charges {
		entry.Account = charge.Payer
		entry.Amount = charge.Amount
		entry.Subject = job.String()
		b.edit(charge.Payer, entry.At).unspend(b.record(entry), charge.Amount, entry.At)
		total := b.totalOf(charge.Spender, entry.At)
		total.Refunded += charge.Amount
		b.PutTotal(total)
	}
	return nil
}

// unspend undoes the spending of an amount, in the reverse of the order in which credits are spent. Credits whose grant
// has expired would be of no use, so they move to a grant with the given id, which never expires.
func (a *Account) unspend(id int64, amount model.Credits, now model.Time) {
	forgiven := min(amount, a.Overdraft)
	a.Overdraft -= forgiven
	amount -= forgiven
	var expired model.Credits
	for i := range slices.Backward(a.Grants) {
		grant := &a.Grants[i]
		returned := min(amount, grant.Spent)
		grant.Spent -= returned
		amount -= returned
		if grant.HasEnded(now) {
			grant.Amount -= returned
			expired += returned
		}
	}
	if expired > 0 {
		a.add(id, model.Period{}, expired)
	}
}
