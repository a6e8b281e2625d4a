package console

import (
	"errors"
	"flag"
	"io"

	"purser/core/pbstext"
)

// Flags returns a set that leaves reporting to the caller.
func Flags() *flag.FlagSet {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return flags
}

// ParseFlags reads flags up to the first operand.
func ParseFlags(flags *flag.FlagSet, args []string) error {
	err := flags.Parse(args)
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		return pbstext.Usagef("%v", err)
	}
	return err
}

// AllOperands reads flags in any place.
func AllOperands(flags *flag.FlagSet, args []string) (operands []string, err error) {
	for err = ParseFlags(flags, args); err == nil && flags.NArg() > 0; err = ParseFlags(flags, flags.Args()[1:]) {
		operands = append(operands, flags.Arg(0))
	}
	return operands, err
}

// Operands also insists on one operand for each name.
func Operands(flags *flag.FlagSet, args []string, names ...string) ([]string, error) {
	operands, err := AllOperands(flags, args)
	switch {
	case err != nil:
		return nil, err
	case len(operands) < len(names):
		return nil, pbstext.Usagef("%s is missing", names[len(operands)])
	case len(operands) > len(names):
		return nil, pbstext.Usagef("%q is not expected", operands[len(names)])
	}
	return operands, nil
}
