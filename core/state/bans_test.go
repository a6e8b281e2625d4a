package state

import (
	"slices"
	"testing"

	"purser/core/model"
)

func TestABanIsInForceAtOnceAndHoldsManyJobsInShortCommands(t *testing.T) {
	const jobs = 3 * commandBudget
	f := newFixture(t, LatestFormat)
	var last model.JobID
	for range jobs {
		last = f.submit()
	}
	others := f.newSubmit("bob", 1)
	others.Spec.Shape = "bob's"
	f.must(others)
	admitted := f.newSubmit("ann", 1)

	// finish works off the backlog, with a new head after each command.
	finish := func(result Result) {
		t.Helper()
		for ; f.HasBacklog(); result = f.must(&Tick{}) {
			if len(result.Jobs) > commandBudget {
				t.Fatalf("one command changed %d jobs", len(result.Jobs))
			}
			f.reload()
		}
		f.audit()
	}
	result := f.must(&SetBan{User: "ann", By: "root@head", Reason: "why"})
	start := &Start{Job: last, Placements: []Placement{{Node: "node", Count: 1}}, Forced: true}
	if f.Jobs.Get(last).Holds != 0 || f.try(start).Err == nil || f.try(admitted).Err == nil {
		t.Error("the last job was held by the first command, or a job could start or be submitted")
	}
	if shapes := slices.Collect(f.Shapes()); len(shapes) != 1 || shapes[0].Spec.Owner != "bob" {
		t.Errorf("the scheduler sees %v", shapes)
	}
	finish(result)
	if counts := f.TotalCounts(); counts[model.Held] != jobs || counts[model.Queued] != 1 {
		t.Errorf("under the ban the counts are %v", counts)
	}
	if f.Jobs.rows.Get(last).packed == nil {
		t.Error("a banned user's job is not packed")
	}
	finish(f.must(&SetBan{User: "ann", Lift: true}))
	if counts := f.TotalCounts(); counts[model.Queued] != jobs+1 || f.Jobs.Get(last).HoldReasons != nil {
		t.Errorf("after the ban the counts are %v", counts)
	}
}

func TestABanHoldsArraysAndRequeuedJobsAndLeavesOtherHolds(t *testing.T) {
	f := newFixture(t, LatestFormat)
	mustControl := func(action Action, holds model.Holds, id model.JobID) {
		t.Helper()
		if refusal := f.control(action, holds, id); refusal != nil {
			t.Fatal(refusal)
		}
	}
	held := f.submit()
	submit := f.newSubmit("ann", 1)
	submit.Array, _ = model.ParseArray("1-3")
	array := *f.must(submit).Job
	running := model.JobID{Seq: array.Seq, Index: 1}
	pending := model.JobID{Seq: array.Seq, Index: 2}
	f.start(running)
	mustControl(Hold, model.SystemHold, held)

	f.must(&SetBan{User: "ann", By: "root@head"})
	mustControl(Hold, model.UserHold, pending)
	if got := f.Jobs.Get(running).State(); got != model.Running {
		t.Errorf("the running subjob is %v", got)
	}
	mustControl(Evict, 0, running)
	if refusal := f.control(Release, model.SystemHold, running); refusal == nil {
		t.Error("qrls -h s released the ban's hold")
	}
	if counts := f.TotalCounts(); counts[model.Held] != 4 || f.Jobs.Get(array).State() != model.Held {
		t.Errorf("under the ban the counts are %v", counts)
	}
	f.reload()
	f.audit()

	f.must(&SetBan{User: "ann", Lift: true})
	for id, want := range map[model.JobID]model.Holds{held: model.SystemHold, pending: model.UserHold, running: 0} {
		if got := f.Find(id).Holds; got != want {
			t.Errorf("job %s has the holds %s, not %s", id, got, want)
		}
	}
	f.audit()
}
