package manual

import (
	"regexp"
	"strings"
)

const (
	weekday = `\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b`
	day     = `\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +\d+\b`
	date    = `\b(?:\d{4}-\d\d-\d\d|\d\d/\d\d/\d{4})`
	// clock is a time of day, which a year may follow, or a duration.
	clock = `-?\d+(?::\d\d)+(?: 2\d{3}\b)?`
)

// variableParts lists the parts of an example's output that differ from run to run. Text that matches shown, in the
// manual, stands for any text that matches actual.
var variableParts = []struct{ shown, actual string }{
	{`\.\.\.`, `.*`},
	{`[ \t]+`, `[ \t]+`},
	{`/home/alice\b`, `/\S+`},
	{`/etc/purser\b`, `/\S+`},
	{`\balice\b`, `[\w.-]+`},
	{weekday, weekday},
	{day, day},
	{date, date},
	{clock, clock},
}

// variablePart has one group for each of variableParts.
var variablePart = func() *regexp.Regexp {
	var groups []string
	for _, part := range variableParts {
		groups = append(groups, "("+part.shown+")")
	}
	return regexp.MustCompile(strings.Join(groups, "|"))
}()

// linePattern returns the regular expression for one line of an example's output.
func linePattern(line string) string {
	line = strings.TrimSpace(line)
	var pattern strings.Builder
	end := 0
	for _, match := range variablePart.FindAllStringSubmatchIndex(line, -1) {
		pattern.WriteString(regexp.QuoteMeta(line[end:match[0]]))
		for i, part := range variableParts {
			if groupStart := match[2*(i+1)]; groupStart >= 0 {
				pattern.WriteString(part.actual)
			}
		}
		end = match[1]
	}
	pattern.WriteString(regexp.QuoteMeta(line[end:]))
	return pattern.String()
}

// Matches tells whether a command's output is what the manual shows. Blank lines at either end do not count.
func Matches(want []string, output string) bool {
	var pattern strings.Builder
	for line := range strings.Lines(strings.TrimSpace(strings.Join(want, "\n"))) {
		if strings.TrimSpace(line) == "..." {
			pattern.WriteString(`(?:.*\n)*`)
		} else {
			pattern.WriteString(`[ \t]*` + linePattern(line) + `[ \t]*\n`)
		}
	}
	output = strings.TrimSpace(output)
	if output != "" {
		output += "\n"
	}
	return regexp.MustCompile(`^` + pattern.String() + `$`).MatchString(output)
}
