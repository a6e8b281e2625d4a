// Package maui implements the commands of the Maui scheduler, such as showq and checkjob. They keep Maui's layouts,
// and leave out the figures that Purser does not measure.
package maui

import (
	"fmt"
	"os"

	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
)

// Commands returns the Maui commands, in the order in which the help lists them.
func Commands() []console.Command {
	return []console.Command{
		showqCommand(),
		checkjobCommand(),
		checknodeCommand(),
		showstartCommand(),
		showbfCommand(),
		showresCommand(),
		setresCommand(),
		releaseresCommand(),
		diagnoseCommand(),
		canceljobCommand(),
		setholdCommand(),
		releaseholdCommand(),
	}
}

// options maps each option letter on the command line to its last value.
type options map[byte]string

func (o options) has(letter byte) bool {
	_, given := o[letter]
	return given
}

// oneOf returns the one of some mutually exclusive options that was given, or zero if none was.
func (o options) oneOf(letters string) (chosen byte, err error) {
	for _, letter := range []byte(letters) {
		if o.has(letter) && chosen != 0 {
			return 0, pbstext.Usagef("conflicting options: -%c and -%c", chosen, letter)
		}
		if o.has(letter) {
			chosen = letter
		}
	}
	return chosen, nil
}

// anyNumber stands for no limit on the number of operands.
const anyNumber = 1 << 30

// parseArgs parses a command line by a getopt specification, and checks the number of operands.
func parseArgs(args []string, spec string, minOperands, maxOperands int) (options, []string, error) {
	list, operands, err := pbstext.Getopt(args, spec)
	switch {
	case err != nil:
		return nil, nil, err
	case len(operands) < minOperands:
		return nil, nil, pbstext.Usagef("an operand is missing")
	case len(operands) > maxOperands:
		return nil, nil, pbstext.Usagef("%q is not expected", operands[maxOperands])
	}
	given := options{}
	for _, option := range list {
		given[option.Letter] = option.Value
	}
	return given, operands, nil
}

// fail prints an error as Maui does, and returns an error that makes the command exit 1 with no further message.
func fail(c *console.Console, format string, args ...any) error {
	c.Warnf("ERROR:    '%s' failed", c.Name)
	c.Warnf("ERROR:  "+format, args...)
	fmt.Fprintln(os.Stderr)
	return console.Exit(1)
}
