package state

import (
	"fmt"
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
)

// This file prices runs and users' reservations, and charges them to budgets. The command that starts a run holds the
// price of its whole walltime. The command that ends it charges the true price, and releases the rest.

// BillingFormat is the first format that has prices and budgets.
const BillingFormat = 3

// SetBilling replaces the rates, the tree of accounts and at_zero. Runs that have started keep their own terms.
type SetBilling struct {
	Billing model.Billing `json:"billing" since:"3"`
}

func (c *SetBilling) apply(s *State, _ *Result) error {
	s.Billing = c.Billing
	return nil
}

// RatesFor returns the rates at which a job would start now. A job in a user's reservation has the reservation's.
func (s *State) RatesFor(spec *model.Spec) model.Rates {
	if r := s.ReservationOf(spec.Queue); r != nil && r.Charge != nil {
		return r.Bill.RatesOrDefault()
	}
	return s.Billing.RatesFor(spec, s.Catalog)
}

// EnforcesBudgets reports whether every job that has a price needs a budget. That is so from the first grant on.
func (s *State) EnforcesBudgets() bool {
	return !s.Budgets.IsEmpty() && s.Billing.AtZero != model.RunAtZero
}

// PayerOf returns the account whose budget pays for an account's jobs: the nearest at or above it that has one. While
// budgets are enforced, an account that the policy lists has a payer even before anything is granted: the top of its
// tree. PayerOf returns the empty string if there is no payer.
func (s *State) PayerOf(account string) string {
	if s.Budgets.IsEmpty() {
		return ""
	}
	var top string
	for name := range s.Billing.Upwards(account) {
		if s.Budgets.Account(name) != nil {
			return name
		}
		top = name
	}
	if _, listed := s.Billing.ParentOf(account); listed && s.EnforcesBudgets() {
		return top
	}
	return ""
}

// IsPrepaid reports whether a job runs in a reservation that its owner's budget pays for.
func (s *State) IsPrepaid(spec *model.Spec) bool {
	r := s.ReservationOf(spec.Queue)
	return r != nil && r.Bill.HasPayer()
}

// Quote returns the price of a job that would keep some amounts from others, and the budget that would pay it.
func (s *State) Quote(spec *model.Spec, kept resource.Bundle, now model.Time) model.Quote {
	rates := s.RatesFor(spec)
	quote := model.Quote{
		Hourly:      rates.Hourly(kept),
		Seconds:     spec.Walltime(),
		SiteCharges: rates != nil || !s.Budgets.IsEmpty(),
	}
	if quote.Hourly > 0 && !s.IsPrepaid(spec) {
		quote.Payer = s.PayerOf(spec.Account)
		quote.Available = s.Budgets.Account(quote.Payer).Balance(now).Available()
	}
	return quote
}

// LacksPayer reports whether a job may not run because no budget would pay its quote.
func (s *State) LacksPayer(spec *model.Spec, quote model.Quote) bool {
	return s.EnforcesBudgets() && quote.Hourly > 0 && quote.Payer == "" && !s.IsPrepaid(spec)
}

// MostKept returns the most that a run can come to keep from others. A singleuser run may have to take over the charge
// for each of its nodes.
func (s *State) MostKept(spec *model.Spec, parts []model.NodeResources) resource.Bundle {
	kept := spec.OccupiedTotals(parts).Amounts
	for _, part := range parts {
		if node := s.Nodes.Get(part.Node); part.WholeNode != nil && !isChargedForNode(part) && node != nil {
			kept = kept.Plus(node.Capacity(), 1)
		}
	}
	return kept
}

// newBill returns the terms of a run that starts now, and the amount to hold for it. The bill is nil if the terms are
// the default ones. The error says why the budgets do not let the run start. The bill is valid even then.
func (s *State) newBill(spec *model.Spec, parts []model.NodeResources) (*model.Bill, model.Credits, error) {
	rates := s.RatesFor(spec)
	if rates == nil && s.Budgets.IsEmpty() {
		return nil, 0, nil
	}
	quote := s.Quote(spec, s.MostKept(spec, parts), s.now)
	bill := &model.Bill{Rates: rates, Payer: quote.Payer}
	switch {
	case s.LacksPayer(spec, quote):
		return bill, 0, model.Errorf(model.OverBudget, "%s", model.DescribeMissingBudget(spec.Account))
	case quote.Payer == "":
		return bill, 0, nil
	case quote.IsCovered():
		bill.MaxSeconds = quote.Seconds
		return bill, quote.Price(), nil
	}
	bill.Unfunded = true
	if s.Billing.AtZero.AllowsOverdraft() {
		return bill, 0, nil
	}
	return bill, 0, model.Errorf(model.OverBudget, "%s", quote.DescribeShortfall())
}

// openBill gives a run the bill from newBill, and holds the amount, which newBill has found to be available.
func (s *State) openBill(job *model.Job, bill *model.Bill, amount model.Credits) {
	job.Bill = bill
	if amount > 0 {
		s.Budgets.Hold(job.Run().String(), bill.Payer, amount, s.now, model.Window{Start: s.now, End: s.now})
	}
}

