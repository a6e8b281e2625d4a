package migrate

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"purser/core/config"
	"purser/core/dialect/pbstext"
)

// This file imports OpenPBS's prime, non-prime and dedicated time: the options of sched_config, and the files holidays
// and dedicated_time.

// primeOptions are the options that Purser too can set apart for prime and for non-prime time.
var primeOptions = []string{"backfill_prime", "prime_spill"}

// importCalendarOption imports an option about prime or dedicated time. It returns false for any other.
func (s *schedImporter) importCalendarOption(o schedOption) bool {
	calendar := &s.policy.Calendar
	switch o.name {
	case "primetime_prefix":
		s.importPrefix(o, &calendar.PrimePrefix, "prime")
	case "nonprimetime_prefix":
		s.importPrefix(o, &calendar.NonPrimePrefix, "non-prime")
	case "dedicated_prefix":
		s.importPrefix(o, &calendar.DedicatedPrefix, "dedicated")
	case "prime_exempt_anytime_queues":
		calendar.ExemptAnytime = s.switchOf(o)
		s.carried("Sets calendar.prime_exempt_anytime_queues = %t.", calendar.ExemptAnytime)
	case "backfill_prime":
		s.importBackfillPrime(o)
	case "prime_spill":
		spill := config.Seconds(s.duration(o))
		if o.when.Includes(true) {
			calendar.PrimeSpill = spill
		}
		if o.when.Includes(false) {
			calendar.NonPrimeSpill = spill
		}
		s.carried("Sets calendar.prime_spill = %d and calendar.nonprime_spill = %d, in seconds.",
			calendar.PrimeSpill, calendar.NonPrimeSpill)
	default:
		return false
	}
	return true
}

// switchOf returns the value of a boolean option. If it is not a boolean, the option fails.
func (s *schedImporter) switchOf(o schedOption) bool {
	on, err := parseSwitch(o.value)
	if err != nil {
		s.failf("%s: %v", o.name, err)
	}
	return on
}

func (s *schedImporter) importBackfillPrime(o schedOption) {
	choice := &s.policy.Calendar.BackfillPrime
	on := s.switchOf(o)
	inPrime := pick(o.when.Includes(true), on, choice.Includes(true))
	inNonPrime := pick(o.when.Includes(false), on, choice.Includes(false))
	if inPrime {
		*choice = pick(inNonPrime, config.AtAllTimes, config.InPrimeTime)
	} else {
		*choice = pick(inNonPrime, config.InNonPrimeTime, "")
	}
	s.carried("Sets calendar.backfill_prime = %q.", pick(*choice == "", config.AtNoTime, *choice))
}

// importPrefix imports the prefix of the queues whose jobs start only in one kind of time.
func (s *schedImporter) importPrefix(o schedOption, prefix *string, kind string) {
	*prefix = o.value
	lacksPrefix := func(name string) bool { return !strings.HasPrefix(name, o.value) }
	queues := strings.Join(slices.DeleteFunc(s.executionQueues(), lacksPrefix), ", ")
	if o.value == "" || queues == "" {
		s.carried("Sets calendar.%s = %q. No queue's name has this prefix yet.", o.name, o.value)
		return
	}
	s.carried("Sets calendar.%s = %q. The jobs of %s start only in %s time.", o.name, o.value, queues, kind)
	switch calendar := &s.policy.Calendar; {
	case kind == "dedicated" && len(calendar.DedicatedTime) == 0:
		s.note("No dedicated time is scheduled, so the jobs of %s will wait. Add the file with --dedicated-time, "+
			"or set dedicated_time in [scheduler.calendar].", queues)
	case kind != "dedicated" && !calendar.HasNonPrimeTime():
		s.note("It is always prime time, so the jobs of %s will %s. Add the file with --holidays, or set prime_time "+
			"in [scheduler.calendar].", queues, pick(kind == "prime", "start at any time", "never start"))
	}
}

// calendarLines begins one of the calendar's files, and returns its lines. A * too begins a comment there.
func (p *planner) calendarLines(file *File) []pbstext.Line {
	return slices.DeleteFunc(p.settingLines(file), func(line pbstext.Line) bool { return line.Text[0] == '*' })
}

