package admin

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
)

// printColumns prints rows whose cells are separated by tabs, under a heading of the same form.
func printColumns(c *console.Console, heading string, rows []string) {
	if len(rows) == 0 {
		return
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	// Writing to a strings.Builder cannot fail.
	_, _ = fmt.Fprintf(table, "%s\n%s\n", heading, strings.Join(rows, "\n"))
	_ = table.Flush()
	for line := range strings.Lines(text.String()) {
		c.Printf("%s\n", strings.TrimRight(line, " \n"))
	}
}

// formatCredits formats an amount for a sentence.
func formatCredits(amount float64) string { return model.CreditsOf(amount).Rounded() }

func formatMinute(t model.Time) string { return t.Local().Format("2006-01-02 15:04") }

func printBalances(c *console.Console, balances []api.Balance) {
	const heading = "ACCOUNT\tGRANTED\tHELD\tSPENT\tAVAILABLE\tNOTE"
	printColumns(c, heading, describeEach(balances, func(b api.Balance) string {
		return fmt.Sprintf("%s\t%.2f\t%.2f\t%.2f\t%.2f\t%s",
			console.Printable(b.Account), b.Granted, b.Held, b.Spent, b.Available, noteOnBalance(b))
	}))
}

func noteOnBalance(b api.Balance) string {
	var notes []string
	if b.PaidBy != "" {
		notes = append(notes, "shares the budget of "+console.Printable(b.PaidBy))
	}
	if b.Expiring > 0 {
		notes = append(notes, formatCredits(b.Expiring)+" expire at "+formatMinute(b.NextExpiry))
	}
	if b.Future > 0 {
		notes = append(notes, formatCredits(b.Future)+" more cannot be used yet")
	}
	if b.Expired > 0 {
		notes = append(notes, formatCredits(b.Expired)+" expired unused")
	}
	return strings.Join(notes, "; ")
}

// describeBudgetEntry says what an entry did, without who, when and why.
func describeBudgetEntry(e api.BudgetEntry) string {
	amount := formatCredits(e.Amount)
	switch e.Kind {
	case model.TransferEntry:
		return fmt.Sprintf("transferred %s from %s to %s", amount, e.Account, e.To)
	case model.RevokeEntry:
		return fmt.Sprintf("revoked %s of grant %d from %s", amount, e.Grant, e.Account)
	case model.RefundEntry:
		return fmt.Sprintf("refunded %s to %s for %s", amount, e.Account, e.Subject)
	case model.ChargeEntry:
		return fmt.Sprintf("charged %s to %s for %s", amount, e.Account, e.Subject)
	}
	text := fmt.Sprintf("granted %s to %s", amount, e.Account)
	if e.From != 0 {
		text += " from " + formatMinute(e.From)
	}
	if e.Until != 0 {
		text += " until " + formatMinute(e.Until)
	}
	return text
}

// printBudgetChange prints the result of a change, unless making it failed with err.
func printBudgetChange(c *console.Console, change api.BudgetChange, err error, asJSON bool) error {
	if err != nil {
		return err
	}
	return printResult(c, change, asJSON, func() {
		for _, entry := range change.Entries {
			c.Printf("Entry %d: %s.\n", entry.Number, console.Printable(describeBudgetEntry(entry)))
		}
		printBalances(c, change.Balances)
		for _, note := range change.Notes {
			c.Printf("%s\n", console.Printable(note))
		}
	})
}

func printStatement(c *console.Console, statement api.Statement) {
	printBalances(c, statement.Balances)
	if len(statement.Entries) > 0 {
		c.Printf("\n")
	}
	printColumns(c, "ENTRY\tWHEN\tWHO\tWHAT\tWHY", describeEach(statement.Entries, func(e api.BudgetEntry) string {
		number := "-"
		if e.Number != 0 {
			number = fmt.Sprint(e.Number)
		}
		return fmt.Sprintf("%s\t%s\t%s\t%s\t%s", number, e.At.Local().Format(time.DateTime),
			console.Printable(e.By), console.Printable(describeBudgetEntry(e)), console.Printable(e.Reason))
	}))
	if len(statement.Usage) > 0 {
		c.Printf("\n")
	}
	const heading = "MONTH\tACCOUNT\tUSER\tRUNS\tCHARGED\tREFUNDED\tPAID BY"
	printColumns(c, heading, describeEach(statement.Usage, func(u api.MonthlyUsage) string {
		return fmt.Sprintf("%s\t%s\t%s\t%d\t%.2f\t%.2f\t%s", u.Month, console.Printable(u.Account),
			console.Printable(u.User), u.Charges, u.Charged, u.Refunded, console.Printable(u.PaidBy))
	}))
}

// describeQuote returns the lines of purser why about a job's price. There are none where nobody pays.
func describeQuote(quote *api.Quote) []string {
	if quote == nil || !quote.SiteCharges {
		return nil
	}
	line := model.CreditsOf(quote.Hourly).InWords() + " an hour"
	if quote.Price != nil {
		line += ", and " + formatCredits(*quote.Price) + " for its whole walltime"
	}
	if quote.Available == nil {
		return []string{line}
	}
	available := model.CreditsOf(*quote.Available).InWords()
	return []string{line, "account " + quote.PaidBy + " has " + available + " available"}
}
