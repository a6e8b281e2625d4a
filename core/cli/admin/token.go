package admin

import (
	"cmp"
	"flag"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/resource"
)

func tokenCommand() console.Command {
	return console.Command{Name: "token", Summary: "Make, list or revoke the tokens with which hosts join", Run: token,
		Usage: "purser token [--submit | --head] [--expires TIME] [--json]\npurser token --list [--json]\npurser token --revoke ID [--json]", Options: `
  --submit        for login nodes, which run no jobs and vouch for any user but root
  --head          for one further head, which gets the cluster's key; for root on a head
  --expires TIME  how long the token lasts (24h); any number of nodes may use it
  --list          the tokens that can be used, and who has joined with each
  --revoke ID     end one, named by its id or in full; hosts that have joined stay
`}
}

func token(c *console.Console, args []string) error {
	flags := console.Flags()
	submit, expires, asJSON := flags.Bool("submit", false, ""), flags.String("expires", "24h", ""), flags.Bool("json", false, "")
	head, list, revoke := flags.Bool("head", false, ""), flags.Bool("list", false, ""), flags.String("revoke", "", "")
	_, err := console.Operands(flags, args)
	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	switch delete(given, "json"); {
	case err != nil:
		return err
	case (*list || given["revoke"]) && len(given) > 1:
		return pbstext.Usagef("--list and --revoke go with no option but --json")
	case *head && *submit:
		return pbstext.Usagef("give --submit or --head, not both")
	case *list:
		return listTokens(c, *asJSON)
	case given["revoke"]:
		revoked, err := c.Client.Revoke(*revoke)
		return report(c, revoked, err, *asJSON, func() { c.Printf("The token %s is revoked.\n", revoked.ID) })
	}
	request := api.TokenRequest{Role: model.ComputeRole}
	if *submit {
		request.Role = model.SubmitRole
	} else if *head {
		request.Role = model.HeadRole
	}
	if request.Seconds, err = resource.ParseDuration(*expires); err != nil {
		return pbstext.Usagef("--expires: %v", err)
	}
	made, err := c.Client.Token(request)
	return report(c, made, err, *asJSON, func() { c.Printf("%s\n", made.Token) })
}

func listTokens(c *console.Console, asJSON bool) error {
	tokens, err := c.Client.Tokens()
	return report(c, tokens, err, asJSON, func() {
		const row = "%-10s  %-7s  %-24s  %-16s  %s\n"
		c.Printf(row, "ID", "ROLE", "EXPIRES", "MADE BY", "HOSTS")
		for _, t := range tokens {
			c.Printf(row, t.ID, t.Role, t.Expires, console.Printable(t.By), cmp.Or(model.NameRanges(t.Hosts), "-"))
		}
	})
}
