package sched

import (
	"fmt"
	"strings"
	"testing"

	"purser/core/config"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

const hour = 3600

// smallSite has nodes of two cores, the default policy, and a clock that the test sets.
type smallSite struct {
	busySite
	policy    config.Scheduler
	scheduler Scheduler
	plan      Plan
	down      bool
}

func newSmallSite(t *testing.T, nodes int) *smallSite {
	s := &smallSite{busySite: busySite{T: t, state: state.New(), now: 1 << 40}, policy: config.DefaultScheduler()}
	s.apply(state.Command{Init: &state.Init{Cluster: "test", Name: "head"}})
	for i := range nodes {
		name := fmt.Sprint("n", i)
		s.apply(state.Command{Enrol: &state.Enrol{Name: name, OnHead: true}})
		s.apply(state.Command{Boot: &state.Boot{Node: name, Boot: "x", Hardware: model.Hardware{Cores: 2}}})
	}
	return s
}

func (s *smallSite) inputs() Inputs {
	presence := Presence{Up: func(string) bool { return !s.down }}
	return Inputs{State: s.state, Policy: &s.policy, Presence: presence, Now: s.now, Promises: s.plan.Promises}
}

// after lets some seconds pass, and then plans until nothing more happens.
func (s *smallSite) after(seconds int64) {
	s.now = s.now.Plus(seconds)
	s.apply(state.Command{Tick: &state.Tick{}})
	for {
		s.plan = s.scheduler.Plan(s.inputs())
		if len(s.plan.Commands) == 0 {
			return
		}
		s.apply(s.plan.Commands...)
	}
}

func wholeNodes(count int64) resource.Request {
	chunk := resource.Chunk{Count: count, Each: resource.Bundle{Cores: 2}}
	return resource.Request{Chunks: []resource.Chunk{chunk}, Arrangement: resource.Scatter}
}

func (s *smallSite) add(queue string, nodes, walltime int64) model.JobID {
	spec := &model.Spec{Owner: "ann", Options: model.Options{Queue: queue}, Request: wholeNodes(nodes),
		Resources: resource.List{resource.Number(resource.Walltime, resource.Duration, walltime)}}
	spec.Form = fmt.Sprint(queue, nodes)
	spec.Shape = fmt.Sprint(spec.Form, " ", walltime)
	id := model.PlainID(s.state.NextJob)
	s.apply(state.Command{Submit: &state.Submit{Settings: s.state.Revisions.Settings, Spec: spec}})
	s.after(0)
	return id
}

func (s *smallSite) expect(id model.JobID, want model.State) {
	s.Helper()
	if job := s.state.Jobs.Get(id); job.State() != want {
		s.Fatalf("job %s is %s, want %s: %v", id, job.State(), want, NewExplainer(s.inputs()).Explain(job))
	}
}

func (s *smallSite) end(id model.JobID) {
	job := s.state.Jobs.Get(id)
	for _, share := range job.Shares {
		s.apply(state.Command{End: &state.End{Node: share.Node, Run: job.Run(),
			Outcome: model.Outcome{Cause: model.Exited}}})
	}
	s.after(0)
}

// reserve makes a reservation of an hour that begins after some hours.
func (s *smallSite) reserve(nodes, hours int64) (id string) {
	s.Helper()
	start := s.now.Plus(hours * hour)
	r := &model.Reservation{Request: new(wholeNodes(nodes)),
		Windows: []model.Window{{Start: start, End: start.Plus(hour)}}}
	var denied string
	if r.Plots, denied = Confirm(s.inputs(), r); denied != "" {
		s.Fatal(denied)
	}
	id = fmt.Sprint("R", s.state.NextJob)
	s.apply(state.Command{Reserve: &state.Reserve{Settings: s.state.Revisions.Settings, Reservation: r}})
	return id
}

func TestAJobWithNoWalltimeIsTakenToRunAsLongAgain(t *testing.T) {
	s := newSmallSite(t, 2)
	s.policy.Weights = config.Weights{}
	s.add("batch", 1, 0)
	s.add("batch", 2, hour)
	long := s.add("batch", 1, 30*hour)
	s.after(29 * hour)
	s.expect(long, model.Queued)
	if s.plan.Review == 0 {
		t.Error("nothing would wake the scheduler when the job comes to fit")
	}
	s.after(hour)
	s.expect(long, model.Running)
}

func TestALongJobThatAReservationStopsDoesNotStopOneWithNoWalltime(t *testing.T) {
	s := newSmallSite(t, 1)
	s.policy.BackfillDepth = 0
	s.reserve(1, 48)
	long := s.add("batch", 1, 49*hour)
	endless := s.add("batch", 1, 0)
	s.expect(long, model.Queued)
	s.expect(endless, model.Running)
}

func TestAReservationMovesAwayFromAJobWithNoWalltime(t *testing.T) {
	s := newSmallSite(t, 2)
	id := s.reserve(1, 48)
	reserved := s.state.Reservations.Get(id).Plots[0].Node
	first, second := s.add("batch", 1, 0), s.add("batch", 1, 0)
	if node := s.state.Jobs.Get(first).Shares[0].Node; node == reserved {
		t.Fatalf("the first job took %s, although another node was free", node)
	}
	s.after(25 * hour)
	why := Degradation(s.inputs(), s.state.Reservations.Get(id))
	if !strings.Contains(why, "runs job "+second.String()) {
		t.Fatalf("the reservation's trouble is %q", why)
	}
	s.end(first)
	s.after(moveSeconds)
	if r := s.state.Reservations.Get(id); r.Plots[0].Node == reserved || Degradation(s.inputs(), r) != "" {
		t.Fatalf("the reservation is on %v", r.Plots)
	}
}

func TestAJobThatLastsIntoAReservationKeepsItsCores(t *testing.T) {
	s := newSmallSite(t, 2)
	endless := s.add("batch", 1, 0)
	id := s.reserve(2, 48)
	first, second := s.add(id, 1, 60*50), s.add(id, 1, 60)
	s.after(48 * hour)
	s.expect(endless, model.Running)
	s.expect(first, model.Running)
	s.expect(second, model.Queued)
	if findings := s.state.Audit(); len(findings) > 0 {
		t.Fatal(findings)
	}
	s.end(endless)
	s.expect(second, model.Running)
}

func TestAPassingStateRefusesNothing(t *testing.T) {
	s := newSmallSite(t, 0)
	spec := &model.Spec{Options: model.Options{Queue: "batch"}, Request: wholeNodes(1)}
	var survey Survey
	check := func(when string) {
		if why, never := survey.Impossible(Inputs{State: s.state, Policy: &s.policy}, spec); never {
			t.Errorf("%s: %s", when, why)
		}
	}
	check("before any node has joined")
	s.apply(state.Command{Enrol: &state.Enrol{Name: "n", OnHead: true}})
	check("before the node has connected")
	s.apply(state.Command{Boot: &state.Boot{Node: "n", Boot: "x"}})
	check("before it has reported its hardware")
	s.apply(state.Command{Boot: &state.Boot{Node: "n", Boot: "y", Hardware: model.Hardware{Cores: 2}}})
	s.down = true
	s.reserve(1, 1)
	spec.Request = wholeNodes(2)
	if _, never := survey.Impossible(Inputs{State: s.state, Policy: &s.policy}, spec); !never {
		t.Error("a job that is larger than the cluster is let in")
	}
}
