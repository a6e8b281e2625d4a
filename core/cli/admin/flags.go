package admin

import (
	"errors"
	"flag"

	"purser/core/cli/console"
)

// parseJSONFlag parses the arguments of a command that takes nothing but --json, and tells whether that was given.
func parseJSONFlag(args []string) (bool, error) {
	flags := console.Flags()
	asJSON := flags.Bool("json", false, "")
	_, err := console.Operands(flags, args)
	return *asJSON, err
}

// givenFlags returns the names of the flags on the command line, other than --json.
func givenFlags(flags *flag.FlagSet) map[string]bool {
	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	delete(given, "json")
	return given
}

// countTrue counts the conditions that hold. It serves to check options that exclude each other.
func countTrue(conditions ...bool) int {
	n := 0
	for _, condition := range conditions {
		if condition {
			n++
		}
	}
	return n
}

// maxSeconds bounds a time from the command line, so that it cannot overflow a time.Duration.
const maxSeconds = 1 << 32

// appendTo returns the function for a flag that may be repeated.
func appendTo(values *[]string) func(string) error {
	return func(value string) error {
		*values = append(*values, value)
		return nil
	}
}

// appendOnce is like appendTo, but refuses a second value.
func appendOnce(values *[]string) func(string) error {
	return func(value string) error {
		if len(*values) > 0 {
			return errors.New("it may be given only once")
		}
		*values = append(*values, value)
		return nil
	}
}
