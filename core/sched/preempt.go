package sched

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"purser/core/ledger"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

// searchBudget bounds the search for a smaller set of victims, in nodes looked at.
const searchBudget = 200_000

// runner is a job that could be preempted.
type runner struct {
	*model.Job
	level, cores int64
}

// runners lists them, newest first.
func (p *pass) runners() []runner {
	if p.running != nil {
		return p.running
	}
	p.running = []runner{}
	for a := range p.State.Ledger.Allocations() {
		job := p.State.Jobs.Get(a.Run.Job)
		if (a.Status == ledger.Active || a.Status == ledger.Resuming) && p.State.ReservationOf(a.Queue) == nil {
			p.running = append(p.running, runner{job, p.level(job.Spec), job.Spec.Granted(job.Shares).Amounts.Cores})
		}
	}
	// A plan starts the higher level first. If that job counted as the newer, and so as the one beyond a soft limit,
	// two users' express jobs could preempt each other for ever.
	slices.SortFunc(p.running, func(a, b runner) int {
		return cmp.Or(cmp.Compare(b.Started, a.Started), cmp.Compare(a.level, b.level), b.ID.Compare(a.ID))
	})
	if p.Policy.PreemptOverSoft {
		p.lowerOverSoft()
	}
	return p.running
}

// lowerOverSoft lowers a party's newest jobs, until the rest are within its soft limits.
func (p *pass) lowerOverSoft() {
	lowered := map[state.Scope]model.Tally{}
	for i, r := range p.running {
		quotas := p.quotas(r.Spec, true)
		own := r.Spec.Kept(r.Shares)
		over := func(q state.Quota) bool {
			return q.Of(own) > 0 && q.Of(p.State.Used(q))-q.Of(lowered[q.Scope]) > q.Most.Amount
		}
		if !slices.ContainsFunc(quotas, over) {
			continue
		}
		p.running[i].level = -1
		for j, quota := range quotas {
			if !slices.ContainsFunc(quotas[:j], func(q state.Quota) bool { return q.Scope == quota.Scope }) {
				lowered[quota.Scope] = lowered[quota.Scope].Plus(own, 1)
			}
		}
	}
}

// prey lists the jobs that one may preempt: the lowest level first, then the largest, then the newest.
func (p *pass) prey(q *query) (prey []runner) {
	given := q.spec.Resources.Get(resource.PreemptTargets)
	targets, _ := resource.ParseTargets(given.Text) // Admission has checked it.
	for _, r := range p.runners() {
		targeted := given.Name == "" || slices.ContainsFunc(targets, func(t resource.Target) bool {
			if t.Resource == "" {
				return t.Value == r.Spec.Queue
			}
			value, err := p.State.Catalog.Parse(t.Resource, t.Value)
			own := r.Spec.Resources.Get(value.Name)
			return err == nil && own.Name != "" && (own.Text == value.Text || own.Type.Numeric() && own.Amount == value.Amount)
		})
		marked := !p.Policy.PreemptMarked || p.Policy.MarksOf(r.Spec).Preemptible
		if r.level < q.level && marked && targeted && p.evicted[r.ID] == "" {
			prey = append(prey, r)
		}
	}
	slices.SortStableFunc(prey, func(a, b runner) int { return cmp.Or(cmp.Compare(a.level, b.level), cmp.Compare(b.cores, a.cores)) })
	return prey
}

// preempt makes room for a job, or waits for room that is being made, if the job will then start.
func (p *pass) preempt(c *cluster, q *query, e *entry) bool {
	if len(p.Policy.PreemptOrder) == 0 || c.within != nil || !p.mayOutrank(q) && !e.preempting {
		return false
	}
	soon := c.move(q, c.soon())
	soon.gone = p.evicted
	placements, _ := c.fit(soon, p.promise(e).placements)
	if placements == nil && wastedVictims(e.job) {
		return false
	}
	if placements == nil {
		h := hunt{cluster: c, q: soon, prey: p.prey(q)}
		victims := h.choose()
		if len(victims) == 0 {
			return false
		}
		placements = h.try(victims)
		command := &state.Preempt{For: q.job, Placements: placements}
		for _, id := range slices.SortedFunc(maps.Keys(victims), model.JobID.Compare) {
			command.Victims = append(command.Victims, state.Victim{Run: p.State.Jobs.Get(id).Run(), Method: victims[id]})
		}
		p.plan.Commands = append(p.plan.Commands, state.Command{Preempt: command})
		maps.Copy(p.evicted, victims)
	}
	b := c.book(soon, placements)
	b.preempting = true
	p.keep(c, b)
	return true
}

// wastedVictims is true of a job that has preempted others, and that before_run has put off.
// It preempts nobody else, because the hook may put it off again each time.
func wastedVictims(job *model.Job) bool {
	return job.HasPreempted && strings.HasPrefix(job.Comment, state.PostponedBecause)
}

func (p *pass) mayOutrank(q *query) bool {
	return q.level > 0 || q.level == 0 && !p.Policy.PreemptMarked && (p.Policy.PreemptOverSoft || p.Policy.AnyPreemptible())
}

// eviction is jobs, and what is to be done to each.
type eviction map[model.JobID]model.Preemption

// hunt is the search for one job's victims.
type hunt struct {
	*cluster
	q    *query
	prey []runner
}

func (h *hunt) try(victims eviction) []state.Placement {
	q := *h.q
	q.evicted = victims
	placements, _ := h.fit(&q, nil)
	return placements
}

