package state

import (
	"testing"

	"purser/core/model"
)

func TestOnlyItsOwnReleaseLiftsARestoresHold(t *testing.T) {
	f := newFixture(t, LatestFormat)
	job := f.submit()
	f.must(&Restore{Epoch: 2})
	others := []model.Holds{model.UserHold, model.SystemHold, model.OtherHold, model.HookHold, model.ServerHold}
	for _, other := range others {
		refusal := f.control(Release, other, job)
		if got := f.Jobs.Get(job).State(); refusal == nil || got != model.Held {
			t.Fatalf("a release of %s gives %v, and leaves the job %s", other, refusal, got)
		}
	}
	refusal := f.control(Release, model.RestoreHold, job)
	if got := f.Jobs.Get(job).State(); refusal != nil || got != model.Queued {
		t.Errorf("its own release gives %v, and leaves the job %s", refusal, got)
	}
}

func TestTimeUnderTheOwnersHoldDoesNotCountAsWaiting(t *testing.T) {
	const second, hour = 1000, 3600 * 1000
	for _, c := range []struct {
		hold         model.Holds
		length, lost model.Time
	}{{model.UserHold, hour, hour}, {model.UserHold, second, 0}, {model.SystemHold, hour, 0}} {
		f := newFixture(t, LatestFormat)
		job := f.submit()
		since := f.Jobs.Get(job).Position.Since
		f.clock += second
		if refusal := f.control(Hold, c.hold, job); refusal != nil {
			t.Fatal(refusal)
		}
		f.clock += c.length
		if refusal := f.control(Release, c.hold, job); refusal != nil {
			t.Fatal(refusal)
		}
		if lost := f.Jobs.Get(job).Position.Since - since; lost != c.lost {
			t.Errorf("the hold %s for %d ms costs %d ms, not %d", c.hold, c.length, lost, c.lost)
		}
	}
}

func TestAJobIsHeldAfterTwentyFailedStarts(t *testing.T) {
	f := newFixture(t, LatestFormat)
	job := f.submit()
	tries := 0
	for f.Jobs.Get(job).State() != model.Held && tries < 100 {
		f.must(&Start{Job: job, Placements: []Placement{{Node: "node", Count: 1}}, Forced: true})
		f.end(job, model.Outcome{Cause: model.Postponed, Detail: "no home"})
		tries++
	}
	const want = "held by the server: job 0 failed to start 20 times: node: no home"
	holds := f.Jobs.Get(job).HoldStatuses()
	if tries != 20 || len(holds) != 1 || holds[0].Reason != want {
		t.Errorf("after %d tries the job has the holds %v", tries, holds)
	}
}

func TestAnOutageNeverHoldsAJob(t *testing.T) {
	f := newFixture(t, LatestFormat)
	job := f.submit()
	for range 2 * maxFailedStarts {
		f.must(&Start{Job: job, Placements: []Placement{{Node: "node", Count: 1}}, Forced: true})
		f.end(job, model.Outcome{Cause: model.Postponed, Detail: "no answer", Outage: true})
	}
	if holds := f.Jobs.Get(job).HoldStatuses(); len(holds) > 0 {
		t.Errorf("the job has the holds %v", holds)
	}
}
