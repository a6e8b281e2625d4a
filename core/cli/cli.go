// Package cli finds the command that the binary was called as, runs it and works out its exit status. The commands
// are in the packages below it.
package cli

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/cli/admin"
	"purser/core/cli/console"
	"purser/core/cli/maui"
	"purser/core/cli/pbs"
	"purser/core/dialect"
	"purser/core/dialect/pbstext"
	"purser/core/platform/system"
)

// usageStatus is the exit status for a wrong command line.
const usageStatus = 2

// IsLink tells whether a name is that of a command which has a link of its own.
func IsLink(name string) bool { return slices.Contains(names(linkedCommands()), name) }

// linkedCommands returns the commands that also run under their own names, through links to the binary.
func linkedCommands() []console.Command { return append(pbs.Commands(), maui.Commands()...) }

func names(commands []console.Command) (names []string) {
	for _, command := range commands {
		names = append(names, command.Name)
	}
	return names
}

// Main runs the command that args begins with, and returns its exit status.
// more has the commands that need parts of Purser beyond core.
func Main(args []string, etc fs.FS, more ...console.Command) int {
	own := append(admin.Commands(), more...)
	linked := linkedCommands()
	if len(args) == 0 {
		fmt.Fprint(os.Stderr, overview(own, linked).Help())
		return usageStatus
	}
	if len(args) == 2 && args[0] == "help" {
		args = []string{args[1], "--help"}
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
		fmt.Fprintf(os.Stderr, "purser: there is no command %q%s\n", args[0], adviceFor(args[0], names(all)))
		return usageStatus
	}
	c := &console.Console{
		Name:   args[0],
		Out:    bufio.NewWriterSize(os.Stdout, 32<<10),
		Etc:    etc,
		Links:  names(linked),
		Manual: func() []console.Command { return append([]console.Command{overview(own, linked)}, all...) },
	}
	isLinked := i >= len(own)
	if !isLinked {
		c.Name = "purser " + c.Name
	}
	err := run(c, all[i], args[1:], isLinked)
	status := exitStatus(c, all[i], err)
	if err := c.Out.Flush(); err != nil {
		c.Warnf("%s: cannot write the output: %v", c.Name, console.Cause(err))
		return max(status, 1)
	}
	return status
}

// run runs a command. It handles --help for every command, and --version for those that have a link.
func run(c *console.Console, command console.Command, args []string, linked bool) (err error) {
	if len(args) > 0 && args[0] == "--help" {
		return flag.ErrHelp
	}
	c.Client, err = api.NewClient()
	if err != nil {
		return err
	}
	if linked && len(args) == 1 && args[0] == "--version" {
		c.Printf(dialect.Of(c.Client.Dialect()).Texts.Version, system.Version())
		return nil
	}
	return command.Run(c, args)
}

// exitStatus reports the error with which a command ended, unless it has done that itself, and returns the exit status.
func exitStatus(c *console.Console, command console.Command, err error) int {
	if err == nil {
		return 0
	}
	if exit, ok := errors.AsType[console.Exit](err); ok {
		return int(exit)
	}
	if errors.Is(err, flag.ErrHelp) {
		c.Printf("%s", command.Help())
		return 0
	}
	c.Warnf("%s: %s", c.Name, describeError(err))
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

// describeError returns an error's message, without the name of the system call that the os package puts before a path.
func describeError(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return strings.Replace(err.Error(), pathErr.Op+" "+pathErr.Path+":", pathErr.Path+":", 1)
	}
	return err.Error()
}

// summaries returns a line for each command.
func summaries(commands []console.Command) (text string) {
	for _, command := range commands {
		text += fmt.Sprintf("  %-11s  %s\n", command.Name, command.Summary)
	}
	return text
}

// overview returns the help of purser itself, in the form of a command.
func overview(own, linked []console.Command) console.Command {
	text := `
To try Purser on this machine, run "purser sandbox". It needs no root. For the
options of a command, run "purser COMMAND --help". The PBS and Maui commands
also run under their own names, so "qsub" is the same as "purser qsub".

Options:
  --server   run the head
  --agent    run the agent of a compute node or a login node. With --server,
             this makes a cluster of one machine
  --etc DIR  the daemons' configuration directory (default: /etc/purser)
  --version  print the version
`
	text += "\nPurser commands:\n" + summaries(own)
	text += "\nPBS and Maui commands:\n" + summaries(linked)
	text += `
Environment:
  PURSER_TIMEOUT  how many seconds a command keeps trying to reach the head
                  (default: 30)
  PURSER_DIALECT  torque, openpbs or cplant (default: the site's dialect)
  PURSER_SOCKET   the socket of this host's daemon (default:
                  /run/purser/purser.sock)
`
	return console.Command{
		Name:    "purser",
		Summary: "A batch system for compute clusters",
		Usage:   "purser [--server] [--agent] [--etc DIR]\npurser COMMAND [--help] ...",
		Options: text,
	}
}
