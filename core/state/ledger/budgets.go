package ledger

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/platform/sorted"
)

// Budgets is the ledger of credits. It has the accounts' grants, the holds of the running jobs and the reservations,
// and the entries and monthly totals from which Audit recomputes the accounts.
//
// Like an allocation, a hold is made whole or not at all, and is released by its id.
type Budgets struct {
	accounts sorted.Map[string, *Account]
	holds    sorted.Map[string, *Hold]
	entries  sorted.Map[int64, *model.BudgetEntry]
	totals   sorted.Map[totalKey, model.MonthlyTotal]
	// refunded is an index of the jobs that the entries have refunded.
	refunded sorted.Map[model.JobID, int64]
}

// Hold is the credits that a run or a reservation may still spend.
type Hold struct {
	// ID is that of the run or the reservation.
	ID      string `json:"id"`
	Account string `json:"account"`
	// Parts say how much of each grant is held.
	Parts []HeldPart `json:"parts"`
}

// HeldPart is the part of a hold that comes from one grant.
type HeldPart struct {
	Grant  int64         `json:"grant"`
	Amount model.Credits `json:"amount"`
}

// Amount returns all that is held. The hold may be nil.
func (h *Hold) Amount() (amount model.Credits) {
	if h == nil {
		return 0
	}
	for _, part := range h.Parts {
		amount += part.Amount
	}
	return amount
}

// of returns how much of one grant is held. The hold may be nil.
func (h *Hold) of(grant int64) model.Credits {
	if h == nil {
		return 0
	}
	if i := slices.IndexFunc(h.Parts, func(part HeldPart) bool { return part.Grant == grant }); i >= 0 {
		return h.Parts[i].Amount
	}
	return 0
}

type totalKey struct {
	spender model.Spender
	month   model.Month
}

func compareTotalKeys(a, b totalKey) int {
	return cmp.Or(a.spender.Compare(b.spender), cmp.Compare(a.month, b.month))
}

// NewBudgets returns a ledger with no account.
func NewBudgets() *Budgets {
	return &Budgets{
		accounts: sorted.NewMap[string, *Account](strings.Compare),
		holds:    sorted.NewMap[string, *Hold](strings.Compare),
		entries:  sorted.NewMap[int64, *model.BudgetEntry](cmp.Compare),
		totals:   sorted.NewMap[totalKey, model.MonthlyTotal](compareTotalKeys),
		refunded: sorted.NewMap[model.JobID, int64](model.JobID.Compare),
	}
}

// Clone returns a copy that later changes do not affect. It takes constant time.
func (b *Budgets) Clone() *Budgets {
	return &Budgets{b.accounts.Clone(), b.holds.Clone(), b.entries.Clone(), b.totals.Clone(), b.refunded.Clone()}
}

// IsEmpty reports whether nothing has ever been granted.
func (b *Budgets) IsEmpty() bool { return b.entries.Len() == 0 }

// Account returns an account's budget, or nil if it has none.
func (b *Budgets) Account(name string) *Account { return b.accounts.Get(name) }

// Accounts iterates over the budgets by name.
func (b *Budgets) Accounts() iter.Seq[*Account] { return b.accounts.Values() }

// Held returns what a run or a reservation holds.
func (b *Budgets) Held(id string) model.Credits { return b.holds.Get(id).Amount() }

// Holds iterates over the holds.
func (b *Budgets) Holds() iter.Seq[*Hold] { return b.holds.Values() }

// Totals iterates over the monthly totals by payer, account, user and month.
func (b *Budgets) Totals() iter.Seq[model.MonthlyTotal] { return b.totals.Values() }

// edit stores a copy of an account, which the caller may then change. It creates an account that does not exist. Every
// change begins by paying off the overdraft from grants that have begun since the last one.
func (b *Budgets) edit(name string, now model.Time) *Account {
	account := model.WithDefault(Account{Name: name}, b.accounts.Get(name))
	account.Grants = slices.Clone(account.Grants)
	account.payOverdraft(now)
	b.accounts.Set(name, &account)
	return &account
}

