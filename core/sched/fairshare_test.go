package sched

import (
	"fmt"
	"testing"

	"purser/core/config"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

func TestALargeTreeOfSharesThatLagsStillLetsUsersTakeTurns(t *testing.T) {
	s := busySite{T: t, state: state.New(), now: 1 << 40}
	s.apply(state.Command{Init: &state.Init{Cluster: "test", Name: "head"}}, state.Command{Enrol: &state.Enrol{Name: "n", OnHead: true}},
		state.Command{Boot: &state.Boot{Node: "n", Boot: "x", Hardware: model.Hardware{Cores: 1}}})
	policy := config.DefaultScheduler()
	policy.Weights.FairShare = 1000
	var scheduler Scheduler
	submit := func(owner string) {
		spec := &model.Spec{Owner: owner, Shape: owner, Options: model.Options{Queue: "batch"},
			Request: resource.Request{Chunks: []resource.Chunk{{Count: 1, Each: resource.Bundle{Cores: 1}}}}}
		s.apply(state.Command{Submit: &state.Submit{Settings: s.state.Revisions.Settings, Spec: spec}})
	}
	runNext := func(millis model.Time) (owner string) {
		s.apply(scheduler.Plan(Inputs{State: s.state, Policy: &policy, Presence: Presence{Up: func(string) bool { return true }}, Now: s.now}).Commands...)
		s.now += millis
		run := s.state.Ledger.Node("n").Holdings[0].Run
		owner = s.state.Jobs.Get(run.Job).Spec.Owner
		s.apply(state.Command{End: &state.End{Node: "n", Run: run, Outcome: model.Outcome{Cause: model.Exited}}})
		return owner
	}
	for i := range 600 {
		submit(fmt.Sprint("user", i))
		runNext(10)
	}
	for range 30 {
		submit("ann")
	}
	submit("bob")
	s.now = s.now.Plus(1)
	jobs := 0
	for runNext(100) == "ann" {
		jobs++
	}
	if jobs != 1 {
		t.Errorf("bob, who has used nothing, waited for %d jobs of a tenth of a second", jobs)
	}
}
