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

// This file decides from when a job's wait counts. Usually that is from when it became eligible to run. Three rules
// change it, so that one user cannot get ahead of the others:
//
//   - qsub -p orders only a user's own jobs. A job moves back behind its owner's jobs that have a higher value, and no
//     job moves forward.
//   - A backlog, such as an array, begins its wait again after each of its owner's turns. A user has a turn whenever
//     one of their jobs starts or ends. The backlog's wait would otherwise come to outweigh fair share.
//   - A newcomer, who has used nothing, counts as having waited as long as anyone.
//
// The first rule applies while weights.job is zero, and the others while fair share has a weight.

const (
	// backlogJobs is how many jobs a user may have waiting before they count as a backlog.
	backlogJobs = 16
	// newcomerUsage is the core-milliseconds below which a user counts as having used nothing.
	newcomerUsage = 1000
	// recentTurnSeconds is how long a turn counts as recent.
	recentTurnSeconds = 60
)

// seniority is how a job's wait counts in the priority order.
type seniority struct {
	// position orders the jobs of equal priority.
	position model.QueuePosition
	// waitingSince is the time from which the wait factor counts.
	waitingSince model.Time
	// countsFrom is the result of waitCountsFrom.
	countsFrom model.Time
}

// owner is what a pass knows about one user.
type owner struct {
	// tiers has one entry for each value of qsub -p among the user's jobs, lowest first. It is nil if all are equal.
	tiers []tier
	// backlogStart is the position from which the user's jobs count as a backlog, or nil.
	backlogStart *model.QueuePosition
	// lastTurn is the position to which the backlog moved when one of the user's jobs last started or ended.
	lastTurn model.QueuePosition
	// pinned is true if lastTurn comes from the order cache, and must not change.
	pinned   bool
	newcomer bool
	// turnInPass is set once this pass has started one of the user's jobs. It is behind every job that waits.
	turnInPass *model.QueuePosition
}

// tier has the last position of any of a user's jobs whose qsub -p is at least priority.
type tier struct {
	priority int
	last     model.QueuePosition
}

func (in *Inputs) usersTakeTurns() bool { return in.Policy.Weights.FairShare > 0 }

func (in *Inputs) usersOrderOwnJobs() bool { return in.Policy.Weights.Job == 0 }

func laterPosition(a, b model.QueuePosition) model.QueuePosition {
	if a.Compare(b) < 0 {
		return b
	}
	return a
}

// ownPosition returns a job's position before any rule applies. A job that has never been eligible counts from now.
func (in *Inputs) ownPosition(job *model.Job) model.QueuePosition {
	return model.QueuePosition{Since: cmp.Or(job.Position.Since, in.Now), Seq: job.Position.Seq}
}

// adjustedPosition returns a job's position after the rules for qsub -p and for backlogs.
func (p *pass) adjustedPosition(job *model.Job) model.QueuePosition {
	position := p.ownPosition(job)
	if !p.usersTakeTurns() && !p.usersOrderOwnJobs() {
		return position
	}
	o := p.owner(job.Spec.Owner)
	higher, _ := slices.BinarySearchFunc(o.tiers, job.Spec.Priority+1, func(t tier, priority int) int {
		return cmp.Compare(t.priority, priority)
	})
	if higher < len(o.tiers) {
		position = laterPosition(position, o.tiers[higher].last)
	}
	if o.inBacklog(position) {
		position = laterPosition(position, o.lastTurn)
	}
	return position
}

// seniority returns a job's seniority as it is before the pass has started anything.
func (p *pass) seniority(job *model.Job) seniority { return p.firstSeniority(job, nextToStart(job)) }

// firstSeniority is seniority for one job or array member.
func (p *pass) firstSeniority(job *model.Job, id model.JobID) seniority {
	s := newSeniority(p.adjustedPosition(job), p.waitCountsFrom(job, id))
	if p.usersTakeTurns() && p.owner(job.Spec.Owner).newcomer {
		s.waitingSince = min(s.waitingSince, p.longestWait(job.Spec.Queue))
	}
	return s
}

func newSeniority(position model.QueuePosition, countsFrom model.Time) seniority {
	return seniority{position, max(position.Since, countsFrom), countsFrom}
}

