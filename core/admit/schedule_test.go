package admit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"purser/core/api"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/sched"
	"purser/core/state"
)

func TestSchedulerKeepsItsPromises(t *testing.T) {
	var mu sync.Mutex
	seen := map[string]int{}
	t.Cleanup(func() {
		for _, event := range []string{"start", "backfill", "promise kept", "preemption", "wait judged", "suggestion", "new suggestion", "open reservation"} {
			if seen[event] == 0 && seen["seed"] == int(*seeds) {
				t.Errorf("no seed led to a %s", event)
			}
		}
		t.Log(seen)
	})
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, seed)
			for i := range 90 {
				s.step()
				s.checkLimits()
				s.checkReservations()
				if s.checkNothingWaitsInVain(); i%10 == 9 {
					s.checkSuggestions()
				}
			}
			s.checkAllEnds()
			mu.Lock()
			defer mu.Unlock()
			for event, n := range s.seen {
				seen[event] += n
			}
			seen["seed"]++
		})
	}
}

// waiting has a record for each member of an array that may start.
func (s *site) waiting() (jobs []*model.Job) {
	for _, job := range s.jobs(model.Pending) {
		if job.Array == nil && job.Startable() > 0 {
			jobs = append(jobs, job)
		} else if job.Startable() > 0 {
			for position := range job.Array.Next().All() {
				jobs = append(jobs, job.Member(position, job.Array.Next()))
			}
		}
	}
	return jobs
}

// reserved is the standing of each job for which a place is kept.
func (s *site) reserved() map[model.JobID]*model.Standing {
	standings, explainer := map[model.JobID]*model.Standing{}, sched.NewExplainer(s.inputs())
	for _, job := range s.waiting() {
		if standing := explainer.Standing(job); standing.Estimate.Reserved && standing.Estimate.Start != s.now {
			standings[job.ID] = standing
		}
	}
	return standings
}

// checkNotDelayed looks, after a plan's starts, whether each place that was kept before it is still there to be had.
func (s *site) checkNotDelayed(before map[model.JobID]*model.Standing, plan sched.Plan) {
	if slices.ContainsFunc(plan.Commands, func(c state.Command) bool { return c.Start == nil }) {
		return
	}
	for id, was := range before {
		spec, start := s.state.Find(id).Spec, was.Estimate.Start
		if start == 0 || s.state.ReservationOf(spec.Queue) != nil {
			continue
		}
		if s.plain && !slices.ContainsFunc(slices.Collect(maps.Keys(before)), func(other model.JobID) bool { return other.Seq < id.Seq }) {
			s.promised[id] = cmp.Or(s.promised[id], start)
		}
		lasting := slices.DeleteFunc(s.tenants(false), func(t tenant) bool { return t.end <= start })
		for _, plot := range was.Estimate.Plots {
			if times, _ := plot.Amounts.FitsIn(s.free(s.state.Nodes.Get(plot.Node), spec, lasting)); times == 0 || !s.withinLimits(spec, was.Estimate.Plots, lasting) {
				s.Fatalf("%s delays job %s, which was to have %+v", dumpOf(plan.Commands), id, was.Estimate)
			}
		}
		s.seen["backfill"]++
	}
}

func (s *site) checkCommand(command state.Command) {
	if start := command.Start; start != nil {
		if s.seen["start"]++; s.promised[start.Job] != 0 && s.now > s.promised[start.Job] {
			s.Fatalf("job %s was promised %d, and starts at %d", start.Job, s.promised[start.Job], s.now)
		} else if s.promised[start.Job] != 0 {
			s.seen["promise kept"]++
		}
	} else if command.Preempt != nil {
		s.seen["preemption"]++
		s.preempting = append(s.preempting, command.Preempt.For)
	}
}

