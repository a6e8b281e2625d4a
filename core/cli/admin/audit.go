package admin

import (
	"purser/core/cli/console"
	"purser/core/model"
)

func auditCommand() console.Command {
	return console.Command{
		Name:    "audit",
		Summary: "Check that allocations, jobs and nodes agree",
		Run:     runAudit,
		Usage:   "purser audit [--json]",
		Options: `
purser audit recomputes every total from the allocations. It then compares the
allocations with the jobs, and with what the nodes report. It prints each
inconsistency, and exits 1 if there is any.

Options:
  --json  print JSON
`,
	}
}

func runAudit(c *console.Console, args []string) error {
	asJSON, err := parseJSONFlag(args)
	if err != nil {
		return err
	}
	audit, err := c.Client.Audit()
	if err != nil {
		return err
	}
	err = printResult(c, audit, asJSON, func() {
		if len(audit.Findings) == 0 {
			c.Printf("No inconsistency found in %s, %s and %s.\n", model.Plural(audit.Jobs, "job"),
				model.Plural(audit.Allocations, "allocation"), model.Plural(audit.Nodes, "node"))
		}
		for _, finding := range audit.Findings {
			c.Printf("%s\n", console.Printable(finding))
		}
	})
	if err != nil {
		return err
	}
	return failIf(len(audit.Findings) > 0)
}
