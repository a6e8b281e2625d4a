package sched

import (
	"cmp"
	"hash/crc32"
	"iter"
	"maps"
	"slices"

	"purser/core/model"
	"purser/core/state"
)

// This file decides from when a job's wait counts. Three rules keep users from passing each other:
//
//   - A job stands behind its owner's jobs that have a higher qsub -p, and never moves ahead of its own place.
//   - A backlog, such as an array, waits anew after each of its owner's turns. It would otherwise outgrow fair share.
//   - A user who has used nothing counts as having waited as long as anyone.
//
// The first applies while weights.job is zero, and the others while fair share has a weight.

const (
	// manyJobs is how many jobs a user may have waiting before they count as a backlog.
	manyJobs = 16
	// newcomerUse is the core-milliseconds below which a user has used nothing.
	newcomerUse = 1000
	// recentSeconds is how long a turn counts as recent.
	recentSeconds = 60
)

// seniority is how a job's waiting counts in the line.
type seniority struct {
	// place orders the jobs of equal priority.
	place model.Place
	// since is the time from which the wait factor counts.
	since model.Time
}

// owner is what a pass knows of one user.
type owner struct {
	// tiers has one for each value of qsub -p among the user's jobs, lowest first. It is nil if all have the same.
	tiers []tier
	// backlog is the place at which the user's backlog begins, or nil.
	backlog *model.Place
	// lastTurn is the place that the backlog took when one of the user's jobs last started or ended.
	lastTurn model.Place
	// pinned is true if lastTurn stays as the lineup has it.
	pinned   bool
	newcomer bool
	// served is set once this pass has started one of the user's jobs. It is behind every job that waits.
	served *model.Place
}

// tier has the last place of a user's jobs with at least some qsub -p.
type tier struct {
	priority int
	last     model.Place
}

func (in *Inputs) takesTurns() bool { return in.Policy.Weights.FairShare > 0 }

func (in *Inputs) ordersOwnJobs() bool { return in.Policy.Weights.Job == 0 }

func laterPlace(a, b model.Place) model.Place {
	if a.Compare(b) < 0 {
		return b
	}
	return a
}

// ownPlace takes a job that has never been in the line to join it now.
func (in *Inputs) ownPlace(job *model.Job) model.Place {
	return model.Place{Since: cmp.Or(job.Place.Since, in.Now), Seq: job.Place.Seq}
}

// seniority is a job's before the pass has started anything.
func (p *pass) seniority(job *model.Job) seniority {
	place := p.placeOf(job)
	if p.takesTurns() && p.owner(job.Spec.Owner).newcomer {
		return seniority{place, min(place.Since, p.longestWait(job.Spec.Queue))}
	}
	return seniority{place, place.Since}
}

// currentSeniority takes account of what the pass has started so far.
func (p *pass) currentSeniority(job *model.Job) seniority {
	if !p.takesTurns() || p.owner(job.Spec.Owner).served == nil {
		return p.seniority(job)
	}
	o, place := p.owner(job.Spec.Owner), p.placeOf(job)
	if o.inBacklog(place) {
		place = laterPlace(place, *o.served)
	}
	return seniority{place, place.Since}
}

// serve notes that a user has had a turn.
func (p *pass) serve(user string) {
	if !p.takesTurns() {
		return
	}
	o := p.owner(user)
	o.served = &model.Place{Since: p.Now, Seq: p.State.NextJob + int64(p.turn)}
	if o.pinned {
		o.served = &o.lastTurn
	}
}

func (o *owner) inBacklog(place model.Place) bool {
	return o.backlog != nil && place.Compare(*o.backlog) >= 0
}

func (p *pass) placeOf(job *model.Job) model.Place {
	place := p.ownPlace(job)
	if !p.takesTurns() && !p.ordersOwnJobs() {
		return place
	}
	o := p.owner(job.Spec.Owner)
	higher, _ := slices.BinarySearchFunc(o.tiers, job.Spec.Priority+1, func(t tier, priority int) int {
		return cmp.Compare(t.priority, priority)
	})
	if higher < len(o.tiers) {
		place = laterPlace(place, o.tiers[higher].last)
	}
	if o.inBacklog(place) {
		place = laterPlace(place, o.lastTurn)
	}
	return place
}

func (p *pass) owner(user string) *owner {
	if o := p.owners[user]; o != nil {
		return o
	}
	o, fronts := &owner{}, p.frontsOf(user)
	if p.ordersOwnJobs() {
		o.tiers = p.tiersOf(fronts)
		p.hasTiers = p.hasTiers || o.tiers != nil
	}
	if p.takesTurns() {
		o.backlog = p.backlogOf(user, fronts)
		o.lastTurn.Since, o.newcomer = p.useOf(user)
		// A number of the user's own keeps this place apart from those of jobs, and of other users.
		o.lastTurn.Seq = -1 - int64(crc32.ChecksumIEEE([]byte(user)))
	}
	if p.resumed != nil {
		if turn, isRecent := p.resumed.recentTurns[user]; isRecent {
			o.lastTurn, o.pinned = turn, true
		}
	}
	p.owners[user] = o
	return o
}

