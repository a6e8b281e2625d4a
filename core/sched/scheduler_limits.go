package sched

import (
	"slices"

	"purser/core/model"
	"purser/core/state"
)

// schedulerLimits lists some of the entries of Policy.SchedulerLimits that apply to a job.
func (in *Inputs) schedulerLimits(spec *model.Spec, wanted func(model.Limit) bool) []state.Quota {
	if in.noSchedulerLimits {
		return nil
	}
	return append(in.schedulerLimitsIn(spec.Queue, spec, wanted), in.schedulerLimitsIn("", spec, wanted)...)
}

// schedulerLimitsIn is schedulerLimits for one queue, or for the server if the name is empty.
func (in *Inputs) schedulerLimitsIn(queue string, spec *model.Spec, wanted func(model.Limit) bool) []state.Quota {
	var quotas []state.Quota
	for limit := range in.State.Policy(queue).SchedulerLimitsOn(spec) {
		if wanted(limit) {
			quotas = append(quotas, state.Quota{Limit: limit, Scope: state.Scope{Queue: queue, Entity: limit.Entity}})
		}
	}
	return quotas
}

// hasSchedulerLimit reports whether the server or any queue has such a limit.
func (in *Inputs) hasSchedulerLimit(wanted func(model.Limit) bool) bool {
	if in.noSchedulerLimits {
		return false
	}
	for queue := range in.State.Queues.Values() {
		if slices.ContainsFunc(queue.SchedulerLimits, wanted) {
			return true
		}
	}
	return slices.ContainsFunc(in.State.Server.SchedulerLimits, wanted)
}
