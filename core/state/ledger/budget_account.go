package ledger

import (
	"cmp"
	"slices"

	"purser/core/model"
)

// Account is the budget of one account. It is never changed in place.
type Account struct {
	Name string `json:"name"`
	// Grants are in the order in which they are spent: those that expire first come first.
	Grants []Grant `json:"grants,omitempty"`
	// Overdraft is what was charged beyond the grants. Later grants pay it off.
	Overdraft model.Credits `json:"overdraft,omitempty"`
}

// Grant is an account's part of the credits that one entry granted.
type Grant struct {
	// ID is the number of that entry.
	ID int64 `json:"id"`
	model.Period
	Amount model.Credits `json:"amount"`
	Held   model.Credits `json:"held,omitempty"`
	Spent  model.Credits `json:"spent,omitempty"`
}

// unused returns what is neither held nor spent.
func (g *Grant) unused() model.Credits { return g.Amount - g.Held - g.Spent }

// available returns what can be held or spent at some time.
func (g *Grant) available(at model.Time) model.Credits {
	if !g.Contains(at) {
		return 0
	}
	return g.unused()
}

func compareGrants(a, b Grant) int {
	return cmp.Or(model.TrueFirst(a.Until != 0, b.Until != 0), cmp.Compare(a.Until, b.Until), cmp.Compare(a.ID, b.ID))
}

// Balance is the state of a budget at one time.
type Balance struct {
	// Granted leaves out Expired and Future.
	Granted, Held, Spent model.Credits
	// Expired was not used in time, and Future cannot be used yet.
	Expired, Future model.Credits
}

// Available returns what new jobs can use. It is negative if the account is overdrawn.
func (b Balance) Available() model.Credits { return b.Granted - b.Held - b.Spent }

// Balance adds up the grants. The account may be nil.
func (a *Account) Balance(at model.Time) (b Balance) {
	if a == nil {
		return b
	}
	b.Spent = a.Overdraft
	for _, grant := range a.Grants {
		b.Held += grant.Held
		b.Spent += grant.Spent
		b.Granted += grant.Held + grant.Spent
		switch {
		case grant.Contains(at):
			b.Granted += grant.unused()
		case grant.HasEnded(at):
			b.Expired += grant.unused()
		default:
			b.Future += grant.unused()
		}
	}
	return b
}

// Total returns the sum of all grants, whenever they can be spent. The account may be nil.
func (a *Account) Total() model.Credits {
	b := a.Balance(0)
	return b.Granted + b.Expired + b.Future
}

// AvailableThrough returns the credits that are available from the start of a time to its end. The account may be nil.
func (a *Account) AvailableThrough(window model.Window) model.Credits {
	if a == nil {
		return 0
	}
	var lasting model.Credits
	for _, grant := range a.Grants {
		if !grant.HasEnded(window.End) {
			lasting += grant.available(window.Start)
		}
	}
	// An overdraft is paid from the grants that expire first.
	return min(lasting, a.Balance(window.Start).Available())
}

// NextGrantStart returns when the next grant can first be spent, or zero if none is still to begin. The account may be
// nil.
func (a *Account) NextGrantStart(now model.Time) (next model.Time) {
	if a == nil {
		return 0
	}
	for _, grant := range a.Grants {
		if grant.From > now && grant.unused() > 0 && (next == 0 || grant.From < next) {
			next = grant.From
		}
	}
	return next
}

// NextExpiry returns the available credits that expire next, and when they do. Both are zero if none will. The account
// may be nil.
func (a *Account) NextExpiry(now model.Time) (amount model.Credits, at model.Time) {
	if a == nil {
		return 0, 0
	}
	for _, grant := range a.Grants {
		if grant.Until != 0 && grant.available(now) > 0 && (at == 0 || grant.Until == at) {
			amount += grant.available(now)
			at = grant.Until
		}
	}
	return amount, at
}

// The methods below change a copy that Budgets.edit has made.

// grant returns the account's part of a grant, or nil.
func (a *Account) grant(id int64) *Grant {
	if i := slices.IndexFunc(a.Grants, func(g Grant) bool { return g.ID == id }); i >= 0 {
		return &a.Grants[i]
	}
	return nil
}

// add adds credits to the account's part of a grant.
func (a *Account) add(id int64, period model.Period, amount model.Credits) {
	if existing := a.grant(id); existing != nil {
		existing.Amount += amount
		return
	}
	a.Grants = append(a.Grants, Grant{ID: id, Period: period, Amount: amount})
	slices.SortFunc(a.Grants, compareGrants)
}

// payOverdraft spends the available credits on the overdraft.
func (a *Account) payOverdraft(now model.Time) {
	for i := range a.Grants {
		paid := min(a.Overdraft, a.Grants[i].available(now))
		a.Grants[i].Spent += paid
		a.Overdraft -= paid
	}
}