// Hold sets how much a run or a reservation holds of an account's budget. It takes any increase from the grants that
// expire first, among those that can be spent throughout starts. That is the time from the holder's first start to its
// last one. If too little is available, Hold changes nothing and returns false.
func (b *Budgets) Hold(id, name string, amount model.Credits, now model.Time, starts model.Window) bool {
	old := b.holds.Get(id)
	increase := amount - old.Amount()
	if increase == 0 {
		return true
	}
	if increase > 0 && increase > b.accounts.Get(name).AvailableThrough(starts) {
		return false
	}
	account := b.edit(name, now)
	hold := Hold{ID: id, Account: name}
	for i := range account.Grants {
		grant := &account.Grants[i]
		before := old.of(grant.ID)
		after := min(before, amount)
		if increase > 0 && !grant.HasEnded(starts.End) {
			added := min(increase, grant.available(starts.Start))
			increase -= added
			after += added
		}
		amount -= after
		grant.Held += after - before
		hold.Parts = append(hold.Parts, HeldPart{grant.ID, after})
	}
	b.putHold(hold)
	account.payOverdraft(now)
	return true
}

// putHold stores the parts of a hold that are not empty, and removes a hold that has none.
func (b *Budgets) putHold(hold Hold) {
	hold.Parts = slices.DeleteFunc(hold.Parts, func(part HeldPart) bool { return part.Amount == 0 })
	if len(hold.Parts) == 0 {
		b.holds.Delete(hold.ID)
		return
	}
	b.holds.Set(hold.ID, &hold)
}

// Release gives back what a run or a reservation still holds. It may be repeated.
func (b *Budgets) Release(id string, now model.Time) {
	if hold := b.holds.Get(id); hold != nil {
		b.Hold(id, hold.Account, 0, now, model.Window{})
	}
}

// Charge spends credits for a run or a reservation, which need not hold any. It goes through the grants in order, and
// takes of each what the holder holds, and then what is available. What remains becomes an overdraft. Credits that are
// held can be spent even if their grant has expired.
func (b *Budgets) Charge(id string, spending model.Spending, now model.Time) {
	if spending.Amount == 0 {
		return
	}
	account := b.edit(spending.Payer, now)
	old := b.holds.Get(id)
	hold := Hold{ID: id, Account: spending.Payer}
	unpaid := spending.Amount
	for i := range account.Grants {
		grant := &account.Grants[i]
		held := old.of(grant.ID)
		paid := min(unpaid, held+grant.available(now))
		paidFromHold := min(paid, held)
		grant.Spent += paid
		grant.Held -= paidFromHold
		unpaid -= paid
		hold.Parts = append(hold.Parts, HeldPart{grant.ID, held - paidFromHold})
	}
	account.Overdraft += unpaid
	b.putHold(hold)

	total := b.totalOf(spending.Spender, now)
	total.Charges++
	total.Charged += spending.Amount
	b.PutTotal(total)
}

// totalOf returns a spender's total for the month of some time.
func (b *Budgets) totalOf(spender model.Spender, at model.Time) model.MonthlyTotal {
	key := totalKey{spender, model.MonthOf(at)}
	total := b.totals.Get(key)
	total.Spender = spender
	total.Month = key.month
	return total
}

// PutAccount adds an account from a snapshot.
func (b *Budgets) PutAccount(account *Account) { b.accounts.Set(account.Name, account) }

// PutHold adds a hold from a snapshot.
func (b *Budgets) PutHold(hold *Hold) { b.holds.Set(hold.ID, hold) }

// PutTotal stores a monthly total.
func (b *Budgets) PutTotal(total model.MonthlyTotal) {
	b.totals.Set(totalKey{total.Spender, total.Month}, total)
}
