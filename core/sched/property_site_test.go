package sched_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"purser/core/api"
	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
	"purser/tests/statetest"
)

// randomSiteStart is when a random site's clock begins.
const randomSiteStart model.Time = 1e12

// randomSite is a site with random nodes, a random policy and a random workload.
type randomSite struct {
	*site
	rng *rand.Rand
	// A simple site has one queue, runs jobs first come, first served, and never changes its nodes. So nothing may
	// ever delay its oldest waiting job.
	simple bool
	queues []string
	limits []limit
	// runtimes has, by sequence number, how many seconds each job runs unless it reaches its walltime.
	runtimes map[int64]int64
	// deadlines has, on a simple site, the start that each job had reserved when it became the oldest.
	deadlines map[model.JobID]model.Time
	// preemptors lists the jobs that have preempted others since the last check.
	preemptors []model.JobID
	// events counts how often each check had something to check.
	events map[string]int
}

func newRandomSite(t *testing.T, seed uint64) *randomSite {
	s := &randomSite{
		site:      newSite(t, randomSiteStart),
		rng:       rand.New(rand.NewPCG(seed, 1)),
		simple:    seed%3 == 0,
		queues:    []string{"batch"},
		runtimes:  map[int64]int64{},
		deadlines: map[model.JobID]model.Time{},
		events:    map[string]int{},
	}
	t.Cleanup(func() {
		if t.Failed() {
			s.logState()
		}
	})
	s.configure(state.Configure{Catalog: &resource.Catalog{
		{Name: "licence", Type: resource.Long, Flags: "q"},
		{Name: "rack", Type: resource.String, Flags: "h"},
	}})
	s.setServer(fmt.Sprint("resources_available.licence=", licencePool.most), "refuse_unrunnable=false")
	s.choosePolicy()
	if !s.simple {
		s.queues = append(s.queues, "low", "urgent")
		for i, priority := range []int{0, -1, 200} {
			s.setQueue(s.queues[i], append(s.chooseLimit(s.queues[i]), fmt.Sprint("priority=", priority))...)
		}
		s.setServer(s.chooseLimit("")...)
	}
	for i := range 2 + s.rng.IntN(5) {
		s.addRandomNode(fmt.Sprint("n", i))
	}
	return s
}

// oneIn is true once in n calls.
func (s *randomSite) oneIn(n int) bool { return s.rng.IntN(n) == 0 }

func (s *randomSite) choosePolicy() {
	p := &s.config.Scheduler
	p.NodeOrder = statetest.OneOf(s.rng, config.BestFit, config.FirstFit, config.Spread)
	p.BackfillDepth = 1 + s.rng.IntN(3)
	p.Weights.FairShare = 0
	p.Weights.Wait = 0
	if s.simple {
		return
	}
	p.BackfillDepth = s.rng.IntN(4)
	p.StrictOrdering = s.oneIn(6)
	p.HelpStarvingJobs = s.oneIn(3)
	p.MaxStarve = 900
	p.Weights.Wait = statetest.OneOf(s.rng, 0, 0, 1.0)
	p.Weights.Expansion = statetest.OneOf(s.rng, 0, 0, 5.0)
	p.Weights.Size = statetest.OneOf(s.rng, 0, 0, -1, 2.0)
	p.Weights.FairShare = statetest.OneOf(s.rng, 0, 100.0)
	p.Weights.Job = statetest.OneOf(s.rng, 0, 1.0)
	p.BackfillScope = statetest.OneOf(s.rng, config.EachQueue, config.WholeCluster)
	gentle := []model.Preemption{model.BySuspending, model.ByRequeuing}
	harsh := []model.Preemption{model.ByRequeuing, model.ByDeleting}
	p.PreemptOrder = statetest.OneOf(s.rng, nil, nil, gentle, harsh)
	p.PreemptOverSoft = p.PreemptOrder != nil && s.oneIn(2)
}

