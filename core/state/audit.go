package state

import (
	"fmt"
	"iter"
	"reflect"
	"slices"

	"purser/core/model"
	"purser/core/state/ledger"
)

// Audit recomputes all totals and indexes, compares the jobs with the ledger, and describes each difference. It
// returns nothing for a consistent state.
func (s *State) Audit() []string {
	findings := s.Ledger.Audit()
	report := func(format string, args ...any) { findings = append(findings, fmt.Sprintf(format, args...)) }

	fresh := newIndexes()
	for job := range s.Jobs.Values() {
		fresh.updateScopeUsage(nil, job)
		fresh.indexLoadedJob(job)
		if problem := s.auditJob(job); problem != "" {
			report("job %s %s", job.ID, problem)
		}
	}
	for a := range s.Ledger.Allocations() {
		job := s.Jobs.Get(a.Run.Job)
		hasJob := job != nil && job.Run() == a.Run &&
			(job.Phase == model.PhaseRunning || job.Phase == model.PhaseExiting)
		// An allocation has a job exactly if it is not fenced.
		if hasJob == (a.Status == ledger.Fenced) {
			report("run %s is %s in the ledger, which does not match its job's state", a.Run, a.Status)
		}
	}
	for name, counts := range s.counts.All() {
		if counts != fresh.counts.Get(name) {
			report("queue %s has the job counts %v, but its jobs add up to %v", name, counts, fresh.counts.Get(name))
		}
	}
	if s.total != fresh.total {
		report("the server has the job counts %v, but its jobs add up to %v", s.total, fresh.total)
	}
	if !s.sameIndexes(&fresh) {
		report("an internal index does not match the jobs")
	}
	return slices.Concat(findings, s.auditUsage(fresh), s.Budgets.Audit(), s.auditHolds())
}

// sameIndexes reports whether two sets of indexes list the same jobs, dependencies and scopes.
func (x *indexes) sameIndexes(other *indexes) bool {
	return sameKeys(x.ready.Keys(), other.ready.Keys()) &&
		sameKeys(x.timers.Keys(), other.timers.Keys()) &&
		sameKeys(x.dependents.Keys(), other.dependents.Keys()) &&
		sameKeys(x.resuming.Keys(), other.resuming.Keys()) &&
		sameKeys(x.preempted.Keys(), other.preempted.Keys()) &&
		sameKeys(x.scopeUsages.Keys(), other.scopeUsages.Keys()) &&
		sameFirstJobs(x.shapes, other.shapes)
}

// auditUsage checks the totals that limits count, and the cores that fair share charges for.
func (s *State) auditUsage(fresh indexes) (findings []string) {
	for scope, count := range s.scopeUsages.All() {
		if !count.equal(fresh.usageIn(scope.Scope)) {
			finding := fmt.Sprintf("the usage that the limits of %s count for %s does not match the jobs",
				scope.DisplayName(), scope.Entity)
			findings = append(findings, finding)
		}
	}
	slices.Sort(findings)
	loads := map[model.FairShareKey]load{}
	for job := range s.Jobs.Values() {
		key := job.Spec.FairShareKey()
		loads[key] = loads[key].plus(loadOf(job), 1)
	}
	for meter := range s.Meters.Values() {
		running := loads[meter.FairShareKey]
		if meter.Cores != running.cores {
			finding := fmt.Sprintf("fair share charges %s for %d cores, but that user's jobs have %d",
				meter.User, meter.Cores, running.cores)
			findings = append(findings, finding)
		}
		if meter.Surcharge != running.surcharge {
			findings = append(findings, "fair share charges "+meter.User+" another price than that user's jobs have")
		}
	}
	return findings
}

func sameKeys[K comparable](a, b iter.Seq[K]) bool {
	return slices.Equal(slices.Collect(a), slices.Collect(b))
}

// sameFirstJobs reports whether two indexes have the same first job for each shape.
func sameFirstJobs(a, b shapeIndex) bool {
	return slices.EqualFunc(
		slices.Collect(a.byName.Values()),
		slices.Collect(b.byName.Values()),
		func(a, b shapeEntry) bool { return reflect.DeepEqual(a.first, b.first) },
	)
}

// auditJob describes what is wrong with one job, or returns the empty string.
func (s *State) auditJob(job *model.Job) string {
	if job.Array != nil {
		var members model.Array
		for member := range s.Members(job.ID.Seq) {
			countMember(&members, member, 1)
		}
		a := job.Array
		if a.Live != members.Live || a.Running != members.Running ||
			a.Pending.Len()+a.Live+a.Progress.Succeeded+a.Progress.Failed != a.Members.Len() {
			return "has subjob counts that do not match its subjobs"
		}
		if (a.HeldMembers != members.HeldMembers || a.MembersUnder != members.MembersUnder) && !s.followsFormat2() {
			return "has a count of held subjobs that does not match its subjobs"
		}
	}
	if job.Phase != model.PhaseRunning && job.Phase != model.PhaseExiting {
		return ""
	}
	allocation := s.Ledger.Allocation(job.Run())
	request := job.Spec.Request
	if allocation == nil || allocation.Status.Live() != (job.Phase == model.PhaseRunning) ||
		(allocation.Status == ledger.Active) != (job.State() == model.Running) {
		return "has no allocation to match its state"
	}
	granted := allocation.ServerResources
	for _, part := range allocation.Nodes {
		granted = granted.Plus(part.Amounts, 1)
	}
	if request.AllCores {
		granted.Cores = min(granted.Cores, request.Total().Cores)
	}
	nodes := int64(len(allocation.Nodes))
	if !granted.Equal(request.Total()) || nodes < request.MinNodes() || nodes > request.MaxNodes() {
		return "has an allocation that does not match its request"
	}
	return ""
}
