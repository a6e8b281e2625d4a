package admit

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"purser/core/api"
	"purser/core/config"
	"purser/core/ledger"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/sched"
	"purser/core/state"
)

// site is a random cluster, policy and workload, on a clock of its own.
type site struct {
	*world
	config   config.Config
	promises sched.Promises
	// plain sites have one queue, first come first served, and nodes that never change.
	plain  bool
	queues []string
	caps   []quota
	// lengths is how long each job really runs.
	lengths map[int64]int64
	// promised is the first start that each job at the head of the line was promised.
	promised   map[model.JobID]model.Time
	preempting []model.JobID
	seen       map[string]int
}

// quota is a hard limit as the test understands it.
type quota struct {
	queue    string
	party    model.PartyKind
	resource string
	most     int64
}

func edits[T any](table model.Table[T], object *T, catalog resource.Catalog, settings ...string) {
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		attribute, resourceName, _ := strings.Cut(name, ".")
		must(table.Apply(object, model.Edit{Attribute: attribute, Resource: resourceName, Op: model.Assign, Value: value}, catalog))
	}
}

func newSite(t *testing.T, seed uint64) *site {
	s := &site{world: &world{T: t, Rand: rand.New(rand.NewPCG(seed, 1)), state: state.New(), now: 1e12}, config: *settings, plain: seed%3 == 0, queues: []string{"batch"},
		lengths: map[int64]int64{}, promised: map[model.JobID]model.Time{}, seen: map[string]int{}}
	t.Cleanup(func() {
		if t.Failed() {
			s.describe()
		}
	})
	s.do(state.Command{Init: &state.Init{Cluster: "test", Name: "head"}})
	catalog := resource.Catalog{{Name: "licence", Type: resource.Long, Flags: "q"}, {Name: "rack", Type: resource.String, Flags: "h"}}
	server, c := model.ServerStatus{Server: *s.state.Server}, &state.Configure{Catalog: &catalog}
	edits(model.ServerTable(), &server, catalog, "resources_available.licence=3", "refuse_unrunnable=false")
	policy := &s.config.Scheduler
	policy.NodeOrder, policy.BackfillDepth = oneOf(s.world, config.BestFit, config.FirstFit, config.Spread), 1+s.IntN(3)
	policy.Weights.FairShare, policy.Weights.Wait = 0, 0
	if !s.plain {
		s.choosePolicy(policy)
		s.queues = append(s.queues, "low", "urgent")
		for i, name := range s.queues {
			queue := model.QueueStatus{Queue: model.Queue{Name: name, Enabled: true, Started: true, Priority: new([]int64{0, -1, 200}[i])}}
			edits(model.QueueTable(), &queue, catalog, s.chooseLimits(name)...)
			c.Queues = append(c.Queues, &queue.Queue)
		}
		edits(model.ServerTable(), &server, catalog, s.chooseLimits("")...)
	}
	for i := range 2 + s.IntN(5) {
		name := fmt.Sprint("n", i)
		s.do(state.Command{Enrol: &state.Enrol{Name: name, OnHead: true}})
		s.do(state.Command{Boot: &state.Boot{Node: name, Boot: "x", Hardware: model.Hardware{Cores: oneOf[int64](s.world, 2, 4, 4, 8), Mem: oneOf[int64](s.world, 4, 8, 32) << 30, GPUs: oneOf[int64](s.world, 0, 0, 2)}}})
		node := model.NodeStatus{Node: *s.state.Nodes.Get(name)}
		edits(model.NodeTable(), &node, catalog, fmt.Sprint("resources_available.rack=r", s.IntN(2)), "properties="+oneOf(s.world, "fast", "slow"))
		if !s.plain {
			node.Queue, node.Sharing = oneOf(s.world, "", "", "", "", "", "low"), oneOf(s.world, "", "", "", "", model.SingleJob, model.SingleUser)
		}
		c.Nodes = append(c.Nodes, &node.Node)
	}
	c.Server, c.Read = &server.Server, s.state.Revisions
	s.do(state.Command{Configure: c})
	return s
}

func (s *site) choosePolicy(p *config.Scheduler) {
	p.BackfillDepth, p.StrictOrdering, p.HelpStarvingJobs, p.MaxStarve = s.IntN(4), s.IntN(6) == 0, s.IntN(3) == 0, 900
	p.Weights.Wait, p.Weights.Expansion, p.Weights.Size, p.Weights.FairShare = oneOf(s.world, 0, 0, 1.0), oneOf(s.world, 0, 0, 5.0), oneOf(s.world, 0, 0, -1, 2.0), oneOf(s.world, 0, 100.0)
	p.Weights.Job, p.BackfillScope = oneOf(s.world, 0, 1.0), oneOf(s.world, config.EachQueue, config.WholeCluster)
	p.PreemptOrder = oneOf[[]model.Preemption](s.world, nil, nil, []model.Preemption{model.BySuspending, model.ByRequeuing}, []model.Preemption{model.ByRequeuing, model.ByDeleting})
	p.PreemptOverSoft = p.PreemptOrder != nil && s.IntN(2) == 0
}

