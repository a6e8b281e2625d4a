// Package admin implements Purser's own commands, which are run as "purser NAME".
package admin

import (
	"cmp"
	"time"

	"purser/core/cli/admin/doctor"
	"purser/core/cli/console"
)

// Commands returns the commands, in the order in which the help lists them.
func Commands() []console.Command {
	return []console.Command{
		sandboxCommand(),
		whyCommand(),
		waitCommand(),
		retryCommand(),
		reportCommand(),
		budgetCommand(),
		hookCommand(),
		doctor.Command(),
		tokenCommand(),
		rebootCommand(),
		banCommand(),
		configCommand(),
		backupCommand(),
		restoreCommand(),
		importCommand(),
		headsCommand(),
		webCommand(),
		simulateCommand(),
		auditCommand(),
		changesCommand(),
		linksCommand(),
		manualCommand(),
		versionCommand(),
	}
}

// printResult prints a command's result as JSON if asJSON is true, and otherwise calls printText.
func printResult[T any](c *console.Console, result T, asJSON bool, printText func()) error {
	if asJSON {
		return console.JSON(c, result)
	}
	printText()
	return nil
}

// failIf returns an error that makes the command exit 1 with no message, if failed is true.
func failIf(failed bool) error {
	if failed {
		return console.Exit(1)
	}
	return nil
}

// printableOrDash returns the text for a cell of a table, or a dash if it is empty.
func printableOrDash(text string) string { return console.Printable(cmp.Or(text, "-")) }

// pollInterval is how often a command asks the head whether a change has taken effect.
const pollInterval = 50 * time.Millisecond
