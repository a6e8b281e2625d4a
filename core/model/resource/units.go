// Package resource parses resource values, and turns every way of asking for resources into one Request.
//
// A job's resources arrive as a List of Values, such as nodes=2:ppn=8 and mem=4gb. Rules.Complete adds the site's
// defaults and builds the Request, which is all that the scheduler and the ledger read.
//
// A job's layout is the one resource that gives its chunks: nodes=, select=, procs= or size=. A value outside the
// layout is job-wide.
package resource

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// MaxAmount bounds every parsed amount, so that sums over a cluster cannot overflow.
const MaxAmount = math.MaxInt64 >> 6

// pattern returns a regular expression that is compiled on first use, because every command pays for start-up.
func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

const decimal = `(\d{1,20}(?:\.\d{1,20})?)`

var (
	sizePattern  = pattern(`^` + decimal + `(?:([kmgtp])i?)?([bw])?$`)
	clockPattern = pattern(`^(?:(?:(?:(\d{1,9})[-:])?(\d{1,12}):)?(\d{1,12}):)?` + decimal + `$`)
	daysPattern  = pattern(`^(\d{1,9})-(\d{1,2})(?::(\d{1,2}))?()$`)
	unitsPattern = pattern(
		`^(?:` + decimal + `d)?(?:` + decimal + `h)?(?:` + decimal + `m(?:in)?)?(?:` + decimal + `s)?$`,
	)
)

const sizePrefixes = " kmgtp"

// ParseSize reads a size such as 4gb, 1.5G, 4GiB or 4096 as bytes. Units are
// powers of 1024, and a word is eight bytes.
func ParseSize(text string) (int64, error) {
	bytes, _, err := parseSize(text)
	return bytes, err
}

// parseSize is ParseSize that also returns the text to show, which keeps the unit that was typed.
func parseSize(text string) (int64, string, error) {
	match := sizePattern().FindStringSubmatch(strings.ToLower(text))
	if match == nil {
		return 0, "", fmt.Errorf("%q is not a size such as 500mb or 4gb", text)
	}
	number := match[1]
	prefix := match[2]
	unit := "b"
	scale := int64(1) << (10 * strings.Index(sizePrefixes, prefix))
	if match[3] == "w" {
		scale *= 8
		unit = "w"
	}
	bytes, ok := weightedSum([]string{number}, []int64{scale})
	switch {
	case !ok:
		return 0, "", fmt.Errorf("%q is too large", text)
	case strings.Contains(number, "."):
		return bytes, FormatSize(bytes), nil
	}
	return bytes, fmt.Sprintf("%d%s%s", bytes/scale, prefix, unit), nil
}

// minBareMemory is the smallest number without a unit that is taken to mean bytes of memory. No job could run in
// less.
const minBareMemory = 16 << 20

// CheckUnit refuses memory whose unit has been left out, as in mem=4000 or select=1:mem=4000.
// It takes the text as it was typed, because a parsed size always has a unit.
func CheckUnit(name, text string) error {
	if hasChunkText(name) {
		for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ':' || r == '+' }) {
			key, size, _ := strings.Cut(field, "=")
			if err := checkMemoryUnit(strings.ToLower(key), size); err != nil {
				return err
			}
		}
	}
	return checkMemoryUnit(name, text)
}

func checkMemoryUnit(name, text string) error {
	if !slices.Contains([]string{Mem, MemPerCore, VMem, ProcessVMem, Swap}, name) || !floatPattern().MatchString(text) {
		return nil
	}
	bytes, _ := strconv.ParseFloat(text, 64) // The pattern has matched.
	if bytes == 0 || bytes >= minBareMemory {
		return nil
	}
	likely := "kb"
	switch {
	case bytes < 200:
		likely = "gb"
	case bytes < 1e6:
		likely = "mb"
	}
	return errorf(BadValue, name, "%s has no unit, so it means %[1]s bytes; you probably want %[1]s%s", text, likely)
}

// FormatSize writes a size in the largest unit that keeps the figure exact.
func FormatSize(bytes int64) string {
	power := 0
	for bytes != 0 && bytes%1024 == 0 && power < len(sizePrefixes)-1 {
		bytes /= 1024
		power++
	}
	return fmt.Sprintf("%d%sb", bytes, strings.TrimSpace(sizePrefixes[power:power+1]))
}

// FormatRoundSize writes a size with at most four digits.
func FormatRoundSize(bytes int64) string {
	unit := int64(1)
	for bytes/unit >= 10_000 {
		unit <<= 10
	}
	return FormatSize((bytes + unit/2) / unit * unit)
}

// maxSeconds is 200 years, which still fits a time.Duration.
const maxSeconds = 200 * 365 * 86400

// ParseDuration reads [[[DD:]HH:]MM:]SS, DD-HH[:MM[:SS]] or 1d2h3m4s as seconds.
func ParseDuration(text string) (int64, error) {
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return int64(seconds), nil
	}
	for _, form := range []func() *regexp.Regexp{clockPattern, daysPattern, unitsPattern} {
		match := form().FindStringSubmatch(strings.ToLower(text))
		if match == nil || text == "" {
			continue
		}
		seconds, ok := weightedSum(match[1:], []int64{86400, 3600, 60, 1})
		if !ok || seconds > maxSeconds {
			return 0, fmt.Errorf("%q is more than 200 years", text)
		}
		return seconds, nil
	}
	return 0, fmt.Errorf("%q is not a time such as 01:30:00 or 2h", text)
}

// FormatDuration writes seconds as HH:MM:SS. The hours may have more than two digits.
func FormatDuration(seconds int64) string {
	return fmt.Sprintf("%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}

// weightedSum adds decimal numbers exactly and rounds to the nearest integer.
// An empty number counts as zero.
func weightedSum(numbers []string, weights []int64) (int64, bool) {
	if len(weights) == 1 {
		if n, err := strconv.ParseInt(numbers[0], 10, 32); err == nil && n <= MaxAmount/weights[0] {
			return n * weights[0], true
		}
	}
	sum := big.NewRat(1, 2)
	for i, number := range numbers {
		if term, ok := new(big.Rat).SetString(number); ok {
			sum.Add(sum, term.Mul(term, big.NewRat(weights[i], 1)))
		}
	}
	whole := new(big.Int).Quo(sum.Num(), sum.Denom())
	return whole.Int64(), whole.IsInt64() && whole.Int64() <= MaxAmount
}

// ParseBool reads the spellings of true and false that PBS systems take.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "y", "1":
		return true, nil
	case "false", "f", "no", "n", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

// FormatBool returns True or False, as PBS writes them.
func FormatBool(value bool) string {
	if value {
		return "True"
	}
	return "False"
}
