// Package admin is the commands that are Purser's own.
package admin

import (
	"os"
	"runtime"
	"time"

	"purser/core/cli/admin/doctor"
	"purser/core/cli/console"
	"purser/core/system"
)

// Commands lists them.
func Commands() []console.Command {
	return []console.Command{
		sandboxCommand(), whyCommand(), waitCommand(), reportCommand(), hookCommand(), doctor.Command(), tokenCommand(), rebootCommand(), backupCommand(), restoreCommand(),
		importCommand(), headsCommand(), webCommand(), simulateCommand(),
		{Name: "audit", Summary: "Check the books against the jobs and the nodes", Run: audit, Usage: "purser audit [--json]", Options: `
Recomputes every total from the allocations, and compares the allocations with
the jobs and with what the nodes report. Exits 1 if it finds anything.
`},
		{Name: "changes", Summary: "Show who changed which settings", Run: changes, Usage: "purser changes [--json]", Options: `
Lists the last 10,000, oldest first. The head's log has them all. For operators.
`},
		{Name: "links", Summary: "Link qsub, qstat and the rest to this binary", Run: links, Usage: "purser links DIR", Options: `
Changes nothing if one of the names in DIR belongs to another program.
`},
		manualCommand(),
		{Name: "version", Summary: "Print the version", Run: version, Usage: "purser version [--json]"},
	}
}

func audit(c *console.Console, args []string) error {
	flags := console.Flags()
	asJSON := flags.Bool("json", false, "")
	if _, err := console.Operands(flags, args); err != nil {
		return err
	}
	result, err := c.Client.Audit()
	switch {
	case err != nil:
		return err
	case *asJSON:
		err = console.JSON(c, result)
	case len(result.Findings) == 0:
		c.Printf("The books balance: jobs %d, allocations %d, nodes %d.\n", result.Jobs, result.Allocations, result.Nodes)
	default:
		for _, finding := range result.Findings {
			c.Printf("%s\n", console.Printable(finding))
		}
	}
	if err == nil && len(result.Findings) > 0 {
		return console.Exit(1)
	}
	return err
}

// report prints an answer as JSON or as text, unless there is an error.
func report[T any](c *console.Console, answer T, err error, asJSON bool, asText func()) error {
	if err == nil && asJSON {
		return console.JSON(c, answer)
	} else if err == nil {
		asText()
	}
	return err
}

func changes(c *console.Console, args []string) error {
	flags := console.Flags()
	asJSON := flags.Bool("json", false, "")
	if _, err := console.Operands(flags, args); err != nil {
		return err
	}
	records, err := c.Client.Changes()
	return report(c, records, err, *asJSON, func() {
		for _, r := range records {
			c.Printf("%s  %s  %s\n", r.At.Clock().Format(time.DateTime), console.Printable(r.By), console.Printable(r.What))
		}
	})
}

func links(c *console.Console, args []string) error {
	operands, err := console.Operands(console.Flags(), args, "DIR")
	if err != nil {
		return err
	}
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	return system.Link(binary, operands[0], c.Links)
}

func version(c *console.Console, args []string) error {
	flags := console.Flags()
	asJSON := flags.Bool("json", false, "")
	if _, err := console.Operands(flags, args); err != nil {
		return err
	} else if *asJSON {
		return console.JSON(c, map[string]string{"version": system.Version(), "go": runtime.Version(), "arch": runtime.GOARCH})
	}
	c.Printf("purser %s\n", system.Version())
	return nil
}