// waitCountsFrom returns the time before which the limits let none of a job's wait count. It is usually zero.
func (in *Inputs) waitCountsFrom(job *model.Job, id model.JobID) model.Time {
	return max(in.idleSince(job.Spec, id), in.eligibleSince(job))
}

// limitsAffectWaits reports whether waitCountsFrom can be other than zero.
func (in *Inputs) limitsAffectWaits() bool {
	return in.usesEligibleTime() || in.hasSchedulerLimit(isIdleLimit)
}

// currentSeniority returns a job's seniority after the starts that the pass has made so far.
func (p *pass) currentSeniority(job *model.Job, id model.JobID) seniority {
	if !p.usersTakeTurns() || p.owner(job.Spec.Owner).turnInPass == nil {
		return p.firstSeniority(job, id)
	}
	o := p.owner(job.Spec.Owner)
	position := p.adjustedPosition(job)
	if o.inBacklog(position) {
		position = laterPosition(position, *o.turnInPass)
	}
	return newSeniority(position, p.waitCountsFrom(job, id))
}

// recordTurn notes that the pass has started one of a user's jobs.
func (p *pass) recordTurn(user string) {
	if !p.usersTakeTurns() {
		return
	}
	o := p.owner(user)
	o.turnInPass = &model.QueuePosition{Since: p.Now, Seq: p.State.NextJob + int64(p.step)}
	if o.pinned {
		o.turnInPass = &o.lastTurn
	}
}

func (o *owner) inBacklog(position model.QueuePosition) bool {
	return o.backlogStart != nil && position.Compare(*o.backlogStart) >= 0
}

// owner returns what the pass knows about a user, and works it out on the first call.
func (p *pass) owner(user string) *owner {
	if o := p.owners[user]; o != nil {
		return o
	}
	o := &owner{}
	heads := p.headsOf(user)
	if p.usersOrderOwnJobs() {
		o.tiers = p.tiersOf(heads)
		p.hasTiers = p.hasTiers || o.tiers != nil
	}
	if p.usersTakeTurns() {
		o.backlogStart = p.backlogStart(user, heads)
		o.lastTurn.Since, o.newcomer = p.readMeters(user)
		// A negative hash of the name keeps this position apart from those of jobs, and of other users.
		o.lastTurn.Seq = -1 - int64(crc32.ChecksumIEEE([]byte(user)))
	}
	if p.orderCache != nil {
		if turn, isRecent := p.orderCache.recentTurns[user]; isRecent {
			o.lastTurn = turn
			o.pinned = true
		}
	}
	p.owners[user] = o
	return o
}

// recentTurns returns the last turn of each user with a backlog who has just had one. The order cache pins those,
// because a further turn would move all of the user's cached jobs, and change their priority by only a point or so.
func (p *pass) recentTurns() map[string]model.QueuePosition {
	turns := map[string]model.QueuePosition{}
	for user, o := range p.owners {
		turn := model.WithDefault(o.lastTurn, o.turnInPass)
		if o.backlogStart != nil && turn.Since >= p.Now.Plus(-recentTurnSeconds) {
			turns[user] = turn
		}
	}
	return turns
}

// readMeters returns the time of a user's last turn, which is when one of their fair share meters last changed, and
// whether they are a newcomer.
func (p *pass) readMeters(user string) (lastTurn model.Time, newcomer bool) {
	used := 0.0
	running := false
	for key, meter := range p.State.Meters.From(model.FairShareKey{User: user}) {
		if key.User != user {
			break
		}
		lastTurn = max(lastTurn, meter.At)
		used += p.State.MeterAt(meter, p.Now)
		running = running || meter.Cores > 0
	}
	return lastTurn, !running && used < newcomerUsage
}

// onlyFeasible iterates over the jobs that are feasible. Most passes do not see the others, so those must not count.
func (p *pass) onlyFeasible(jobs []*model.Job) iter.Seq[*model.Job] {
	return func(yield func(*model.Job) bool) {
		for _, job := range jobs {
			if p.feasibility(job.Spec) == feasible && !yield(job) {
				return
			}
		}
	}
}

