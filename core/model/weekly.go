package model

import (
	"cmp"
	"slices"
	"time"
)

// Day and Week are in seconds.
const (
	Day  = 86400
	Week = 7 * Day
)

// WeeklyWindow is a part of each week, in seconds on the clock from Sunday at midnight. It may end in the next week.
type WeeklyWindow struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// Weekly is the pattern of a reservation that repeats every week for ever.
type Weekly []WeeklyWindow

// Check refuses more than seven windows, and any that is empty or longer than a week.
func (w Weekly) Check() error {
	invalid := func(s WeeklyWindow) bool { return s.From < 0 || s.From >= Week || s.To <= s.From || s.To > s.From+Week }
	if len(w) > 7 || slices.ContainsFunc(w, invalid) {
		return Errorf(BadTime,
			"a weekly reservation may have up to 7 periods; each must begin within the week, and last at most a week")
	}
	return nil
}

// Windows returns the windows that have not ended, up to a number of weeks ahead and in the time zone of now.
// Windows that touch are joined.
func (w Weekly) Windows(now time.Time, weeks int) (windows []Window) {
	year, month, day := now.Date()
	at := func(week int, seconds int64) Time {
		return At(time.Date(year, month, day-int(now.Weekday())+7*week, 0, 0, int(seconds), 0, now.Location()))
	}
	ordered := slices.SortedFunc(slices.Values(w), func(a, b WeeklyWindow) int { return cmp.Compare(a.From, b.From) })
	for week := -1; week < weeks; week++ {
		for _, s := range ordered {
			next := Window{at(week, s.From), at(week, s.To)}
			if last := len(windows) - 1; last >= 0 && next.Start <= windows[last].End {
				windows[last].End = max(windows[last].End, next.End)
			} else if next.End > next.Start {
				windows = append(windows, next)
			}
		}
	}
	return slices.DeleteFunc(windows, func(window Window) bool { return window.End <= At(now) })
}
