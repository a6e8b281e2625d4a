package state_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
	"purser/tests/datadriven"
	"purser/tests/statetest"
)

// This file has the commands of a transcript that concern prices and budgets, and describes their effects.

func credits(text string) model.Credits {
	return model.CreditsOf(statetest.Must(strconv.ParseFloat(text, 64)))
}

// namedCredits reads a list of NAME:NUMBER, which must be sorted.
func namedCredits(cmd *datadriven.Command, key string) (list []model.NamedCredits) {
	for _, item := range cmd.List(key) {
		name, value, _ := strings.Cut(item, ":")
		list = append(list, model.NamedCredits{Name: name, Value: credits(value)})
	}
	return list
}

func setBilling(_ *cluster, cmd *datadriven.Command) state.Operation {
	billing := model.Billing{
		Rates:        namedCredits(cmd, "rates"),
		QueueFactors: namedCredits(cmd, "queues"),
		AtZero:       model.AtZero(cmd.Option("at_zero", "")),
	}
	for _, item := range cmd.List("accounts") {
		name, parent, _ := strings.Cut(item, ":")
		billing.Accounts = append(billing.Accounts, model.AccountParent{Name: name, Parent: parent})
	}
	return &state.SetBilling{Billing: billing}
}

func grant(_ *cluster, cmd *datadriven.Command) state.Operation {
	entry := model.BudgetEntry{Kind: model.GrantEntry, By: "root", Account: cmd.Args[0], Amount: credits(cmd.Args[1])}
	if from := cmd.Option("from", ""); from != "" {
		entry.Period.From = startOfDay.Plus(cmd.Seconds(from))
	}
	if until := cmd.Option("until", ""); until != "" {
		entry.Period.Until = startOfDay.Plus(cmd.Seconds(until))
	}
	return &state.ChangeBudget{Entry: entry}
}

func transfer(_ *cluster, cmd *datadriven.Command) state.Operation {
	return &state.ChangeBudget{Entry: model.BudgetEntry{
		Kind:    model.TransferEntry,
		By:      "root",
		Account: cmd.Args[0],
		To:      cmd.Args[1],
		Amount:  credits(cmd.Args[2]),
	}}
}

func revoke(_ *cluster, cmd *datadriven.Command) state.Operation {
	number := statetest.Must(strconv.ParseInt(cmd.Args[0], 10, 64))
	return &state.ChangeBudget{Entry: model.BudgetEntry{Kind: model.RevokeEntry, By: "root", Grant: number}}
}

// refund finds a job's charges in the accounting entries, as the head does in the history.
func refund(c *cluster, cmd *datadriven.Command) state.Operation {
	id := jobID(cmd, cmd.Args[0])
	charged := map[model.Spender]model.Credits{}
	for entry := range c.state.Entries.Values() {
		spending, isCharge := entry.Spending()
		if !isCharge || entry.Job == nil || entry.Job.ID.Seq != id.Seq {
			continue
		}
		if entry.Job.ID == id || id.IsArray() && c.state.Budgets.RefundOf(entry.Job.ID) == nil {
			charged[spending.Spender] += spending.Amount
		}
	}
	r := &state.Refund{Job: id, RefundedMembers: int(cmd.Int("refunded_members", 0))}
	for _, spender := range slices.SortedFunc(maps.Keys(charged), model.Spender.Compare) {
		r.Charges = append(r.Charges, model.Spending{Spender: spender, Amount: charged[spender]})
	}
	return &state.ChangeBudget{Entry: model.BudgetEntry{Kind: model.RefundEntry, By: "root"}, Refund: r}
}

// withWalltime returns some resources with the command's walltime=DURATION, if it has one.
func withWalltime(list resource.List, cmd *datadriven.Command) resource.List {
	if walltime := cmd.Option("walltime", ""); walltime != "" {
		return list.With(resource.Number(resource.Walltime, resource.Duration, cmd.Seconds(walltime)))
	}
	return list
}

// describeBudgets lists each account's grants as ID: SPENT+HELD/AMOUNT.
func describeBudgets(s *state.State) (items []item) {
	for account := range s.Budgets.Accounts() {
		var p phrases
		for _, g := range account.Grants {
			p = append(p, fmt.Sprintf("grant %d: %s spent and %s held of %s", g.ID, g.Spent, g.Held, g.Amount))
		}
		p.addIf(account.Overdraft != 0, "overdraft %s", account.Overdraft)
		items = append(items, item{"budget " + account.Name, p.join()})
	}
	return items
}

func describeBalance(s *state.State, account string, now model.Time) []string {
	b := s.Budgets.Account(account).Balance(now)
	const format = "granted %s, held %s, spent %s, available %s, expired %s, future %s"
	return []string{fmt.Sprintf(format, b.Granted, b.Held, b.Spent, b.Available(), b.Expired, b.Future)}
}

// describePrices lists the price of each run and reservation window that has ended, and the use that fair share has
// counted, before decay would show.
func describePrices(s *state.State, now model.Time) (lines []string) {
	for entry := range s.Entries.Values() {
		switch entry.Kind {
		case model.JobEnded, model.JobRequeued:
			lines = append(lines, fmt.Sprintf("run %s: %s", entry.Job.Run(), entry.Job.Price()))
		case model.ReservationFinished:
			lines = append(lines, fmt.Sprintf("%s: unused %s", entry.Reservation.ID, entry.Reservation.Unused.Price()))
		}
	}
	usage := 0.0
	for meter := range s.Meters.Values() {
		usage += s.MeterAt(meter, now) / 3_600_000
	}
	return append(lines, fmt.Sprintf("fair share: %.0f", usage))
}
