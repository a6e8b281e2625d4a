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
	// Abandoned, if set, tells an explanation that nobody waits for it any more. What it then gives is worthless.
	Abandoned func() bool
	// trialCounsel takes the place of what Advice has for its job.
	trialCounsel *Counsel
}

func (in *Inputs) isAbandoned() bool { return in.Abandoned != nil && in.Abandoned() }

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
	// Whole is true if every job has been considered.
	Whole bool
}

// Scheduler remembers only what need not be worked out again. A new one gives the same plans, except that a long line keeps its order for some seconds,
// and a large tree of shares its ranking for one.
type Scheduler struct {
	basis      basis
	prospects  map[string]prospect
	footprints map[string]model.Tally
	degraded   []string
	// nextMove is when reservations may next try to move away from jobs with no walltime.
	nextMove model.Time
	// awake is the shapes, up to seen, that could start. The others cost nothing until the basis changes.
	awake []string
	seen  state.Mark
	// clusters outlive all but a change of policy, and a clock that goes back from last.
	clusters map[view]*cluster
	last     model.Time
	// These may be nil.
	lineup *lineup
	tree   *shareTree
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
	if p.lasting = sc.clusters; now.policy != sc.basis.policy || in.Now < sc.last {
		p.lasting, sc.lineup = map[view]*cluster{}, nil
	}
	if now != sc.basis {
		*sc = Scheduler{basis: now, degraded: in.degraded(), footprints: p.footprints}
	}
	sc.clusters, sc.last = p.lasting, in.Now
	overstayed, nextLook := in.overstayed()
	if move := sc.relocation(&in, overstayed); move != nil {
		return Plan{Commands: []state.Command{{Relocate: move}}, Promises: in.Promises}
	}
	p.earlier, p.footprints = sc.prospects, sc.footprints
	if l := sc.lineup; l == nil || in.Now >= l.until || in.Advice != nil || !p.resume(l) {
		sc.runWhole(p)
	}
	// A cluster that this pass did not look at must not keep an old state alive.
	for _, c := range sc.clusters {
		c.pools = nil
	}
	p.reviewAt(nextLook)
	return p.plan
}

func (sc *Scheduler) relocation(in *Inputs, overstayed []string) *state.Relocate {
	if len(overstayed) == 0 || in.Now < sc.nextMove {
		return in.relocation(sc.degraded)
	}
	sc.nextMove = in.Now.Plus(moveSeconds)
	return in.relocation(slices.Concat(sc.degraded, overstayed))
}

func (sc *Scheduler) runWhole(p *pass) {
	for _, c := range sc.clusters {
		c.misses = nil
	}
	shapes, seen := p.State.ShapesSince(sc.seen)
	shapes = append(shapes, sc.awake...)
	slices.Sort(shapes)
	p.tree = sc.tree.keptFor(p.Inputs)
	p.run(slices.Compact(shapes))
	sc.lineup, sc.tree = p.lineUp(), p.tree
	sc.prospects, sc.seen, sc.awake = p.prospects, seen, slices.DeleteFunc(p.joined, func(shape string) bool { return p.dormant[shape] })
}
