package admin

import (
	"os"

	"purser/core/cli/console"
	"purser/core/platform/system"
)

func linksCommand() console.Command {
	return console.Command{
		Name:    "links",
		Summary: "Create qsub, qstat and the other commands as links to this binary",
		Run:     runLinks,
		Usage:   "purser links DIR",
		Options: `
purser links creates a symbolic link in DIR for each PBS and Maui command. If
one of those names in DIR belongs to another program, it changes nothing.

Examples:
  purser links /usr/local/bin
      Make the commands available to everyone on this host.
`,
	}
}

func runLinks(c *console.Console, args []string) error {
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
