package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"purser/core/model"
)

const (
	minutesInDay = 24 * 60
	// maxCalendarEntries bounds each list of the calendar, which every pass may read.
	maxCalendarEntries = 1000
)

// Calendar is the [scheduler.calendar] table: prime, non-prime and dedicated time, as OpenPBS has them. Its times are
// those of the clock on the wall, so they follow daylight saving time.
type Calendar struct {
	// PrimeTime is empty if it is prime time all day.
	PrimeTime     []PrimeHours    `toml:"prime_time,omitempty"`
	Holidays      []Holiday       `toml:"holidays,omitempty"`
	DedicatedTime []DedicatedTime `toml:"dedicated_time,omitempty"`

	// An empty prefix matches no queue.
	PrimePrefix     string `toml:"primetime_prefix,omitempty"`
	NonPrimePrefix  string `toml:"nonprimetime_prefix,omitempty"`
	DedicatedPrefix string `toml:"dedicated_prefix,omitempty"`

	BackfillPrime PrimeChoice `toml:"backfill_prime,omitempty"`
	// PrimeSpill is how far a job may run into prime time, and NonPrimeSpill how far into non-prime time.
	PrimeSpill    Seconds `toml:"prime_spill,omitzero"`
	NonPrimeSpill Seconds `toml:"nonprime_spill,omitzero"`
	ExemptAnytime bool    `toml:"prime_exempt_anytime_queues,omitempty"`
}

// PrimeChoice says whether a rule applies in prime time, in non-prime time, in both or in neither.
type PrimeChoice string

// The values of backfill_prime. The empty string means AtNoTime.
const (
	AtNoTime       PrimeChoice = "none"
	InPrimeTime    PrimeChoice = "prime"
	InNonPrimeTime PrimeChoice = "non_prime"
	AtAllTimes     PrimeChoice = "all"
)

// Includes reports whether the choice has prime time or, if prime is false, non-prime time.
func (c PrimeChoice) Includes(prime bool) bool {
	return c == AtAllTimes || c == InPrimeTime && prime || c == InNonPrimeTime && !prime
}

// IsSet reports whether the calendar could keep any job waiting.
func (c *Calendar) IsSet() bool {
	return c.HasNonPrimeTime() || len(c.DedicatedTime) > 0 || c.NonPrimePrefix != "" || c.DedicatedPrefix != ""
}

// HasNonPrimeTime reports whether any time may be non-prime.
func (c *Calendar) HasNonPrimeTime() bool { return len(c.PrimeTime)+len(c.Holidays) > 0 }

// PrimeWindowsOn lists the prime time of the day that has a moment, in order and in that moment's time zone.
func (c *Calendar) PrimeWindowsOn(day time.Time) (windows []model.Window) {
	year, month, date := day.Date()
	if slices.Contains(c.Holidays, Holiday{year, month, date}) || slices.Contains(c.Holidays, Holiday{0, month, date}) {
		return nil
	}
	at := func(minutes int) model.Time {
		return whenClockShows(time.Date(year, month, date, 0, minutes, 0, 0, time.UTC), day.Location())
	}
	if len(c.PrimeTime) == 0 {
		return []model.Window{{Start: at(0), End: at(minutesInDay)}}
	}
	for _, hours := range c.PrimeTime {
		if hours.includes(day.Weekday()) {
			windows = append(windows, model.Window{Start: at(hours.From), End: at(hours.To)})
		}
	}
	return joinWindows(windows)
}

// DedicatedWindows lists the dedicated time in order. Periods that touch are joined.
func (c *Calendar) DedicatedWindows(zone *time.Location) (windows []model.Window) {
	for _, period := range c.DedicatedTime {
		start := whenClockShows(period.From, zone)
		windows = append(windows, model.Window{Start: start, End: whenClockShows(period.To, zone)})
	}
	return joinWindows(windows)
}

// joinWindows sorts windows, drops the empty ones, and joins those that touch.
func joinWindows(windows []model.Window) (joined []model.Window) {
	slices.SortFunc(windows, func(a, b model.Window) int { return cmp.Compare(a.Start, b.Start) })
	for _, w := range windows {
		if last := len(joined) - 1; last >= 0 && w.Start <= joined[last].End {
			joined[last].End = max(joined[last].End, w.End)
		} else if w.End > w.Start {
			joined = append(joined, w)
		}
	}
	return joined
}

// whenClockShows returns the first moment at which the clocks of a zone reach a reading, which is given as if in UTC.
// For a reading that daylight saving time skips, that is the moment of the change. For one that it repeats, it is the
// first of the two. time.Date promises neither.
func whenClockShows(reading time.Time, zone *time.Location) model.Time {
	// No zone is a whole day from UTC.
	from := reading.Add(-24 * time.Hour).In(zone)
	for {
		_, offset := from.Zone()
		_, change := from.ZoneBounds()
		at := reading.Add(-time.Duration(offset) * time.Second)
		if change.IsZero() || !change.After(from) || at.Before(change) {
			return max(model.At(at), model.At(from))
		}
		from = change
	}
}

// PrimeHours is a part of some days of the week, written as "mon-fri 06:00-17:30". The zero value is written "none".
type PrimeHours struct {
	// The days may wrap round the end of the week.
	FirstDay, LastDay time.Weekday
	// From and To are minutes since midnight.
	From, To int
}

func (h PrimeHours) includes(day time.Weekday) bool {
	return (day-h.FirstDay+7)%7 <= (h.LastDay-h.FirstDay+7)%7
}

