package admin

import (
	"errors"
	"slices"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/model/resource"
)

func webCommand() console.Command {
	return console.Command{
		Name:    "web",
		Summary: "Sign in to the dashboard, or manage your API tokens",
		Run:     runWeb,
		Usage: "purser web [--json]\n" +
			"purser web token [--name TEXT] [--expires TIME] [--read-only|--metrics]\n" +
			"                 [--json]\n" +
			"purser web tokens [--json]\n" +
			"purser web revoke [--json] ID\npurser web url [--json]\npurser web certificate [--json]",
		Options: `
With no action, purser web prints a link that signs you in to the dashboard. The
link works once, within five minutes.

Run this on a head or a login node. A link or a token gives the same rights that
you have on this host.

Actions:
  token           create a token for the API. Send it in the header
                  "Authorization: Bearer TOKEN"
  tokens          list your tokens and your signed-in browsers. A manager sees
                  everyone's
  revoke ID       revoke a token, given by its id or in full
  url             print the address of the dashboard and the API
  certificate     print the certificate of the cluster's authority, for example
                  for curl --cacert

Options:
  --name TEXT     a note of what the new token is for
  --expires TIME  how long the new token is valid (default: 30d)
  --read-only     the new token cannot change anything
  --metrics       the new token can only read /metrics (operators only)
  --json          print JSON

Examples:
  purser web token --name portal --read-only --expires 7d
      Create a read-only token that is valid for a week.
`,
	}
}

func runWeb(c *console.Console, args []string) error {
	flags := console.Flags()
	var req api.UserTokenRequest
	flags.StringVar(&req.Name, "name", "", "")
	flags.BoolVar(&req.ReadOnly, "read-only", false, "")
	flags.BoolVar(&req.Metrics, "metrics", false, "")
	flags.Func("expires", "", func(text string) error {
		seconds, err := resource.ParseDuration(text)
		if err != nil {
			return err
		}
		if seconds == 0 {
			return errors.New("a token lasts at least a second")
		}
		req.Seconds = seconds
		return nil
	})
	asJSON := flags.Bool("json", false, "")
	operands, err := console.AllOperands(flags, args)
	if err != nil {
		return err
	}
	isAction := func(word string) bool { return slices.Equal(operands, []string{word}) }
	switch {
	case req.ReadOnly && req.Metrics:
		return pbstext.Usagef("give --read-only or --metrics, not both")
	case isAction("token"):
		return createUserToken(c, req, *asJSON)
	case len(givenFlags(flags)) > 0:
		return pbstext.Usagef("--name, --expires, --read-only and --metrics are only for purser web token")
	case len(operands) == 0:
		return printSignInLink(c, *asJSON)
	case isAction("tokens"):
		return listUserTokens(c, *asJSON)
	case len(operands) == 2 && operands[0] == "revoke":
		return revokeUserToken(c, operands[1], *asJSON)
	case isAction("url"):
		return printWebURL(c, *asJSON)
	case isAction("certificate"):
		return printWebAuthority(c, *asJSON)
	}
	return pbstext.Usagef("the actions are token, tokens, revoke ID, url and certificate")
}

func printSignInLink(c *console.Console, asJSON bool) error {
	resp, err := c.Client.SignInLink()
	if err != nil {
		return err
	}
	return printResult(c, resp, asJSON, func() { c.Printf("%s\n", resp.Link) })
}

func createUserToken(c *console.Console, req api.UserTokenRequest, asJSON bool) error {
	resp, err := c.Client.UserToken(req)
	if err != nil {
		return err
	}
	return printResult(c, resp, asJSON, func() { c.Printf("%s\n", resp.Token) })
}

func listUserTokens(c *console.Console, asJSON bool) error {
	tokens, err := c.Client.UserTokens()
	if err != nil {
		return err
	}
	return printResult(c, tokens, asJSON, func() {
		const row = "%-10s  %-9s  %-24s  %-20s  %s\n"
		c.Printf(row, "ID", "USE", "EXPIRES", "USER", "NAME")
		for _, t := range tokens {
			use := string(t.Use)
			if t.ReadOnly {
				use = "read-only"
			}
			c.Printf(row, t.ID, use, t.Expires, console.Printable(t.User+"@"+t.Host), printableOrDash(t.Name))
		}
	})
}

func revokeUserToken(c *console.Console, id string, asJSON bool) error {
	revoked, err := c.Client.RevokeUserToken(id)
	if err != nil {
		return err
	}
	return printResult(c, revoked, asJSON, func() { c.Printf("The token %s is revoked.\n", revoked.ID) })
}

func printWebURL(c *console.Console, asJSON bool) error {
	web, err := c.Client.Web()
	if err != nil {
		return err
	}
	return printResult(c, web, asJSON, func() { c.Printf("%s\n", web.URL) })
}

// printWebAuthority prints the certificate of the authority that signed the web listener's certificate.
func printWebAuthority(c *console.Console, asJSON bool) error {
	web, err := c.Client.Web()
	if err != nil {
		return err
	}
	if web.Authority == "" {
		return errors.New("the dashboard uses the site's own certificate (web.certificate), " +
			"so the cluster's certificate authority does not apply")
	}
	return printResult(c, web, asJSON, func() { c.Printf("%s", web.Authority) })
}
