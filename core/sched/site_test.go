package sched_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"purser/core/admit"
	"purser/core/api"
	"purser/core/config"
	"purser/core/dialect"
	"purser/core/model"
	"purser/core/sched"
	"purser/core/state"
	"purser/core/state/ledger"
	"purser/tests/statetest"
)

// site is a head without I/O: admission, the state machine and the scheduler, on a clock that the test sets. The
// transcripts and the property test both drive one.
type site struct {
	*testing.T
	state     *state.State
	config    *config.Config
	now       model.Time
	scheduler sched.Scheduler
	// planned holds the backfill reservations of the last plan.
	planned sched.PlannedStarts
	// down has the nodes that are not connected, and livenessRevision counts its changes.
	down             map[string]bool
	livenessRevision uint64
	// telemetry has what the nodes have measured.
	telemetry map[string]*model.Telemetry
	// hookResults is nil while the site has no scheduling hooks.
	hookResults *sched.HookResults
}

// newSite returns a site with the default policy, the queue "batch" and no nodes.
func newSite(t *testing.T, now model.Time) *site {
	s := &site{
		T:         t,
		state:     state.New(),
		config:    &config.Config{Limits: config.DefaultLimits(), Scheduler: config.DefaultScheduler()},
		now:       now,
		down:      map[string]bool{},
		telemetry: map[string]*model.Telemetry{},
	}
	s.apply(&state.Init{Cluster: "test", Name: "head"})
	return s
}

// identity returns who a user is. Ann and ben are in the group "one", and everyone else in "two".
func identity(user string) model.Identity {
	group := "two"
	if user == "ann" || user == "ben" {
		group = "one"
	}
	return model.Identity{User: user, Group: group, Host: "head"}
}

func requester(user string) admit.Requester { return admit.Requester{Identity: identity(user)} }

// apply applies an operation that must not be refused.
func (s *site) apply(op state.Operation) state.Result {
	s.Helper()
	command := state.Command{Op: op, At: s.now}
	result := s.state.Apply(command)
	if result.Err != nil {
		s.Fatalf("%s is refused: %v", statetest.JSON(command), result.Err)
	}
	statetest.CheckNotOversubscribed(s.T, s.state, command)
	return result
}

// configure applies a change of settings.
func (s *site) configure(change state.Configure) {
	s.Helper()
	change.Read = s.state.Revisions
	s.apply(&change)
}

// setAttributes changes an object as qmgr would. Each setting is such as "resources_available.licence=3".
func setAttributes[T any](s *site, table dialect.Attributes[T], object *T, settings ...string) {
	s.Helper()
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		attribute, resourceName, _ := strings.Cut(name, ".")
		edit := model.Edit{Attribute: attribute, Resource: resourceName, Op: model.Assign, Value: value}
		if notice, err := table.Apply(object, edit, s.state.Catalog); err != nil || notice != "" {
			s.Fatalf("%s: %s%v", setting, notice, err)
		}
	}
}

func (s *site) setServer(settings ...string) {
	server := api.ServerStatus{Server: api.NewServer(s.state.Server)}
	setAttributes(s, dialect.ServerTable(), &server, settings...)
	s.configure(state.Configure{Server: server.Model()})
}

// setQueue changes a queue. If there is none, it makes one that is enabled and started.
func (s *site) setQueue(name string, settings ...string) {
	fresh := &model.Queue{Name: name, Enabled: true, Started: true}
	queue := api.QueueStatus{Queue: api.NewQueue(cmp.Or(s.state.Queues.Get(name), fresh))}
	setAttributes(s, dialect.QueueTable(), &queue, settings...)
	s.configure(state.Configure{Queues: []*model.Queue{queue.Model()}})
}

func (s *site) addNode(name string, hardware model.Hardware) {
	s.apply(&state.Enrol{Name: name, OnHead: true})
	s.apply(&state.RegisterNode{Node: name, Boot: "x", Hardware: hardware})
}

func (s *site) setNode(name string, settings ...string) {
	node := api.NodeStatus{Node: api.NewNode(s.state.Nodes.Get(name))}
	setAttributes(s, dialect.NodeTable(), &node, settings...)
	s.configure(state.Configure{Nodes: []*model.Node{node.Model()}})
}

func (s *site) inputs() sched.Inputs {
	return sched.Inputs{
		State:  s.state,
		Policy: &s.config.Scheduler,
		Liveness: sched.Liveness{
			Up:        func(node string) bool { return !s.down[node] },
			Telemetry: func(node string) *model.Telemetry { return s.telemetry[node] },
			Revision:  s.livenessRevision,
		},
		HookResults: s.hookResults,
		Now:         s.now,
		Planned:     s.planned,
	}
}

func (s *site) explainer() *sched.Explainer { return sched.NewExplainer(s.inputs()) }

func (s *site) admitter() admit.Admitter { return admit.Admitter{State: s.state, Config: s.config} }

// submit admits a job and adds it to the state. It returns an error if admission refuses the job.
func (s *site) submit(submission *api.Submission) (*model.Job, error) {
	command, _, err := s.admitter().Admit(requester(submission.User), submission)
	if err != nil {
		return nil, err
	}
	return s.state.Jobs.Get(*s.apply(command.Op).Job), nil
}

// reserve asks, as a manager, for an advance reservation.
func (s *site) reserve(request *api.ReserveRequest) state.Result {
	return s.apply(statetest.Must(s.admitter().Reserve(s.inputs(), identity("ann"), true, request)))
}

// jobs lists the jobs in a phase, in the order of their ids.
func (s *site) jobs(phase model.Phase) (jobs []*model.Job) {
	for job := range s.state.Jobs.Values() {
		if job.Phase == phase {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// plan runs a pass, and checks that the scheduler's caches have not changed its commands.
func (s *site) plan() sched.Plan {
	s.Helper()
	return statetest.Plan(s.T, &s.scheduler, s.inputs())
}

// fireTimers lets the state machine act on whatever has come due.
func (s *site) fireTimers() {
	if due := s.state.NextTimer(); due != 0 && due <= s.now {
		s.apply(&state.Tick{})
	}
}

// reportFromNodes plays the nodes. They confirm each suspension and each kill that the head has ordered, and report the
// end of each job for which hasExited is true. One report may lead to further orders.
func (s *site) reportFromNodes(hasExited func(*model.Job) bool) {
	for reported := true; reported; {
		reported = s.reportOnce(hasExited)
	}
}

func (s *site) reportOnce(hasExited func(*model.Job) bool) (reported bool) {
	for _, a := range slices.Collect(s.state.Ledger.Allocations()) {
		job := s.state.Jobs.Get(a.Run.Job)
		for _, part := range a.Nodes {
			frozen := &state.Frozen{Node: part.Node, Run: a.Run, Count: job.Suspension.Count}
			switch {
			case s.state.AwaitsFrozen(frozen):
				s.apply(frozen)
			case a.Status == ledger.Releasing:
				s.apply(&state.End{Node: part.Node, Run: a.Run, Outcome: model.Outcome{Cause: model.Stopped}})
			case a.Status == ledger.Active && hasExited(job):
				s.apply(&state.End{Node: part.Node, Run: a.Run, Outcome: model.Outcome{Cause: model.Exited}})
			default:
				continue
			}
			reported = true
		}
	}
	return reported
}

// audit fails the test if any total in the state differs from a recount.
func (s *site) audit() {
	s.Helper()
	if findings := s.state.Audit(); len(findings) > 0 {
		s.Fatal(findings)
	}
}