func shortDayName(day time.Weekday) string { return strings.ToLower(day.String()[:3]) }

func parseDay(name string) (time.Weekday, bool) {
	for day := time.Sunday; day <= time.Saturday; day++ {
		if name == shortDayName(day) || strings.EqualFold(name, day.String()) {
			return day, true
		}
	}
	return 0, false
}

// parseMinutes reads a time of day from 00:00 to 24:00.
func parseMinutes(text string) (int, bool) {
	if text == "24:00" {
		return minutesInDay, true
	}
	at, err := time.Parse("15:04", text)
	return at.Hour()*60 + at.Minute(), err == nil
}

// UnmarshalText reads "mon-fri 06:00-17:30", "sat 08:00-12:00" or "none".
func (h *PrimeHours) UnmarshalText(text []byte) error {
	days, hours, _ := strings.Cut(strings.Join(strings.Fields(strings.ToLower(string(text))), " "), " ")
	if days == "none" && hours == "" {
		*h = PrimeHours{}
		return nil
	}
	first, last, isRange := strings.Cut(days, "-")
	if !isRange {
		last = first
	}
	from, to, _ := strings.Cut(hours, "-")
	var valid [4]bool
	h.FirstDay, valid[0] = parseDay(first)
	h.LastDay, valid[1] = parseDay(last)
	h.From, valid[2] = parseMinutes(from)
	h.To, valid[3] = parseMinutes(to)
	if slices.Contains(valid[:], false) {
		return fmt.Errorf(`%q is not days and hours such as "mon-fri 06:00-17:30"`, text)
	}
	if h.To <= h.From {
		return fmt.Errorf("%q must end after it begins; for a night, write one entry up to 24:00 and one from 00:00",
			text)
	}
	return nil
}

// MarshalText writes the form that UnmarshalText reads.
func (h PrimeHours) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

func (h PrimeHours) String() string {
	if h == (PrimeHours{}) {
		return "none"
	}
	days := shortDayName(h.FirstDay)
	if h.LastDay != h.FirstDay {
		days += "-" + shortDayName(h.LastDay)
	}
	return fmt.Sprintf("%s %02d:%02d-%02d:%02d", days, h.From/60, h.From%60, h.To/60, h.To%60)
}

// Holiday is a day with no prime time, written as "2027-03-26". One that is written as "12-25" comes every year, and
// has Year zero.
type Holiday struct {
	Year  int
	Month time.Month
	Day   int
}

// UnmarshalText reads "2027-03-26" or "12-25".
func (h *Holiday) UnmarshalText(text []byte) error {
	for _, layout := range []string{time.DateOnly, "01-02"} {
		if at, err := time.Parse(layout, strings.TrimSpace(string(text))); err == nil {
			h.Year, h.Month, h.Day = at.Date()
			return nil
		}
	}
	return fmt.Errorf(`%q is not a date in quotes, such as "2027-03-26", or "12-25" for every year`, text)
}

// MarshalText writes the form that UnmarshalText reads.
func (h Holiday) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

func (h Holiday) String() string {
	return strings.TrimPrefix(fmt.Sprintf("%04d-%02d-%02d", h.Year, h.Month, h.Day), "0000-")
}

// DedicatedTime is a period that is written as "2027-04-15 12:00 to 2027-04-15 15:30". From and To are readings of the
// clock, kept as if in UTC.
type DedicatedTime struct{ From, To time.Time }

const dedicatedLayout = "2006-01-02 15:04"

// UnmarshalText reads the form that String writes.
func (d *DedicatedTime) UnmarshalText(text []byte) error {
	from, to, _ := strings.Cut(strings.Join(strings.Fields(string(text)), " "), " to ")
	var fromErr, toErr error
	d.From, fromErr = time.Parse(dedicatedLayout, from)
	d.To, toErr = time.Parse(dedicatedLayout, to)
	if fromErr != nil || toErr != nil {
		return fmt.Errorf(`%q is not a period such as "2027-04-15 12:00 to 2027-04-15 15:30"`, text)
	}
	if !d.To.After(d.From) {
		return fmt.Errorf("%q must end after it begins", text)
	}
	return nil
}

// MarshalText writes the form that UnmarshalText reads.
func (d DedicatedTime) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

func (d DedicatedTime) String() string {
	return d.From.Format(dedicatedLayout) + " to " + d.To.Format(dedicatedLayout)
}

func (c *Calendar) rules() []rule {
	const table = "scheduler.calendar."
	const shortList = "a list of at most 1000 entries"
	choices := []PrimeChoice{AtNoTime, InPrimeTime, InNonPrimeTime, AtAllTimes}
	overlap := strings.HasPrefix(c.PrimePrefix, c.NonPrimePrefix) || strings.HasPrefix(c.NonPrimePrefix, c.PrimePrefix)
	return []rule{
		{table + "prime_time", len(c.PrimeTime) <= maxCalendarEntries, shortList},
		{table + "holidays", len(c.Holidays) <= maxCalendarEntries, shortList},
		{table + "dedicated_time", len(c.DedicatedTime) <= maxCalendarEntries, shortList},
		{table + "backfill_prime", slices.Contains(choices, c.BackfillPrime), `"none", "prime", "non_prime" or "all"`},
		{table + "nonprimetime_prefix", !overlap || c.PrimePrefix == "" || c.NonPrimePrefix == "",
			"such that no queue can have both it and primetime_prefix"},
	}
}
