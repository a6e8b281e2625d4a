package sched

import (
	"fmt"
	"testing"

	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

// submitAs gives each walltime and priority a shape of its own.
func (s *smallSite) submitAs(owner string, walltime int64, priority int) model.JobID {
	spec := &model.Spec{Owner: owner, Options: model.Options{Queue: "batch", Priority: priority}, Request: wholeNodes(1),
		Resources: resource.List{resource.Number(resource.Walltime, resource.Duration, walltime)}}
	spec.Form, spec.Shape = "one node", fmt.Sprint(owner, " ", walltime, " ", priority)
	id := model.PlainID(s.state.NextJob)
	s.apply(state.Command{Submit: &state.Submit{Settings: s.state.Revisions.Settings, Spec: spec}})
	return id
}

// longLineOf has one job running, and enough shapes behind it for their order to be kept. They have waited a month.
func longLineOf(t *testing.T, owner string) (s *smallSite, running model.JobID) {
	s = newSmallSite(t, 1)
	running = s.submitAs(owner, 1000*hour, 0)
	for i := range int64(2 * longLine) {
		s.submitAs(owner, hour+i, 0)
	}
	s.after(0)
	s.after(30 * 24 * hour)
	if s.scheduler.lineup == nil {
		t.Fatal("the order is not kept")
	}
	return s, running
}

func TestANewcomerPassesALineWhoseOrderIsKept(t *testing.T) {
	s, running := longLineOf(t, "ann")
	kept := s.scheduler.lineup
	first, second := s.submitAs("bob", hour, 0), s.submitAs("bob", hour, 0)
	s.after(1)
	s.end(running)
	s.expect(first, model.Running)
	if s.scheduler.lineup != kept {
		t.Fatal("the order was made anew")
	}
	// He is no newcomer now, but the backlog has had its turn.
	s.after(60)
	s.end(first)
	s.expect(model.PlainID(running.Seq+1), model.Queued)
	s.expect(second, model.Running)
}

func TestAnOwnersUrgentJobPassesALineWhoseOrderIsKept(t *testing.T) {
	s, running := longLineOf(t, "ann")
	s.after(1)
	first := s.submitAs("ann", hour, 5)
	s.after(1)
	second := s.submitAs("ann", hour, 5)
	s.end(running)
	s.expect(first, model.Running)
	s.end(first)
	s.expect(second, model.Running)
}
