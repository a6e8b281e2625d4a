package state

import (
	"math"
	"testing"

	"purser/core/model"
	"purser/core/model/resource"
)

func TestAReservationAndItsJobsAreChargedOnceBetweenThem(t *testing.T) {
	f := newFixture(t, LatestFormat)
	// With this half-life, usage hardly decays.
	f.must(&SetHalfLife{HalfLife: 1e9})
	r := &model.Reservation{
		Owner:   "ann",
		Request: &resource.Request{},
		Charge:  &model.Charge{User: "ann", Queue: "batch"},
		Nodes:   []model.NodeReservation{{Node: "node", Amounts: resource.Bundle{Cores: 4}}},
		Windows: []model.Window{{Start: 100_000, End: 200_000}, {Start: 300_000, End: 400_000}},
	}
	queue := f.must(&Reserve{Settings: f.Revisions.Settings, Reservation: r}).Reservation
	submitInside := func(owner string, cores int64) model.JobID {
		submit := f.newSubmit(owner, cores)
		submit.Spec.Queue = queue
		return *f.must(submit).Job
	}
	own := submitInside("ann", 1)
	guest := submitInside("ben", 2)
	tick := func() { f.must(&Tick{}) }
	for _, event := range []struct {
		second int64
		do     func()
	}{
		{100, tick},
		{110, func() { f.start(own) }},
		{120, func() { f.start(guest) }},
		{130, func() { f.must(&SetHalfLife{HalfLife: 1e9}) }},
		{140, f.reload},
		{150, func() { f.end(guest, model.Outcome{Cause: model.Exited}) }},
		{200, tick},
		{205, func() { f.end(own, model.Outcome{Cause: model.Stopped}) }},
		{300, tick},
		// The head was down when the second window ended.
		{900, tick},
	} {
		f.clock = model.Time(0).Plus(event.second)
		event.do()
		f.audit()
	}

	used := map[string]float64{}
	for meter := range f.Meters.Values() {
		used[meter.User] += f.MeterAt(meter, 1_000_000) / 1000
	}
	// Ann has both windows, less her guest's part, and the five seconds by which her job outlasted the first.
	if math.Round(used["ann"]) != 800-60+5 || math.Round(used["ben"]) != 60 {
		t.Errorf("the core-seconds are %v", used)
	}
	var kinds string
	var unused []int64
	for entry := range f.Entries.Values() {
		if entry.Reservation != nil {
			kinds += string(entry.Kind)
		}
		if entry.Kind == model.ReservationFinished {
			unused = append(unused, entry.Reservation.Unused.CoreMillis/1000)
		}
	}
	if kinds != "UYBFBFK" || unused[0] != 400-90-60 || unused[1] != 400 {
		t.Errorf("the records are %s, with the unused core-seconds %v", kinds, unused)
	}
}
