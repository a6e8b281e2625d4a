package admin

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/model"
)

func budgetCommand() console.Command {
	return console.Command{
		Name:    "budget",
		Summary: "Show the balance of your accounts, or manage budgets",
		Run:     runBudget,
		Usage: `purser budget [--json] [ACCOUNT]
purser budget statement [--month MONTH] [--jobs] [--json] ACCOUNT
purser budget grant [--from DATE] [--until DATE] [OPTIONS] ACCOUNT AMOUNT
purser budget transfer [OPTIONS] FROM TO AMOUNT
purser budget refund [OPTIONS] JOB
purser budget revoke [OPTIONS] GRANT`,
		Options: `
With no action, purser budget shows the balance of each account that you may
use. Amounts are credits. By default a core-hour costs one credit. A running job
holds the price of its whole walltime, and is charged its true price at its end.

The first grant puts budgets in force. Every job then needs an account that has
a budget.

Actions:
  statement  show an account's entries, and its use by month and user. It
             includes the accounts below it (its leaders, and operators)
  grant      add credits to an account's budget (managers)
  transfer   move credits between two accounts. They keep their expiry date
             (managers, and leaders of both accounts)
  refund     give back all that a finished job or array was charged (managers)
  revoke     take back what is left of the grant with that number (managers)

Options:
  --from DATE    the first day on which the grant can be used, such as
                 2030-01-01. A month, or a day and a time, will do too
  --until DATE   the last day on which the grant can be used
  --reason TEXT  why you make the change, for the statement
  --month MONTH  show only one month, such as 2030-01. Months are in UTC
  --jobs         list the charge of each job too
  --json         print JSON

Examples:
  purser budget grant physics 50000 --until 2030-06-30 --reason "first half"
      Give physics 50,000 credits that expire at the end of June.
  purser budget refund 1234 --reason "the file system was down"
      Give back what job 1234 cost.
`,
	}
}

// budgetOptions are the options of all the actions.
type budgetOptions struct {
	asJSON, jobs               bool
	from, until, reason, month string
}

// budgetAction is one action of purser budget.
type budgetAction struct {
	// operands are the names of its operands, and options those of the options that it takes apart from --json.
	operands []string
	options  []string
	run      func(c *console.Console, operands []string, options budgetOptions) error
}

func budgetActions() map[string]budgetAction {
	return map[string]budgetAction{
		"statement": {[]string{"ACCOUNT"}, []string{"month", "jobs"}, runStatement},
		"grant":     {[]string{"ACCOUNT", "AMOUNT"}, []string{"from", "until", "reason"}, runGrant},
		"transfer":  {[]string{"FROM", "TO", "AMOUNT"}, []string{"reason"}, runTransfer},
		"refund":    {[]string{"JOB"}, []string{"reason"}, runRefund},
		"revoke":    {[]string{"GRANT"}, []string{"reason"}, runRevoke},
	}
}

func runBudget(c *console.Console, args []string) error {
	var options budgetOptions
	flags := console.Flags()
	flags.BoolVar(&options.asJSON, "json", false, "")
	flags.BoolVar(&options.jobs, "jobs", false, "")
	flags.StringVar(&options.from, "from", "", "")
	flags.StringVar(&options.until, "until", "", "")
	flags.StringVar(&options.reason, "reason", "", "")
	flags.StringVar(&options.month, "month", "", "")
	operands, err := console.AllOperands(flags, args)
	if err != nil {
		return err
	}
	name := ""
	if len(operands) > 0 {
		name = operands[0]
	}
	action, isAction := budgetActions()[name]
	for _, given := range slices.Sorted(maps.Keys(givenFlags(flags))) {
		if !slices.Contains(action.options, given) {
			return pbstext.Usagef("--%s is for another action of purser budget", given)
		}
	}
	switch {
	case !isAction && len(operands) > 1:
		return pbstext.Usagef("the actions are statement, grant, transfer, refund and revoke")
	case !isAction:
		return showBalances(c, name, options.asJSON)
	case len(operands)-1 != len(action.operands):
		return pbstext.Usagef("%s takes %s", name, strings.Join(action.operands, " "))
	}
	return action.run(c, operands[1:], options)
}

func showBalances(c *console.Console, account string, asJSON bool) error {
	balances, err := c.Client.Balances(api.BalanceQuery{Account: account})
	if err != nil {
		return err
	}
	return printResult(c, balances, asJSON, func() {
		if len(balances) == 0 {
			c.Printf("You have no account with a budget.\n")
		}
		printBalances(c, balances)
	})
}

func runStatement(c *console.Console, operands []string, options budgetOptions) error {
	query := api.StatementQuery{Account: operands[0], Month: options.month, Charges: options.jobs}
	statement, err := c.Client.Statement(query)
	if err != nil {
		return err
	}
	return printResult(c, statement, options.asJSON, func() { printStatement(c, statement) })
}

func runGrant(c *console.Console, operands []string, options budgetOptions) error {
	amount, err := parseCredits(operands[1])
	if err != nil {
		return err
	}
	from, _, err := parseGrantDate(options.from)
	if err != nil {
		return err
	}
	_, until, err := parseGrantDate(options.until)
	if err != nil {
		return err
	}
	request := api.GrantRequest{Account: operands[0], Amount: amount, From: from, Until: until, Reason: options.reason}
	change, err := c.Client.Grant(request)
	return printBudgetChange(c, change, err, options.asJSON)
}

func runTransfer(c *console.Console, operands []string, options budgetOptions) error {
	amount, err := parseCredits(operands[2])
	if err != nil {
		return err
	}
	request := api.TransferRequest{From: operands[0], To: operands[1], Amount: amount, Reason: options.reason}
	change, err := c.Client.Transfer(request)
	return printBudgetChange(c, change, err, options.asJSON)
}

func runRefund(c *console.Console, operands []string, options budgetOptions) error {
	job, err := model.ParseJobRef(operands[0])
	if err != nil {
		return pbstext.Usagef("%q is not the id of a job; to make up for anything else, grant credits", operands[0])
	}
	change, err := c.Client.Refund(api.RefundRequest{Job: job, Reason: options.reason})
	return printBudgetChange(c, change, err, options.asJSON)
}

func runRevoke(c *console.Console, operands []string, options budgetOptions) error {
	number, err := strconv.ParseInt(operands[0], 10, 64)
	if err != nil {
		return pbstext.Usagef("%q is not the number of a grant; purser budget statement shows them", operands[0])
	}
	change, err := c.Client.RevokeGrant(api.RevokeGrantRequest{Grant: number, Reason: options.reason})
	return printBudgetChange(c, change, err, options.asJSON)
}

// parseCredits reads a plain decimal number. It refuses a comma, which groups digits in some countries and begins the
// fraction in others.
func parseCredits(text string) (float64, error) {
	amount, err := strconv.ParseFloat(text, 64)
	if err != nil || strings.Trim(text, "0123456789.eE") != "" {
		return 0, pbstext.Usagef("%q is not a number of credits such as 50000 or 2.5", text)
	}
	return amount, nil
}

// parseGrantDate returns the first moment of a month, a day or a time, and the first moment after it. Both are zero if
// the text is empty.
func parseGrantDate(text string) (start, end model.Time, err error) {
	if text == "" {
		return 0, 0, nil
	}
	first, after, err := parseWhen(text, time.Now())
	// parseWhen also takes an age such as 30d, which lies in the past and has no dash.
	if err != nil || !strings.Contains(text, "-") {
		return 0, 0, pbstext.Usagef("%q is not a date such as 2030-01-31 or 2030-01", text)
	}
	return model.At(first), model.At(after), nil
}
