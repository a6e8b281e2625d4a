package admin

import (
	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
)

func configCommand() console.Command {
	return console.Command{
		Name:    "config",
		Summary: "Compare a qmgr dump with the cluster, or apply it",
		Run:     runConfig,
		Usage:   "purser config diff FILE [--json]\npurser config apply FILE [--json]",
		Options: `
FILE is what qmgr -c 'print server; print node @default' prints, or - for
standard input. Whatever it lacks is removed or unset, but a file with no nodes
leaves the nodes alone. Drains, notes, reservations and bans always stay.

Actions:
  diff   print what apply would add, change and remove (operators). It exits 1
         if anything differs, and 2 after an error
  apply  make all of those changes, or none (managers). It refuses to remove a
         queue or a node that has jobs

Options:
  --json  print JSON

Examples:
  purser config diff site.qmgr
      Show how the cluster's settings differ from those in site.qmgr.
  git show main:site.qmgr | purser config apply -
      Give the cluster the settings that are on the branch main.
`,
	}
}

func runConfig(c *console.Console, args []string) error {
	switch {
	case len(args) > 0 && args[0] == "diff":
		return runConfigDiff(c, args[1:])
	case len(args) > 0 && args[0] == "apply":
		return runConfigApply(c, args[1:])
	}
	return pbstext.Usagef("name an action: diff or apply")
}
