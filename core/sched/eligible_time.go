package sched

import (
	"cmp"
	"maps"
	"slices"

	"purser/core/model"
	"purser/core/state"
)

// This file applies eligible_time_enable. A job's eligible time is its wait, less the time that it has spent at a limit
// of its own user, group, account, project or QoS. Each pass tells the state which shapes are at such a limit.

func (in *Inputs) usesEligibleTime() bool {
	return model.WithDefault(false, in.State.Server.EligibleTime)
}

// eligibleSince returns when a job's wait would have begun if all of it had been eligible time. It is zero if the site
// does not use eligible time.
func (in *Inputs) eligibleSince(job *model.Job) model.Time {
	if !in.usesEligibleTime() {
		return 0
	}
	return min(in.ownPosition(job).Since+model.Time(in.State.IneligibleMillis(job.ID, in.Now)), in.Now)
}

// eligibleSeconds returns a job's eligible time, or nil if the site does not use it.
func (in *Inputs) eligibleSeconds(job *model.Job) *int64 {
	if !in.usesEligibleTime() {
		return nil
	}
	// A hold by the owner is taken off the job's wait only when it ends.
	until := cmp.Or(job.OwnerDelay.Since, in.Now)
	return new(max(until.SecondsSince(in.eligibleSince(job)), 0))
}

// isIneligible reports whether a job that cannot start gains no eligible time. A limit on all jobs together is not the
// owner's doing, and does not count.
func (p *pass) isIneligible(c *cluster, q *query) bool {
	if !p.usesEligibleTime() {
		return false
	}
	quota, atLimit := p.exceededSoftLimit(q)
	atLimit = atLimit && quota.Entity.Kind != model.Overall
	c.checkLimits(q, p.footprint(q.spec), func(o obstacle) {
		atLimit = atLimit || o.kind == model.AtLimit && o.limited != model.Overall
	})
	return atLimit
}

// isAlwaysIneligible reports whether a shape's jobs gain no eligible time because each one alone exceeds a hard limit.
func (p *pass) isAlwaysIneligible(shape string) bool {
	if !p.usesEligibleTime() {
		return false
	}
	first := p.State.FirstOfShape(shape)
	if first == nil {
		return false
	}
	if quota, exceeded := p.limitExceededAlone(first.Spec); exceeded && quota.Entity.Kind != model.Overall {
		return true
	}
	o := p.loadExceededAlone(first.Spec)
	return o != nil && o.limited != model.Overall
}

// addAlwaysIneligibleShapes adds such shapes to those that the pass has found at a limit. Later passes leave out an
// infeasible shape, so it does not count as one until the state has recorded it.
func (p *pass) addAlwaysIneligibleShapes() {
	if !p.usesEligibleTime() {
		return
	}
	for shape := range p.infeasibleShapes {
		if p.State.IneligibleShapes.Get(shape).Since == 0 && p.isAlwaysIneligible(shape) {
			p.ineligibleShapes[shape] = true
			delete(p.infeasibleShapes, shape)
		}
	}
}

// updateIneligibleShapes adds the command that makes the state's ineligible shapes those of a complete pass. The shapes
// that the pass has left out, such as those of a stopped queue, stay as they are.
func (p *pass) updateIneligibleShapes() {
	p.addAlwaysIneligibleShapes()
	if len(p.ineligibleShapes)+p.State.IneligibleShapes.Len() == 0 {
		return
	}
	var change state.SetIneligible
	for _, shape := range slices.Sorted(maps.Keys(p.ineligibleShapes)) {
		if p.State.IneligibleShapes.Get(shape).Since == 0 && len(change.Add) < maxCommands {
			change.Add = append(change.Add, shape)
		}
	}
	for shape, recorded := range p.State.IneligibleShapes.All() {
		if recorded.Since == 0 || p.ineligibleShapes[shape] || len(change.Remove) == maxCommands {
			continue
		}
		if first := p.State.FirstOfShape(shape); first != nil && !p.isPaused(first.ID) && !p.isAlwaysIneligible(shape) {
			change.Remove = append(change.Remove, shape)
		}
	}
	if len(change.Add)+len(change.Remove) > 0 {
		p.plan.Commands = append(p.plan.Commands, state.Command{Op: &change})
	}
}
