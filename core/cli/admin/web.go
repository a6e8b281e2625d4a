package admin

import (
	"cmp"
	"errors"
	"flag"
	"slices"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/resource"
)

func webCommand() console.Command {
	return console.Command{Name: "web", Summary: "Print a link that signs you in to the dashboard, or manage your API tokens", Run: web,
		Usage: "purser web [--json]\npurser web token [--name TEXT] [--expires TIME] [--read-only|--metrics] [--json]\npurser web tokens [--json]\n" +
			"purser web revoke [--json] ID\npurser web url [--json]\npurser web certificate [--json]", Options: `
The link works once, within five minutes. A link or a token has the rights that
you have on this host, which must be a head or a login node.

  token           make one, for the header "Authorization: Bearer TOKEN"
  --name TEXT     what it is for
  --expires TIME  how long it lasts (30d)
  --read-only     it can change nothing
  --metrics       it can read /metrics and nothing else; for operators
  tokens          list your tokens and signed-in browsers; a manager sees everyone's
  revoke ID       end one, named by its id or in full
  url             the address of the dashboard and the API
  certificate     the cluster's authority, for curl --cacert and the like
`}
}

func web(c *console.Console, args []string) error {
	flags := console.Flags()
	var request api.UserTokenRequest
	flags.StringVar(&request.Name, "name", "", "")
	flags.BoolVar(&request.ReadOnly, "read-only", false, "")
	flags.BoolVar(&request.Metrics, "metrics", false, "")
	flags.Func("expires", "", func(text string) (err error) {
		if request.Seconds, err = resource.ParseDuration(text); err == nil && request.Seconds == 0 {
			return errors.New("a token lasts at least a second")
		}
		return err
	})
	asJSON := flags.Bool("json", false, "")
	operands, err := console.AllOperands(flags, args)
	is, forToken := func(word string) bool { return slices.Equal(operands, []string{word}) }, false
	flags.Visit(func(f *flag.Flag) { forToken = forToken || f.Name != "json" })
	switch {
	case err != nil:
		return err
	case request.ReadOnly && request.Metrics:
		return pbstext.Usagef("give --read-only or --metrics, and not both")
	case is("token"):
		made, err := c.Client.UserToken(request)
		return report(c, made, err, *asJSON, func() { c.Printf("%s\n", made.Token) })
	case forToken:
		return pbstext.Usagef("--name, --expires, --read-only and --metrics go only with token")
	case len(operands) == 0:
		link, err := c.Client.SignInLink()
		return report(c, link, err, *asJSON, func() { c.Printf("%s\n", link.Link) })
	case is("tokens"):
		tokens, err := c.Client.UserTokens()
		return report(c, tokens, err, *asJSON, func() { showUserTokens(c, tokens) })
	case len(operands) == 2 && operands[0] == "revoke":
		revoked, err := c.Client.RevokeUserToken(operands[1])
		return report(c, revoked, err, *asJSON, func() { c.Printf("The token %s is revoked.\n", revoked.ID) })
	case is("url"):
		site, err := c.Client.Web()
		return report(c, site, err, *asJSON, func() { c.Printf("%s\n", site.URL) })
	case is("certificate"):
		site, err := c.Client.Web()
		if err == nil && site.Authority == "" {
			err = errors.New("the head has a certificate of the site's own (web.certificate), which is not from the cluster's authority")
		}
		return report(c, site, err, *asJSON, func() { c.Printf("%s", site.Authority) })
	}
	return pbstext.Usagef("give nothing, token, tokens, revoke ID, url or certificate")
}

func showUserTokens(c *console.Console, tokens []api.UserTokenStatus) {
	const row = "%-10s  %-9s  %-24s  %-20s  %s\n"
	c.Printf(row, "ID", "USE", "EXPIRES", "USER", "NAME")
	for _, t := range tokens {
		if t.ReadOnly {
			t.Use = model.TokenUse("read-only")
		}
		c.Printf(row, t.ID, t.Use, t.Expires, console.Printable(t.User+"@"+t.Host), console.Printable(cmp.Or(t.Name, "-")))
	}
}