func (s *site) chooseLimits(queue string) []string {
	n := 2 + s.Int64N(4)
	switch s.IntN(9) {
	case 0:
		s.caps = append(s.caps, quota{queue, model.ByUser, "", n})
		return []string{fmt.Sprint("max_user_run=", n)}
	case 1:
		s.caps = append(s.caps, quota{queue, model.ByGroup, resource.Cores, 2 * n})
		return []string{fmt.Sprintf("max_run_res.ncpus=[g:PBS_GENERIC=%d]", 2*n)}
	case 2:
		s.caps = append(s.caps, quota{queue, model.Overall, "", n})
		return []string{fmt.Sprint("max_running=", n)}
	case 3:
		return []string{"max_user_run_soft=1"}
	}
	return nil
}

// do is for commands that must not be refused.
func (s *site) do(command state.Command) state.Result {
	command.At = s.now
	result := s.state.Apply(command)
	if result.Err != nil {
		s.Fatalf("%s is refused: %v", dumpOf(command), result.Err)
	}
	s.checkBookings(dumpOf(command), command.Start != nil, command.Start)
	return result
}

func (s *site) inputs() sched.Inputs {
	return sched.Inputs{State: s.state, Policy: &s.config.Scheduler, Presence: sched.Presence{Up: func(string) bool { return true }}, Now: s.now, Promises: s.promises}
}

func (s *site) gate() Gate { return Gate{State: s.state, Config: &s.config} }

func person(user string) model.Person {
	return model.Person{User: user, Group: map[string]string{"ann": "one", "ben": "one", "cat": "two"}[user], Host: "head"}
}

func items(list string) (items []model.ResourceText) {
	for item := range strings.SplitSeq(list, ",") {
		name, value, _ := strings.Cut(item, "=")
		items = append(items, model.ResourceText{Name: name, Value: value})
	}
	return items
}

func (s *site) draft() api.Submission {
	w, n := s.world, 1+s.IntN(3)
	list := fmt.Sprintf(oneOf(w, "ncpus=%d", "ncpus=%d", "nodes=%d:ppn=2", "nodes=%d:ppn=4", "nodes=1:ppn=%d:fast", "nodes=1:ppn=%d:gpus=1", "procs=1%d", "ncpus=1,mem=%d000mb",
		"select=%d:ncpus=2:mem=3gb", "licence=%d", "select=%d,place=scatter:excl", "select=%d:ncpus=2,place=pack", "select=%d:ncpus=2,place=group=rack",
		"ncpus=%d,naccesspolicy=singleuser", "select=%d:ncpus=1:mem=1gb+1:ncpus=2"), n)
	if s.IntN(12) > 0 {
		list += fmt.Sprint(",walltime=", oneOf(w, 60, 300, 600, 1800, 3600))
	}
	queue := oneOf(w, s.queues...)
	for r := range s.state.Reservations.Values() {
		if r.Guests == nil && s.IntN(4) == 0 {
			queue = r.ID
		}
	}
	draft := api.Submission{User: oneOf(w, "ann", "ben", "cat"), Resources: items(list), Options: model.Options{WorkDir: "/", Queue: queue, NoRerun: s.IntN(5) == 0}}
	if !s.plain {
		draft.Priority, draft.Array = oneOf(w, 0, 0, 5), oneOf(w, "", "", "", "", "1-3", "1-4%2")
	}
	return draft
}

func (s *site) submit() {
	draft := s.draft()
	if submit, _, err := s.gate().Admit(Asker{Person: person(draft.User)}, &draft); err == nil {
		seq := s.do(submit).Job.Seq
		s.lengths[seq] = 1 + s.Int64N(max(submit.Submit.Spec.Walltime(), 600))
	}
}

func (s *site) reserve() {
	start := s.now.Plus(s.Int64N(1500))
	request := api.Reserve{Window: model.Window{Start: start, End: start.Plus(300 + s.Int64N(900))}}
	if s.IntN(3) == 0 {
		request.Name, request.Nodes, request.Guests = "work", []string{"n1"}, &model.Guests{Users: oneOf(s.world, nil, []string{"cat"})}
	} else {
		request.Resources, request.Users = items(oneOf(s.world, "ncpus=2", "nodes=2:ppn=2", "select=1,place=excl", "ncpus=1,licence=2")), []string{"*"}
	}
	s.do(state.Command{Reserve: must(s.gate().Reserve(s.inputs(), person("ann"), true, &request))})
}