// recentTurns has the last turn of each user with a backlog who has just had one. A lineup keeps those as they are,
// because a further turn would move all of the user's waiters, and cost them only a point or so.
func (p *pass) recentTurns() map[string]model.Place {
	turns := map[string]model.Place{}
	for user, o := range p.owners {
		turn := model.Or(o.lastTurn, o.served)
		if o.backlog != nil && turn.Since >= p.Now.Plus(-recentSeconds) {
			turns[user] = turn
		}
	}
	return turns
}

func (p *pass) useOf(user string) (lastTurn model.Time, newcomer bool) {
	used, running := 0.0, false
	for consumer, meter := range p.State.Meters.From(model.Consumer{User: user}) {
		if consumer.User != user {
			break
		}
		lastTurn = max(lastTurn, meter.At)
		used += p.State.Reading(meter, p.Now)
		running = running || meter.Cores > 0
	}
	return lastTurn, !running && used < newcomerUse
}

// hopefulOf leaves out the shapes that cannot start until the cluster changes, which most passes do not see.
func (p *pass) hopefulOf(fronts []*model.Job) iter.Seq[*model.Job] {
	return func(yield func(*model.Job) bool) {
		for _, first := range fronts {
			if p.prospect(first.Spec) == hopeful && !yield(first) {
				return
			}
		}
	}
}

func (p *pass) tiersOf(fronts []*model.Job) []tier {
	differs := func(job *model.Job) bool { return job.Spec.Priority != fronts[0].Spec.Priority }
	if !slices.ContainsFunc(fronts, differs) {
		return nil
	}
	lasts := map[int]model.Place{}
	for first := range p.hopefulOf(fronts) {
		last := laterPlace(p.ownPlace(first), p.State.LastPlace(first.Spec.Shape))
		lasts[first.Spec.Priority] = laterPlace(lasts[first.Spec.Priority], last)
	}
	var tiers []tier
	for _, priority := range slices.Sorted(maps.Keys(lasts)) {
		tiers = append(tiers, tier{priority, lasts[priority]})
	}
	for i := len(tiers) - 2; i >= 0; i-- {
		tiers[i].last = laterPlace(tiers[i].last, tiers[i+1].last)
	}
	return tiers
}

// backlogOf finds a user's first array or, among many jobs, the first that has others like it.
// A job ahead of that keeps its age, so that its owner's own backfill cannot starve it.
func (p *pass) backlogOf(user string, fronts []*model.Job) (backlog *model.Place) {
	waiting := state.Quota{
		Limit: model.Limit{Census: model.PendingJobs},
		Scope: state.Scope{Party: model.Party{Kind: model.ByUser, Name: user}},
	}
	hasMany := p.State.Used(waiting).Jobs > manyJobs
	if hasMany && len(fronts) > manyJobs {
		shapes := 0
		for range p.hopefulOf(fronts) {
			shapes++
			if shapes > manyJobs {
				return &model.Place{}
			}
		}
	}
	for _, first := range fronts {
		place := p.ownPlace(first)
		if backlog != nil && backlog.Compare(place) < 0 {
			continue
		}
		isBulk := first.Array != nil || hasMany && p.State.NextOfShape(first) != nil
		if isBulk && p.prospect(first.Spec) == hopeful {
			backlog = &place
		}
	}
	return backlog
}

// longestWait is when the longest wait began, among the jobs whose queues have the same priority as this one.
func (p *pass) longestWait(queue string) model.Time {
	priority := p.queuePriority(queue)
	if since, known := p.longestWaits[priority]; known {
		return since
	}
	since := p.Now
	for _, user := range p.users() {
		for _, first := range p.frontsOf(user) {
			if first.Place.Since >= since || p.queuePriority(first.Spec.Queue) != priority {
				continue
			}
			if began := p.placeOf(first).Since; began < since && p.prospect(first.Spec) == hopeful {
				since = began
			}
		}
	}
	p.longestWaits[priority] = since
	return since
}

func (in *Inputs) queuePriority(queue string) int64 {
	return model.Or(0, in.State.Queues.Get(queue).Priority)
}

// setFronts sorts the first jobs of the shapes in the line by their owners.
func (p *pass) setFronts(firsts iter.Seq[*model.Job]) {
	p.fronts = map[string][]*model.Job{}
	for first := range firsts {
		if p.isScheduled(first.Spec.Queue) {
			p.fronts[first.Spec.Owner] = append(p.fronts[first.Spec.Owner], first)
		}
	}
	if p.trial != nil {
		p.fronts[p.trial.Spec.Owner] = append(p.fronts[p.trial.Spec.Owner], p.trial)
	}
}

// frontsOf lists the first job of each shape that a user has in the line.
func (p *pass) frontsOf(user string) []*model.Job {
	if p.fronts == nil {
		p.setFronts(p.State.Shapes())
	}
	if p.resumed == nil {
		return p.fronts[user]
	}
	return p.resumed.appendFronts(slices.Clip(p.fronts[user]), user)
}

// users lists, in no order, all who may have a job in the line.
func (p *pass) users() []string {
	users := slices.Collect(maps.Keys(p.fronts))
	if p.resumed == nil {
		return users
	}
	for user := range p.resumed.byOwner {
		if p.fronts[user] == nil {
			users = append(users, user)
		}
	}
	return users
}
