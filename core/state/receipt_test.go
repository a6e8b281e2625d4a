package state

import (
	"testing"

	"purser/core/model"
)

func TestReceiptLastsTenMinutesWhateverTheClockDoes(t *testing.T) {
	const day = 86400
	s, key, now := New(), RequestKey{"ann", "1"}, model.Time(1e12)
	keptAfter := func(seconds int64) bool {
		now = now.Plus(seconds)
		s.Apply(Command{At: now, Tick: &Tick{}})
		_, kept := s.Receipt(key)
		return kept
	}
	s.Apply(Command{At: now, Key: key, Tick: &Tick{}})
	if !keptAfter(day) || !keptAfter(-2*day) || !keptAfter(day) {
		t.Fatal("a jump of the clock ended the receipt")
	}
	seconds := 0
	for keptAfter(1) && seconds < day {
		seconds++
	}
	if seconds < 570 || seconds > 600 {
		t.Fatalf("the receipt lasted %d seconds more", seconds)
	}
}
