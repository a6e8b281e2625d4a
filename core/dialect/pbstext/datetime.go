package pbstext

import (
	"strings"
	"time"
)

// DateTimeHint tells a user the form that ParseDateTime accepts.
const DateTimeHint = "write [[[[CC]YY]MM]DD]hhmm[.SS]"

// ParseDateTime parses [[[[CC]YY]MM]DD]hhmm[.SS]. Text without a year means the next such moment after now.
func ParseDateTime(text string, now time.Time) (time.Time, bool) {
	digits, seconds, hasSeconds := strings.Cut(text, ".")
	if !hasSeconds {
		seconds = "00"
	}
	const layout = "200601021504"
	if len(digits) < 4 || len(digits) > len(layout) || len(digits)%2 != 0 || len(seconds) != 2 {
		return time.Time{}, false
	}
	hasYear := len(digits) > len("MMDDhhmm")
	// Eight steps are enough to reach the next leap year, or the next month that has 31 days.
	for step := range 9 {
		base := now
		switch len(digits) {
		case len("hhmm"):
			base = now.AddDate(0, 0, step)
		case len("DDhhmm"):
			base = now.AddDate(0, step, 1-now.Day())
		case len("MMDDhhmm"):
			base = now.AddDate(step, 0, 1-now.Day())
		}
		omitted := base.Format(layout)[:len(layout)-len(digits)]
		at, err := time.ParseInLocation(layout+"05", omitted+digits+seconds, now.Location())
		if err == nil && (hasYear || !at.Before(now.Truncate(time.Minute))) {
			return at, true
		}
	}
	return time.Time{}, false
}