// chooseLimit returns the setting for at most one limit of a queue, or of the server if the name is empty.
func (s *randomSite) chooseLimit(queue string) []string {
	n := 2 + s.rng.Int64N(4)
	switch s.rng.IntN(9) {
	case 0:
		s.limits = append(s.limits, limit{queue: queue, party: model.ByUser, most: n})
		return []string{fmt.Sprint("max_user_run=", n)}
	case 1:
		s.limits = append(s.limits, limit{queue: queue, party: model.ByGroup, resource: resource.Cores, most: 2 * n})
		return []string{fmt.Sprintf("max_run_res.ncpus=[g:PBS_GENERIC=%d]", 2*n)}
	case 2:
		s.limits = append(s.limits, limit{queue: queue, party: model.Overall, most: n})
		return []string{fmt.Sprint("max_running=", n)}
	case 3:
		return []string{"max_user_run_soft=1"}
	}
	return nil
}

func (s *randomSite) addRandomNode(name string) {
	s.addNode(name, model.Hardware{
		Cores: statetest.OneOf[int64](s.rng, 2, 4, 4, 8),
		Mem:   statetest.OneOf[int64](s.rng, 4, 8, 32) << 30,
		GPUs:  statetest.OneOf[int64](s.rng, 0, 0, 2),
	})
	rack := fmt.Sprint("resources_available.rack=r", s.rng.IntN(2))
	s.setNode(name, rack, "properties="+statetest.OneOf(s.rng, "fast", "slow"))
	if s.simple {
		return
	}
	node := *s.state.Nodes.Get(name)
	node.Queue = statetest.OneOf(s.rng, "", "", "", "", "", "low")
	node.Sharing = statetest.OneOf(s.rng, "", "", "", "", model.SingleJob, model.SingleUser)
	s.configure(state.Configure{Nodes: []*model.Node{&node}})
}

// requestFormats each take a number from 1 to 3.
var requestFormats = []string{
	"ncpus=%d",
	"ncpus=%d",
	"nodes=%d:ppn=2",
	"nodes=%d:ppn=4",
	"nodes=1:ppn=%d:fast",
	"nodes=1:ppn=%d:gpus=1",
	"procs=1%d",
	"ncpus=1,mem=%d000mb",
	"select=%d:ncpus=2:mem=3gb",
	"licence=%d",
	"select=%d,place=scatter:excl",
	"select=%d:ncpus=2,place=pack",
	"select=%d:ncpus=2,place=group=rack",
	"ncpus=%d,naccesspolicy=singleuser",
	"select=%d:ncpus=1:mem=1gb+1:ncpus=2",
}

func (s *randomSite) randomSubmission() api.Submission {
	n := 1 + s.rng.IntN(3)
	list := fmt.Sprintf(statetest.OneOf(s.rng, requestFormats...), n)
	if !s.oneIn(12) {
		list += fmt.Sprint(",walltime=", statetest.OneOf(s.rng, 60, 300, 600, 1800, 3600))
	}
	queue := statetest.OneOf(s.rng, s.queues...)
	for r := range s.state.Reservations.Values() {
		if r.ACL == nil && s.oneIn(4) {
			queue = r.ID
		}
	}
	submission := api.Submission{
		User:      statetest.OneOf(s.rng, "ann", "ben", "cat"),
		Resources: statetest.Resources(list),
		Options:   api.Options{WorkDir: "/", Queue: queue, NoRerun: s.oneIn(5)},
	}
	if !s.simple {
		submission.Priority = statetest.OneOf(s.rng, 0, 0, 5)
		submission.Array = statetest.OneOf(s.rng, "", "", "", "", "1-3", "1-4%2")
	}
	return submission
}

func (s *randomSite) submitRandomJob() {
	// Admission may well refuse a random job.
	if job, err := s.submit(new(s.randomSubmission())); err == nil {
		s.runtimes[job.ID.Seq] = 1 + s.rng.Int64N(max(job.Spec.Walltime(), 600))
	}
}

