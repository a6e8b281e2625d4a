package sched

import (
	"cmp"

	"purser/core/config"
	"purser/core/model"
)

// rank is all that decides where a job stands in the priority order.
type rank struct {
	model.Priority
	// preempting is true if the job waits for its victims to stop.
	preempting bool
	seniority
	// ownOrder (qsub -p) and submitted break ties between one user's jobs that have the same position.
	ownOrder  int
	submitted model.QueuePosition
	id        model.JobID
}

// compare is negative if r comes before other.
func (r *rank) compare(other *rank) int {
	if order := cmp.Or(model.TrueFirst(r.preempting, other.preempting), r.Compare(&other.Priority)); order != 0 {
		return order
	}
	if order := r.position.Compare(other.position); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(other.ownOrder, r.ownOrder), r.submitted.Compare(other.submitted), r.id.Compare(other.id))
}

// rank returns a job's rank as it is before the pass has started anything.
func (p *pass) rank(job *model.Job) rank { return p.rankWith(job, p.seniority(job)) }

// rankWith returns a job's rank for some seniority. It leaves OverSoft unset, because that changes during the pass.
func (p *pass) rankWith(job *model.Job, s seniority) rank {
	r := rank{seniority: s, submitted: p.ownPosition(job), id: job.ID}
	if p.usersOrderOwnJobs() {
		r.ownOrder = job.Spec.Priority
	}
	r.Starving = p.isStarving(job, s.countsFrom)
	if r.Starving {
		r.position = r.submitted
		r.position.Since = max(r.position.Since, s.countsFrom)
	}
	// As in Maui, being marked as a preemptor does not move a job forward.
	if !p.Policy.PreemptMarked {
		r.Level = p.preemptionLevel(job.Spec)
	}
	if result := p.hookResult(job.ID); result != nil && result.Absolute {
		r.Total = result.Bonus
	} else {
		factors := p.factors(job, s)
		r.Total = cappedSum(p.Policy.Caps, factors[:])
	}
	return r
}

// Priorities returns a function that gives a job's priority before any hook has changed it.
func Priorities(in Inputs) func(*model.Job) float64 {
	in.HookResults = nil
	p := newPass(in)
	return func(job *model.Job) float64 { return p.rank(job).Total }
}

// factors returns the terms whose weighted sum is a job's priority. The jobs of one shape differ only in how long they
// have waited, and in what the hooks say.
func (p *pass) factors(job *model.Job, s seniority) [19]model.Factor {
	spec := job.Spec
	policy := p.Policy
	w := &policy.Weights
	secondsSince := func(t model.Time) float64 { return float64(max(p.rankedAt-t, 0)) / 1000 }
	expansion := 1.0
	if walltime := spec.Walltime(); walltime > 0 {
		expansion += secondsSince(max(s.position.Since, s.countsFrom)) / float64(walltime)
	}
	fairShare := 0.0
	if w.FairShare != 0 {
		fairShare = p.fairShareFactor(spec.FairShareKey())
	}
	var short shortfalls
	if w.DependOnTargets() {
		short = p.targetShortfalls(spec.FairShareKey())
	}
	hook := model.Factor{Name: "hook"}
	result := p.hookResult(job.ID)
	if result != nil {
		hook.Weight = 1
		hook.Value = result.Bonus
	}
	total := spec.Request.Total()
	factors := [...]model.Factor{
		{Name: "queue", Weight: w.Queue, Value: float64(p.queuePriority(spec.Queue))},
		{Name: "job", Weight: w.Job, Value: float64(spec.Priority)},
		{Name: "wait", Weight: w.Wait, Value: secondsSince(s.waitingSince) / 60},
		{Name: "expansion", Weight: w.Expansion, Value: expansion},
		{Name: "size", Weight: w.Size, Value: float64(total.Cores)},
		{Name: "nodes", Weight: w.Nodes, Value: float64(spec.Request.MaxNodes())},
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
	capValues(policy.Caps, factors[:])
	if result != nil && result.Absolute {
		// The hook's term makes up the difference, so that the terms still add up to the priority.
		last := len(factors) - 1
		factors[last].Value -= cappedSum(policy.Caps, factors[:last])
	}
	return factors
}

func sumPoints(factors []model.Factor) (total float64) {
	for i := range factors {
		total += factors[i].Points()
	}
	return total
}

func (in *Inputs) queuePriority(queue string) int64 {
	return model.WithDefault(0, in.State.Queues.Get(queue).Priority)
}

// starvesAt returns when a job will have waited for max_starve, or zero if it cannot starve. countsFrom is the result
// of waitCountsFrom.
func (in *Inputs) starvesAt(job *model.Job, countsFrom model.Time) model.Time {
	if !in.Policy.HelpStarvingJobs || job.Position.Since == 0 {
		return 0
	}
	return max(job.Position.Since, countsFrom).Plus(int64(in.Policy.MaxStarve))
}

func (in *Inputs) isStarving(job *model.Job, countsFrom model.Time) bool {
	at := in.starvesAt(job, countsFrom)
	return at != 0 && at <= in.Now
}
