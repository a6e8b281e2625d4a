// Package admin is the commands that are Purser's own.
package admin

import (
	"os"
	"runtime"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/resource"
	"purser/core/system"
)

// Commands lists them.
func Commands() []console.Command {
	return []console.Command{
		sandboxCommand(), whyCommand(), hookCommand(),
		{Name: "audit", Summary: "Check the books against the jobs and the nodes", Run: audit, Usage: "purser audit [--json]", Options: `
Recomputes every total from the allocations, and compares the allocations with
the jobs and with what the nodes report. Exits 1 if it finds anything.
`},
		{Name: "token", Summary: "Make a token with which hosts can join", Run: token, Usage: "purser token [--submit] [--expires TIME] [--json]", Options: `
  --submit        for login nodes, which run no jobs and vouch for any user but root
  --expires TIME  how long the token lasts (24h); any number of hosts may use it
`},
		{Name: "links", Summary: "Link qsub, qstat and the rest to this binary", Run: links, Usage: "purser links DIR", Options: `
Changes nothing if one of the names in DIR belongs to another program.
`},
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

func token(c *console.Console, args []string) error {
	flags := console.Flags()
	submit, expires, asJSON := flags.Bool("submit", false, ""), flags.String("expires", "24h", ""), flags.Bool("json", false, "")
	_, err := console.Operands(flags, args)
	if err != nil {
		return err
	}
	request := api.TokenRequest{Role: model.ComputeRole}
	if *submit {
		request.Role = model.SubmitRole
	}
	if request.Seconds, err = resource.ParseDuration(*expires); err != nil {
		return pbstext.Usagef("--expires: %v", err)
	}
	made, err := c.Client.Token(request)
	if err != nil {
		return err
	} else if *asJSON {
		return console.JSON(c, made)
	}
	c.Printf("%s\n", made.Token)
	return nil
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