func (q quota) covers(a, b *model.Spec) bool {
	return (q.queue == "" || a.Queue == q.queue && b.Queue == q.queue) &&
		(q.party == model.Overall || q.party == model.ByUser && a.Owner == b.Owner || q.party == model.ByGroup && a.Group == b.Group)
}

// counts is what a job counts for in a limit on some nodes. If they are not known, it is the most that it could.
func (s *site) counts(q quota, spec *model.Spec, plots []model.Plot, most bool) int64 {
	if q.resource == "" {
		return 1
	}
	n := spec.Request.Total().Get(q.resource)
	for node := range s.state.Nodes.Values() {
		i := slices.IndexFunc(plots, func(p model.Plot) bool { return p.Node == node.Name })
		// Jobs that keep a node to one user share its count, so only the most that they could add is certain.
		if !spec.Request.Exclusive && node.Sharing != model.SingleJob && (!spec.Request.SingleUser || !most) {
			continue
		}
		if plots == nil {
			n += node.Capacity().Get(q.resource)
		} else if i >= 0 {
			n += node.Capacity().Get(q.resource) - plots[i].Amounts.Get(q.resource)
		}
	}
	return n
}

func plotsOf(job *model.Job) (plots []model.Plot) {
	for _, share := range job.Shares {
		plots = append(plots, model.Plot{Node: share.Node, Amounts: share.Amounts})
	}
	return plots
}

func (s *site) checkLimits() {
	running := s.jobs(model.Active)
	for _, limit := range s.caps {
		for _, job := range running {
			var used int64
			for _, other := range running {
				if limit.covers(job.Spec, other.Spec) {
					used += s.counts(limit, other.Spec, plotsOf(other), false)
				}
			}
			if used > limit.most {
				s.Fatalf("%d are in use against %+v", used, limit)
			}
		}
	}
	if findings := s.state.Audit(); len(findings) > 0 {
		s.Fatal(findings)
	}
	for _, id := range s.preempting {
		if job := s.state.Find(id); job.Runs == 0 {
			s.Fatalf("job %s preempted others, and did not start: %v", id, sched.NewExplainer(s.inputs()).Explain(job))
		}
	}
	s.preempting = nil
}

// checkReservations looks for outsiders on what an open reservation has. Only being suspended again and again can make a job stay so long.
func (s *site) checkReservations() {
	for r := range s.state.Reservations.Values() {
		if !r.Open || r.Request == nil {
			continue
		}
		s.seen["open reservation"]++
		for _, plot := range r.Plots {
			left := s.state.Nodes.Get(plot.Node).Capacity().Cores - plot.Amounts.Cores
			for _, job := range s.jobs(model.Active) {
				for _, share := range job.Shares {
					if share.Node == plot.Node && job.Spec.Queue != r.ID && job.State() == model.Running && job.Pause.Count < 2 {
						left -= share.Amounts.Cores
					}
				}
			}
			if left < 0 {
				s.Fatalf("other jobs have %d cores of reservation %s on %s", -left, r.ID, plot.Node)
			}
		}
	}
}

// tenant is something that has resources, or will have them, as the test sees it.
type tenant struct {
	spec       *model.Spec
	start, end model.Time
	plots      []model.Plot
	exclusive  bool
	// everywhere is true if its nodes are not known.
	everywhere bool
}

// tenants is the running jobs and, if future is set, all that is yet to begin.
func (s *site) tenants(future bool) (tenants []tenant) {
	for _, job := range s.jobs(model.Active) {
		t := tenant{spec: job.Spec, end: s.now.Plus(job.Spec.Walltime() - job.Elapsed(s.now) - 1), exclusive: job.Spec.Request.Exclusive}
		if job.Spec.Walltime() == 0 {
			t.end = 1 << 50
		}
		if !future && (job.State() == model.Suspended || s.state.ReservationOf(job.Spec.Queue) != nil) {
			continue
		}
		t.plots = plotsOf(job)
		tenants = append(tenants, t)
	}
	if !future {
		return tenants
	}
	for id, standing := range s.reserved() {
		spec := s.state.Find(id).Spec
		tenants = append(tenants, tenant{spec, cmp.Or(standing.Estimate.Start, 1<<50), 0, standing.Estimate.Plots, spec.Request.Exclusive, standing.Estimate.Start == 0})
	}
	for r := range s.state.Reservations.Values() {
		request := model.Or(resource.Request{Exclusive: true}, r.Request)
		tenants = append(tenants, tenant{spec: &model.Spec{Request: request}, start: r.Next().Start, plots: r.Plots, exclusive: request.Exclusive})
	}
	return tenants
}

