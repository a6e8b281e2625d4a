package reconcile

import (
	"testing"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/protocol"
	"purser/core/state"
)

func TestStuckSisterDoesNotHideHowTheScriptEnded(t *testing.T) {
	s := state.New()
	run := model.RunID{Job: model.PlainID(0), Number: 1}
	apply := func(commands ...state.Command) {
		t.Helper()
		for _, command := range commands {
			if err := s.Apply(command).Failure(); err != nil {
				t.Fatal(err)
			}
		}
	}
	report := func(node string, runs ...protocol.RunReport) {
		t.Helper()
		status := StatusFunc(func(string) NodeStatus { return NodeStatus{} })
		sent := protocol.NodeReport{Boot: "x", Hardware: model.Hardware{Cores: 1}, Runs: runs}
		apply(status.HandleReport(s, node, sent, 1).Commands...)
	}
	apply(state.Command{Op: &state.Init{Cluster: "test", Name: "head"}})
	for _, node := range []string{"first", "sister"} {
		apply(state.Command{Op: &state.Enrol{Name: node, OnHead: true}})
		report(node)
	}
	request := resource.Request{
		Chunks:      []resource.Chunk{{Count: 2, Each: resource.Bundle{Cores: 1}}},
		Arrangement: resource.Scatter,
	}
	apply(
		state.Command{
			Op: &state.Submit{Spec: &model.Spec{Options: model.Options{Queue: "batch"}, Request: request}},
		},
		state.Command{
			Op: &state.Start{
				Job:        run.Job,
				Placements: []state.Placement{{Node: "first", Count: 1}, {Node: "sister", Count: 1}},
			},
		},
	)

	stuck := protocol.RunReport{Run: run, UnkillableOutcome: &model.Outcome{Cause: model.Stopped}}
	report("first", protocol.RunReport{Run: run, ScriptEnded: true})
	report("sister", stuck)
	report("first", protocol.RunReport{Run: run, Outcome: &model.Outcome{Cause: model.Exited}})
	report("sister", stuck)
	if job := s.Jobs.Get(run.Job); job.Phase != model.PhaseDone || !job.Outcome.Succeeded() {
		t.Fatalf("the job is %s, with %+v", job.Phase, job.Outcome)
	}
}
