// Package cli runs the commands. They parse, call the API and format.
package cli

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"purser/core/api"
	"purser/core/cli/admin"
	"purser/core/cli/console"
	"purser/core/cli/maui"
	"purser/core/cli/pbs"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/resource"
	"purser/core/system"
)

const usageStatus = 2

// IsLink tells whether a name is that of a command which has a link of its own.
func IsLink(name string) bool { return slices.Contains(names(linkedCommands()), name) }

func linkedCommands() []console.Command { return append(pbs.Commands(), maui.Commands()...) }

func names(commands []console.Command) (names []string) {
	for _, command := range commands {
		names = append(names, command.Name)
	}
	return names
}

// Main runs the command that args begins with, and returns its exit status.
// more is the commands that need parts of Purser beyond core.
func Main(args []string, etc fs.FS, more ...console.Command) int {
	own, linked := append(admin.Commands(), more...), linkedCommands()
	if len(args) == 0 {
		fmt.Fprint(os.Stderr, overview(own, linked).Help())
		return usageStatus
	}
	switch args[0] {
	case "--help", "-h", "help":
		fmt.Print(overview(own, linked).Help())
		return 0
	case "--version":
		args[0] = "version"
	}
	all := slices.Concat(own, linked)
	i := slices.Index(names(all), args[0])
	if i < 0 {
		fmt.Fprintf(os.Stderr, "purser: no command is called %q; the nearest is %s\n", args[0], resource.Nearest(args[0], names(all)))
		return usageStatus
	}
	c := &console.Console{Name: args[0], Out: bufio.NewWriterSize(os.Stdout, 32<<10), Etc: etc, Links: names(linked),
		Manual: func() []console.Command { return append([]console.Command{overview(own, linked)}, all...) }}
	if i < len(own) {
		c.Name = "purser " + c.Name
	}
	status := exitStatus(c, all[i], run(c, all[i], args[1:], i >= len(own)))
	if err := c.Out.Flush(); err != nil {
		c.Warnf("%s: %v", c.Name, err)
		return max(status, 1)
	}
	return status
}

func run(c *console.Console, command console.Command, args []string, linked bool) (err error) {
	if len(args) > 0 && args[0] == "--help" {
		return flag.ErrHelp
	} else if c.Client, err = api.NewClient(); err != nil {
		return err
	}
	switch {
	case len(args) != 1 || args[0] != "--version" || !linked:
		return command.Run(c, args)
	case c.Client.Dialect() == model.OpenPBS:
		// Toil tells the dialects apart by this word.
		c.Printf("pbs_version = PBSPro_%s (Purser)\n", system.Version())
	default:
		c.Printf("Version: %s\n", system.Version())
	}
	return nil
}

func exitStatus(c *console.Console, command console.Command, err error) int {
	if exit, ok := errors.AsType[console.Exit](err); ok || err == nil {
		return int(exit)
	}
	if errors.Is(err, flag.ErrHelp) {
		c.Printf("%s", command.Help())
		return 0
	}
	c.Warnf("%s: %v", c.Name, err)
	status := 1
	if _, misuse := errors.AsType[pbstext.UsageError](err); misuse {
		fmt.Fprint(os.Stderr, command.Synopsis())
		status = usageStatus
	}
	if command.Status != nil && c.Client != nil {
		return command.Status(c, err)
	}
	return status
}

func overview(own, linked []console.Command) console.Command {
	text := `
--server runs the head, --agent runs a node, and both together make a cluster of
one machine.
`
	for i, commands := range [][]console.Command{own, linked} {
		text += [...]string{"\nCommands:\n", "\nCommands that also answer to their own name:\n"}[i]
		for _, command := range commands {
			text += fmt.Sprintf("  %-11s %s\n", command.Name, command.Summary)
		}
	}
	return console.Command{Name: "purser", Summary: "A batch system for compute clusters", Usage: "purser [--server] [--agent] [--etc DIR]\npurser COMMAND [--help] ...", Options: text}
}
