// Package maui is the commands of the Maui scheduler. They keep its layouts,
// and leave out the figures that Purser does not measure.
package maui

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
)

// Commands lists them.
func Commands() []console.Command {
	return []console.Command{showqCommand(), checkjobCommand(), checknodeCommand(), showstartCommand(), showbfCommand(),
		showresCommand(), setresCommand(), releaseresCommand(), diagnoseCommand(), canceljobCommand(), setholdCommand(), releaseholdCommand()}
}

// options is the last value of each letter that was given.
type options map[byte]string

func (o options) has(letter byte) bool {
	_, given := o[letter]
	return given
}

// oneOf is the letter that was given, or zero.
func (o options) oneOf(letters string) (chosen byte, err error) {
	for _, letter := range []byte(letters) {
		if o.has(letter) && chosen != 0 {
			return 0, pbstext.Usagef("conflicting options: -%c and -%c", chosen, letter)
		} else if o.has(letter) {
			chosen = letter
		}
	}
	return chosen, nil
}

const anyNumber = 1 << 30

func parse(args []string, spec string, least, most int) (given options, operands []string, err error) {
	list, operands, err := pbstext.Getopt(args, spec)
	given = options{}
	for _, o := range list {
		given[o.Letter] = o.Value
	}
	switch {
	case err != nil:
	case len(operands) < least:
		err = pbstext.Usagef("an operand is missing")
	case len(operands) > most:
		err = pbstext.Usagef("%q is not expected", operands[most])
	}
	return given, operands, err
}

// fail reports as Maui does.
func fail(c *console.Console, format string, args ...any) error {
	c.Warnf("ERROR:    '%s' failed", c.Name)
	c.Warnf("ERROR:  "+format, args...)
	fmt.Fprintln(os.Stderr)
	return console.Exit(1)
}

const (
	none     = "[NONE]"
	infinity = "INFINITY"
	endless  = model.Endless
)

// clock is a signed number of seconds.
func clock(seconds int64) string {
	switch {
	case seconds < 0:
		return "-" + clock(-seconds)
	case seconds > endless/2:
		return infinity
	case seconds >= 86400:
		return fmt.Sprintf("%d:%02d:%02d:%02d", seconds/86400, seconds/3600%24, seconds/60%60, seconds%60)
	case seconds >= 3600:
		return fmt.Sprintf("%d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	}
	return fmt.Sprintf("00:%02d:%02d", seconds/60, seconds%60)
}

func between(from, to model.Time) string { return clock(int64(to/1000 - from/1000)) }

func date(t model.Time) string { return t.Clock().Format("Mon Jan _2 15:04:05") }

func limit(job *model.JobStatus) int64 { return cmp.Or(job.Walltime, endless) }

const megabyte = 1 << 20

func size(bytes int64) string {
	if bytes >= 16<<30 {
		return fmt.Sprintf("%dG", bytes>>30)
	}
	return fmt.Sprintf("%dM", (bytes+megabyte-1)/megabyte)
}

func bracketed(items []string) string {
	if len(items) == 0 {
		return none
	}
	return "[" + strings.Join(items, "][") + "]"
}

func percent[N int | int64 | float64](part, whole N) float64 {
	if whole == 0 {
		return 0
	}
	return 100 * float64(part) / float64(whole)
}

func pick[T any](condition bool, ifTrue, ifFalse T) T {
	if condition {
		return ifTrue
	}
	return ifFalse
}
