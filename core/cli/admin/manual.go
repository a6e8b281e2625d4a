package admin

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"purser/core/cli/console"
	"purser/core/system"
)

func manualCommand() console.Command {
	return console.Command{Name: "manual", Summary: "Write the man pages into a directory", Run: manual, Usage: "purser manual DIR", Options: `
They are purser.1, and purser-NAME.1 for each command, with the text of its --help.
`}
}

func manual(c *console.Console, args []string) error {
	operands, err := console.Operands(console.Flags(), args, "DIR")
	if err != nil {
		return err
	}
	err = system.MakeDir(operands[0], 0o755)
	for _, command := range c.Manual() {
		page := "purser-" + command.Name
		if command.Name == "purser" {
			page = command.Name
		}
		err = cmp.Or(err, os.WriteFile(filepath.Join(operands[0], page+".1"), manPage(page, command), 0o644))
	}
	return err
}

// manPage keeps the lines of --help as they are.
func manPage(page string, command console.Command) []byte {
	literal := strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "^", `\(ha`, "~", `\(ti`, "\n.", "\n\\&.").Replace
	text := fmt.Appendf(nil, ".TH %s 1 \"\" \"Purser %s\" \"Purser\"\n.SH NAME\n%s \\- %s\n.SH SYNOPSIS\n.nf\n%s\n.fi\n",
		strings.ToUpper(page), system.Version(), page, literal(command.Summary), literal(command.Usage))
	if command.Options != "" {
		text = fmt.Appendf(text, ".SH DESCRIPTION\n.nf%s.fi\n", literal(command.Options))
	}
	return append(text, ".SH SEE ALSO\n.BR purser (1),\nand the manual in /usr/share/doc/purser.\n"...)
}
