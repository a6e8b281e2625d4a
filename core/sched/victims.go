package sched

import (
	"cmp"
	"maps"
	"slices"

	"purser/core/model"
	"purser/core/state"
)

// searchBudget bounds the search for a smaller set of victims. It is roughly the number of nodes and jobs looked at.
const searchBudget = 200_000

// victimSet maps jobs to the method by which each is to be preempted.
type victimSet map[model.JobID]model.Preemption

// victimSearch chooses the jobs to preempt for one waiting job.
type victimSearch struct {
	*cluster
	q *query
	// preemptible lists the possible victims, the most expendable first.
	preemptible []runningJob
}

// try returns where the job would run if the victims were preempted, or nil if it would not fit.
func (s *victimSearch) try(victims victimSet) []state.Placement {
	q := *s.q
	q.victims = victims
	placements, _ := s.fit(&q, nil)
	return placements
}

// choose returns the victims, or nil if preempting would not make enough room. It requeues or deletes a job that could
// be suspended only if suspending frees too little, and then only the jobs that it must.
func (s *victimSearch) choose() victimSet {
	preferred, thorough := s.methods()
	if victims := s.fewest(preferred); victims != nil || maps.Equal(preferred, thorough) {
		return victims
	}
	victims := s.fewest(thorough)
	for _, job := range s.preemptible {
		if victims[job.ID] == "" || preferred[job.ID] == thorough[job.ID] {
			continue
		}
		victims[job.ID] = preferred[job.ID]
		if s.try(victims) == nil {
			victims[job.ID] = thorough[job.ID]
		}
	}
	return victims
}

// methods returns two methods for each possible victim. The preferred one is the first in preempt_order that suits the
// job. The thorough one is the first that also frees all that the job has, or else the same.
func (s *victimSearch) methods() (preferred, thorough victimSet) {
	preferred = victimSet{}
	thorough = victimSet{}
	for _, job := range s.preemptible {
		for _, method := range slices.Backward(s.Policy.PreemptOrder) {
			if !s.suits(method, job) {
				continue
			}
			preferred[job.ID] = method
			if method != model.BySuspending || thorough[job.ID] == "" {
				thorough[job.ID] = method
			}
		}
	}
	return preferred, thorough
}

// suits reports whether a method may be used on a job.
func (s *victimSearch) suits(method model.Preemption, job runningJob) bool {
	if !method.AllowedFor(job.Spec) {
		return false
	}
	if method != model.BySuspending {
		return true
	}
	// A suspended job resumes as soon as its own cores are free, so it could come to share a node with another user.
	onSingleUserNode := func(part model.NodeResources) bool { return s.node(part.Node).sharing == model.SingleUser }
	keepsUsersApart := s.q.spec.Request.SingleUser || job.Spec.Request.SingleUser ||
		slices.ContainsFunc(job.NodeResources, onSingleUserNode)
	if keepsUsersApart && job.Spec.Owner != s.q.spec.Owner {
		return false
	}
	// Being suspended for the other job's whole walltime must not push it into an advance reservation or into dedicated
	// time.
	end := s.releaseTime(job.Job, s.State.Ledger.Allocation(job.Run()).Status, false)
	return s.q.End-s.Now <= s.slack(job.Job, end) && !s.delayCrossesDedicatedTime(job.Job, end, s.q.spec.Walltime())
}

// slack returns how long a job that is due to end at some time can be suspended before it would run into an advance
// reservation on its nodes.
func (c *cluster) slack(job *model.Job, end model.Time) model.Time {
	later := &query{spec: job.Spec, step: 1, Window: model.Window{Start: end, End: forever}}
	first := forever
	for _, part := range job.NodeResources {
		n := c.node(part.Node)
		if n == nil {
			continue
		}
		for other := range n.futureClaims(later.Window) {
			if other.reservation != nil && other.Start >= end && later.competesWith(other) {
				first = min(first, other.Start)
			}
		}
	}
	if first == forever {
		return forever
	}
	return first - end
}

// fewest returns a small subset of allowed that makes enough room, or nil if there is none. It finds a good one
// greedily, and then tries all smaller subsets, by size, for as long as the budget lasts.
func (s *victimSearch) fewest(allowed victimSet) victimSet {
	if len(allowed) == 0 || s.try(allowed) == nil {
		return nil
	}
	best := s.greedy(allowed)
	jobs := slices.DeleteFunc(slices.Clone(s.preemptible), func(job runningJob) bool { return allowed[job.ID] == "" })
	budget := searchBudget / (len(s.nodes) + len(jobs))
	// extend looks for count more victims in jobs[from:] that make enough room, and adds them to victims.
	var extend func(victims victimSet, from, count int) bool
	extend = func(victims victimSet, from, count int) bool {
		if count == 0 {
			budget--
			return s.try(victims) != nil
		}
		for i := from; i <= len(jobs)-count && budget > 0; i++ {
			id := jobs[i].ID
			victims[id] = allowed[id]
			if extend(victims, i+1, count-1) {
				return true
			}
			delete(victims, id)
		}
		return false
	}
	for size := 1; size < len(best); size++ {
		victims := victimSet{}
		if extend(victims, 0, size) {
			return victims
		}
	}
	return best
}

// greedy clears the nodes that cost the fewest victims, and then spares every job that it can. Preempting all of
// allowed must make enough room.
func (s *victimSearch) greedy(allowed victimSet) victimSet {
	jobsOn, cost := s.nodeCosts(allowed)
	q := *s.q
	q.victims = allowed
	victims := victimSet{}
	for _, p := range s.place(&q, func(a, b offer) int { return cmp.Compare(cost[a.Name], cost[b.Name]) }) {
		for _, id := range jobsOn[p.Node] {
			victims[id] = allowed[id]
		}
	}
	// A pool may be short of what jobs on other nodes hold. Add more jobs, in batches of doubling size.
	from := 0
	for size := 1; s.try(victims) == nil; size *= 2 {
		for _, job := range s.preemptible[from:min(from+size, len(s.preemptible))] {
			if allowed[job.ID] != "" {
				victims[job.ID] = allowed[job.ID]
			}
		}
		from += size
	}
	for _, job := range slices.Backward(s.preemptible) {
		method := victims[job.ID]
		if method == "" {
			continue
		}
		delete(victims, job.ID)
		if s.try(victims) == nil {
			victims[job.ID] = method
		}
	}
	return victims
}

// nodeCosts returns the allowed victims on each node, and what it costs to make room there for one piece of the job.
// The cost rises with the number of victims. Among equal numbers, it is lower if the last victim is more expendable.
func (s *victimSearch) nodeCosts(allowed victimSet) (jobsOn map[string][]model.JobID, cost map[string]int) {
	jobsOn = map[string][]model.JobID{}
	index := map[model.JobID]int{}
	for i, job := range s.preemptible {
		if allowed[job.ID] == "" {
			continue
		}
		index[job.ID] = i
		for _, part := range job.NodeResources {
			jobsOn[part.Node] = append(jobsOn[part.Node], job.ID)
		}
	}
	cost = map[string]int{}
	for name, jobs := range jobsOn {
		q := *s.q
		q.victims = victimSet{}
		for _, id := range jobs {
			if o := s.node(name).offer(&q); !o.takesAny(&q.spec.Request) {
				cost[name] = (len(q.victims)+1)*len(s.preemptible) + index[id]
				q.victims[id] = allowed[id]
			}
		}
	}
	return jobsOn, cost
}
