package sched

import (
	"iter"
	"slices"

	"purser/core/config"
	"purser/core/model"
	"purser/core/state"
)

// Inputs is everything that a scheduling decision depends on.
type Inputs struct {
	State  *state.State
	Policy *config.Scheduler
	Liveness
	Now model.Time
	// Planned holds the backfill reservations of the previous plan. It may be nil.
	Planned PlannedStarts
	// HookResults is nil if the site has no scheduling hooks.
	HookResults *HookResults
	// Abandoned, if set, reports that nobody is waiting for the answer any more. An Explainer then stops early, and
	// its results must be discarded.
	Abandoned func() bool
	// trialHookResult replaces the entry of HookResults for the job that was given to NewTrialExplainer.
	trialHookResult *HookResult
	// ignoreSoftWalltime expects every job to run for its whole walltime.
	ignoreSoftWalltime bool
	// noSchedulerLimits is true if the site is known to have none. It spares a look-up for each job.
	noSchedulerLimits bool
}

func (in *Inputs) isAbandoned() bool { return in.Abandoned != nil && in.Abandoned() }

// soon returns the instant after now. Every job that is already ending is assumed to be gone by then.
func (in *Inputs) soon() model.Time { return in.Now + 1 }

// Liveness is what the head has heard from the nodes.
type Liveness struct {
	// Up reports whether a node is connected. If it is nil, every node counts as up and online.
	Up func(node string) bool
	// Suspect reports whether a node has just failed to start a job. Such nodes are tried last. It may be nil.
	Suspect func(node string) bool
	// HungHomes has, for some nodes, the users whose homes do not answer there.
	HungHomes map[string][]string
	// Telemetry returns a node's latest measurements. It is called only if [scheduler.availability] asks for them.
	Telemetry func(node string) *model.Telemetry
	// Revision rises when a node comes up or goes down, and when HungHomes changes.
	Revision uint64
}

// PlannedStarts holds a plan's backfill reservations by job. The next pass keeps a job on the same nodes unless it
// finds an earlier start, so that the reservations do not keep displacing each other.
type PlannedStarts map[model.JobID]plannedStart

// All iterates, in no order, over the planned starts whose time is known.
func (p PlannedStarts) All() iter.Seq2[model.JobID, model.Time] {
	return func(yield func(model.JobID, model.Time) bool) {
		for id, planned := range p {
			if isKnown(planned.start) && !yield(id, planned.start) {
				return
			}
		}
	}
}

// Plan is the result of one pass.
type Plan struct {
	// Commands should be applied now, in order.
	Commands []state.Command
	// Planned should be given to the next pass, in Inputs.Planned.
	Planned PlannedStarts
	// Recheck is when the passing of time alone may change the plan. It is zero if that cannot happen.
	Recheck model.Time
	// Complete is true if the pass considered every job.
	Complete bool
}

// Scheduler makes plans. Its zero value is ready to use.
//
// Its fields are only caches. A new Scheduler gives the same plans, except that the order of a long queue is cached
// for some seconds, and a large fair share tree for one.
type Scheduler struct {
	// key tells when the caches are stale.
	key cacheKey
	// feasibility and footprints are indexed by request shape.
	feasibility map[string]feasibility
	footprints  map[string]model.JobTotals
	// degraded lists the advance reservations that have lost nodes.
	degraded []string
	// nextMove is when advance reservations may next try to move away from jobs with no walltime.
	nextMove model.Time
	// feasibleShapes lists the shapes, of those that had appeared by seen, that could start. The other shapes cost
	// nothing until the key changes.
	feasibleShapes []string
	seen           state.ShapeCursor
	// clusters are kept when only the nodes change, unless the clock goes back from lastPass.
	clusters map[view]*cluster
	lastPass model.Time
	// orderCache and shareTree may be nil.
	orderCache *orderCache
	shareTree  *shareTree
}

// cacheKey identifies everything that a job's feasibility depends on.
type cacheKey struct {
	state.Revisions
	liveness uint64
	policy   *config.Scheduler
}

// Plan goes through the waiting jobs in priority order. Each one starts, preempts others, gets a backfill reservation
// or is skipped. If an advance reservation should move to other nodes, the plan has only that command.
func (s *Scheduler) Plan(in Inputs) Plan {
	p := newPass(in)
	key := cacheKey{in.State.Revisions, in.Revision, in.Policy}
	p.cachedClusters = s.clusters
	// The end of a job that has a soft_walltime depends on the advance reservations, which count as settings.
	if key.policy != s.key.policy || key.Settings != s.key.Settings || in.Now < s.lastPass {
		p.cachedClusters = map[view]*cluster{}
		s.orderCache = nil
	}
	if key != s.key {
		*s = Scheduler{key: key, degraded: in.degradedReservations(), footprints: p.footprints}
	}
	s.clusters = p.cachedClusters
	s.lastPass = in.Now

	overrun, recheck := in.overrunReservations()
	if move := s.nextReservationMove(&in, overrun); move != nil {
		return Plan{Commands: []state.Command{{Op: move}}, Planned: in.Planned}
	}

	p.previousFeasibility = s.feasibility
	p.footprints = s.footprints
	mayUseCache := s.orderCache != nil && in.Now < s.orderCache.expires && in.HookResults == nil
	if !mayUseCache || !p.runFromCache(s.orderCache) {
		s.runFullPass(p)
	}
	// A cached cluster must not keep an old state from being collected.
	for _, c := range s.clusters {
		c.pools = nil
	}
	p.recheckAt(recheck)
	// A job that outlasts its soft_walltime does not end when it was expected to, so no commit wakes the scheduler
	// then.
	// It therefore plans again at each planned start.
	for _, planned := range p.plan.Planned {
		if isKnown(planned.start) && planned.start > in.soon() {
			p.recheckAt(planned.start)
		}
	}
	return p.plan
}

// nextReservationMove returns a command that moves one advance reservation to better nodes, or nil. Degraded
// reservations are tried in every pass, and overrun ones every moveIntervalSeconds.
func (s *Scheduler) nextReservationMove(in *Inputs, overrun []string) *state.MoveReservation {
	if len(overrun) == 0 || in.Now < s.nextMove {
		return in.findReservationMove(s.degraded)
	}
	s.nextMove = in.Now.Plus(moveIntervalSeconds)
	return in.findReservationMove(slices.Concat(s.degraded, overrun))
}

// runFullPass ranks every shape that is new or feasible, runs the pass, and refills the caches from it.
func (s *Scheduler) runFullPass(p *pass) {
	for _, c := range s.clusters {
		c.failed = nil
	}
	shapes, seen := p.State.ShapesSince(s.seen)
	shapes = append(shapes, s.feasibleShapes...)
	slices.Sort(shapes)
	if s.shareTree.isReusable(p.Inputs) {
		p.shareTree = s.shareTree
	}
	p.run(slices.Compact(shapes))

	s.orderCache = p.newOrderCache()
	s.shareTree = p.shareTree
	s.feasibility = p.feasibilities
	s.seen = seen
	s.feasibleShapes = slices.DeleteFunc(p.shapes, func(shape string) bool { return p.infeasibleShapes[shape] })
}
