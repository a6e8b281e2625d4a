package api

import (
	"net/url"
	"strconv"

	"purser/core/model"
)

// Balance is the state of an account's budget. Amounts are credits.
type Balance struct {
	Account string `json:"account"`
	// PaidBy is set if the account has no budget of its own. It names the account above it whose budget this is.
	PaidBy string `json:"paid_by,omitempty"`
	// Granted leaves out the credits that are in Expired or Future.
	Granted float64 `json:"granted"`
	// Held is the most that the running jobs and the reservations can still cost.
	Held  float64 `json:"held"`
	Spent float64 `json:"spent"`
	// Available is Granted less Held and Spent. It is negative if the account is overdrawn.
	Available float64 `json:"available"`
	// Expired was not used in time, and Future cannot be used yet.
	Expired float64 `json:"expired,omitempty"`
	Future  float64 `json:"future,omitempty"`
	// Expiring is the part of Available that expires next, at NextExpiry.
	Expiring   float64    `json:"expiring,omitempty"`
	NextExpiry model.Time `json:"next_expiry,omitempty"`
}

// BalanceQuery has the parameters of GET /v1/budgets.
type BalanceQuery struct {
	// Account, if set, asks for one account in place of all the caller's.
	Account string `json:"account,omitempty"`
}

// Balances returns the budgets of the caller's accounts. An operator gets all.
func (c *Client) Balances(query BalanceQuery) ([]Balance, error) {
	return get[[]Balance](c, "budgets?"+url.Values{"account": {query.Account}}.Encode())
}

// GrantRequest is the body of POST /v1/budgets/grant.
type GrantRequest struct {
	Account string  `json:"account"`
	Amount  float64 `json:"amount"`
	// From and Until, if set, bound the time in which jobs can start on these credits.
	From   model.Time `json:"from,omitempty"`
	Until  model.Time `json:"until,omitempty"`
	Reason string     `json:"reason,omitempty"`
}

// TransferRequest is the body of POST /v1/budgets/transfer.
type TransferRequest struct {
	From   string  `json:"from"`
	To     string  `json:"to"`
	Amount float64 `json:"amount"`
	Reason string  `json:"reason,omitempty"`
}

// RevokeGrantRequest is the body of POST /v1/budgets/revoke.
type RevokeGrantRequest struct {
	// Grant is the number of the grant's entry.
	Grant  int64  `json:"grant"`
	Reason string `json:"reason,omitempty"`
}

// RefundRequest is the body of POST /v1/budgets/refund.
type RefundRequest struct {
	Job    model.JobRef `json:"job"`
	Reason string       `json:"reason,omitempty"`
}

// BudgetChange is the response to a grant, a transfer, a revocation or a refund.
type BudgetChange struct {
	// Entries are those that the change made. A refund makes one for each budget that paid.
	Entries []BudgetEntry `json:"entries"`
	// Balances are those of the budgets that changed.
	Balances []Balance `json:"balances"`
	// Notes are what the caller should know of the change's effects.
	Notes []string `json:"notes,omitempty"`
}

// BudgetEntry records one change of a budget: who made it, when, how much and why.
type BudgetEntry struct {
	// Number is left out for a charge.
	Number int64                 `json:"number,omitempty"`
	Kind   model.BudgetEntryKind `json:"kind"`
	At     model.Time            `json:"at"`
	// By is who made the change. For a charge it is the owner of the job or the reservation.
	By     string `json:"by"`
	Reason string `json:"reason,omitempty"`
	// Amount is never negative.
	Amount float64 `json:"amount"`
	// Account is the one whose budget changed. A transfer took Amount from it, and gave that to To.
	Account string `json:"account"`
	To      string `json:"to,omitempty"`
	// From and Until are the dates of a grant.
	From  model.Time `json:"from,omitempty"`
	Until model.Time `json:"until,omitempty"`
	// Grant is the number of the entry that was revoked.
	Grant int64 `json:"grant,omitempty"`
	// Subject is the id of the job or the reservation that was charged or refunded.
	Subject string `json:"subject,omitempty"`
}

