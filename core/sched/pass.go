package sched

import (
	"cmp"
	"container/heap"
	"slices"

	"purser/core/model"
	"purser/core/state"
)

const (
	// maxCommands bounds one plan, so that its log entry stays small.
	maxCommands = 1024
	// recheckSeconds is how often the jobs are ranked again while their order depends on the time.
	recheckSeconds = 10
)

// pass is one walk through the waiting jobs in priority order.
type pass struct {
	*pools
	plan Plan
	// candidates holds the next job of each class that the pass has yet to consider.
	candidates candidateHeap
	// step counts the candidates considered, starting from 1.
	step int

	// clusters are built when they are first needed.
	clusters map[clusterKey]*cluster
	// cachedClusters, if set, keeps the whole cluster in each view from one pass to the next.
	cachedClusters map[view]*cluster

	// shapes lists the shapes that took part. infeasibleShapes has those that cannot start until the cluster changes.
	shapes           []string
	infeasibleShapes map[string]bool
	// feasibilities is indexed by request shape. previousFeasibility is that of the last pass, if it is still valid.
	feasibilities, previousFeasibility map[string]feasibility
	// footprints caches the method footprint, by request shape.
	footprints map[string]model.JobTotals

	// rankedAt is the time for which priorities are computed.
	rankedAt model.Time
	// shareTree and targetUsage are built when they are first needed.
	shareTree   *shareTree
	targetUsage *targetUsage
	// headsByOwner has the first job of each shape that was ranked. If orderCache is set, the other shapes are there.
	headsByOwner map[string][]*model.Job
	orderCache   *orderCache
	owners       map[string]*owner
	// hasTiers is true if any user orders their own jobs with qsub -p.
	hasTiers bool
	// reranked counts the candidates that moved back because their owner had a turn.
	reranked int
	// longestWaits caches the method longestWait, by queue priority.
	longestWaits map[int64]model.Time

	// backfillCounts counts the backfill reservations in each backfill scope.
	backfillCounts map[string]int
	// skipped lists the candidates that got no start. skippedAt has the step at which that happened to each class.
	skipped   []*candidate
	skippedAt map[string]int
	// blockedAt has the step at which a limit on idle jobs blocked the rest of a class that had been skipped.
	blockedAt map[string]int
	// ineligibleShapes has the shapes whose waiting jobs gain no eligible time.
	ineligibleShapes map[string]bool
	// running caches the method runningJobs. victims has the jobs that the pass has decided to preempt.
	running []runningJob
	victims victimSet

	// trial, if set, replaces the job with the same id, and the pass stops once it has considered it. See
	// NewTrialExplainer.
	trial *model.Job
	// ranks, if it is not nil, collects the rank of each step's job.
	ranks []rank
}

func newPass(in Inputs) *pass {
	in.noSchedulerLimits = !in.hasSchedulerLimit(func(model.Limit) bool { return true })
	p := &pass{
		pools:            newPools(&in),
		plan:             Plan{Planned: PlannedStarts{}},
		step:             1,
		clusters:         map[clusterKey]*cluster{},
		infeasibleShapes: map[string]bool{},
		feasibilities:    map[string]feasibility{},
		footprints:       map[string]model.JobTotals{},
		rankedAt:         in.Now,
		owners:           map[string]*owner{},
		longestWaits:     map[int64]model.Time{},
		backfillCounts:   map[string]int{},
		skippedAt:        map[string]int{},
		blockedAt:        map[string]int{},
		ineligibleShapes: map[string]bool{},
		victims:          victimSet{},
	}
	p.starts = map[model.JobID]plannedStart{}
	p.footprintOf = p.footprint
	p.leastKeptBy = p.leastKept
	return p
}

// view selects what a cluster takes into account.
type view int

const (
	// currentView is the cluster as it is.
	currentView view = iota
	// idleView has no jobs and no advance reservations.
	idleView
	// idleAllUpView is idleView with every node up and online.
	idleAllUpView
)

// clusterKey identifies one of a pass's clusters.
type clusterKey struct {
	reservation *model.Reservation
	view        view
}

