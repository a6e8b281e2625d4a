package sched

import (
	"cmp"
	"container/heap"
	"maps"
	"slices"

	"purser/core/config"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

const (
	// maxCommands bounds one plan, so that one log entry stays small.
	maxCommands = 1024
	// maxScopes bounds the queues that keep places on the same nodes, because each place makes the next cost more.
	maxScopes = 100
	// reviewSeconds is how often the order is looked at again while it depends on the time.
	reviewSeconds = 10
)

// pass is one walk along the line.
type pass struct {
	*pools
	plan     Plan
	line     line
	clusters map[clusterKey]*cluster
	// lasting, if it is set, keeps the whole cluster in each view from one pass to the next.
	lasting map[view]*cluster
	tree    *shareTree
	use     *targetUse
	// joined is the shapes in the line, and dormant those of them that cannot start until the cluster changes.
	joined  []string
	dormant map[string]bool
	// earlier has the prospects of the last pass, if they still hold.
	earlier, prospects map[string]prospect

	// footprints has, by form, the least that a job counts for in a limit.
	footprints map[string]model.Tally

	// fronts has, by owner, the first job of each shape that has joined. The rest are in resumed, if that is set.
	fronts  map[string][]*model.Job
	resumed *lineup
	owners  map[string]*owner
	// hasTiers is true if any owner orders their jobs with qsub -p.
	hasTiers bool
	// reranked counts the entries that fell back in the line.
	reranked int
	// longestWaits has, by the priority of a queue, when the longest wait began.
	longestWaits map[int64]model.Time

	// rankedAt is the time for which priorities are worked out.
	rankedAt model.Time
	turn     int
	// bookings has every start and promise, and promised counts the latter for each backfill scope.
	bookings map[model.JobID]booking
	promised map[string]int
	// passedOver is the entries that neither started nor got a promise, and turns is when that happened to each lane.
	passedOver []*entry
	turns      map[string]int
	running    []runner
	evicted    eviction

	// trial, if set, takes the place of the job with its id, and the pass ends once it has been considered.
	trial *model.Job
	// ranks, if it is not nil, gathers the rank of each turn's job.
	ranks []rank
}

func newPass(in Inputs) *pass {
	p := &pass{pools: &pools{Inputs: &in, tracks: map[state.Scope]*track{}},
		plan: Plan{Promises: Promises{}}, turn: 1, rankedAt: in.Now,
		clusters: map[clusterKey]*cluster{}, prospects: map[string]prospect{}, bookings: map[model.JobID]booking{},
		promised: map[string]int{}, turns: map[string]int{}, evicted: eviction{}, dormant: map[string]bool{},
		footprints: map[string]model.Tally{}, owners: map[string]*owner{}, longestWaits: map[int64]model.Time{}}
	p.pools.footprint = p.footprint
	return p
}

// view is a way to look at the nodes.
type view int

const (
	asItIs view = iota
	// whenIdle has no jobs and no reservations. whenWhole also has every node up.
	whenIdle
	whenWhole
)

type clusterKey struct {
	within *model.Reservation
	view   view
}

func (p *pass) cluster(queue string, v view) *cluster {
	key := clusterKey{p.State.ReservationOf(queue), v}
	if p.clusters[key] == nil {
		shared := p.pools
		if v == whenWhole {
			in := *p.Inputs
			in.Presence = Presence{}
			shared = &pools{Inputs: &in, tracks: map[state.Scope]*track{}}
		}
		c := &cluster{within: key.within, bare: v != asItIs}
		if key.within == nil && p.lasting != nil {
			c = cmp.Or(p.lasting[v], c)
			p.lasting[v] = c
		}
		p.clusters[key] = c.renew(shared)
	}
	return p.clusters[key]
}

// run makes the pass over the jobs of some shapes.
func (p *pass) run(shapes []string) {
	firsts := make([]*model.Job, 0, len(shapes))
	for _, shape := range shapes {
		if first := p.State.FirstOfShape(shape); first != nil {
			firsts = append(firsts, first)
		}
	}
	p.joinShapes(firsts)
	if p.trial != nil && p.State.Queues.Get(p.trial.Spec.Queue).Started {
		p.join(p.trial)
	}
	p.walkLine(func() {})
}

// isScheduled tells whether the jobs of a queue are in the line.
func (in *Inputs) isScheduled(name string) bool {
	queue := in.State.Queues.Get(name)
	return in.State.Server.Scheduling && queue.Started && !queue.Route
}

// joinShapes takes the first job of each shape.
func (p *pass) joinShapes(firsts []*model.Job) {
	p.setFronts(slices.Values(firsts))
	for _, first := range firsts {
		if !p.isScheduled(first.Spec.Queue) {
			continue
		}
		p.joined = append(p.joined, first.Spec.Shape)
		for job := range p.lanes(first) {
			p.join(job)
		}
	}
}

// walkLine lets feed add to the line before each turn.
func (p *pass) walkLine(feed func()) {
	for feed(); len(p.line) > 0; feed() {
		if len(p.plan.Commands) >= maxCommands {
			// The rest have lost nothing, and are considered as soon as these have started.
			for id, promise := range p.Promises {
				if _, considered := p.bookings[id]; !considered {
					p.plan.Promises[id] = promise
				}
			}
			return
		}
		if p.isAbandoned() {
			return
		}
		e := heap.Pop(&p.line).(*entry)
		if p.rerank(e) {
			p.push(e)
			continue
		}
		if p.ranks != nil {
			p.ranks = append(p.ranks, e.rank)
		}
		if p.consider(e) && e.job == p.trial {
			return
		}
		p.turn++
	}
	p.plan.Whole = true
	p.reprieve()
}

// consider is false if it only sent the entry further back.
func (p *pass) consider(e *entry) (decided bool) {
	c, promise := p.cluster(e.job.Spec.Queue, asItIs), p.promise(e)
	q := c.query(e.id(), e.job.Spec, p.turn)
	// No limit takes away a place that is kept, lest the party's own backfill should delay the job.
	_, over := p.overSoft(q)
	kept := promise.start != 0
	if over && !e.OverSoft && !kept {
		e.OverSoft = true
		p.push(e)
		return false
	}
	q.booksOnly = promise.preempting
	if q.spec.Request.Total().Cores <= c.idleCores {
		if placements, _ := c.fit(q, promise.placements); placements != nil {
			p.bookings[q.job] = c.book(q, placements)
			p.plan.Commands = append(p.plan.Commands, state.Command{Start: c.start(q, placements)})
			p.serve(q.spec.Owner)
			p.advance(e)
			return true
		}
	}
	if p.prospect(q.spec) != hopeful {
		p.dormant[q.spec.Shape] = true
		return true
	}
	p.review(e.job)
	if limited := p.limited(c, q); !limited && (!over || e.preempting) && p.preempt(c, q, e) || (kept || !limited) && p.keepPlace(c, q, e) {
		p.advance(e)
		return true
	}
	p.passedOver, p.turns[p.lane(e.job)] = append(p.passedOver, e), p.turn
	if wastedVictims(e.job) && !e.lone {
		// The jobs behind it in its lane may still preempt.
		e.lone = true
		p.join(p.nextInLane(e.job))
	}
	return true
}

func (c *cluster) start(q *query, placements []state.Placement) *state.Start {
	start := &state.Start{Job: q.job, Placements: slices.Clone(placements), Alone: true, Forced: q.forced}
	for i, p := range placements {
		start.Placements[i].Alone = c.node(p.Node).sharing == model.SingleJob
		start.Alone = start.Alone && start.Placements[i].Alone
	}
	return start
}

// limited jobs wait for their own party, and keep nothing from others meanwhile.
func (p *pass) limited(c *cluster, q *query) (limited bool) {
	c.checkLimits(q, p.footprint(q.spec), func(o obstacle) { limited = limited || o.kind == model.AtLimit })
	return limited
}

// keepPlace promises a job its earliest start, if it is near enough to the front.
func (p *pass) keepPlace(c *cluster, q *query, e *entry) bool {
	depth := p.Policy.BackfillDepth
	if e.Starving || p.Policy.StrictOrdering {
		depth = max(depth, 1)
	}
	scope := p.backfillScope(q.spec.Queue)
	if p.promised[scope] >= depth || e.OverSoft {
		return false
	}
	hasOwnNodes := c.within != nil || c.tied[q.spec.Queue]
	if p.promised[scope] == 0 && len(p.promised) >= maxScopes && !hasOwnNodes {
		return false
	}
	later, placements := c.earliest(q, p.promise(e))
	if later == nil {
		return false
	}
	p.promised[scope]++
	if !known(later.Start) {
		later.assumedStart = c.assumedStart(later, placements)
		// That start recedes as the time passes, and longer jobs then fit before it.
		p.reviewAt(p.Now.Plus(reviewSeconds))
	}
	p.keep(c, c.book(later, placements))
	return true
}

// backfillScope is equal for the queues that share their kept places. A reservation's queue has its own.
func (in *Inputs) backfillScope(queue string) string {
	if in.Policy.BackfillScope == config.WholeCluster && in.State.ReservationOf(queue) == nil {
		return ""
	}
	return queue
}

func (p *pass) keep(c *cluster, b booking) {
	if p.bookings[b.job], p.plan.Promises[b.job] = b, b; p.Policy.StrictOrdering {
		c.leader = &b
	}
}

// review notes when a waiting job may rise.
func (p *pass) review(job *model.Job) {
	if w := &p.Policy.Weights; w.FollowTime() || w.FollowTargets() {
		p.reviewAt(p.Now.Plus(reviewSeconds))
	}
	p.reviewAt(p.starvesAt(job))
}

func (p *pass) reviewAt(at model.Time) {
	if at > p.Now && (p.plan.Review == 0 || at < p.plan.Review) {
		p.plan.Review = at
	}
}

// reprieve lets preempted jobs resume once the job that they made way for has started, or will not.
func (p *pass) reprieve() {
	for job := range p.State.Yielding() {
		if !slices.ContainsFunc(slices.Collect(maps.Values(p.plan.Promises)), func(b booking) bool { return b.preempting && b.job.Seq == job.Pause.For.Seq }) {
			p.plan.Commands = append(p.plan.Commands, state.Command{Reprieve: &state.Reprieve{Run: job.Run()}})
		}
	}
}

// prospect is whether a job could start once others have ended.
type prospect int

const (
	hopeful prospect = iota
	needsNodesBack
	hopeless
)

// beyondLimit finds a hard limit that a job passes by itself.
func (p *pass) beyondLimit(spec *model.Spec) (state.Quota, bool) {
	for _, quota := range p.quotas(spec, false) {
		if quota.Exceeded(model.Tally{}, p.footprint(spec)) {
			return quota, true
		}
	}
	return state.Quota{}, false
}

func (p *pass) prospect(spec *model.Spec) prospect {
	if _, beyond := p.beyondLimit(spec); beyond {
		return hopeless
	}
	outlook, judged := p.prospects[spec.Form]
	if !judged {
		outlook, judged = p.earlier[spec.Form]
	}
	if !judged && p.cluster(spec.Queue, whenIdle).impossible(spec) != nil {
		if outlook = needsNodesBack; p.cluster(spec.Queue, whenWhole).impossible(spec) != nil {
			outlook = hopeless
		}
	}
	p.prospects[spec.Form] = outlook
	return outlook
}

// impossible answers for a bare cluster, and only when it is certain. Greedy packing of unlike chunks proves nothing.
func (c *cluster) impossible(spec *model.Spec) *obstacle {
	q, request := c.query(model.JobID{}, spec, 1), &spec.Request
	var first *obstacle
	note := func(o obstacle) {
		if first == nil {
			first = &o
		}
	}
	c.checkPools(q, requested(spec), note)
	if first != nil {
		return first
	}
	if placements := c.place(q, nil); placements != nil {
		if c.affordable(q, placements) == nil {
			c.checkPlaced(q, placements, note)
		}
		return first
	}
	if request.Arrangement != resource.Free || len(request.Chunks) == 1 || c.shortChunk(q) != nil || c.shortTotal(q) != "" {
		return &obstacle{kind: model.NoRoom, words: func() string { return c.describeShortage(q) }}
	}
	return nil
}
