package admit

import (
	"slices"

	"purser/core/model"
	"purser/core/sched"
)

// Warnings returns what to tell the user about a waiting job that has just been admitted. Besides the job's own
// warnings, it has one if the job can never start. That one is not stored, because the cluster may change.
func (a Admitter) Warnings(spec *model.Spec) []string {
	why := a.whyAdmittedInVain(spec)
	if why == "" {
		return spec.Warnings
	}
	const advice = "Change it with qalter, or delete it with qdel"
	return append(slices.Clip(spec.Warnings), model.CannotRunWarning+model.JoinSentences(why, advice))
}

// whyAdmittedInVain says why a job that admission has accepted can never start. It is empty if the job can.
func (a Admitter) whyAdmittedInVain(spec *model.Spec) string {
	queue := a.State.Queues.Get(spec.Queue)
	if queue.Route {
		return ""
	}
	for quota := range a.State.Quotas(spec) {
		if quota.AppliesTo != model.RunningJobs || quota.Soft || quota.Max.Name == "" {
			continue
		}
		if need := spec.PendingTotals(); quota.Exceeded(model.JobTotals{}, need) {
			return quota.DescribeExcess(quota.AmountIn(need))
		}
	}
	in := sched.Inputs{State: a.State, Policy: &a.Config.Scheduler, Now: a.Now}
	if why := sched.WhyNeverAllowed(in, spec); why != "" {
		return why
	}
	if a.mustFit(spec, queue) {
		return "" // checkRequest has already made the check below.
	}
	why, _ := a.neverFits(spec)
	return why
}
