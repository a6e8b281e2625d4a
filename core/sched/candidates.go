package sched

import (
	"container/heap"

	"purser/core/model"
	"purser/core/model/resource"
)

// candidate is the first job of a class that the pass has not yet considered. If the job is an array, the candidate is
// its first such member.
type candidate struct {
	job *model.Job
	rank
	// members has the positions of the array members that are left to consider.
	members resource.Set
	// ownJobOnly is true if the candidate stands only for its own job, and not for the rest of its class.
	ownJobOnly bool
	// countOnly is true if the class has been skipped, and the job only has to be counted as idle.
	countOnly bool
}

// id returns the id of the job or array member that would start.
func (c *candidate) id() model.JobID {
	if c.job.Array == nil {
		return c.job.ID
	}
	return model.JobID{Seq: c.job.ID.Seq, Index: c.job.Array.Index(c.members[0].Low)}
}

// nextToStart returns the id of a job or, for an array, of the member that would start next.
func nextToStart(job *model.Job) model.JobID {
	if job.Array == nil || len(job.Array.Startable()) == 0 {
		return job.ID
	}
	next := candidate{job: job, members: job.Array.Startable()}
	return next.id()
}

// candidateHeap implements heap.Interface, with the highest priority at the top.
type candidateHeap []*candidate

func (h candidateHeap) Len() int           { return len(h) }
func (h candidateHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h candidateHeap) Less(i, j int) bool { return compareCandidates(h[i], h[j]) < 0 }
func (h *candidateHeap) Push(c any)        { *h = append(*h, c.(*candidate)) }

func (h *candidateHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func compareCandidates(a, b *candidate) int { return a.compare(&b.rank) }

// addCandidate ranks a job and adds it to the heap. It does nothing for nil.
func (p *pass) addCandidate(job *model.Job) {
	if job = p.nextToConsider(job); job != nil {
		p.push(p.newCandidate(job))
	}
}

// nextToConsider returns a job, which may be nil. If the trial job replaces it, it returns the next in its class.
func (p *pass) nextToConsider(job *model.Job) *model.Job {
	if job != nil && p.trial != nil && job.ID == p.trial.ID && job != p.trial {
		return p.nextInClass(job)
	}
	return job
}

func (p *pass) newCandidate(job *model.Job) *candidate {
	c := &candidate{job: job, ownJobOnly: job == p.trial}
	if job.Array != nil {
		c.members = job.Array.Startable()
	}
	c.rank = p.rankWith(job, p.currentSeniority(job, c.id()))
	return c
}

// push puts a candidate that is already ranked on the heap.
func (p *pass) push(c *candidate) {
	c.preempting = p.previousStart(c).preempting
	heap.Push(&p.candidates, c)
}

// rerank updates a candidate's rank if its owner has had a turn since it was ranked, or if it has gone on to an array
// member whose wait is shorter. It reports whether it did.
func (p *pass) rerank(c *candidate) bool {
	current := p.currentSeniority(c.job, c.id())
	if current == c.seniority || c.Starving && current.countsFrom == c.countsFrom {
		return false
	}
	overSoft := c.OverSoft
	c.rank = p.rankWith(c.job, current)
	c.OverSoft = overSoft
	p.reranked++
	return true
}

// advance replaces a candidate that has got a start with the next member of its array, or the next job of its class.
func (p *pass) advance(c *candidate) {
	c.members = c.members.Minus(c.members.Lowest(1))
	if len(c.members) > 0 {
		p.push(c)
	} else if !c.ownJobOnly {
		p.addCandidate(p.nextInClass(c.job))
	}
}

// previousStart returns the backfill reservation that the previous plan gave a candidate. It returns the zero value if
// there was none, or if the job's request has changed since.
func (p *pass) previousStart(c *candidate) plannedStart {
	if previous := p.Planned[c.id()]; previous.requestShape == c.job.Spec.RequestShape {
		return previous
	}
	return plannedStart{}
}