// checkNothingWaitsInVain has its own, cautious, idea of what fits: all that begins within a job's walltime counts at once.
func (s *site) checkNothingWaitsInVain() {
	all := s.tenants(true)
	if s.config.Scheduler.StrictOrdering && len(s.reserved()) > 0 {
		return
	}
	for _, job := range s.waiting() {
		spec := job.Spec
		tenants := slices.DeleteFunc(slices.Clone(all), func(t tenant) bool { return spec.Walltime() > 0 && t.start >= s.now.Plus(spec.Walltime()) })
		if s.seen["wait judged"]++; s.state.ReservationOf(spec.Queue) == nil && s.withinLimits(spec, nil, tenants) && s.fits(spec, tenants) {
			s.Fatalf("job %s fits, and waits: %s", job.ID, dumpOf(sched.NewExplainer(s.inputs()).Why(job)))
		}
	}
}

func (s *site) withinLimits(spec *model.Spec, plots []model.Plot, tenants []tenant) bool {
	for _, limit := range append(slices.Clip(s.caps), quota{party: model.Overall, resource: "licence", most: 3}) {
		own := s.counts(limit, spec, plots, plots == nil)
		used := own
		for _, t := range tenants {
			if limit.covers(spec, t.spec) {
				used += s.counts(limit, t.spec, t.plots, plots == nil)
			}
		}
		if limit.covers(spec, spec) && own > 0 && used > limit.most {
			return false
		}
	}
	return true
}

// free is what a job could have of a node.
func (s *site) free(node *model.Node, spec *model.Spec, tenants []tenant) resource.Bundle {
	tied := slices.ContainsFunc(slices.Collect(s.state.Nodes.Values()), func(n *model.Node) bool { return n.Queue == spec.Queue })
	if node.Offline || node.Queue != spec.Queue && (tied || node.Queue != "") {
		return resource.Bundle{}
	}
	free := node.Capacity()
	for _, t := range tenants {
		i := slices.IndexFunc(t.plots, func(p model.Plot) bool { return p.Node == node.Name })
		private := node.Sharing == model.SingleUser || spec.Request.SingleUser || t.spec.Request.SingleUser
		if t.everywhere || i >= 0 && (t.exclusive || spec.Request.Exclusive || node.Sharing == model.SingleJob || private && t.spec.Owner != spec.Owner) {
			return resource.Bundle{}
		} else if i >= 0 {
			free = free.Plus(t.plots[i].Amounts, -1)
		}
	}
	return free
}

// fits tries every way to lay out a job's pieces.
func (s *site) fits(spec *model.Spec, tenants []tenant) bool {
	request, nodes := &spec.Request, slices.Collect(s.state.Nodes.Values())
	free, used := make([]resource.Bundle, len(nodes)), make([]int, len(nodes))
	for i, node := range nodes {
		free[i] = s.free(node, spec, tenants)
	}
	var place func(chunk int, placed int64, from int, first *model.Node) bool
	place = func(chunk int, placed int64, from int, first *model.Node) bool {
		if placed == request.Chunks[chunk].Count {
			return chunk+1 == len(request.Chunks) || place(chunk+1, 0, 0, first)
		}
		for i := from; i < len(nodes); i++ {
			each, head := request.Chunks[chunk].Each, cmp.Or(first, nodes[i])
			_, lacks := nodes[i].Lacks(&request.Chunks[chunk])
			if times, _ := each.FitsIn(free[i]); lacks || times == 0 || request.Arrangement == resource.Scatter && used[i] > 0 ||
				request.Arrangement == resource.Pack && head != nodes[i] || head.Available.Get(request.Group) != nodes[i].Available.Get(request.Group) {
				continue
			}
			free[i], used[i] = free[i].Plus(each, -1), used[i]+1
			if place(chunk, placed+1, i, head) {
				return true
			}
			free[i], used[i] = free[i].Plus(each, 1), used[i]-1
		}
		return false
	}
	return place(0, 0, 0, nil)
}