// NewBudgetEntry converts the model's entry.
func NewBudgetEntry(e *model.BudgetEntry) BudgetEntry {
	return BudgetEntry{
		Number:  e.Number,
		Kind:    e.Kind,
		At:      e.At,
		By:      e.By,
		Reason:  e.Reason,
		Amount:  e.Amount.Float(),
		Account: e.Account,
		To:      e.To,
		From:    e.Period.From,
		Until:   e.Period.Until,
		Grant:   e.Grant,
		Subject: e.Subject,
	}
}

// Grant adds credits to an account's budget.
func (c *Client) Grant(r GrantRequest) (BudgetChange, error) {
	return post[BudgetChange](c, "budgets/grant", r)
}

// Transfer moves credits from one account's budget to another's.
func (c *Client) Transfer(r TransferRequest) (BudgetChange, error) {
	return post[BudgetChange](c, "budgets/transfer", r)
}

// RevokeGrant takes back what is left of a grant.
func (c *Client) RevokeGrant(r RevokeGrantRequest) (BudgetChange, error) {
	return post[BudgetChange](c, "budgets/revoke", r)
}

// Refund gives back what a finished job was charged.
func (c *Client) Refund(r RefundRequest) (BudgetChange, error) {
	return post[BudgetChange](c, "budgets/refund", r)
}

// StatementQuery has the parameters of GET /v1/budgets/statement.
type StatementQuery struct {
	Account string `json:"account"`
	// Month, if set, limits the statement to one month in UTC, such as 2030-01.
	Month string `json:"month,omitempty"`
	// Charges adds an entry for each charge that the history still has.
	Charges bool `json:"charges,omitempty"`
}

// Statement shows what happened to the budgets of an account and of the accounts below it.
type Statement struct {
	Account string `json:"account"`
	// Balances are as they are now, whatever the month.
	Balances []Balance `json:"balances"`
	// Entries are in the order of their times.
	Entries []BudgetEntry `json:"entries"`
	// Usage has a row for each month, account and user.
	Usage []MonthlyUsage `json:"usage"`
}

// MonthlyUsage is what one user was charged and refunded in one account and month.
type MonthlyUsage struct {
	// Month is in UTC, such as 2030-01.
	Month   string `json:"month"`
	Account string `json:"account"`
	// PaidBy is the account whose budget paid.
	PaidBy string `json:"paid_by"`
	User   string `json:"user"`
	// Charges counts the runs and the reservation windows that were charged.
	Charges  int64   `json:"charges"`
	Charged  float64 `json:"charged"`
	Refunded float64 `json:"refunded"`
}

// Statement returns an account's statement.
func (c *Client) Statement(query StatementQuery) (Statement, error) {
	parameters := url.Values{
		"account": {query.Account},
		"month":   {query.Month},
		"charges": {strconv.FormatBool(query.Charges)},
	}
	return get[Statement](c, "budgets/statement?"+parameters.Encode())
}

// Quote is what a job costs, in credits. For an array it is what each subjob costs.
type Quote struct {
	// Hourly is the price of an hour, on the nodes where that is least.
	Hourly float64 `json:"hourly"`
	// Price is that of the whole walltime. It is left out if the job has no walltime.
	Price *float64 `json:"price,omitempty"`
	// SiteCharges is true if the job has other rates than the default ones, or the site has budgets.
	SiteCharges bool `json:"site_charges,omitempty"`
	// PaidBy is the account whose budget would pay, if any would.
	PaidBy string `json:"paid_by,omitempty"`
	// Available is that budget's balance.
	Available *float64 `json:"available,omitempty"`
}

// newQuote converts the model's quote, which may be nil.
func newQuote(q *model.Quote) *Quote {
	if q == nil {
		return nil
	}
	quote := &Quote{Hourly: q.Hourly.Float(), SiteCharges: q.SiteCharges, PaidBy: q.Payer}
	if q.Seconds > 0 {
		quote.Price = new(q.Price().Float())
	}
	if q.Payer != "" {
		quote.Available = new((q.Available + q.Ahead).Float())
	}
	return quote
}
