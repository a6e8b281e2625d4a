// Package pbs is the commands of TORQUE and OpenPBS.
package pbs

import (
	"fmt"
	"strings"

	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
)

// Commands lists them.
func Commands() []console.Command {
	return append([]console.Command{qsubCommand(), qstatCommand(), qdelCommand(), qholdCommand(), qrlsCommand(), qsigCommand(), pbsnodesCommand(), qmgrCommand(),
		qalterCommand(), qmoveCommand(), qrerunCommand(), qselectCommand(), qmsgCommand(), tracejobCommand(), qrunCommand(), qorderCommand(), qtermCommand(),
		rsubCommand(), rstatCommand(), rdelCommand(), pingdCommand(), pbsdshCommand(), tmrshCommand(), rshCommand()}, queueCommands()...)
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

// letters is the options that were given.
type letters string

func (l letters) has(anyOf string) bool { return strings.ContainsAny(string(l), anyOf) }

func (l letters) conflict(pairs ...[2]string) error {
	for _, pair := range pairs {
		for _, a := range pair[0] {
			if at := strings.IndexAny(string(l), pair[1]); at >= 0 && l.has(string(a)) {
				return pbstext.Usagef("conflicting options: -%c and -%c", a, l[at])
			}
		}
	}
	return nil
}

// decide lets an option that only one system has choose the dialect of the call.
func (l letters) decide(c *console.Console, torque, openPBS string) error {
	if l.has(openPBS) {
		c.Client.Speak(model.OpenPBS)
	} else if l.has(torque) {
		c.Client.Speak(model.Torque)
	}
	return l.conflict([2]string{torque, openPBS})
}

func pick[T any](condition bool, ifTrue, ifFalse T) T {
	if condition {
		return ifTrue
	}
	return ifFalse
}

// userNames reads a list such as ann,ben@host.
func userNames(list string) (names []string) {
	for user := range strings.SplitSeq(list, ",") {
		name, _, _ := strings.Cut(strings.TrimSpace(user), "@")
		names = append(names, name)
	}
	return names
}

// checkServer refuses the name of another server. It needs an earlier answer from this one.
func checkServer(c *console.Console, name string) error {
	if name != "" && !model.SameHost(name, c.Client.Server) {
		return fmt.Errorf("this server is %s, not %q", c.Client.Server, name)
	}
	return nil
}
