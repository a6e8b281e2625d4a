package admin

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"purser/core/cli/console"
)

// formulaStart matches where a spreadsheet would begin a formula. In some locales a semicolon also begins a cell. The
// expression is compiled on first use, because every command would otherwise pay for that when it starts.
var formulaStart = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(^|;)([\s"]*[-=+@＝＋－＠])`)
})

// csvText makes a user's text safe for a spreadsheet, by putting an apostrophe before what could begin a formula.
func csvText(text string) string {
	// Most texts are plain words, and the regular expression is slow.
	isSpecial := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._[]", r)
	}
	if !strings.ContainsFunc(text, isSpecial) {
		return text
	}
	return formulaStart().ReplaceAllString(console.Printable(text), "$1'$2")
}

func csvNumber(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
