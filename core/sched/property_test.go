package sched_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"purser/core/api"
	"purser/core/model"
	"purser/core/sched"
	"purser/core/state"
	"purser/tests/statetest"
)

// The events that the property test counts. Each must occur under some seed, or else a check has tested nothing.
const (
	eventStart           = "start"
	eventBackfill        = "backfill reservation checked"
	eventStartedOnTime   = "start by the reserved time"
	eventPreemption      = "preemption"
	eventWaitChecked     = "wait checked"
	eventSuggestion      = "suggestion for a waiting job"
	eventNewSuggestion   = "suggestion for a new job"
	eventOpenReservation = "open advance reservation"
)

// TestSchedulerOnRandomSites runs random policies and workloads on a virtual clock. It checks that no limit is passed,
// that no reservation is delayed or intruded on, that no job waits although it fits, and that the suggestions of
// "purser why" work.
func TestSchedulerOnRandomSites(t *testing.T) {
	var mu sync.Mutex
	events := map[string]int{}
	seedsPassed := uint64(0)
	t.Cleanup(func() {
		t.Log(events)
		if seedsPassed < *statetest.Seeds {
			return
		}
		for _, event := range []string{
			eventStart, eventBackfill, eventStartedOnTime, eventPreemption,
			eventWaitChecked, eventSuggestion, eventNewSuggestion, eventOpenReservation,
		} {
			if events[event] == 0 {
				t.Errorf("no seed led to the event %q", event)
			}
		}
	})
	for seed := range *statetest.Seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			s := newRandomSite(t, seed)
			for i := range 90 {
				s.step()
				s.audit()
				s.checkLimits()
				s.checkPreemptorsStarted()
				s.checkOpenReservations()
				s.checkNoWaitingJobFits()
				if i%10 == 9 {
					s.checkSuggestionsForNewJob()
					s.checkSuggestionsForWaitingJobs()
				}
			}
			s.checkQueueDrains()
			mu.Lock()
			defer mu.Unlock()
			for event, count := range s.events {
				events[event] += count
			}
			seedsPassed++
		})
	}
}

// startableJobs lists the jobs that may start, with a record for each such member of an array.
func (s *randomSite) startableJobs() (jobs []*model.Job) {
	for _, job := range s.jobs(model.PhasePending) {
		if job.Startable() == 0 {
			continue
		}
		if job.Array == nil {
			jobs = append(jobs, job)
			continue
		}
		for position := range job.Array.Startable().All() {
			jobs = append(jobs, job.Member(position, job.Array.Startable()))
		}
	}
	return jobs
}

// backfillReservations returns the start and the nodes of each job that has a backfill reservation.
func (s *randomSite) backfillReservations() map[model.JobID]model.Estimate {
	reservations := map[model.JobID]model.Estimate{}
	explainer := s.explainer()
	for _, job := range s.startableJobs() {
		if estimate := explainer.Rank(job).Estimate; estimate.Reserved && estimate.Start != s.now {
			reservations[job.ID] = estimate
		}
	}
	return reservations
}

// checkNotDelayed checks, after a plan's starts, that each backfill reservation's nodes will be free in time.
func (s *randomSite) checkNotDelayed(reservations map[model.JobID]model.Estimate, plan sched.Plan) {
	if slices.ContainsFunc(plan.Commands, func(c state.Command) bool { return state.OpOf[state.Start](c) == nil }) {
		return
	}
	ids := slices.SortedFunc(maps.Keys(reservations), model.JobID.Compare)
	for _, id := range ids {
		reserved := reservations[id]
		spec := s.state.Find(id).Spec
		if reserved.Start == 0 || s.state.ReservationOf(spec.Queue) != nil {
			continue
		}
		if s.simple && id.Seq == ids[0].Seq {
			s.deadlines[id] = cmp.Or(s.deadlines[id], reserved.Start)
		}
		stillRunning := slices.DeleteFunc(s.runningUses(), func(u use) bool { return u.end <= reserved.Start })
		for _, part := range reserved.Nodes {
			times, _ := part.Amounts.FitsIn(s.freeOn(s.state.Nodes.Get(part.Node), spec, stillRunning))
			if times == 0 || !s.isWithinLimits(spec, reserved.Nodes, stillRunning) {
				s.Fatalf("%s delays job %s, which was to have %+v", statetest.JSON(plan.Commands), id, reserved)
			}
		}
		s.events[eventBackfill]++
	}
}

