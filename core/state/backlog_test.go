package state

import (
	"fmt"
	"strings"
	"testing"

	"purser/core/model"
)

// scene applies commands to a state with one queue and no nodes.
type scene struct {
	*testing.T
	*State
	format2 bool
}

func newScene(t *testing.T, format2 bool) *scene {
	s := &scene{T: t, State: New(), format2: format2}
	s.must(Command{Init: &Init{Cluster: "cluster", Name: "head"}})
	return s
}

func (s *scene) try(c Command) Result {
	c.At, c.Format2 = 1000, s.format2
	return s.Apply(c)
}

func (s *scene) must(c Command) Result {
	s.Helper()
	result := s.try(c)
	if result.Err != nil {
		s.Fatal(result.Err)
	}
	return result
}

func (s *scene) submission(depends ...model.Dependency) *Submit {
	spec := &model.Spec{Owner: "ann", Options: model.Options{Queue: "batch"}}
	return &Submit{Settings: s.Revisions.Settings, Spec: spec, Depends: depends}
}

func (s *scene) add(depends ...model.Dependency) model.JobID {
	return *s.must(Command{Submit: s.submission(depends...)}).Job
}

func (s *scene) delete(id model.JobID) {
	s.must(Command{Control: &Control{Action: Delete, Jobs: []model.JobID{id}, User: "ann"}})
}

// reload replaces the state with one that is loaded from its snapshot.
func (s *scene) reload() {
	loader := NewLoader()
	for record := range s.Records() {
		if err := loader.Load(&record); err != nil {
			s.Fatal(err)
		}
	}
	s.State = loader.State()
}

func TestACascadeGoesOnInLaterCommandsAndThroughASnapshot(t *testing.T) {
	const children = 3 * commandBudget
	s := newScene(t, false)
	parent := s.add()
	for range children {
		child := s.add(model.Dependency{On: model.AfterOK, Parent: parent})
		s.add(model.Dependency{On: model.AfterNotOK, Parent: child})
	}
	s.delete(parent)
	for ticks := 0; s.HasBacklog(); ticks++ {
		if ended := s.Ended; ended > int64(ticks+1)*(commandBudget+1) || s.NextTimer() == 0 {
			t.Fatalf("%d jobs have ended after %d ticks, and the next is due at %d", ended, ticks, s.NextTimer())
		}
		if counts := s.TotalCounts(); counts[model.Queued] > 0 {
			t.Fatalf("a job that must never start is free to: %v", counts)
		}
		s.must(Command{Archive: &Archive{Through: s.Ended}})
		s.reload()
		s.must(Command{Tick: &Tick{}})
	}
	if findings := s.Audit(); s.Ended != 2*children+1 || len(findings) > 0 {
		t.Errorf("%d jobs have ended; the audit finds %v", s.Ended, findings)
	}
}

func TestEntriesOfFormat2KeepTheirRuleForDependants(t *testing.T) {
	for format2, wanted := range map[bool]model.State{true: model.Queued, false: model.Finished} {
		s := newScene(t, format2)
		first := s.add()
		second := s.add(model.Dependency{On: model.AfterOK, Parent: first})
		third := s.add(model.Dependency{On: model.AfterNotOK, Parent: second})
		s.delete(first)
		if state := s.Jobs.Get(third).State(); state != wanted {
			t.Errorf("with format2 = %v the third job is %v, not %v", format2, state, wanted)
		}
	}
}

func TestAnArrayIsNotSplitIntoTooManyRanges(t *testing.T) {
	s := newScene(t, false)
	odd := make([]string, maxArrayRanges+1)
	for i := range odd {
		odd[i] = fmt.Sprint(2*i + 1)
	}
	submit := s.submission()
	submit.Array, _ = model.ParseArray(strings.Join(odd, ","))
	if result := s.try(Command{Submit: submit}); !model.HasCode(result.Failure(), model.TooLarge) {
		t.Errorf("the scattered array gives %v", result.Failure())
	}

	scattered := submit.Array.Members
	submit.Array, _ = model.ParseArray("0-100000")
	array := *s.must(Command{Submit: submit}).Job
	hold := &Control{Action: Hold, Holds: model.UserHold, Jobs: []model.JobID{array}, Indices: scattered, User: "ann"}
	if refusal := s.must(Command{Control: hold}).Refusals[0]; refusal == nil || refusal.Code != model.TooLarge {
		t.Errorf("the scattered hold gives %v", refusal)
	}
}