// beginLine makes a line of the current file the current setting.
func (p *planner) beginLine(line pbstext.Line) {
	p.current = Source{File: p.current.File, Line: line.Number, Setting: strings.Join(strings.Fields(line.Text), " ")}
}

// readDedicatedTime imports the file dedicated_time, which replaces the site's dedicated time.
func (p *planner) readDedicatedTime(file *File) {
	calendar := &p.policy.Calendar
	calendar.DedicatedTime = nil
	read := 0
	for _, line := range p.calendarLines(file) {
		period, err := parseDedicatedTime(strings.Fields(line.Text))
		if err != nil {
			p.unreadable(line, err)
			continue
		}
		read++
		p.beginLine(line)
		// No time zone is a whole day from UTC.
		if period.To.Before(p.site.Now.Add(-24 * time.Hour)) {
			p.notNeeded("This dedicated time is over.")
			continue
		}
		calendar.DedicatedTime = append(calendar.DedicatedTime, period)
		p.carried("Adds %q to calendar.dedicated_time.", period)
	}
	p.rejectIfUnreadable(read)
}

func parseDedicatedTime(fields []string) (period config.DedicatedTime, err error) {
	malformed := errors.New("the line is not of the form MM/DD/YYYY HH:MM MM/DD/YYYY HH:MM")
	if len(fields) < 4 {
		return period, malformed
	}
	for i, at := range []*time.Time{&period.From, &period.To} {
		date, dateErr := time.Parse("1/2/2006", fields[2*i])
		if dateErr != nil {
			date, dateErr = time.Parse("1/2/06", fields[2*i])
		}
		hours, minutes, _ := strings.Cut(fields[2*i+1], ":")
		sinceMidnight, valid := parseClock(hours + fmt.Sprintf("%02s", minutes))
		if dateErr != nil || !valid || minutes == "" || len(minutes) > 2 {
			return period, malformed
		}
		*at = date.Add(time.Duration(sinceMidnight) * time.Minute)
	}
	if !period.To.After(period.From) {
		return period, errors.New("the dedicated time must end after it begins")
	}
	return period, nil
}

// parseClock reads a time of day from 0000 to 2400, and returns the minutes since midnight.
func parseClock(text string) (minutes int, valid bool) {
	n, err := strconv.ParseUint(text, 10, 16)
	return int(n/100*60 + n%100), err == nil && n <= 2400 && n%100 < 60
}

// dayPart is a part of a day, in minutes since midnight.
type dayPart struct{ from, to int }

var wholeDay = dayPart{0, 24 * 60}

// holidaysImporter imports the file holidays.
type holidaysImporter struct {
	*planner
	// year is zero if the file has no YEAR line.
	year int
	// prime has the prime time of each day of the week.
	prime [7][]dayPart
}

// readHolidays imports the file holidays, which replaces the site's prime time and holidays.
func (p *planner) readHolidays(file *File) {
	h := holidaysImporter{planner: p}
	for day := range h.prime {
		h.prime[day] = []dayPart{wholeDay}
	}
	lines := p.calendarLines(file)
	for _, line := range lines {
		if fields := strings.Fields(line.Text); len(fields) > 1 && fields[0] == "YEAR" {
			year, _ := strconv.ParseUint(fields[1], 10, 12)
			h.year = int(year)
		}
	}
	p.policy.Calendar.Holidays = nil
	read := 0
	for _, line := range lines {
		p.beginLine(line)
		if err := h.importLine(strings.Fields(line.Text)); err != nil {
			p.unreadable(line, err)
		} else {
			read++
		}
	}
	p.rejectIfUnreadable(read)
	p.policy.Calendar.PrimeTime = h.primeHours()
	if len(p.policy.Calendar.Holidays) > 0 {
		p.note("The holidays of %s become dates in %d. Add those of later years to holidays in [scheduler.calendar]. "+
			`A date such as "12-25" is a holiday in every year.`, file.Name, h.holidayYear())
	}
}

// holidayYear returns the year of the holidays. OpenPBS goes on using the days' numbers after the file's YEAR.
func (h *holidaysImporter) holidayYear() int { return max(h.year, h.site.Now.Year()) }

