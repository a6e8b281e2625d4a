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

// Stretch is a part of each week, in seconds on the clock from Sunday at midnight. It may end in the next week.
type Stretch struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// Weekly is the times of a reservation that has no last occurrence.
type Weekly []Stretch

// Check refuses a stretch that is empty or longer than a week, and more than one for each day.
func (w Weekly) Check() error {
	if len(w) > 7 || slices.ContainsFunc(w, func(s Stretch) bool { return s.From < 0 || s.From >= Week || s.To <= s.From || s.To > s.From+Week }) {
		return Errorf(BadTime, "there may be up to 7 stretches, each of which begins within the week and lasts up to a week")
	}
	return nil
}

// Windows gives those of some weeks that have not ended, in the zone of now. Those that touch are joined.
func (w Weekly) Windows(now time.Time, weeks int) (windows []Window) {
	year, month, day := now.Date()
	at := func(week int, seconds int64) Time {
		return At(time.Date(year, month, day-int(now.Weekday())+7*week, 0, 0, int(seconds), 0, now.Location()))
	}
	ordered := slices.SortedFunc(slices.Values(w), func(a, b Stretch) int { return cmp.Compare(a.From, b.From) })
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
