package admin

import (
	"os"
	"path/filepath"

	"purser/core/cli/console"
	"purser/core/platform/system"
)

func manualCommand() console.Command {
	return console.Command{
		Name:    "manual",
		Summary: "Write the man pages into a directory",
		Run:     runManual,
		Usage:   "purser manual DIR",
		Options: `
purser manual writes purser.1, and purser-NAME.1 for each command. Each page has
the text of the command's --help.

Examples:
  purser manual /usr/local/share/man/man1
      Install the pages. Read one with "man purser-qsub".
`,
	}
}

func runManual(c *console.Console, args []string) error {
	operands, err := console.Operands(console.Flags(), args, "DIR")
	if err != nil {
		return err
	}
	dir := operands[0]
	if err := system.MakeDir(dir, 0o755); err != nil {
		return err
	}
	for _, command := range c.Manual() {
		page := "purser-" + command.Name
		if command.Name == "purser" {
			page = command.Name
		}
		if err := os.WriteFile(filepath.Join(dir, page+".1"), manPage(page, command), 0o644); err != nil {
			return err
		}
	}
	return nil
}
