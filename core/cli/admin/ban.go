package admin

import (
	"strings"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/model"
)

func banCommand() console.Command {
	return console.Command{
		Name:    "ban",
		Summary: "Stop a user from submitting, and hold their jobs (operators)",
		Run:     runBan,
		Usage: "purser ban USER [--reason TEXT] [--json]\n" +
			"purser ban --lift USER [--json]\n" +
			"purser ban [--list] [--json]",
		Options: `
A banned user cannot submit jobs or make reservations. Their waiting jobs are
held, and so is any job that is requeued later. Their running jobs continue, and
their reservations stay. "qdel -u USER" deletes all their jobs.

With no USER, the command lists the bans. Anyone but an operator sees only their
own.

Options:
  --reason TEXT  why the user is banned, in at most 200 bytes. The user is told,
                 and anyone who may see their jobs can read it
  --lift         lift the ban. Any other hold on the user's jobs stays
  --list         list the bans
  --json         print JSON

Examples:
  purser ban bob --reason 'your jobs fill /scratch; write to the help desk'
      Ban bob, and tell him why.
  purser ban --lift bob
      Let bob submit again, and let his jobs start.
`,
	}
}

func runBan(c *console.Console, args []string) error {
	flags := console.Flags()
	reason := flags.String("reason", "", "")
	lift := flags.Bool("lift", false, "")
	list := flags.Bool("list", false, "")
	asJSON := flags.Bool("json", false, "")
	users, err := console.AllOperands(flags, args)
	if err != nil {
		return err
	}
	hasReason := givenFlags(flags)["reason"]
	switch {
	case countTrue(hasReason, *lift, *list) > 1:
		return pbstext.Usagef("give only one of --reason, --lift and --list")
	case len(users) == 0 && !hasReason && !*lift:
		return listBans(c, *asJSON)
	case *list:
		return pbstext.Usagef("%q is not expected", users[0])
	case len(users) != 1:
		return pbstext.Usagef("name one user")
	case *lift:
		return liftBan(c, users[0], *asJSON)
	case users[0] == "list" && !hasReason:
		// Other commands have an action of this name, and Debian has such a user.
		return pbstext.Usagef("to list the bans, write --list; to ban the user called list, give a --reason")
	}
	banned, err := c.Client.Ban(api.BanRequest{User: users[0], Reason: *reason})
	if err != nil {
		return err
	}
	return printResult(c, banned, *asJSON, func() { printBanned(c, banned) })
}

func printBanned(c *console.Console, banned api.BanResponse) {
	user := console.Printable(banned.User)
	c.Printf("%s is banned, with %s held.\n", user, model.Plural(banned.Waiting, "waiting job"))
	if banned.Running > 0 {
		c.Printf("%s still has %s. To delete all of the user's jobs, run: qdel -u %[1]s\n",
			user, model.Plural(banned.Running, "running job"))
	}
	if ids := banned.Reservations; len(ids) > 0 {
		c.Printf("%s still has %s. To free the nodes, run: pbs_rdel %s\n",
			user, model.Plural(len(ids), "reservation"), strings.Join(ids, " "))
	}
}

func liftBan(c *console.Console, user string, asJSON bool) error {
	lifted, err := c.Client.LiftBan(api.LiftBanRequest{User: user})
	if err != nil {
		return err
	}
	return printResult(c, lifted, asJSON, func() { c.Printf("%s is no longer banned.\n", console.Printable(user)) })
}

func listBans(c *console.Console, asJSON bool) error {
	bans, err := c.Client.Bans()
	if err != nil {
		return err
	}
	return printResult(c, bans, asJSON, func() {
		if len(bans) == 0 {
			c.Printf("There are no bans to show.\n")
			return
		}
		const row = "%-15s %-19s  %-20s %s\n"
		c.Printf(row, "USER", "SINCE", "BY", "REASON")
		for _, ban := range bans {
			since := ban.Since.Local().Format(time.DateTime)
			c.Printf(row, console.Printable(ban.User), since, console.Printable(ban.By), printableOrDash(ban.Reason))
		}
	})
}