func (s *randomSite) makeRandomReservation() {
	start := s.now.Plus(s.rng.Int64N(1500))
	request := api.ReserveRequest{Window: model.Window{Start: start, End: start.Plus(300 + s.rng.Int64N(900))}}
	if s.oneIn(3) {
		request.Name = "work"
		request.Nodes = []string{"n1"}
		request.ACL = &api.ReservationACL{Users: statetest.OneOf(s.rng, nil, []string{"cat"})}
	} else {
		list := statetest.OneOf(s.rng, "ncpus=2", "nodes=2:ppn=2", "select=1,place=excl", "ncpus=1,licence=2")
		request.Resources = statetest.Resources(list)
		request.Users = []string{"*"}
	}
	s.reserve(&request)
}

// step does one random thing, and lets the scheduler respond.
func (s *randomSite) step() {
	percent := s.rng.IntN(100)
	switch {
	case percent < 60:
		s.submitRandomJob()
	case percent < 65 && !s.simple:
		s.makeRandomReservation()
	case percent < 69 && !s.simple:
		node := *s.state.Nodes.Get("n0")
		node.Offline = !node.Offline
		s.configure(state.Configure{Nodes: []*model.Node{&node}})
	default:
		s.runFor(1 + s.rng.Int64N(400))
	}
	s.scheduleUntilIdle()
}

// exitTime returns when a running job will exit, or reach its walltime.
func (s *randomSite) exitTime(job *model.Job) model.Time {
	seconds := s.runtimes[job.ID.Seq]
	if walltime := job.Spec.Walltime(); walltime > 0 {
		seconds = min(seconds, walltime)
	}
	return (job.Started + job.Suspension.SuspendedMillis).Plus(seconds)
}

// runFor moves the clock on by some seconds, and stops to schedule at every exit and every timer.
func (s *randomSite) runFor(seconds int64) {
	until := s.now.Plus(seconds)
	for s.now < until {
		next := until
		if due := s.state.NextTimer(); due != 0 {
			next = min(next, due)
		}
		for _, job := range s.jobs(model.PhaseRunning) {
			if job.State() == model.Running {
				next = min(next, s.exitTime(job))
			}
		}
		s.now = max(next, s.now+1)
		s.scheduleUntilIdle()
	}
}

// scheduleUntilIdle applies and checks plans until nothing more happens at this moment.
func (s *randomSite) scheduleUntilIdle() {
	for range 200 {
		s.fireTimers()
		s.reportFromNodes(func(job *model.Job) bool { return s.exitTime(job) <= s.now })
		plan := s.plan()
		if len(plan.Commands) == 0 {
			s.planned = plan.Planned
			return
		}
		reservations := s.backfillReservations()
		s.planned = plan.Planned
		for _, command := range plan.Commands {
			s.checkCommand(command)
			s.apply(command.Op)
		}
		s.checkNotDelayed(reservations, plan)
	}
	s.Fatal("the scheduler does not come to rest")
}

// logState logs what is needed to understand a failure.
func (s *randomSite) logState() {
	s.Logf("at %s, with %+v and %+v", s.now, s.config.Scheduler, s.limits)
	for node := range s.state.Nodes.Values() {
		s.Log(statetest.JSON(node))
	}
	for r := range s.state.Reservations.Values() {
		s.Log(r.ID, r.Next(), r.Resources, r.Nodes, statetest.JSON(r.ACL))
	}
	explainer := s.explainer()
	for _, job := range slices.Concat(s.jobs(model.PhaseRunning), s.jobs(model.PhasePending)) {
		detail := fmt.Sprint("since ", job.Started, " on ", formatNodes(nodesOf(job)))
		if rank := explainer.Rank(job); rank != nil {
			reason := explainer.Explain(job).Text
			detail = fmt.Sprintf("%s; %+v; %s", formatPriority(rank.Priority), rank.Estimate, reason)
		}
		s.Log(job.ID, job.State(), job.Spec.Owner, job.Spec.Queue, job.Spec.Resources, detail)
	}
}
