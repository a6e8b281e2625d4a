package dispatch

import (
	"testing"

	"purser/core/link"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

func TestStuckSisterDoesNotHideHowTheScriptEnded(t *testing.T) {
	s, run := state.New(), model.RunID{Job: model.PlainID(0), Number: 1}
	apply := func(commands ...state.Command) {
		t.Helper()
		for _, command := range commands {
			if err := s.Apply(command).Failure(); err != nil {
				t.Fatal(err)
			}
		}
	}
	report := func(node string, runs ...link.RunReport) {
		t.Helper()
		seen := Sightings(func(string) Sighting { return Sighting{} })
		apply(seen.Absorb(s, node, link.Report{Boot: "x", Hardware: model.Hardware{Cores: 1}, Runs: runs}, 1).Commands...)
	}
	apply(state.Command{Init: &state.Init{Cluster: "test", Name: "head"}})
	for _, node := range []string{"first", "sister"} {
		apply(state.Command{Enrol: &state.Enrol{Name: node, OnHead: true}})
		report(node)
	}
	request := resource.Request{Chunks: []resource.Chunk{{Count: 2, Each: resource.Bundle{Cores: 1}}}, Arrangement: resource.Scatter}
	apply(state.Command{Submit: &state.Submit{Spec: &model.Spec{Options: model.Options{Queue: "batch"}, Request: request}}},
		state.Command{Start: &state.Start{Job: run.Job, Placements: []state.Placement{{Node: "first", Count: 1}, {Node: "sister", Count: 1}}}})

	stuck := link.RunReport{Run: run, Stuck: &model.Outcome{Cause: model.Stopped}}
	report("first", link.RunReport{Run: run, WindingUp: true})
	report("sister", stuck)
	report("first", link.RunReport{Run: run, Outcome: &model.Outcome{Cause: model.Exited}})
	report("sister", stuck)
	if job := s.Jobs.Get(run.Job); job.Phase != model.Done || !job.Outcome.Succeeded() {
		t.Fatalf("the job is %s, with %+v", job.Phase, job.Outcome)
	}
}
