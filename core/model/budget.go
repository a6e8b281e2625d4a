package model

import (
	"cmp"
	"fmt"
	"time"

	"purser/core/model/resource"
)

// BudgetEntryKind is the type of an entry in the ledger of budgets.
type BudgetEntryKind string

// The kinds of entries. The state keeps all but the charges, of which it keeps only monthly totals. The history has
// each charge.
const (
	GrantEntry    BudgetEntryKind = "grant"
	TransferEntry BudgetEntryKind = "transfer"
	RevokeEntry   BudgetEntryKind = "revoke"
	RefundEntry   BudgetEntryKind = "refund"
	ChargeEntry   BudgetEntryKind = "charge"
)

// BudgetEntry records one change of a budget: who made it, when, how much and why.
type BudgetEntry struct {
	// Number is zero for a charge.
	Number int64           `json:"number,omitempty"`
	Kind   BudgetEntryKind `json:"kind"`
	At     Time            `json:"at"`
	By     string          `json:"by"`
	Reason string          `json:"reason,omitempty"`
	// Amount is never negative.
	Amount Credits `json:"amount"`
	// Account is the one whose budget changed. A transfer took Amount from it, and gave that to To.
	Account string `json:"account"`
	To      string `json:"to,omitempty"`
	// Period is when a grant can be spent.
	Period Period `json:"period,omitzero"`
	// Grant is the number of the entry that was revoked.
	Grant int64 `json:"grant,omitempty"`
	// Subject is the id of the job or the reservation that was charged or refunded.
	Subject string `json:"subject,omitempty"`
}

// Period is the time from From up to, but not including, Until. Each is zero if there is no such bound.
type Period struct {
	From  Time `json:"from,omitempty"`
	Until Time `json:"until,omitempty"`
}

// HasEnded reports whether the period is over at some time.
func (p Period) HasEnded(at Time) bool { return p.Until != 0 && p.Until <= at }

// Contains reports whether a time is within the period.
func (p Period) Contains(at Time) bool { return p.From <= at && !p.HasEnded(at) }

// Spender says whose jobs were charged, and to which budget.
type Spender struct {
	// Payer is the account that has the budget. Account is the one that the jobs named, which may be below it.
	Payer   string `json:"payer"`
	Account string `json:"account"`
	User    string `json:"user"`
}

// Compare sorts by payer, account and user.
func (s Spender) Compare(other Spender) int {
	return cmp.Or(
		cmp.Compare(s.Payer, other.Payer),
		cmp.Compare(s.Account, other.Account),
		cmp.Compare(s.User, other.User),
	)
}

// Spending is an amount that was charged to a budget.
type Spending struct {
	Spender
	Amount Credits `json:"amount"`
}

// Month is a calendar month in UTC, such as "2026-12". Every head must agree on it, whatever its time zone.
type Month string

// MonthLayout is the layout of a Month for package time.
const MonthLayout = "2006-01"

// MonthOf returns the month of a time.
func MonthOf(t Time) Month { return Month(time.UnixMilli(int64(t)).UTC().Format(MonthLayout)) }

// MonthlyTotal is what one user was charged and refunded in one account and month.
type MonthlyTotal struct {
	Spender
	Month Month `json:"month"`
	// Charges counts the runs and the reservation windows that were charged.
	Charges  int64   `json:"charges,omitempty"`
	Charged  Credits `json:"charged,omitempty"`
	Refunded Credits `json:"refunded,omitempty"`
}

// Spending returns what a budget was charged for the run or the reservation window that the entry ends. charged is
// false if no budget was.
func (e *AccountingEntry) Spending() (_ Spending, charged bool) {
	switch {
	case (e.Kind == JobEnded || e.Kind == JobRequeued) && e.Job.Bill.HasPayer():
		job := e.Job
		return Spending{Spender{job.Bill.Payer, job.Spec.Account, job.Spec.Owner}, job.Bill.Price}, job.Bill.Price > 0
	case e.Kind == ReservationFinished && e.Reservation.Bill.HasPayer():
		r := e.Reservation
		return Spending{Spender{r.Bill.Payer, r.Charge.Account, r.Charge.User}, r.Bill.Price}, r.Bill.Price > 0
	}
	return Spending{}, false
}

// DescribeShortfall says why a budget cannot cover a job, and which walltime it could cover.
func (q Quote) DescribeShortfall() string {
	text := fmt.Sprintf("the job has no walltime, so the budget of account %s cannot hold its price", q.Payer)
	if q.Seconds > 0 {
		available := q.Available.Rounded() + " available" + textIf(q.Ahead > 0, " after the jobs ahead in the queue")
		text = fmt.Sprintf("the job costs up to %s, but account %s has %s, which is %s too few",
			q.Price().InWords(), q.Payer, available, (q.Price() - q.Available).Rounded())
	}
	const year = 365 * 86400
	switch seconds := q.Hourly.SecondsPaidBy(q.Available); {
	case seconds > year:
		return text + "; request one with -l walltime="
	case seconds > 0:
		return text + "; a walltime of up to " + resource.FormatDuration(seconds) + " would fit"
	}
	return text
}

// DescribeMissingBudget says that a job's account, which may be empty, has no budget.
func DescribeMissingBudget(account string) string {
	if account == "" {
		return "every job needs an account with a budget on this cluster, so name one with -A"
	}
	return fmt.Sprintf("there is no budget for an account %q", account)
}
