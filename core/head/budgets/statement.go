package budgets

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/store/history"
)

// maxCharges bounds the charges that one statement lists.
const maxCharges = 100_000

// Statement returns the statement of an account and of the accounts below it.
func (r Reader) Statement(query api.StatementQuery) (api.Statement, error) {
	period, err := parseMonth(query.Month)
	if err != nil {
		return api.Statement{}, err
	}
	within := func(account string) bool { return r.State.Billing.IsWithin(account, query.Account) }
	statement := api.Statement{
		Account:  query.Account,
		Balances: []api.Balance{},
		Entries:  []api.BudgetEntry{},
		Usage:    []api.MonthlyUsage{},
	}
	for _, name := range r.Accounts() {
		if name == query.Account || within(name) && r.State.PayerOf(name) == name {
			statement.Balances = append(statement.Balances, r.Balance(name))
		}
	}
	for entry := range r.State.Budgets.Entries() {
		if (within(entry.Account) || within(entry.To)) && entry.At >= period.Start && entry.At < period.End {
			statement.Entries = append(statement.Entries, api.NewBudgetEntry(entry))
		}
	}
	// An account may have been moved elsewhere in the tree since this one paid for it.
	concerns := func(spender model.Spender) bool { return within(spender.Account) || within(spender.Payer) }
	for total := range r.State.Budgets.Totals() {
		if concerns(total.Spender) && (query.Month == "" || total.Month == model.Month(query.Month)) {
			statement.Usage = append(statement.Usage, newMonthlyUsage(total))
		}
	}
	slices.SortStableFunc(statement.Usage, func(a, b api.MonthlyUsage) int {
		return cmp.Or(cmp.Compare(a.Month, b.Month), cmp.Compare(a.Account, b.Account), cmp.Compare(a.User, b.User))
	})
	if !query.Charges {
		return statement, nil
	}
	charges, err := r.chargeEntries(period, concerns)
	statement.Entries = append(statement.Entries, charges...)
	slices.SortStableFunc(statement.Entries, func(a, b api.BudgetEntry) int { return cmp.Compare(a.At, b.At) })
	return statement, err
}

// parseMonth returns the period of a month in UTC, or all time if the text is empty.
func parseMonth(text string) (model.Window, error) {
	if text == "" {
		return model.Window{End: math.MaxInt64}, nil
	}
	start, err := time.Parse(model.MonthLayout, text)
	if err != nil {
		return model.Window{}, model.Errorf(model.BadTime, "%q is not a month such as 2030-01", text)
	}
	return model.Window{Start: model.At(start), End: model.At(start.AddDate(0, 1, 0))}, nil
}

func newMonthlyUsage(total model.MonthlyTotal) api.MonthlyUsage {
	return api.MonthlyUsage{
		Month:    string(total.Month),
		Account:  total.Account,
		PaidBy:   total.Payer,
		User:     total.User,
		Charges:  total.Charges,
		Charged:  total.Charged.Float(),
		Refunded: total.Refunded.Float(),
	}
}

// chargeEntries returns an entry for each of some spenders' charges in a period.
func (r Reader) chargeEntries(period model.Window, wanted func(model.Spender) bool) ([]api.BudgetEntry, error) {
	var entries []api.BudgetEntry
	err := r.History.Charges(period, r.State.LastEntry, func(charge history.Charge) {
		if len(entries) <= maxCharges && wanted(charge.Spender) {
			entries = append(entries, newChargeEntry(charge))
		}
	})
	if len(entries) > maxCharges {
		return nil, model.Errorf(model.TooLarge,
			"a statement lists at most %d charges; name one month, or an account further down", maxCharges)
	}
	return entries, err
}

func newChargeEntry(charge history.Charge) api.BudgetEntry {
	entry := api.BudgetEntry{
		Kind:    model.ChargeEntry,
		At:      charge.At,
		By:      charge.User,
		Amount:  charge.Amount.Float(),
		Account: charge.Payer,
		Subject: charge.Job.String(),
		Reason:  fmt.Sprintf("run %d, in account %s", charge.Run, charge.Account),
	}
	if charge.Reservation != "" {
		entry.Subject = charge.Reservation
		entry.Reason = "a reservation, in account " + charge.Account
	}
	return entry
}