// checkCommand checks that a start meets the job's deadline, and notes a preemption for checkPreemptorsStarted.
func (s *randomSite) checkCommand(command state.Command) {
	switch op := command.Op.(type) {
	case *state.Start:
		s.events[eventStart]++
		deadline := s.deadlines[op.Job]
		if deadline == 0 {
			return
		}
		if s.now > deadline {
			s.Fatalf("job %s had a reservation for %d, and starts at %d", op.Job, deadline, s.now)
		}
		s.events[eventStartedOnTime]++
	case *state.Preempt:
		s.events[eventPreemption]++
		s.preemptors = append(s.preemptors, op.For)
	}
}

// checkPreemptorsStarted checks that nobody was preempted in vain.
func (s *randomSite) checkPreemptorsStarted() {
	for _, id := range s.preemptors {
		if job := s.state.Find(id); job.Runs == 0 {
			s.Fatalf("job %s preempted others, and did not start: %v", id, s.explainer().Explain(job))
		}
	}
	s.preemptors = nil
}

// checkLimits checks that the running jobs pass no hard limit.
func (s *randomSite) checkLimits() {
	running := s.jobs(model.PhaseRunning)
	for _, l := range s.limits {
		for _, job := range running {
			var used int64
			for _, other := range running {
				if l.countsTogether(job.Spec, other.Spec) {
					used += s.charge(l, other.Spec, nodesOf(other), false)
				}
			}
			if used > l.most {
				s.Fatalf("%d are in use against %+v", used, l)
			}
		}
	}
}

// checkOpenReservations checks that no other job runs on what an open advance reservation has. It excuses a job that
// has been suspended more than once, because that can push it past its planned end.
func (s *randomSite) checkOpenReservations() {
	for r := range s.state.Reservations.Values() {
		if !r.Open || r.Request == nil {
			continue
		}
		s.events[eventOpenReservation]++
		outsiders := map[string]int64{}
		for _, job := range s.jobs(model.PhaseRunning) {
			if job.Spec.Queue == r.ID || job.State() != model.Running || job.Suspension.Count >= 2 {
				continue
			}
			for _, resources := range job.NodeResources {
				outsiders[resources.Node] += resources.Amounts.Cores
			}
		}
		for _, part := range r.Nodes {
			unreserved := s.state.Nodes.Get(part.Node).Capacity().Cores - part.Amounts.Cores
			if taken := outsiders[part.Node] - unreserved; taken > 0 {
				s.Fatalf("other jobs have %d cores of reservation %s on %s", taken, r.ID, part.Node)
			}
		}
	}
}

// checkNoWaitingJobFits checks the waiting jobs against the test's own, cautious, idea of what fits: everything that
// begins within a job's walltime counts against it at once.
func (s *randomSite) checkNoWaitingJobFits() {
	if s.config.Scheduler.StrictOrdering && len(s.backfillReservations()) > 0 {
		return
	}
	all := s.allUses()
	for _, job := range s.startableJobs() {
		spec := job.Spec
		beginsLater := func(u use) bool { return spec.Walltime() > 0 && u.start >= s.now.Plus(spec.Walltime()) }
		uses := slices.DeleteFunc(slices.Clone(all), beginsLater)
		s.events[eventWaitChecked]++
		if s.state.ReservationOf(spec.Queue) == nil && s.isWithinLimits(spec, nil, uses) && s.fits(spec, uses) {
			s.Fatalf("job %s fits, and waits: %s", job.ID, statetest.JSON(s.explainer().Why(job)))
		}
	}
}

