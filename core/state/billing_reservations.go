package state

import "purser/core/model"

// A user's reservation keeps its resources from others whether or not jobs use them. So its owner's budget holds the
// price of all its windows when it is made, and pays for each window as it closes. The jobs in it are then not charged.

// priceOfWindows returns the price of the windows that have not ended.
func priceOfWindows(r *model.Reservation) (price model.Credits) {
	hourly := r.Bill.RatesOrDefault().Hourly(r.OccupiedTotals().Amounts)
	for _, window := range r.Windows {
		price = min(price+hourly.Over(int64(window.End-window.Start)), model.MaxCredits)
	}
	return price
}

// openReservationBill fixes the terms of a user's new reservation, and holds its price. Nothing can preempt a
// reservation, so it needs the credits even where jobs may run without. It changes nothing if it fails.
func (s *State) openReservationBill(r *model.Reservation) error {
	if r.Charge == nil {
		return nil
	}
	spec := r.Charge.Spec()
	quote := s.Quote(spec, r.OccupiedTotals().Amounts, s.now)
	if s.LacksPayer(spec, quote) {
		return model.Errorf(model.OverBudget, "%s", model.DescribeMissingBudget(spec.Account))
	}
	if rates := s.RatesFor(spec); rates != nil || quote.Payer != "" {
		r.Bill = &model.Bill{Rates: rates, Payer: quote.Payer}
	}
	starts := model.Window{Start: max(r.Windows[0].Start, s.now), End: r.Windows[len(r.Windows)-1].Start}
	if quote.Payer == "" || s.Budgets.Hold(r.ID, quote.Payer, priceOfWindows(r), s.now, starts) {
		return nil
	}
	if !s.EnforcesBudgets() {
		r.Bill.Unfunded = true
		return nil
	}
	return model.Errorf(model.OverBudget,
		"the reservation costs %s, but account %s has only %s that can be spent at that time",
		priceOfWindows(r).InWords(), quote.Payer,
		s.Budgets.Account(quote.Payer).AvailableThrough(starts).Rounded())
}

// chargeWindow charges for the part of a window in which a reservation was open. It returns the bill with that price.
func (s *State) chargeWindow(r *model.Reservation, open model.Window) *model.Bill {
	if !r.Bill.HasPayer() {
		return r.Bill
	}
	bill := *r.Bill
	bill.Price = bill.Rates.Hourly(r.OccupiedTotals().Amounts).Over(int64(open.End - open.Start))
	if !bill.Unfunded {
		// The reservation may have been moved to larger nodes.
		bill.Price = min(bill.Price, s.Budgets.Held(r.ID))
	}
	spender := model.Spender{Payer: bill.Payer, Account: r.Charge.Account, User: r.Charge.User}
	s.Budgets.Charge(r.ID, model.Spending{Spender: spender, Amount: bill.Price}, s.now)
	return &bill
}

// shrinkReservationHold releases what a reservation holds beyond the price of its remaining windows.
func (s *State) shrinkReservationHold(r *model.Reservation) {
	if held := s.Budgets.Held(r.ID); held > 0 {
		s.Budgets.Hold(r.ID, r.Bill.Payer, min(held, priceOfWindows(r)), s.now, model.Window{})
	}
}