// tiersOf returns the value for owner.tiers, given the first job of each of the user's shapes.
func (p *pass) tiersOf(heads []*model.Job) []tier {
	differs := func(job *model.Job) bool { return job.Spec.Priority != heads[0].Spec.Priority }
	if !slices.ContainsFunc(heads, differs) {
		return nil
	}
	lastByPriority := map[int]model.QueuePosition{}
	for head := range p.onlyFeasible(heads) {
		last := laterPosition(p.ownPosition(head), p.State.LastPosition(head.Spec.Shape))
		lastByPriority[head.Spec.Priority] = laterPosition(lastByPriority[head.Spec.Priority], last)
	}
	var tiers []tier
	for _, priority := range slices.Sorted(maps.Keys(lastByPriority)) {
		tiers = append(tiers, tier{priority, lastByPriority[priority]})
	}
	for i := len(tiers) - 2; i >= 0; i-- {
		tiers[i].last = laterPosition(tiers[i].last, tiers[i+1].last)
	}
	return tiers
}

// backlogStart returns the position of a user's first array or, if they have many jobs waiting, of the first job that
// has others of its shape. A job ahead of that keeps its age, so that its owner's own backfill cannot starve it. If the
// user has many different shapes, all their jobs are a backlog.
func (p *pass) backlogStart(user string, heads []*model.Job) (start *model.QueuePosition) {
	waiting := state.Quota{
		Limit: model.Limit{AppliesTo: model.PendingJobs},
		Scope: state.Scope{Entity: model.Entity{Kind: model.ByUser, Name: user}},
	}
	hasMany := p.State.Used(waiting).Jobs > backlogJobs
	if hasMany && len(heads) > backlogJobs {
		shapes := 0
		for range p.onlyFeasible(heads) {
			shapes++
			if shapes > backlogJobs {
				return &model.QueuePosition{}
			}
		}
	}
	for _, head := range heads {
		position := p.ownPosition(head)
		if start != nil && start.Compare(position) < 0 {
			continue
		}
		isBulk := head.Array != nil || hasMany && p.State.NextOfShape(head) != nil
		if isBulk && p.feasibility(head.Spec) == feasible {
			start = &position
		}
	}
	return start
}

// longestWait returns when the longest wait began, among the jobs whose queues have the same priority as this one.
func (p *pass) longestWait(queue string) model.Time {
	priority := p.queuePriority(queue)
	if since, cached := p.longestWaits[priority]; cached {
		return since
	}
	since := p.Now
	for _, user := range p.users() {
		for _, head := range p.headsOf(user) {
			if head.Position.Since >= since || p.queuePriority(head.Spec.Queue) != priority {
				continue
			}
			began := max(p.adjustedPosition(head).Since, p.waitCountsFrom(head, nextToStart(head)))
			if began < since && p.feasibility(head.Spec) == feasible {
				since = began
			}
		}
	}
	p.longestWaits[priority] = since
	return since
}

// indexHeads fills headsByOwner from the first job of each shape.
func (p *pass) indexHeads(heads iter.Seq[*model.Job]) {
	p.headsByOwner = map[string][]*model.Job{}
	add := func(job *model.Job) { p.headsByOwner[job.Spec.Owner] = append(p.headsByOwner[job.Spec.Owner], job) }
	for head := range heads {
		if p.isScheduled(head.Spec.Queue) {
			add(head)
		}
	}
	if p.trial != nil {
		add(p.trial)
	}
}

// headsOf lists the first job of each of a user's shapes that take part in the pass.
func (p *pass) headsOf(user string) []*model.Job {
	if p.headsByOwner == nil {
		p.indexHeads(p.State.Shapes())
	}
	if p.orderCache == nil {
		return p.headsByOwner[user]
	}
	return p.orderCache.appendHeads(slices.Clip(p.headsByOwner[user]), user)
}

// users lists, in no order, all who may have a job in the pass.
func (p *pass) users() []string {
	users := slices.Collect(maps.Keys(p.headsByOwner))
	if p.orderCache == nil {
		return users
	}
	for user := range p.orderCache.byOwner {
		if p.headsByOwner[user] == nil {
			users = append(users, user)
		}
	}
	return users
}
