package config

import (
	"fmt"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func readCalendar(text string) (Calendar, error) {
	scheduler, err := ReadScheduler("[scheduler.calendar]\n" + text)
	return scheduler.Calendar, err
}

func TestPrimeTimeFollowsTheClock(t *testing.T) {
	for _, test := range []struct{ zone, day, hours, want string }{
		{"America/New_York", "2027-03-13", "mon-sun 08:00-18:00", "13:00 for 10h0m0s"},
		{"America/New_York", "2027-03-14", "mon-sun 08:00-18:00", "12:00 for 10h0m0s"},
		{"America/New_York", "2027-03-14", "sun 00:00-24:00", "05:00 for 23h0m0s"},
		// 02:30 is skipped in spring, and 01:30 comes twice in autumn.
		{"America/New_York", "2027-03-14", "sat-mon 02:30-04:00", "07:00 for 1h0m0s"},
		{"America/New_York", "2027-03-14", "sun 02:10-02:50", ""},
		{"America/New_York", "2027-11-07", "sun 01:30-03:00", "05:30 for 2h30m0s"},
		{"Europe/Berlin", "2027-10-31", "sun 02:30-04:00", "00:30 for 2h30m0s"},
		// This day has no midnight.
		{"America/Santiago", "2024-09-08", "sun 00:00-24:00", "04:00 for 23h0m0s"},
		{"UTC", "2027-03-14", "mon-sat 08:00-18:00", ""},
		{"UTC", "2027-03-14", "none", ""},
	} {
		calendar, err := readCalendar(fmt.Sprintf("prime_time = [%q]", test.hours))
		zone, zoneErr := time.LoadLocation(test.zone)
		if err != nil || zoneErr != nil {
			t.Fatal(err, zoneErr)
		}
		noon, _ := time.ParseInLocation(time.DateTime, test.day+" 12:00:00", zone)
		got := ""
		for _, w := range calendar.PrimeWindowsOn(noon) {
			got += fmt.Sprint(w.Start.Local().UTC().Format("15:04"), " for ", time.Duration(w.Seconds())*time.Second)
		}
		if got != test.want {
			t.Errorf("%v: got %q", test, got)
		}
	}
}

func TestCalendarIsWrittenAsItIsRead(t *testing.T) {
	const text = `prime_time = ["mon-fri 06:00-17:30", "sat 20:00-24:00", "none"]
holidays = ["02-29", "2027-03-26"]
dedicated_time = ["2027-04-15 12:00 to 2027-04-16 00:00"]
`
	calendar, err := readCalendar(text)
	if written := (&Scheduler{Calendar: calendar}).Text(); err != nil || !strings.Contains(written, text) {
		t.Errorf("got %v and\n%s", err, written)
	}
}

func TestBadCalendarsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`prime_time = ["weekdays 6-17"]`:                            "is not days and hours",
		`prime_time = ["mon 22:00-06:00"]`:                          "must end after it begins",
		`holidays = ["2027-02-29"]`:                                 "is not a date",
		`holidays = [2027-03-26]`:                                   "in quotes",
		`dedicated_time = ["2027-04-15 12:00"]`:                     "is not a period",
		`dedicated_time = ["2027-04-15 12:00 to 2027-04-15 12:00"]`: "must end after it begins",
		`backfill_prime = "yes"`:                                    `must be "none"`,
		"primetime_prefix = \"p\"\nnonprimetime_prefix = \"pn\"":    "no queue can have both",
	} {
		if _, err := readCalendar(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
