package sched

import (
	"cmp"

	"purser/core/config"
	"purser/core/model"
)

// level says who may preempt whom: only a higher one a lower. It is zero for all while preemption is off.
func (in *Inputs) level(spec *model.Spec) int64 {
	if len(in.Policy.PreemptOrder) == 0 {
		return 0
	}
	queue, marks := model.Or(model.Queue{}, in.State.Queues.Get(spec.Queue)), in.Policy.MarksOf(spec)
	switch {
	case !in.Policy.PreemptMarked && queue.Priority != nil && *queue.Priority >= in.Policy.PreemptQueuePrio:
		return 1 + *queue.Priority - in.Policy.PreemptQueuePrio
	case marks.Express:
		return 1
	case marks.Preemptible && !in.Policy.PreemptMarked:
		return -1
	}
	return 0
}

// factors is the terms of a job's priority. The jobs of one shape differ only in how long they have waited, and in what hooks say.
func (p *pass) factors(job *model.Job, age seniority) [19]model.Factor {
	spec, policy, w := job.Spec, p.Policy, &p.Policy.Weights
	secondsSince := func(t model.Time) float64 { return float64(max(p.rankedAt-t, 0)) / 1000 }
	expansion, fairShare := 1.0, 0.0
	if walltime := spec.Walltime(); walltime > 0 {
		expansion += secondsSince(age.place.Since) / float64(walltime)
	}
	if w.FairShare != 0 {
		fairShare = p.shares().factor(spec.Consumer())
	}
	var short shortfalls
	if w.FollowTargets() {
		short = p.targets().shortfalls(spec.Consumer())
	}
	total, hook := spec.Request.Total(), model.Factor{Name: "hook"}
	counsel := p.counsel(job.ID)
	if counsel != nil {
		hook.Weight, hook.Value = 1, counsel.Bonus
	}
	factors := [...]model.Factor{
		{Name: "queue", Weight: w.Queue, Value: float64(p.queuePriority(spec.Queue))},
		{Name: "job", Weight: w.Job, Value: float64(spec.Priority)},
		{Name: "wait", Weight: w.Wait, Value: secondsSince(age.since) / 60},
		{Name: "expansion", Weight: w.Expansion, Value: expansion},
		{Name: "size", Weight: w.Size, Value: float64(total.Cores)},
		{Name: "nodes", Weight: w.Nodes, Value: float64(spec.Request.MostNodes())},
		{Name: "mem", Weight: w.Mem, Value: float64(total.Mem) / (1 << 20)},
		{Name: "walltime", Weight: w.Walltime, Value: float64(spec.Walltime())},
		{Name: "user", Weight: w.User, Value: config.MemberOf(policy.Users, spec.Owner).Priority},
		{Name: "group", Weight: w.Group, Value: config.MemberOf(policy.Groups, spec.Group).Priority},
		{Name: "account", Weight: w.Account, Value: config.MemberOf(policy.Accounts, spec.Account).Priority},
		{Name: "qos", Weight: w.QoS, Value: policy.QoS[spec.QoS()].Priority},
		{Name: "fair_share", Weight: w.FairShare, Value: fairShare},
		{Name: "user_target", Weight: w.UserTarget, Value: short[userTarget]},
		{Name: "group_target", Weight: w.GroupTarget, Value: short[groupTarget]},
		{Name: "account_target", Weight: w.AccountTarget, Value: short[accountTarget]},
		{Name: "qos_target", Weight: w.QoSTarget, Value: short[qosTarget]},
		{Name: "queue_target", Weight: w.QueueTarget, Value: short[queueTarget]},
		hook,
	}
	if counsel != nil && counsel.Absolute {
		others := factors[:len(factors)-1]
		factors[len(others)].Value -= points(others)
	}
	return factors
}

func points(factors []model.Factor) (total float64) {
	for i := range factors {
		total += factors[i].Points()
	}
	return total
}

// starvesAt is zero for a job that never will.
func (in *Inputs) starvesAt(job *model.Job) model.Time {
	if !in.Policy.HelpStarvingJobs || job.Place.Since == 0 {
		return 0
	}
	return job.Place.Since.Plus(int64(in.Policy.MaxStarve))
}

// rank is where a job stands in the line.
type rank struct {
	model.Priority
	preempting bool
	seniority
	// ownOrder and submitted settle the order of one user's jobs that have the same place.
	ownOrder  int
	submitted model.Place
	id        model.JobID
}

// rank is a job's before the pass has started anything.
func (p *pass) rank(job *model.Job) rank { return p.rankWith(job, p.seniority(job)) }

// rankWith leaves soft limits to the pass, in which they change.
func (p *pass) rankWith(job *model.Job, age seniority) rank {
	r := rank{seniority: age, submitted: p.ownPlace(job), id: job.ID}
	if p.ordersOwnJobs() {
		r.ownOrder = job.Spec.Priority
	}
	at := p.starvesAt(job)
	r.Starving = at != 0 && at <= p.Now
	if r.Starving {
		r.place = r.submitted
	}
	// As in Maui, a mark gives no place in the line.
	if !p.Policy.PreemptMarked {
		r.Level = p.level(job.Spec)
	}
	if counsel := p.counsel(job.ID); counsel != nil && counsel.Absolute {
		r.Total = counsel.Bonus
	} else {
		factors := p.factors(job, age)
		r.Total = points(factors[:])
	}
	return r
}

func (r *rank) compare(other *rank) int {
	if order := cmp.Or(model.TrueFirst(r.preempting, other.preempting), r.Compare(&other.Priority)); order != 0 {
		return order
	}
	if order := r.place.Compare(other.place); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(other.ownOrder, r.ownOrder), r.submitted.Compare(other.submitted), r.id.Compare(other.id))
}