func (h *holidaysImporter) importLine(fields []string) error {
	const ignored = "This has no effect. Without a YEAR line, it is always prime time in OpenPBS."
	days := daysNamed(fields[0])
	number, err := strconv.Atoi(fields[0])
	switch {
	case fields[0] == "HOLIDAYFILE_VERSION1":
		h.notNeeded("This only named the file's format.")
	case fields[0] == "YEAR" && h.year == 0 && (len(fields) < 2 || fields[1] != "0"):
		return errors.New("YEAR must be followed by a year")
	case fields[0] == "YEAR":
		h.carried("%s", pick(h.year == 0, "It is always prime time.", "The holidays become dates."))
	case days == nil && (err != nil || number < 1 || number > 366):
		return errors.New("the line does not begin with YEAR, weekday, the name of a day, or a number from 1 to 366")
	case h.year == 0:
		h.notNeeded(ignored)
	case days != nil:
		return h.importDays(days, fields[1:])
	default:
		var holiday config.Holiday
		holiday.Year, holiday.Month, holiday.Day = time.Date(h.holidayYear(), 1, number, 0, 0, 0, 0, time.UTC).Date()
		if holiday.Year != h.holidayYear() {
			h.notNeeded("This has no effect, because %d has only 365 days.", h.holidayYear())
			break
		}
		h.policy.Calendar.Holidays = append(h.policy.Calendar.Holidays, holiday)
		h.carried("Adds %q to calendar.holidays.", holiday)
	}
	return nil
}

// daysNamed returns the days of the week that a word stands for, or nil.
func daysNamed(word string) (days []time.Weekday) {
	for day := time.Sunday; day <= time.Saturday; day++ {
		isWeekday := day != time.Sunday && day != time.Saturday
		if strings.EqualFold(word, day.String()) || isWeekday && strings.EqualFold(word, "weekday") {
			days = append(days, day)
		}
	}
	return days
}

// importDays imports the starts of prime and of non-prime time on some days. It overrides earlier lines.
func (h *holidaysImporter) importDays(days []time.Weekday, starts []string) error {
	if len(starts) < 2 {
		return errors.New("the day must be followed by the starts of prime and of non-prime time")
	}
	parts, err := parsePrimeStarts(strings.ToLower(starts[0]), strings.ToLower(starts[1]))
	if err != nil {
		return err
	}
	for _, day := range days {
		h.prime[day] = parts
	}
	h.carried("Sets the hours of %s in calendar.prime_time.", pick(len(days) > 1, "these days", "this day"))
	return nil
}

// parsePrimeStarts returns the prime time of a day, given when prime and non-prime time start.
func parsePrimeStarts(prime, nonPrime string) (parts []dayPart, err error) {
	from, isFromValid := parseClock(prime)
	to, isToValid := parseClock(nonPrime)
	isWord := func(text string) bool { return text == "all" || text == "none" }
	switch {
	case !isFromValid && !isWord(prime) || !isToValid && !isWord(nonPrime):
		return nil, errors.New("a start must be all, none or a time such as 0600")
	case prime == "all" || nonPrime == "none" || prime == "0000" && nonPrime == "0000":
		parts = []dayPart{wholeDay}
	case prime == "none" || nonPrime == "all":
	case from <= to:
		parts = []dayPart{{from, to}}
	default:
		parts = []dayPart{{0, to}, {from, wholeDay.to}}
	}
	return slices.DeleteFunc(parts, func(part dayPart) bool { return part.from == part.to }), nil
}

// primeHours returns the value for prime_time. Neighbouring days with the same hours share their entries.
func (h *holidaysImporter) primeHours() (hours []config.PrimeHours) {
	for first := time.Monday; first <= 7; {
		last := first
		for last < 7 && slices.Equal(h.prime[(last+1)%7], h.prime[first%7]) {
			last++
		}
		for _, part := range h.prime[first%7] {
			if last-first == 6 && part == wholeDay {
				return nil
			}
			hours = append(hours,
				config.PrimeHours{FirstDay: first % 7, LastDay: last % 7, From: part.from, To: part.to})
		}
		first = last + 1
	}
	if hours == nil {
		return []config.PrimeHours{{}}
	}
	return hours
}