// methods gives the first method that each job allows, and the first that frees all that it has, if there is one.
func (h *hunt) methods() (gentle, firm eviction) {
	gentle, firm = eviction{}, eviction{}
	for _, r := range h.prey {
		for _, method := range slices.Backward(h.Policy.PreemptOrder) {
			if !h.suits(method, r) {
				continue
			}
			if gentle[r.ID] = method; method != model.BySuspending || firm[r.ID] == "" {
				firm[r.ID] = method
			}
		}
	}
	return gentle, firm
}

// choose ends jobs only if gentler ways free too little, and then only those that it must.
func (h *hunt) choose() eviction {
	gentle, firm := h.methods()
	if victims := h.fewest(gentle); victims != nil || maps.Equal(gentle, firm) {
		return victims
	}
	victims := h.fewest(firm)
	for _, r := range h.prey {
		if victims[r.ID] != "" && gentle[r.ID] != firm[r.ID] {
			if victims[r.ID] = gentle[r.ID]; h.try(victims) == nil {
				victims[r.ID] = firm[r.ID]
			}
		}
	}
	return victims
}

// suits does not suspend where users are kept apart, because a job resumes as soon as its own cores are free.
func (h *hunt) suits(method model.Preemption, r runner) bool {
	private := h.q.spec.Request.SingleUser || r.Spec.Request.SingleUser || slices.ContainsFunc(r.Shares, func(share model.Share) bool {
		return h.node(share.Node).sharing == model.SingleUser
	})
	return method.Suits(r.Spec) && (method != model.BySuspending || (!private || r.Spec.Owner == h.q.spec.Owner) && !h.pushesIntoReservation(r))
}

// pushesIntoReservation is true of a job that would last into one if it stood still for the other's walltime.
func (h *hunt) pushesIntoReservation(r runner) bool {
	return h.q.End-h.Now > h.slack(r.Job, h.runEnd(r.Job, h.State.Ledger.Allocation(r.Run()).Status, false))
}

// slack is how long a run that would end at some time can stand still before it lasts into a reservation.
func (c *cluster) slack(job *model.Job, end model.Time) model.Time {
	later, first := &query{spec: job.Spec, turn: 1, Window: model.Window{Start: end, End: forever}}, forever
	for _, share := range job.Shares {
		if n := c.node(share.Node); n != nil {
			for claim := range n.future(later.Window) {
				if claim.reservation != nil && claim.Start >= end && later.meets(claim) {
					first = min(first, claim.Start)
				}
			}
		}
	}
	if first == forever {
		return forever
	}
	return first - end
}

// fewest finds a good set quickly, and then looks for a smaller one for as long as the budget lasts.
func (h *hunt) fewest(allowed eviction) eviction {
	if len(allowed) == 0 || h.try(allowed) == nil {
		return nil
	}
	best := h.greedy(allowed)
	useful := slices.DeleteFunc(slices.Clone(h.prey), func(r runner) bool { return allowed[r.ID] == "" })
	budget := searchBudget / (len(h.nodes) + len(useful))
	var search func(victims eviction, from, more int) bool
	search = func(victims eviction, from, more int) bool {
		if more == 0 {
			budget--
			return h.try(victims) != nil
		}
		for i := from; i <= len(useful)-more && budget > 0; i++ {
			id := useful[i].ID
			if victims[id] = allowed[id]; search(victims, i+1, more-1) {
				return true
			}
			delete(victims, id)
		}
		return false
	}
	for size := 1; size < len(best); size++ {
		if victims := (eviction{}); search(victims, 0, size) {
			return victims
		}
	}
	return best
}

// greedy takes the nodes that cost fewest victims, and spares every job that it then can.
func (h *hunt) greedy(allowed eviction) eviction {
	onNode, place := map[string][]model.JobID{}, map[model.JobID]int{}
	for i, r := range h.prey {
		for _, share := range r.Shares {
			if place[r.ID] = i; allowed[r.ID] != "" {
				onNode[share.Node] = append(onNode[share.Node], r.ID)
			}
		}
	}
	cost := map[string]int{}
	for name, jobs := range onNode {
		q := *h.q
		q.evicted = eviction{}
		for _, id := range jobs {
			if o := h.node(name).offer(&q); !o.takesAny(&q.spec.Request) {
				// Where the number is equal, the node whose last victim comes first.
				q.evicted[id], cost[name] = allowed[id], (len(q.evicted)+1)*len(h.prey)+place[id]
			}
		}
	}
	q := *h.q
	q.evicted = allowed
	victims := eviction{}
	for _, p := range h.place(&q, func(a, b offer) int { return cmp.Compare(cost[a.Name], cost[b.Name]) }) {
		for _, id := range onNode[p.Node] {
			victims[id] = allowed[id]
		}
	}
	// A pool may need what jobs on other nodes hold.
	for i, step := 0, 1; h.try(victims) == nil; i, step = i+step, 2*step {
		for _, r := range h.prey[i:min(i+step, len(h.prey))] {
			if allowed[r.ID] != "" {
				victims[r.ID] = allowed[r.ID]
			}
		}
	}
	for _, r := range slices.Backward(h.prey) {
		if method := victims[r.ID]; method != "" {
			if delete(victims, r.ID); h.try(victims) == nil {
				victims[r.ID] = method
			}
		}
	}
	return victims
}
