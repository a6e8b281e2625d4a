package sched_test

import (
	"testing"
	"time"

	"purser/core/model"
	"purser/core/state"
	"purser/tests/datadriven"
)

// TestBudgetTranscripts is like TestTranscripts, with one more command: grant ACCOUNT AMOUNT [DELAY].
func TestBudgetTranscripts(t *testing.T) {
	datadriven.Run(t, "testdata/budgets/*.txt", func(t *testing.T) datadriven.Handler {
		start := time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)
		tr := &transcript{site: newSite(t, model.At(start)), policy: map[string]string{}}
		tr.configure(state.Configure{NextJob: 1})
		return func(command *datadriven.Command) []string {
			if command.Name == "grant" {
				tr.grant(command.Words())
				return nil
			}
			output := tr.run(command)
			// The leader does this whenever the policy has changed.
			tr.apply(&state.SetBilling{Billing: tr.config.Scheduler.Billing()})
			return output
		}
	})
}

func (tr *transcript) grant(args []string) {
	amount := model.Credits(parseNumber(args[1])) * model.OneCredit
	entry := model.BudgetEntry{Kind: model.GrantEntry, Account: args[0], Amount: amount}
	if len(args) > 2 {
		entry.Period.From = tr.now.Plus(parseSeconds(args[2]))
	}
	tr.apply(&state.ChangeBudget{Entry: entry})
}
