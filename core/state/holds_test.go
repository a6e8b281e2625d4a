package state

import (
	"testing"

	"purser/core/model"
	"purser/core/resource"
)

func (s *scene) act(at model.Time, action Action, holds model.Holds, id model.JobID) *model.Error {
	control := &Control{Action: action, Holds: holds, Jobs: []model.JobID{id}, User: "ann", Operator: true}
	return s.Apply(Command{At: at, Control: control}).Refusals[0]
}

func TestOnlyItsOwnReleaseLiftsARestoresHold(t *testing.T) {
	s := newScene(t, false)
	job := s.add()
	s.must(Command{Restore: &Restore{Epoch: 2}})
	for _, other := range []model.Holds{model.UserHold, model.SystemHold, model.OtherHold, model.HookHold, model.ServerHold} {
		if refusal := s.act(1000, Release, other, job); refusal == nil || s.Jobs.Get(job).State() != model.Held {
			t.Fatalf("a release of %s gives %v, and leaves the job %s", other, refusal, s.Jobs.Get(job).State())
		}
	}
	if refusal := s.act(1000, Release, model.RestoreHold, job); refusal != nil || s.Jobs.Get(job).State() != model.Queued {
		t.Errorf("its own release gives %v, and leaves the job %s", refusal, s.Jobs.Get(job).State())
	}
}

func TestTimeUnderTheOwnersHoldDoesNotCountAsWaiting(t *testing.T) {
	const second, hour = 1000, 3600 * 1000
	for _, c := range []struct {
		hold         model.Holds
		length, lost model.Time
	}{{model.UserHold, hour, hour}, {model.UserHold, second, 0}, {model.SystemHold, hour, 0}} {
		s := newScene(t, false)
		job := s.add()
		since := s.Jobs.Get(job).Place.Since
		if s.act(since+second, Hold, c.hold, job) != nil || s.act(since+second+c.length, Release, c.hold, job) != nil {
			t.Fatal("the hold or the release is refused")
		}
		if lost := s.Jobs.Get(job).Place.Since - since; lost != c.lost {
			t.Errorf("the hold %s for %d ms costs %d ms, not %d", c.hold, c.length, lost, c.lost)
		}
	}
}

func TestAJobIsHeldAfterTwentyFailedStarts(t *testing.T) {
	s := newScene(t, false)
	s.must(Command{Configure: &Configure{Read: s.Revisions, Nodes: []*model.Node{{Name: "n1", Hardware: model.Hardware{Cores: 1}}}}})
	submit := s.submission()
	submit.Spec.Request = resource.Request{Chunks: []resource.Chunk{{Count: 1, Each: resource.Bundle{Cores: 1}}}}
	job := *s.must(Command{Submit: submit}).Job
	tries := 0
	for ; s.Jobs.Get(job).State() != model.Held && tries < 100; tries++ {
		s.must(Command{Start: &Start{Job: job, Placements: []Placement{{Node: "n1", Count: 1}}, Forced: true}})
		s.must(Command{End: &End{Node: "n1", Run: s.Jobs.Get(job).Run(), Outcome: model.Outcome{Cause: model.Postponed, Detail: "no home"}}})
	}
	holds := s.Jobs.Get(job).HoldStatuses()
	if tries != 20 || len(holds) != 1 || holds[0].Reason != "held by the server: job 0 failed to start 20 times: n1: no home" {
		t.Errorf("after %d tries the job has the holds %v", tries, holds)
	}
}