func amend(draft api.Submission, suggestion model.Suggestion) *api.Submission {
	draft.Queue = cmp.Or(suggestion.Queue, draft.Queue)
	draft.Resources = append(slices.DeleteFunc(slices.Clone(draft.Resources), func(item model.ResourceText) bool { return slices.Contains(suggestion.Drop, item.Name) }), suggestion.Resources...)
	return &draft
}

// checkSuggestions follows each on a copy of the state: by submitting a new job, or by altering one.
func (s *site) checkSuggestions() {
	mustStart := func(changed *state.State, seq int64, suggestion model.Suggestion) {
		in := s.inputs()
		in.State = changed
		if !slices.ContainsFunc(new(sched.Scheduler).Plan(in).Commands, func(c state.Command) bool {
			return c.Start != nil && c.Start.Job.Seq == seq || c.Preempt != nil && c.Preempt.For.Seq == seq
		}) {
			s.Fatalf("job %d does not start after: %s", seq, suggestion.Text)
		}
	}
	draft := s.draft()
	draft.Array = ""
	for _, suggestion := range must(s.gate().WhyNew(s.inputs(), Asker{Person: person(draft.User)}, &draft)).Suggestions {
		submit, _, err := s.gate().Admit(Asker{Person: person(draft.User)}, amend(draft, suggestion))
		changed := reload(dump(s.state))
		mustStart(changed, changed.Apply(state.Command{At: s.now, Submit: must(submit, err).Submit}).Job.Seq, suggestion)
		s.seen["new suggestion"]++
	}
	waiting := slices.DeleteFunc(s.jobs(model.Pending), func(job *model.Job) bool { return job.Startable() == 0 })
	s.Shuffle(len(waiting), func(i, j int) { waiting[i], waiting[j] = waiting[j], waiting[i] })
	for _, job := range waiting[:min(len(waiting), 3)] {
		who := person(job.Spec.Owner)
		for _, suggestion := range s.gate().Why(s.inputs(), job, who).Suggestions {
			change := &api.Alteration{Resources: suggestion.Resources}
			for _, name := range suggestion.Drop {
				change.Resources = append(change.Resources, model.ResourceText{Name: name})
			}
			if suggestion.Queue != "" {
				change.Queue = &suggestion.Queue
			}
			command, _, err := s.gate().Alter(Asker{Person: who}, who, job, change)
			changed := reload(dump(s.state))
			command.At = s.now
			must(0, changed.Apply(must(command, err)).Failure())
			mustStart(changed, job.ID.Seq, suggestion)
			s.seen["suggestion"]++
		}
	}
}

// checkAllEnds lets the cluster run dry. Only a job that could not start on it alone may be left.
func (s *site) checkAllEnds() {
	for len(s.jobs(model.Active))+s.state.Reservations.Len() > 0 {
		if s.pass(3600); s.now > 1.01e12 {
			s.Fatalf("%s never end", dumpOf(s.jobs(model.Active)))
		}
	}
	s.checkNothingWaitsInVain()
	if left := s.reserved(); len(left) > 0 {
		s.Fatalf("places are kept on an idle cluster: %s", dumpOf(left))
	}
}