// cluster returns the nodes on which a queue's jobs run: those of its advance reservation if it has one, or else all.
func (p *pass) cluster(queue string, v view) *cluster {
	key := clusterKey{p.State.ReservationOf(queue), v}
	if c := p.clusters[key]; c != nil {
		return c
	}
	pools := p.pools
	if v == idleAllUpView {
		in := *p.Inputs
		in.Liveness = Liveness{}
		pools = newPools(&in)
	}
	c := &cluster{reservation: key.reservation, isIdleView: v != currentView}
	if key.reservation == nil && p.cachedClusters != nil {
		c = cmp.Or(p.cachedClusters[v], c)
		p.cachedClusters[v] = c
	}
	c.refresh(pools)
	p.clusters[key] = c
	return c
}

// run makes the pass over the jobs of the given shapes.
func (p *pass) run(shapes []string) {
	heads := make([]*model.Job, 0, len(shapes))
	for _, shape := range shapes {
		if head := p.State.FirstOfShape(shape); head != nil {
			heads = append(heads, head)
		}
	}
	p.addShapes(heads)
	if p.trial != nil && p.State.Queues.Get(p.trial.Spec.Queue).Started {
		p.addCandidate(p.trial)
	}
	p.considerAll(func() {})
}

// isScheduled reports whether a pass considers the jobs of a queue.
func (in *Inputs) isScheduled(name string) bool {
	queue := in.State.Queues.Get(name)
	return in.State.Server.Scheduling && queue.Started && !queue.Route
}

// addShapes adds a candidate for each class of some shapes, given the first job of each shape.
func (p *pass) addShapes(heads []*model.Job) {
	p.indexHeads(slices.Values(heads))
	for _, head := range heads {
		if !p.isScheduled(head.Spec.Queue) {
			continue
		}
		p.shapes = append(p.shapes, head.Spec.Shape)
		for job := range p.classHeads(head) {
			p.addCandidate(job)
		}
	}
}

// considerAll is the main loop. Before each step it calls refill, which may add candidates.
func (p *pass) considerAll(refill func()) {
	for refill(); len(p.candidates) > 0; refill() {
		if len(p.plan.Commands) >= maxCommands {
			p.carryOverReservations()
			return
		}
		if p.isAbandoned() {
			return
		}
		next := heap.Pop(&p.candidates).(*candidate)
		if p.rerank(next) {
			p.push(next)
			continue
		}
		if p.ranks != nil {
			p.ranks = append(p.ranks, next.rank)
		}
		if next.countOnly {
			p.count(next)
		} else if p.consider(next) && next.job == p.trial {
			return
		}
		p.step++
	}
	p.plan.Complete = true
	p.resumePreempted()
	p.updateIdleJobs()
	p.updateIneligibleShapes()
}

// carryOverReservations keeps the backfill reservations of the jobs that a full plan did not reach. The next pass,
// which follows as soon as this plan is applied, considers them.
func (p *pass) carryOverReservations() {
	for id, previous := range p.Planned {
		if _, considered := p.starts[id]; !considered {
			p.plan.Planned[id] = previous
		}
	}
}

// consider decides what happens to one job. It returns false if it only moved the job to the back of the order.
func (p *pass) consider(next *candidate) (decided bool) {
	c := p.cluster(next.job.Spec.Queue, currentView)
	previous := p.previousStart(next)
	q := c.newQuery(next.id(), next.job.Spec, p.step)

	// No limit takes away a backfill reservation. Otherwise the owner's own backfilled jobs could delay this one.
	hadReservation := previous.start != 0
	_, overSoft := p.exceededSoftLimit(q)
	runsLast := p.runsLast(q)
	if !next.OverSoft && (overSoft && !hadReservation || runsLast) {
		next.OverSoft = true
		p.push(next)
		return false
	}

	q.ignoreTelemetry = previous.preempting
	if p.tryStart(c, q, previous.placements) {
		p.advance(next)
		return true
	}
	if p.feasibility(q.spec) != feasible {
		p.infeasibleShapes[q.spec.Shape] = true
		return true
	}
	p.recheckPriority(next)
	p.recheckAt(p.nextGrantStart(q.spec))
	p.recheckAt(p.openingNow(q.spec).until)
	p.recheckLoads(q)
	if p.isIneligible(c, q) {
		p.ineligibleShapes[q.spec.Shape] = true
	}
	// A job that lacks credits, or is beyond a limit on idle jobs, keeps nothing from anyone else.
	if runsLast || p.isShortOfCredits(c, q) || p.isBeyondIdleLimit(q) {
		p.skip(next)
	} else {
		p.planLater(c, q, next, overSoft)
	}
	return true
}

