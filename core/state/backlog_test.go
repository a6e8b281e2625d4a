package state

import (
	"fmt"
	"strings"
	"testing"

	"purser/core/model"
)

func TestACascadeGoesOnInLaterCommandsAndThroughASnapshot(t *testing.T) {
	const children = 3 * commandBudget
	f := newFixture(t, LatestFormat)
	parent := f.submit()
	for range children {
		child := f.submit(model.Dependency{On: model.AfterOK, Parent: parent})
		f.submit(model.Dependency{On: model.AfterNotOK, Parent: child})
	}
	f.delete(parent)
	for ticks := 0; f.HasBacklog(); ticks++ {
		if f.Ended > int64(ticks+1)*(commandBudget+1) || f.NextTimer() == 0 {
			t.Fatalf("%d jobs have ended after %d ticks, and the next is due at %d", f.Ended, ticks, f.NextTimer())
		}
		if counts := f.TotalCounts(); counts[model.Queued] > 0 {
			t.Fatalf("a job that must never start is free to: %v", counts)
		}
		f.must(&Archive{Through: f.Ended})
		f.reload()
		f.must(&Tick{})
	}
	f.audit()
	if f.Ended != 2*children+1 {
		t.Errorf("%d jobs have ended", f.Ended)
	}
}

func TestFormat2KeepsItsRuleForDependents(t *testing.T) {
	for format, want := range map[int]model.State{2: model.Queued, 3: model.Finished} {
		f := newFixture(t, format)
		first := f.submit()
		second := f.submit(model.Dependency{On: model.AfterOK, Parent: first})
		third := f.submit(model.Dependency{On: model.AfterNotOK, Parent: second})
		f.delete(first)
		if got := f.Jobs.Get(third).State(); got != want {
			t.Errorf("in format %d the third job is %v, not %v", format, got, want)
		}
	}
}

func TestAnArrayIsNotSplitIntoTooManyRanges(t *testing.T) {
	f := newFixture(t, LatestFormat)
	odd := make([]string, maxArrayRanges+1)
	for i := range odd {
		odd[i] = fmt.Sprint(2*i + 1)
	}
	submit := f.newSubmit("ann", 1)
	submit.Array, _ = model.ParseArray(strings.Join(odd, ","))
	if err := f.try(submit).Failure(); !model.HasCode(err, model.TooLarge) {
		t.Errorf("the scattered array gives %v", err)
	}

	scattered := submit.Array.Members
	submit.Array, _ = model.ParseArray("0-100000")
	array := *f.must(submit).Job
	hold := &Control{Action: Hold, Holds: model.UserHold, Jobs: []model.JobID{array}, Indices: scattered, User: "ann"}
	if refusal := f.must(hold).Refusals[0]; refusal == nil || refusal.Code != model.TooLarge {
		t.Errorf("the scattered hold gives %v", refusal)
	}
}
