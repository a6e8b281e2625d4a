package state

import (
	"reflect"
	"strconv"
	"testing"

	"purser/core/model"
)

func TestReceiptLastsTenMinutesWhateverTheClockDoes(t *testing.T) {
	const day = 86400
	s := New()
	key := RequestKey{"ann", "1"}
	now := model.Time(1e12)
	keptAfter := func(seconds int64) bool {
		now = now.Plus(seconds)
		s.Apply(Command{At: now, Op: &Tick{}})
		_, kept := s.Receipt(key)
		return kept
	}
	s.Apply(Command{At: now, Key: key, Op: &Tick{}})
	if !keptAfter(day) || !keptAfter(-2*day) || !keptAfter(day) {
		t.Fatal("a jump of the clock ended the receipt")
	}
	seconds := 0
	for keptAfter(1) && seconds < day {
		seconds++
	}
	// Two of the jumps were forward, and each counts for ten seconds.
	if lasted := 20 + seconds + 1; lasted < 600 || lasted > 660 {
		t.Fatalf("the receipt lasted %d seconds", lasted)
	}
}

func TestReceiptsGiveBackEachKindOfResult(t *testing.T) {
	plain := model.PlainID
	array := model.ArrayID
	results := []Result{
		{}, {Job: new(plain(0))}, {Job: new(array(7))},
		{Batch: []model.JobID{plain(3)}}, {Batch: []model.JobID{plain(3), plain(4), plain(5)}},
		{Batch: []model.JobID{array(3), array(4)}}, {Batch: []model.JobID{plain(3), array(4), plain(5)}},
		{Refusals: []*model.Error{nil, model.AsError(ErrFinished)}}, {Reservation: "R1"}, {Denied: "no room"},
	}
	s := New()
	for i, result := range results {
		// A snapshot may have them in any order.
		at := model.Time(1e12).Plus(int64(i * 7 % 10 * 40))
		s.receipts.add(Receipt{RequestKey{"ann", strconv.Itoa(i)}, at, result})
	}
	loader := NewLoader()
	for record := range s.Records() {
		if err := loader.Load(&record); err != nil {
			t.Fatal(err)
		}
	}
	loaded := loader.State()
	for i, want := range results {
		if got, found := loaded.Receipt(RequestKey{"ann", strconv.Itoa(i)}); !found || !reflect.DeepEqual(got, want) {
			t.Errorf("%+v came back as %+v", want, got)
		}
	}
	if _, found := loaded.Receipt(RequestKey{"bob", "1"}); found {
		t.Error("one user has another's receipt")
	}
}

func TestAViewKeepsItsReceipts(t *testing.T) {
	s := New()
	now := model.Time(1e12)
	first := RequestKey{"ann", "1"}
	second := RequestKey{"ann", "2"}
	s.Apply(Command{At: now, Key: first, Op: &Tick{}})
	view := s.Clone()
	s.Apply(Command{At: now, Key: second, Op: &Tick{}})
	for range 100 {
		now = now.Plus(10)
		s.Apply(Command{At: now, Op: &Tick{}})
	}
	_, hasFirst := view.Receipt(first)
	_, hasSecond := view.Receipt(second)
	if !hasFirst || hasSecond || len(s.receipts) > 0 {
		t.Errorf("the view has the first: %v, and the second: %v; the state has %d generations",
			hasFirst, hasSecond, len(s.receipts))
	}
}
