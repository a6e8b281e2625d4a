package admin

import (
	"cmp"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
)

func tokenCommand() console.Command {
	return console.Command{
		Name:    "token",
		Summary: "Create, list or revoke the tokens with which hosts join",
		Run:     runToken,
		Usage: "purser token [--submit | --head] [--expires TIME] [--replace ID] [--json]\n" +
			"purser token --list [--json]\npurser token --revoke ID [--json]",
		Options: `
With no option, purser token prints a token for compute nodes. Any number of
nodes can use it until it expires. On each new host, pass the token to "purser
join".

Options:
  --submit        create a token for login nodes. A login node runs no jobs, and
                  the head trusts it to identify any user except root
  --head          create a token for one more head, which receives the cluster's
                  key. Run this as root on a head
  --expires TIME  how long the token is valid (default: 24h)
  --replace ID    let the hosts that joined with an earlier token join again
                  with this one, as diskless nodes do. The earlier token ends
  --list          list the valid tokens, and the hosts that have joined with
                  each
  --revoke ID     revoke a token, given by its id or in full. Hosts that have
                  joined with it stay in the cluster
  --json          print JSON

Examples:
  purser token --submit --expires 1h
      Create a token with which login nodes can join during the next hour.
`,
	}
}

func runToken(c *console.Console, args []string) error {
	flags := console.Flags()
	submit := flags.Bool("submit", false, "")
	expires := flags.String("expires", "24h", "")
	asJSON := flags.Bool("json", false, "")
	head := flags.Bool("head", false, "")
	list := flags.Bool("list", false, "")
	replace := flags.String("replace", "", "")
	revoke := flags.String("revoke", "", "")
	if _, err := console.Operands(flags, args); err != nil {
		return err
	}
	given := givenFlags(flags)
	switch {
	case (*list || given["revoke"]) && len(given) > 1:
		return pbstext.Usagef("--list and --revoke take no other option, except --json")
	case *head && *submit:
		return pbstext.Usagef("give --submit or --head, not both")
	case *list:
		return listJoinTokens(c, *asJSON)
	case given["revoke"]:
		return revokeJoinToken(c, *revoke, *asJSON)
	}
	req := api.TokenRequest{Role: model.ComputeRole, Replace: *replace}
	if *submit {
		req.Role = model.SubmitRole
	} else if *head {
		req.Role = model.HeadRole
	}
	return createJoinToken(c, req, *expires, *asJSON)
}

func createJoinToken(c *console.Console, req api.TokenRequest, expires string, asJSON bool) (err error) {
	req.Seconds, err = resource.ParseDuration(expires)
	if err != nil {
		return pbstext.Usagef("--expires: %v", err)
	}
	resp, err := c.Client.Token(req)
	if err != nil {
		return err
	}
	return printResult(c, resp, asJSON, func() { c.Printf("%s\n", resp.Token) })
}

func revokeJoinToken(c *console.Console, id string, asJSON bool) error {
	revoked, err := c.Client.Revoke(id)
	if err != nil {
		return err
	}
	return printResult(c, revoked, asJSON, func() { c.Printf("The token %s is revoked.\n", revoked.ID) })
}

func listJoinTokens(c *console.Console, asJSON bool) error {
	tokens, err := c.Client.Tokens()
	if err != nil {
		return err
	}
	return printResult(c, tokens, asJSON, func() {
		const row = "%-10s  %-7s  %-24s  %-16s  %s\n"
		c.Printf(row, "ID", "ROLE", "EXPIRES", "MADE BY", "HOSTS")
		for _, t := range tokens {
			c.Printf(row, t.ID, t.Role, t.Expires, console.Printable(t.By), cmp.Or(model.NameRanges(t.Hosts), "-"))
		}
	})
}
