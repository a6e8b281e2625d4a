package model

import (
	"testing"
	"time"
	_ "time/tzdata"
)

func TestWeeklyWindowsFollowTheClock(t *testing.T) {
	oslo, err := time.LoadLocation("Europe/Oslo")
	if err != nil {
		t.Fatal(err)
	}
	// Saturday evening to Sunday morning, in two parts, asked for within it. Summer time begins on 29 March.
	weekly := Weekly{{6*Day + 22*3600, Week}, {0, 6 * 3600}}
	windows := weekly.Windows(time.Date(2026, 3, 22, 1, 0, 0, 0, oslo), 4)
	for i, hours := range []int64{8, 7, 8} {
		start := windows[i].Start.Local().In(oslo)
		if start.Weekday() != time.Saturday || start.Hour() != 22 || windows[i].Seconds() != hours*3600 {
			t.Errorf("window %d begins at %s and lasts %d s", i, start, windows[i].Seconds())
		}
	}
}
