// Package pbs implements the commands of TORQUE and OpenPBS, such as qsub, qstat and qmgr.
//
// A command parses its options, calls the API and formats the answer. It never tests which dialect it speaks, but
// looks the differences up: names, messages and exit statuses with tableOf, and layouts and options with styleOf.
package pbs

import (
	"fmt"
	"strings"

	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/model"
)

// Commands returns the commands, in the order in which the help lists them.
func Commands() []console.Command {
	return []console.Command{
		qsubCommand(),
		qstatCommand(),
		qdelCommand(),
		qholdCommand(),
		qrlsCommand(),
		qsigCommand(),
		pbsnodesCommand(),
		qmgrCommand(),
		qalterCommand(),
		qmoveCommand(),
		qrerunCommand(),
		qselectCommand(),
		qmsgCommand(),
		tracejobCommand(),
		qrunCommand(),
		qorderCommand(),
		qtermCommand(),
		rsubCommand(),
		rstatCommand(),
		rdelCommand(),
		pingdCommand(),
		pbsdshCommand(),
		tmrshCommand(),
		rshCommand(),
		queueCommand("qenable", "Let queues accept new jobs", "enabled", "True"),
		queueCommand("qdisable", "Make queues refuse new jobs", "enabled", "False"),
		queueCommand("qstart", "Let the jobs in queues start", "started", "True"),
		queueCommand("qstop", "Keep the jobs in queues from starting", "started", "False"),
	}
}

// eachOption calls take for every option, and returns the operands.
func eachOption(args []string, spec string, take func(pbstext.Option) error) ([]string, error) {
	options, operands, err := pbstext.Getopt(args, spec)
	for _, option := range options {
		if err := take(option); err != nil {
			return nil, err
		}
	}
	return operands, err
}

// parseOperands returns the operands of a command that has no options.
func parseOperands(args []string) ([]string, error) { return eachOption(args, ":", nil) }

// parseFlags returns the options and the operands of a command whose options take no values.
func parseFlags(args []string, spec string) (given letters, operands []string, err error) {
	operands, err = eachOption(args, spec, func(o pbstext.Option) error {
		given += letters(o.Letter)
		return nil
	})
	return given, operands, err
}

// letters holds the letter of each option that was given.
type letters string

// has tells whether any of some options was given.
func (l letters) has(anyOf string) bool { return strings.ContainsAny(string(l), anyOf) }

// conflict is two sets of options. No option of the first may be given with one of the second.
type conflict struct{ first, second string }

// checkConflicts returns a usage error for the first conflict that the options have.
func (l letters) checkConflicts(conflicts ...conflict) error {
	for _, conflict := range conflicts {
		at := strings.IndexAny(string(l), conflict.second)
		if at < 0 {
			continue
		}
		for _, letter := range conflict.first {
			if l.has(string(letter)) {
				return pbstext.Usagef("conflicting options: -%c and -%c", letter, l[at])
			}
		}
	}
	return nil
}

// chooseDialect switches the command to TORQUE's or OpenPBS's dialect if it has an option that only that system has.
// It is an error to give options of both.
func (l letters) chooseDialect(c *console.Console, torqueOnly, openPBSOnly string) error {
	if l.has(openPBSOnly) {
		c.Client.SetDialect(model.OpenPBS)
	} else if l.has(torqueOnly) {
		c.Client.SetDialect(model.Torque)
	}
	return l.checkConflicts(conflict{torqueOnly, openPBSOnly})
}

// pick returns one of two values. Unlike an if statement, it evaluates both.
func pick[T any](condition bool, ifTrue, ifFalse T) T {
	if condition {
		return ifTrue
	}
	return ifFalse
}

// userNames reads a list such as ann,ben@host. Only the head can tell a host from the domain of a name.
func userNames(list string) (names []string) {
	for user := range strings.SplitSeq(list, ",") {
		names = append(names, strings.TrimSpace(user))
	}
	return names
}

// checkServers calls checkServer for each name.
func checkServers(c *console.Console, names []string) error {
	for _, name := range names {
		if err := checkServer(c, name); err != nil {
			return err
		}
	}
	return nil
}

// checkServer refuses the name of another server. It needs an earlier answer from this one.
func checkServer(c *console.Console, name string) error {
	if name != "" && !model.SameHost(name, c.Client.Server) {
		return fmt.Errorf("this server is %s, not %q", c.Client.Server, name)
	}
	return nil
}
