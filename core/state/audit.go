package state

import (
	"fmt"
	"iter"
	"reflect"
	"slices"

	"purser/core/ledger"
	"purser/core/model"
)

// Audit recomputes everything that is derived, compares the jobs with the
// ledger, and describes each difference.
func (s *State) Audit() []string {
	findings := s.Ledger.Audit()
	report := func(format string, args ...any) { findings = append(findings, fmt.Sprintf(format, args...)) }

	fresh := newIndexes()
	for job := range s.Jobs.Values() {
		fresh.recount(nil, job)
		fresh.index(job)
		if problem := s.auditJob(job); problem != "" {
			report("job %s %s", job.ID, problem)
		}
	}
	for a := range s.Ledger.Allocations() {
		job := s.Jobs.Get(a.Run.Job)
		if holds := job != nil && job.Run() == a.Run && (job.Phase == model.Active || job.Phase == model.Closing); holds == (a.Status == ledger.Fenced) {
			report("run %s is %s in the ledger, which its job does not bear out", a.Run, a.Status)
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
	if !sameKeys(s.ready.All(), fresh.ready.All()) || !sameKeys(s.timers.All(), fresh.timers.All()) || !sameKeys(s.dependents.All(), fresh.dependents.All()) ||
		!sameKeys(s.resuming.All(), fresh.resuming.All()) || !sameKeys(s.yielding.All(), fresh.yielding.All()) || !sameKeys(s.headcounts.All(), fresh.headcounts.All()) ||
		!sameFronts(s.arrivals, fresh.arrivals) {
		report("an index differs from the jobs")
	}
	return append(findings, s.auditUse(fresh)...)
}

func (s *State) auditUse(fresh indexes) (findings []string) {
	for scope, count := range s.headcounts.All() {
		if !count.equal(fresh.headcount(scope.Scope)) {
			findings = append(findings, fmt.Sprintf("the limits of %s have lost count of %s", scope.Owner(), scope.Party))
		}
	}
	slices.Sort(findings)
	cores := map[model.Consumer]int64{}
	for job := range s.Jobs.Values() {
		cores[job.Spec.Consumer()] += chargedCores(job)
	}
	for meter := range s.Meters.Values() {
		if meter.Cores != cores[meter.Consumer] {
			findings = append(findings, fmt.Sprintf("%s is charged for %d cores, and runs on %d", meter.User, meter.Cores, cores[meter.Consumer]))
		}
	}
	return findings
}

func sameKeys[K comparable, V any](a, b iter.Seq2[K, V]) bool {
	keys := func(entries iter.Seq2[K, V]) (keys []K) {
		for key := range entries {
			keys = append(keys, key)
		}
		return keys
	}
	return slices.Equal(keys(a), keys(b))
}

func sameFronts(a, b arrivals) bool {
	return slices.EqualFunc(slices.Collect(a.fronts.Values()), slices.Collect(b.fronts.Values()), func(a, b front) bool { return reflect.DeepEqual(a.job, b.job) })
}

func (s *State) auditJob(job *model.Job) string {
	if job.Array != nil {
		var members model.Array
		for member := range s.Members(job.ID.Seq) {
			tally(&members, member, 1)
		}
		a := job.Array
		if a.Live != members.Live || a.Running != members.Running || a.Pending.Len()+a.Live+a.Progress.Succeeded+a.Progress.Failed != a.Members.Len() {
			return "has lost count of its members"
		}
		if (a.HeldMembers != members.HeldMembers || a.MembersUnder != members.MembersUnder) && !s.followsFormat2() {
			return "has lost count of its held members"
		}
	}
	if job.Phase != model.Active && job.Phase != model.Closing {
		return ""
	}
	allocation, request := s.Ledger.Allocation(job.Run()), job.Spec.Request
	if allocation == nil || allocation.Status.Live() != (job.Phase == model.Active) ||
		(allocation.Status == ledger.Active) != (job.State() == model.Running) {
		return "has no allocation to match its state"
	}
	granted := allocation.Tokens
	for _, share := range allocation.Shares {
		granted = granted.Plus(share.Amounts, 1)
	}
	if request.AllCores {
		granted.Cores = min(granted.Cores, request.Total().Cores)
	}
	if n := int64(len(allocation.Shares)); !granted.Equal(request.Total()) || n < request.FewestNodes() || n > request.MostNodes() {
		return "holds something other than what it asked for"
	}
	return ""
}
