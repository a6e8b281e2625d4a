package sched

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"purser/core/config"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

// busySite has enough shapes for a lineup, on nodes of two kinds. Its order does not change with the time.
type busySite struct {
	*testing.T
	*rand.Rand
	state *state.State
	now   model.Time
}

func (s *busySite) apply(commands ...state.Command) {
	s.Helper()
	for _, command := range commands {
		if command.At = s.now; s.state.Apply(command).Err != nil {
			s.Fatalf("%s is refused", text(command))
		}
	}
}

func text(value any) string {
	encoded, _ := json.Marshal(value) // These types cannot fail.
	return string(encoded)
}

func (s *busySite) submit() {
	chunk := resource.Chunk{Count: 1 + s.Int64N(4)/3*s.Int64N(5), Each: resource.Bundle{Cores: 1 + s.Int64N(8), Mem: s.Int64N(8) << 30, GPUs: s.Int64N(10) / 9}}
	spec := &model.Spec{Owner: "ann", Options: model.Options{Queue: "batch", Priority: s.IntN(5)},
		Request:   resource.Request{Chunks: []resource.Chunk{chunk}, Arrangement: []resource.Arrangement{resource.Free, resource.Scatter}[s.IntN(2)], Exclusive: s.IntN(30) == 0},
		Resources: resource.List{resource.Number(resource.Walltime, resource.Duration, 60*s.Int64N(40))}}
	spec.Form = text(spec.Request)
	spec.Shape = fmt.Sprint(spec.Form, spec.Priority, spec.Walltime())
	for range 1 + s.IntN(2) {
		s.apply(state.Command{Submit: &state.Submit{Settings: s.state.Revisions.Settings, Spec: spec}})
	}
}

func (s *busySite) endOne() {
	if allocations := slices.Collect(s.state.Ledger.Allocations()); len(allocations) > 0 {
		a := allocations[s.IntN(len(allocations))]
		for _, share := range a.Shares {
			s.apply(state.Command{End: &state.End{Node: share.Node, Run: a.Run, Outcome: model.Outcome{Cause: model.Exited}}})
		}
	}
}

func TestALineupGivesThePlansOfWholePasses(t *testing.T) {
	for seed := range uint64(4) {
		s := busySite{t, rand.New(rand.NewPCG(seed, 0)), state.New(), 1 << 40}
		s.apply(state.Command{Init: &state.Init{Cluster: "test", Name: "head"}})
		for i := range 24 {
			name := fmt.Sprint("n", i)
			s.apply(state.Command{Enrol: &state.Enrol{Name: name, OnHead: true}},
				state.Command{Boot: &state.Boot{Node: name, Boot: "x", Hardware: model.Hardware{Cores: 8, Mem: 16 << 30, GPUs: int64(i % 4 / 3)}}})
		}
		for range 2 * longLine {
			s.submit()
		}
		policy := config.DefaultScheduler()
		policy.BackfillDepth, policy.Weights = int(seed), config.Weights{Job: 1}
		var scheduler Scheduler
		var plan Plan
		resumed, started := 0, 0
		for range 300 {
			in, before := Inputs{State: s.state, Policy: &policy, Presence: Presence{Up: func(string) bool { return true }}, Now: s.now, Promises: plan.Promises}, scheduler.lineup
			plan = scheduler.Plan(in)
			if fresh := new(Scheduler).Plan(in); text(plan.Commands) != text(fresh.Commands) || fmt.Sprint(plan.Promises) != fmt.Sprint(fresh.Promises) {
				t.Fatalf("seed %d: a scheduler with a memory plans %s and %v, and a new one %s and %v", seed, text(plan.Commands), plan.Promises, text(fresh.Commands), fresh.Promises)
			} else if before != nil && before == scheduler.lineup {
				resumed, started = resumed+1, started+len(plan.Commands)
			}
			s.apply(plan.Commands...)
			s.now += model.Time(s.IntN(20_000))
			s.endOne()
			s.submit()
		}
		if resumed < 200 || started < 100 {
			t.Errorf("seed %d: only %d passes used a lineup, and started %d jobs", seed, resumed, started)
		}
	}
}
