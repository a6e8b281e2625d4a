package admin

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
)

// configAction is an action of purser config. run gets the arguments that follow the action's name.
type configAction struct {
	name string
	run  func(c *console.Console, args []string) error
}

func configActions() []configAction {
	return []configAction{
		{"diff", runConfigDiff},
		{"apply", runConfigApply},
		{"history", runConfigHistory},
		{"pull", runConfigPull},
		{"publish", runConfigPublish},
		{"rollback", runConfigRollback},
	}
}

func configCommand() console.Command {
	return console.Command{
		Name:    "config",
		Summary: "Apply a qmgr dump, or manage the versions of the policy",
		Run:     runConfig,
		Usage: "purser config diff FILE [--json]\n" +
			"purser config apply FILE [--json]\n" +
			"purser config history [--json]\n" +
			"purser config pull [--etc DIR] [--json]\n" +
			"purser config publish [--etc DIR] [--json]\n" +
			"purser config rollback [--json] [VERSION]",
		Options: `
FILE is what qmgr -c 'print server; print node @default' prints, or - for
standard input. Whatever it lacks is removed or unset, but a file with no nodes
leaves the nodes alone. Drains, notes, reservations and bans always stay.

The other actions are about the policy. That is the hooks, and the dialect and
the [scheduler] table of purser.toml. All heads share it. When you save one of
those files on a head, the head publishes your edit as a new version. The files
on the other heads do not change.

Actions:
  diff FILE           print what apply would add, change and remove. It exits 1
                      if anything differs, and 2 after an error
  apply FILE          make all of those changes, or none. It refuses to remove
                      a queue or a node that has jobs
  history             list the versions, oldest first, and the heads whose
                      files differ from the version in force
  pull                rewrite this head's files to match the version in force.
                      The other keys and the comments of purser.toml stay. A
                      file that is replaced or removed is kept as NAME.orig
  publish             make this head's files the policy, even if that undoes
                      changes that were made on other heads
  rollback [VERSION]  publish an earlier version again (default: the one before
                      the version in force). This changes no file

Operators can use diff and history, and managers can use apply. Only root on a
head can pull, publish or roll back.

Options:
  --etc DIR  the configuration directory (default: /etc/purser)
  --json     print JSON

Examples:
  purser config diff site.qmgr
      Show how the cluster's settings differ from those in site.qmgr.
  git show main:site.qmgr | purser config apply -
      Give the cluster the settings that are on the branch main.
  purser config rollback 12
      Return to version 12 of the policy.
`,
	}
}

func runConfig(c *console.Console, args []string) error {
	var names []string
	for _, action := range configActions() {
		if len(args) > 0 && args[0] == action.name {
			return action.run(c, args[1:])
		}
		names = append(names, action.name)
	}
	return pbstext.Usagef("give an action first: %s", strings.Join(names, ", "))
}

func runConfigHistory(c *console.Console, args []string) error {
	asJSON, err := parseJSONFlag(args)
	if err != nil {
		return err
	}
	status, err := c.Client.PolicyStatus()
	if err != nil {
		return err
	}
	return printResult(c, status, asJSON, func() {
		if len(status.Versions) == 0 {
			c.Printf("There are no versions yet. Each head follows its own files until every head is upgraded.\n")
			return
		}
		const row = "%7v  %-19s  %-16s  %s\n"
		c.Printf(row, "VERSION", "PUBLISHED", "BY", "CHANGES")
		for _, v := range status.Versions {
			at := v.At.Local().Format(time.DateTime)
			c.Printf(row, v.Version, at, console.Printable(v.By), console.Printable(v.What))
		}
		for _, files := range status.Heads {
			for _, problem := range files.Problems() {
				c.Printf("%s\n", console.Printable(problem))
			}
		}
	})
}

func runConfigRollback(c *console.Console, args []string) error {
	flags := console.Flags()
	asJSON := flags.Bool("json", false, "")
	operands, err := console.AllOperands(flags, args)
	if err != nil {
		return err
	}
	version, err := rollbackTarget(c.Client, operands)
	if err != nil {
		return err
	}
	published, err := c.Client.RollBackPolicy(version)
	if err != nil {
		return err
	}
	return printResult(c, published, *asJSON, func() {
		if published.Changes == "" {
			c.Printf("Nothing has changed: the policy in force is the same as version %d.\n", version)
			return
		}
		c.Printf("Published version %d again as version %d: %s.\n",
			version, published.Version, console.Printable(published.Changes))
		c.Printf("No file has changed. To rewrite a head's files, run on that head: purser config pull\n")
	})
}

// rollbackTarget returns the version that the operands name, or else the one before the version in force. The command
// chooses that itself, so that a request which is sent twice cannot roll back twice.
func rollbackTarget(client *api.Client, operands []string) (int64, error) {
	if len(operands) > 0 {
		version, err := strconv.ParseInt(operands[0], 10, 64)
		if err != nil || len(operands) > 1 {
			return 0, pbstext.Usagef("VERSION must be one number from purser config history")
		}
		return version, nil
	}
	status, err := client.PolicyStatus()
	if err != nil {
		return 0, err
	}
	if len(status.Versions) < 2 {
		return 0, errors.New("the policy has no earlier version")
	}
	return status.Versions[len(status.Versions)-2].Version, nil
}
