package console

import (
	"flag"
	"io"
	"strings"

	"purser/core/dialect/pbstext"
	"purser/core/platform/hint"
)

// Flags returns an empty flag set that prints nothing and leaves its errors to the caller.
func Flags() *flag.FlagSet {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return flags
}

// ParseFlags parses flags up to the first operand. A bad flag gives a usage error, and --help gives flag.ErrHelp.
func ParseFlags(flags *flag.FlagSet, args []string) error {
	for len(args) > 0 && args[0] != "--" && len(args[0]) > 1 && args[0][0] == '-' {
		words, err := setFlag(flags, args)
		if err != nil {
			return err
		}
		args = args[words:]
	}
	// No flag is left, so this only records the operands.
	return flags.Parse(args)
}

// setFlag sets the flag that args begins with, and returns how many words it took. The flag package could do this,
// but its errors are worded for programmers.
func setFlag(flags *flag.FlagSet, args []string) (words int, err error) {
	typed, value, hasValue := strings.Cut(args[0], "=")
	name := strings.TrimPrefix(typed[1:], "-")
	defined := flags.Lookup(name)
	words = 1
	switch {
	case defined == nil && (name == "help" || name == "h"):
		return 0, flag.ErrHelp
	case defined == nil:
		return 0, pbstext.Usagef("%v%s", UnknownFlag(typed), suggestFlag(flags, name))
	case hasValue:
	case !takesNextWord(flags, typed):
		value = "true"
	case len(args) == 1:
		return 0, pbstext.Usagef("%s needs a value", typed)
	default:
		value = args[1]
		words = 2
	}
	if err := flags.Set(name, value); err != nil {
		return 0, pbstext.Usagef("illegal %s value %q: %s", typed, value, describeBadValue(defined, err))
	}
	return words, nil
}

// UnknownFlag returns the error for a flag that does not exist, and is not close to one that does.
func UnknownFlag(typed string) error { return pbstext.Usagef("there is no option %s", typed) }

// suggestFlag returns the end of the message about an unknown flag, which is empty if no flag's name is close.
func suggestFlag(flags *flag.FlagSet, name string) string {
	var names []string
	flags.VisitAll(func(f *flag.Flag) { names = append(names, f.Name) })
	if nearest := hint.Nearest(name, names); nearest != "" {
		return "; did you mean --" + nearest + "?"
	}
	return ""
}

// describeBadValue says what a flag takes. The flag package's own kinds of flag say only "parse error".
func describeBadValue(f *flag.Flag, err error) string {
	if getter, ok := f.Value.(flag.Getter); ok {
		switch getter.Get().(type) {
		case bool:
			return "this option takes no value"
		case int64:
			return "write a whole number"
		}
	}
	return err.Error()
}

// AllOperands parses flags wherever they stand, and returns the operands. A negative number is an operand, and so
// is every word after "--".
func AllOperands(flags *flag.FlagSet, args []string) (operands []string, err error) {
	for len(args) > 0 {
		if args[0] == "--" {
			return append(operands, args[1:]...), nil
		}
		if !isFlag(args[0]) {
			operands = append(operands, args[0])
			args = args[1:]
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

// Operands is like AllOperands, but requires exactly one operand for each of the names.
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
