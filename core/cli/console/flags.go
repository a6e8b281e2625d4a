package console

import (
	"errors"
	"flag"
	"io"
	"strings"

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

// AllOperands reads flags in any place. A negative number is an operand, and so is every word after "--".
func AllOperands(flags *flag.FlagSet, args []string) (operands []string, err error) {
	for len(args) > 0 {
		if args[0] == "--" {
			return append(operands, args[1:]...), nil
		}
		if !isFlag(args[0]) {
			operands, args = append(operands, args[0]), args[1:]
			continue
		}
		words := 1
		if len(args) > 1 && takesNextWord(flags, args[0]) {
			words = 2
		}
		if err := ParseFlags(flags, args[:words]); err != nil {
			return nil, err
		}
		args = args[words:]
	}
	return operands, nil
}

// isFlag is false for "-", and for words such as -5 and -.5. No flag's name begins with a digit or a point.
func isFlag(word string) bool {
	return len(word) > 1 && word[0] == '-' && !strings.ContainsRune("0123456789.", rune(word[1]))
}

// takesNextWord is true for "--name" if that flag needs a value, and false for "--name=value".
func takesNextWord(flags *flag.FlagSet, word string) bool {
	defined := flags.Lookup(strings.TrimLeft(word, "-"))
	if defined == nil {
		return false
	}
	boolean, ok := defined.Value.(interface{ IsBoolFlag() bool })
	return !ok || !boolean.IsBoolFlag()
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