// planLater lets a job that cannot start now preempt others, gives it a backfill reservation, or skips it.
func (p *pass) planLater(c *cluster, q *query, next *candidate, overSoft bool) {
	// A job at a hard limit waits for other jobs under that limit, and keeps nothing from anyone else meanwhile.
	// Nor does a job that waits for its queue's time.
	blocked := p.isAtHardLimit(c, q) || p.isQueueClosed(q.spec)
	mayPreempt := !blocked && (!overSoft || next.preempting) && !p.waitsForCalendar(q.spec)
	mayReserve := !blocked || p.previousStart(next).start != 0
	if mayPreempt && p.tryPreempt(c, q, next) || mayReserve && p.tryReserve(c, q, next) {
		p.countAsIdle(q)
		p.advance(next)
		return
	}
	p.skip(next)
	if !blocked && p.countAsIdle(q) {
		p.countRestOfClass(next)
	}
}

// tryStart starts a job if it fits now. It prefers the placements in hint, which may be nil.
func (p *pass) tryStart(c *cluster, q *query, hint []state.Placement) bool {
	if q.spec.Request.Total().Cores > c.idleCores {
		return false
	}
	placements, _ := c.fit(q, hint)
	if placements == nil {
		return false
	}
	p.starts[q.job] = c.recordStart(q, placements)
	p.plan.Commands = append(p.plan.Commands, state.Command{Op: c.startCommand(q, placements)})
	p.recordTurn(q.spec.Owner)
	return true
}

// skip leaves a job waiting, and with it the rest of its class.
func (p *pass) skip(next *candidate) {
	p.skipped = append(p.skipped, next)
	p.skippedAt[p.classOf(next.job)] = p.step
	if p.postponedAfterPreempting(next.job) && !next.ownJobOnly {
		// This job may not preempt, but the others of its class still may.
		next.ownJobOnly = true
		p.addCandidate(p.nextInClass(next.job))
	}
}

// startCommand returns the command that starts a job on the given nodes.
func (c *cluster) startCommand(q *query, placements []state.Placement) *state.Start {
	start := &state.Start{Job: q.job, Placements: slices.Clone(placements), SingleJob: true, Forced: q.forced}
	for i, placement := range placements {
		start.Placements[i].SingleJob = c.node(placement.Node).sharing == model.SingleJob
		start.SingleJob = start.SingleJob && start.Placements[i].SingleJob
	}
	return start
}

// isAtHardLimit reports whether a hard limit keeps a job from starting now, whatever the nodes have free.
func (p *pass) isAtHardLimit(c *cluster, q *query) bool {
	atLimit := false
	c.checkLimits(q, p.footprint(q.spec), func(o obstacle) { atLimit = atLimit || o.kind == model.AtLimit })
	return atLimit
}

// recheckPriority asks for another pass at the time when a waiting job may have risen in the order.
func (p *pass) recheckPriority(next *candidate) {
	weights := &p.Policy.Weights
	if weights.DependOnTime() || weights.DependOnTargets() {
		p.recheckAt(p.Now.Plus(recheckSeconds))
	}
	p.recheckAt(p.starvesAt(next.job, next.countsFrom))
}

// recheckAt asks for another pass no later than the given time. It ignores a time that is not in the future.
func (p *pass) recheckAt(at model.Time) {
	if at > p.Now && at != forever && (p.plan.Recheck == 0 || at < p.plan.Recheck) {
		p.plan.Recheck = at
	}
}