// checkSuggestionsForNewJob submits a random job as each suggestion says, and checks that it would then start.
func (s *randomSite) checkSuggestionsForNewJob() {
	original := s.randomSubmission()
	original.Array = ""
	who := requester(original.User)
	for _, suggestion := range statetest.Must(s.admitter().WhyNew(s.inputs(), who, &original)).Suggestions {
		isDropped := func(item model.ResourceText) bool { return slices.Contains(suggestion.Drop, item.Name) }
		changed := original
		changed.Queue = cmp.Or(suggestion.Queue, original.Queue)
		changed.Resources = slices.DeleteFunc(slices.Clone(original.Resources), isDropped)
		changed.Resources = append(changed.Resources, suggestion.Resources...)
		command, _, err := s.admitter().Admit(who, &changed)
		if err != nil {
			s.Fatalf("%s: %v", suggestion.Text, err)
		}
		s.checkStartsAfter(command, s.state.NextJob, suggestion)
		s.events[eventNewSuggestion]++
	}
}

// checkSuggestionsForWaitingJobs alters a few jobs as each suggestion says, and checks that they would then start.
func (s *randomSite) checkSuggestionsForWaitingJobs() {
	jobs := slices.DeleteFunc(s.jobs(model.PhasePending), func(job *model.Job) bool { return job.Startable() == 0 })
	s.rng.Shuffle(len(jobs), func(i, j int) { jobs[i], jobs[j] = jobs[j], jobs[i] })
	for _, job := range jobs[:min(len(jobs), 3)] {
		who := requester(job.Spec.Owner)
		for _, suggestion := range s.admitter().Why(s.inputs(), job, who.Identity).Suggestions {
			change := &api.Alteration{Resources: suggestion.Resources}
			for _, name := range suggestion.Drop {
				change.Resources = append(change.Resources, model.ResourceText{Name: name})
			}
			if suggestion.Queue != "" {
				change.Queue = &suggestion.Queue
			}
			command, _, err := s.admitter().Alter(who, who.Identity, job, change)
			if err != nil {
				s.Fatalf("%s: %v", suggestion.Text, err)
			}
			s.checkStartsAfter(command, job.ID.Seq, suggestion)
			s.events[eventSuggestion]++
		}
	}
}

// checkStartsAfter applies a command to a copy of the state, and checks that a pass there starts a job, or preempts
// for it.
func (s *randomSite) checkStartsAfter(command state.Command, seq int64, suggestion model.Suggestion) {
	in := s.inputs()
	in.State = statetest.Load(s.T, statetest.Dump(s.state))
	command.At = s.now
	if err := in.State.Apply(command).Err; err != nil {
		s.Fatalf("%s: %v", suggestion.Text, err)
	}
	for _, planned := range new(sched.Scheduler).Plan(in).Commands {
		if start := state.OpOf[state.Start](planned); start != nil && start.Job.Seq == seq {
			return
		}
		if preempt := state.OpOf[state.Preempt](planned); preempt != nil && preempt.For.Seq == seq {
			return
		}
	}
	s.Fatalf("job %d does not start after: %s", seq, suggestion.Text)
}

// checkQueueDrains runs the site until it is idle. Only jobs that could not start even then may be left.
func (s *randomSite) checkQueueDrains() {
	for len(s.jobs(model.PhaseRunning))+s.state.Reservations.Len() > 0 {
		s.runFor(3600)
		if s.now > randomSiteStart.Plus(10_000_000) {
			s.Fatalf("%s never end", statetest.JSON(s.jobs(model.PhaseRunning)))
		}
	}
	s.checkNoWaitingJobFits()
	if left := s.backfillReservations(); len(left) > 0 {
		s.Fatalf("an idle cluster has backfill reservations: %+v", left)
	}
}
