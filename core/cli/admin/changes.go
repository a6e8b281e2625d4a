package admin

import (
	"time"

	"purser/core/cli/console"
)

func changesCommand() console.Command {
	return console.Command{
		Name:    "changes",
		Summary: "Show who changed which settings (operators)",
		Run:     runChanges,
		Usage:   "purser changes [--json]",
		Options: `
purser changes lists the last 10,000 changes, oldest first. The head's log has
all of them.

Options:
  --json  print JSON
`,
	}
}

func runChanges(c *console.Console, args []string) error {
	asJSON, err := parseJSONFlag(args)
	if err != nil {
		return err
	}
	changes, err := c.Client.Changes()
	if err != nil {
		return err
	}
	return printResult(c, changes, asJSON, func() {
		for _, change := range changes {
			at := change.At.Local().Format(time.DateTime)
			c.Printf("%s  %s  %s\n", at, console.Printable(change.By), console.Printable(change.What))
		}
	})
}
