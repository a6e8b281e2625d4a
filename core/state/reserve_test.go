package state

import (
	"math"
	"testing"

	"purser/core/model"
	"purser/core/resource"
)

// bench is a cluster with one node of eight cores, and a clock in seconds.
type bench struct {
	*State
	t       *testing.T
	seconds int64
}

func newBench(t *testing.T) *bench {
	b := &bench{State: New(), t: t, seconds: 1}
	b.do(Command{Init: &Init{Cluster: "test", Name: "head"}})
	b.do(Command{Enrol: &Enrol{Name: "node", OnHead: true}})
	b.do(Command{Boot: &Boot{Node: "node", Boot: "x", Hardware: model.Hardware{Cores: 8}}})
	return b
}

func (b *bench) do(c Command) Result {
	b.t.Helper()
	c.At = model.Time(0).Plus(b.seconds)
	result := b.Apply(c)
	if result.Err != nil {
		b.t.Fatal(result.Err)
	}
	return result
}

func (b *bench) submit(owner string, cores int64, options model.Options) model.JobID {
	b.t.Helper()
	request := resource.Request{Chunks: []resource.Chunk{{Count: 1, Each: resource.Bundle{Cores: cores}}}}
	spec := &model.Spec{Owner: owner, Options: options, Request: request}
	return *b.do(Command{Submit: &Submit{Settings: b.Revisions.Settings, Spec: spec}}).Job
}

func (b *bench) start(job model.JobID) {
	b.t.Helper()
	b.do(Command{Start: &Start{Job: job, Placements: []Placement{{Node: "node", Count: 1}}}})
}

func (b *bench) end(job model.JobID, outcome model.Outcome) {
	b.t.Helper()
	b.do(Command{End: &End{Node: "node", Run: b.Jobs.Get(job).Run(), Outcome: outcome}})
}

// reload is a restart from a snapshot.
func (b *bench) reload() {
	b.t.Helper()
	loader := NewLoader()
	for record := range b.Records() {
		if err := loader.Load(&record); err != nil {
			b.t.Fatal(err)
		}
	}
	b.State = loader.State()
}

func TestAReservationAndItsJobsAreChargedOnceBetweenThem(t *testing.T) {
	b := newBench(t)
	// Use hardly decays.
	b.do(Command{Decay: &Decay{HalfLife: 1e9}})
	r := &model.Reservation{Owner: "ann", Request: &resource.Request{},
		Charge:  &model.Charge{User: "ann", Queue: "batch"},
		Plots:   []model.Plot{{Node: "node", Amounts: resource.Bundle{Cores: 4}}},
		Windows: []model.Window{{Start: 100_000, End: 200_000}, {Start: 300_000, End: 400_000}}}
	made := b.do(Command{Reserve: &Reserve{Settings: b.Revisions.Settings, Reservation: r}})
	inside := model.Options{Queue: made.Reservation}
	own, guest := b.submit("ann", 1, inside), b.submit("ben", 2, inside)
	tick := func() { b.do(Command{Tick: &Tick{}}) }
	for _, event := range []struct {
		at int64
		do func()
	}{
		{100, tick},
		{110, func() { b.start(own) }},
		{120, func() { b.start(guest) }},
		{130, func() { b.do(Command{Decay: &Decay{HalfLife: 1e9}}) }},
		{140, b.reload},
		{150, func() { b.end(guest, model.Outcome{Cause: model.Exited}) }},
		{200, tick},
		{205, func() { b.end(own, model.Outcome{Cause: model.Stopped}) }},
		{300, tick},
		// The head was down when the second window ended.
		{900, tick},
	} {
		b.seconds = event.at
		event.do()
		if findings := b.Audit(); len(findings) > 0 {
			t.Fatal(findings)
		}
	}

	used := map[string]float64{}
	for meter := range b.Meters.Values() {
		used[meter.User] += b.Reading(meter, 1_000_000) / 1000
	}
	// Ann has both windows, less her guest's part, and the five seconds by which her job outlasted the first.
	if math.Round(used["ann"]) != 800-60+5 || math.Round(used["ben"]) != 60 {
		t.Errorf("the core-seconds are %v", used)
	}
	var kinds string
	var unused []int64
	for entry := range b.Entries.Values() {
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
