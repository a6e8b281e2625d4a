package sched

import (
	"testing"

	"purser/core/model"
	"purser/core/state"
)

func TestNothingIsRefusedWhileNodesAreJoiningOrDown(t *testing.T) {
	c := newTestCluster(t, 0)
	spec := &model.Spec{Options: model.Options{Queue: "batch"}, Request: wholeNodes(1)}
	in := Inputs{State: c.state, Policy: &c.policy}
	var cache FeasibilityCache
	expectFeasible := func(when string) {
		if why, never := cache.Impossible(in, spec); never {
			t.Errorf("%s: %s", when, why)
		}
	}
	expectFeasible("before any node has joined")
	c.apply(&state.Enrol{Name: "n", OnHead: true})
	expectFeasible("before the node has connected")
	c.apply(&state.RegisterNode{Node: "n", Boot: "x"})
	expectFeasible("before it has reported its hardware")
	c.apply(&state.RegisterNode{Node: "n", Boot: "y", Hardware: model.Hardware{Cores: 2}})

	// An advance reservation may take a node that is down.
	c.down = true
	c.reserve(1, 1)

	spec.Request = wholeNodes(2)
	if _, never := cache.Impossible(in, spec); !never {
		t.Error("a job that is larger than the cluster is let in")
	}
}
