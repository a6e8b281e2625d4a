package budgets

import (
	"fmt"
	"math"
	"slices"
	"time"

	"purser/core/model"
	"purser/core/store/history"
)

// Audit adds up the prices of the runs in the history, and compares them with the ledger's monthly totals. It covers
// this month and the last, as far as the history still has all of each.
func (r Reader) Audit() (findings []string, err error) {
	if r.State.Budgets.LastEntry() == 0 {
		return nil, nil
	}
	since, complete := r.auditStart()
	if !complete {
		return nil, nil
	}
	type key struct {
		payer string
		month model.Month
	}
	inLedger := map[key]model.Credits{}
	inHistory := map[key]model.Credits{}
	for total := range r.State.Budgets.Totals() {
		if total.Month >= model.MonthOf(since) {
			inLedger[key{total.Payer, total.Month}] += total.Charged
		}
	}
	err = r.History.Charges(model.Window{Start: since, End: math.MaxInt64}, r.State.LastEntry, func(c history.Charge) {
		k := key{c.Payer, model.MonthOf(c.At)}
		inHistory[k] += c.Amount
		// The ledger may have nothing for this key, which must be compared all the same.
		inLedger[k] += 0
	})
	if err != nil {
		return nil, err
	}
	for k, charged := range inLedger {
		if charged != inHistory[k] {
			findings = append(findings, fmt.Sprintf(
				"the budget of account %s was charged %s in %s, but the prices in the history add up to %s",
				k.payer, charged, k.month, inHistory[k]))
		}
	}
	slices.Sort(findings)
	return findings, nil
}

// auditStart returns the start of last month or, if the history has dropped some of that, of this one. complete is
// false if it has dropped some of this month too.
func (r Reader) auditStart() (since model.Time, complete bool) {
	kept := model.WithDefault(model.DefaultHistoryDuration, r.State.Server.HistoryDuration)
	year, month, _ := r.Now.Local().UTC().Date()
	for _, first := range []time.Month{month - 1, month} {
		since = model.At(time.Date(year, first, 1, 0, 0, 0, 0, time.UTC))
		if kept == 0 || since >= r.Now.Plus(-kept) {
			return since, true
		}
	}
	return 0, false
}