func (s *site) jobs(phase model.Phase) []*model.Job {
	return slices.DeleteFunc(slices.Collect(s.state.Jobs.Values()), func(job *model.Job) bool { return job.Phase != phase })
}

// end is when a running job will stop by itself, or at its walltime.
func (s *site) end(job *model.Job) model.Time {
	length := s.lengths[job.ID.Seq]
	if walltime := job.Spec.Walltime(); walltime > 0 {
		length = min(length, walltime)
	}
	return (job.Started + job.Pause.Before).Plus(length)
}

// answer plays the nodes, which do at once what they are told.
func (s *site) answer() (acted bool) {
	for _, a := range slices.Collect(s.state.Ledger.Allocations()) {
		job := s.state.Jobs.Get(a.Run.Job)
		for _, share := range a.Shares {
			switch frozen := (&state.Frozen{Node: share.Node, Run: a.Run, Count: job.Pause.Count}); {
			case s.state.Confirms(frozen):
				s.do(state.Command{Frozen: frozen})
			case a.Status == ledger.Releasing:
				s.do(state.Command{End: &state.End{Node: share.Node, Run: a.Run, Outcome: model.Outcome{Cause: model.Stopped}}})
			case a.Status == ledger.Active && s.end(job) <= s.now:
				s.do(state.Command{End: &state.End{Node: share.Node, Run: a.Run, Outcome: model.Outcome{Cause: model.Exited}}})
			default:
				continue
			}
			acted = true
		}
	}
	return acted
}

// settle plans until nothing more happens at this moment.
func (s *site) settle() {
	for range 200 {
		if due := s.state.NextTimer(); due != 0 && due <= s.now {
			s.do(state.Command{Tick: &state.Tick{}})
		}
		for s.answer() {
		}
		plan := s.scheduler.Plan(s.inputs())
		if fresh := new(sched.Scheduler).Plan(s.inputs()); !bytes.Equal(dumpOf(plan.Commands), dumpOf(fresh.Commands)) {
			s.Fatalf("a scheduler with a memory plans %s, and a new one %s", dumpOf(plan.Commands), dumpOf(fresh.Commands))
		}
		if len(plan.Commands) == 0 {
			s.promises = plan.Promises
			return
		}
		before := s.reserved()
		s.promises = plan.Promises
		for _, command := range plan.Commands {
			s.checkCommand(command)
			s.do(command)
		}
		s.checkNotDelayed(before, plan)
	}
	s.Fatal("the scheduler does not come to rest")
}

// pass lets time go by, and stops at every end and every timer.
func (s *site) pass(seconds int64) {
	for until := s.now.Plus(seconds); s.now < until; s.settle() {
		next := until
		if due := s.state.NextTimer(); due != 0 {
			next = min(next, due)
		}
		for _, job := range s.jobs(model.Active) {
			if job.State() == model.Running {
				next = min(next, s.end(job))
			}
		}
		s.now = max(next, s.now+1)
	}
}

func (s *site) step() {
	switch dice := s.IntN(100); {
	case dice < 60:
		s.submit()
	case dice < 65 && !s.plain:
		s.reserve()
	case dice < 69 && !s.plain:
		node := *s.state.Nodes.Get("n0")
		node.Offline = !node.Offline
		s.do(state.Command{Configure: &state.Configure{Read: s.state.Revisions, Nodes: []*model.Node{&node}}})
	default:
		s.pass(1 + s.Int64N(400))
	}
	s.settle()
}

// describe logs what is needed to understand a failure.
func (s *site) describe() {
	text := fmt.Sprintf("at %s, with %+v and %+v\n", s.now, s.config.Scheduler, s.caps)
	for node := range s.state.Nodes.Values() {
		text += fmt.Sprintf("%s\n", dumpOf(node))
	}
	for r := range s.state.Reservations.Values() {
		text += fmt.Sprintf("%s from %s to %s: %v %v %s\n", r.ID, r.Next().Start, r.Next().End, r.Resources, r.Plots, dumpOf(r.Guests))
	}
	explainer := sched.NewExplainer(s.inputs())
	for _, job := range slices.Concat(s.jobs(model.Active), s.jobs(model.Pending)) {
		text += fmt.Sprint(job.ID, " ", job.State(), " ", job.Spec.Owner, " ", job.Spec.Queue, " ", job.Spec.Resources, " ")
		if standing := explainer.Standing(job); standing != nil {
			text += fmt.Sprintln(standing.Priority.Total, standing.Priority.OverSoft, standing.Estimate, explainer.Explain(job).Text)
		} else {
			text += fmt.Sprintln(job.Started, model.ExecHost(job.Shares))
		}
	}
	s.Log(text)
}