// closeBill prices a run that has its outcome, charges the budget, and releases what else the run held.
func (s *State) closeBill(job *model.Job) {
	// A sister's clock starts at its first task, so it does not tell how long the run was. Only the first node reports
	// a session.
	_, isOnFirstNode := s.Ledger.Node(job.NodeResources[0].Node).Find(job.Run())
	onlySistersMeasured := isOnFirstNode && job.Outcome.Session == 0 && job.Outcome.Usage != nil
	// Job.Price needs no bill for the default terms, unless a deletion is about to hide that the run was lost.
	hidesCause := job.Deleted && job.Outcome.Cause != model.Stopped
	if job.Bill == nil && (!hidesCause && !onlySistersMeasured || s.followsFormat2()) {
		return
	}
	priced := *job
	if onlySistersMeasured {
		priced.Outcome = &model.Outcome{Cause: job.Outcome.Cause, SuspendedMillis: job.Outcome.SuspendedMillis}
	}
	bill := model.WithDefault(model.Bill{}, job.Bill)
	bill.Price = priced.PriceOfRun(s.now)
	if bill.Payer != "" {
		id := job.Run().String()
		if !bill.Unfunded {
			// A run that was slow to stop costs more than it holds. Even so it must not overdraw the budget.
			available := s.Budgets.Account(bill.Payer).Balance(s.now).Available()
			bill.Price = min(bill.Price, s.Budgets.Held(id)+max(available, 0))
		}
		spender := model.Spender{Payer: bill.Payer, Account: job.Spec.Account, User: job.Spec.Owner}
		s.Budgets.Charge(id, model.Spending{Spender: spender, Amount: bill.Price}, s.now)
		s.Budgets.Release(id, s.now)
	}
	job.Bill = &bill
}

// waiveIfNodeIsDown makes a run free if it is being ended by force while one of its nodes is down, unless its script
// had already exited. The run would be free too if the head had given the node up first.
func waiveIfNodeIsDown(job *model.Job, downNodes []string) {
	isDown := func(part model.NodeResources) bool {
		_, found := slices.BinarySearch(downNodes, part.Node)
		return found
	}
	hasExited := job.ScriptOutcome != nil || job.Outcome != nil && job.Outcome.Cause == model.Exited
	if !hasExited && slices.ContainsFunc(job.NodeResources, isDown) {
		bill := model.WithDefault(model.Bill{}, job.Bill)
		bill.Waived = true
		job.Bill = &bill
	}
}

// resizeBill makes a running job's hold match its new walltime. It changes nothing if it fails.
func (s *State) resizeBill(job *model.Job) error {
	if !job.Bill.HasPayer() || job.Bill.Unfunded || job.Spec.Walltime() == 0 {
		return nil
	}
	bill := *job.Bill
	// A walltime below what the job has used must not make that time free.
	bill.MaxSeconds = max(job.Spec.Walltime(), min(job.Elapsed(s.now)+1, bill.MaxSeconds))
	id := job.Run().String()
	amount := bill.Rates.Hourly(s.MostKept(job.Spec, job.NodeResources)).OverSeconds(bill.MaxSeconds)
	if bill.MaxSeconds <= job.Bill.MaxSeconds {
		amount = min(amount, s.Budgets.Held(id))
	}
	if !s.Budgets.Hold(id, bill.Payer, amount, s.now, model.Window{Start: s.now, End: s.now}) {
		if !s.Billing.AtZero.AllowsOverdraft() {
			return model.Errorf(model.OverBudget,
				"the longer walltime costs another %s, but account %s has %s available",
				(amount - s.Budgets.Held(id)).InWords(), bill.Payer,
				s.Budgets.Account(bill.Payer).Balance(s.now).Available().Rounded())
		}
		s.unfund(job)
		return nil
	}
	job.Bill = &bill
	return nil
}

// unfund lets a running job go on without a hold. It is charged for all its time, even into an overdraft.
func (s *State) unfund(job *model.Job) {
	s.Budgets.Release(job.Run().String(), s.now)
	job.Bill = &model.Bill{Rates: job.Bill.Rates, Payer: job.Bill.Payer, Unfunded: true}
}

// auditHolds checks that the holds are exactly those of the running jobs and of the reservations.
func (s *State) auditHolds() (findings []string) {
	payers := map[string]string{}
	for a := range s.Ledger.Allocations() {
		job := s.unfinishedJobOf(a.Run)
		if job == nil || job.Phase == model.PhasePending || !job.Bill.HasPayer() || job.Bill.Unfunded {
			continue
		}
		id := a.Run.String()
		payers[id] = job.Bill.Payer
		// A singleuser run may hold more, for nodes that it has not had to take over.
		price := job.Bill.Rates.Hourly(job.Spec.OccupiedTotals(job.NodeResources).Amounts).
			OverSeconds(job.Bill.MaxSeconds)
		if held := s.Budgets.Held(id); held != price && !job.Spec.Request.SingleUser {
			findings = append(findings, fmt.Sprintf("run %s holds %s credits, but may cost %s", id, held, price))
		}
	}
	for r := range s.Reservations.Values() {
		if !r.Bill.HasPayer() || r.Bill.Unfunded {
			continue
		}
		payers[r.ID] = r.Bill.Payer
		if held := s.Budgets.Held(r.ID); held > priceOfWindows(r) {
			findings = append(findings,
				fmt.Sprintf("reservation %s holds %s credits, but may cost %s", r.ID, held, priceOfWindows(r)))
		}
	}
	for hold := range s.Budgets.Holds() {
		if payers[hold.ID] != hold.Account {
			findings = append(findings, fmt.Sprintf("%s holds %s credits of account %s, but is not charged to it",
				hold.ID, hold.Amount(), hold.Account))
		}
	}
	return findings
}
