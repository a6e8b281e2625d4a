// Package sched decides which jobs start where, and explains why the others do
// not. It has no clock and does no I/O, and its plan is only a proposal.
package sched

import (
	"slices"

	"purser/core/config"
	"purser/core/model"
	"purser/core/state"
)

// Inputs is all that a decision depends on.
type Inputs struct {
	State  *state.State
	Policy *config.Scheduler
	Presence
	Now model.Time
	// Promises are those of the last plan. They may be nil.
	Promises Promises
	// Advice is nil for a site whose hooks have no say in scheduling.
	Advice *Advice
	// trialCounsel takes the place of what Advice has for its job.
	trialCounsel *Counsel
}

// Presence is what the head has heard from the nodes.
type Presence struct {
	Up func(node string) bool
	// Suspect nodes have just failed to start a job, and are tried last. It may be nil.
	Suspect func(node string) bool
	// Telemetry is asked only under [scheduler.availability].
	Telemetry func(node string) *model.Telemetry
	// Revision rises when a node comes up or goes down.
	Revision uint64
}

// Promises are the places that a plan keeps for waiting jobs. The next plan
// stays with each unless it finds an earlier one, so that they do not unsettle each other.
type Promises map[model.JobID]booking

// Plan is what should be done now.
type Plan struct {
	Commands []state.Command
	Promises Promises
	// Review is when the passing of time alone may change the plan, or zero.
	Review model.Time
}

// Scheduler remembers only which jobs need not be tried again. A new one gives the same plans.
type Scheduler struct {
	basis     basis
	prospects map[string]prospect
	degraded  []string
	// awake is the shapes, up to seen, that could start. The others cost nothing until the basis changes.
	awake []string
	seen  state.Mark
}

// basis is all that a prospect depends on.
type basis struct {
	state.Revisions
	presence uint64
	policy   *config.Scheduler
}

// Plan goes through the jobs in priority order. Each starts, preempts, is promised a place or is passed over.
func (sc *Scheduler) Plan(in Inputs) Plan {
	p := newPass(in)
	now := basis{in.State.Revisions, in.Revision, in.Policy}
	if now != sc.basis {
		*sc = Scheduler{basis: now, degraded: in.degraded()}
	}
	if move := in.relocation(sc.degraded); move != nil {
		return Plan{Commands: []state.Command{{Relocate: move}}, Promises: in.Promises}
	}
	shapes, seen := in.State.ShapesSince(sc.seen)
	shapes = append(shapes, sc.awake...)
	slices.Sort(shapes)
	p.earlier = sc.prospects
	p.run(slices.Compact(shapes))
	sc.prospects, sc.seen, sc.awake = p.prospects, seen, slices.DeleteFunc(p.joined, func(shape string) bool { return p.dormant[shape] })
	return p.plan
}
