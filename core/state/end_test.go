package state

import (
	"testing"

	"purser/core/model"
	"purser/core/resource"
)

func TestJobWhoseProcessIsStuckCountsAsBegun(t *testing.T) {
	s, parent, child := New(), model.PlainID(0), model.PlainID(1)
	spec := &model.Spec{Options: model.Options{Queue: "batch"}, Request: resource.Request{Chunks: []resource.Chunk{{Count: 1, Each: resource.Bundle{Cores: 1}}}}}
	for _, command := range []Command{
		{Init: &Init{Cluster: "test", Name: "head"}},
		{Enrol: &Enrol{Name: "node", OnHead: true}},
		{Boot: &Boot{Node: "node", Boot: "x", Hardware: model.Hardware{Cores: 1}}},
		{Submit: &Submit{Spec: spec}},
		{Start: &Start{Job: parent, Placements: []Placement{{Node: "node", Count: 1}}}},
		{Halt: &Halt{Run: model.RunID{Job: parent, Number: 1}, Outcome: model.Outcome{Cause: model.Exited, Session: 42}, Fence: true}},
		{Submit: &Submit{Spec: spec, Depends: []model.Dependency{{On: model.AfterStart, Parent: parent}}}},
	} {
		if err := s.Apply(command).Failure(); err != nil {
			t.Fatal(err)
		}
	}
	if job := s.Jobs.Get(child); job.Startable() == 0 {
		t.Fatalf("the child is %s, and waits for %v", job.State(), job.Depends)
	}
}
