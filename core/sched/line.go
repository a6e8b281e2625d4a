package sched

import (
	"container/heap"

	"purser/core/model"
	"purser/core/resource"
)

// entry is the first untried job of a shape, or the first untried member if that is an array.
type entry struct {
	job *model.Job
	rank
	members resource.Set
	// lone entries stand for a job as it might be, and for no other.
	lone bool
}

func (e *entry) id() model.JobID {
	if e.job.Array == nil {
		return e.job.ID
	}
	return model.JobID{Seq: e.job.ID.Seq, Index: e.job.Array.Index(e.members[0].Low)}
}

// line is a heap of entries.
type line []*entry

func (l line) Len() int           { return len(l) }
func (l line) Swap(i, j int)      { l[i], l[j] = l[j], l[i] }
func (l line) Less(i, j int) bool { return l[i].compare(&l[j].rank) < 0 }
func (l *line) Push(e any)        { *l = append(*l, e.(*entry)) }

func (l *line) Pop() any {
	last := (*l)[len(*l)-1]
	*l = (*l)[:len(*l)-1]
	return last
}

// join puts a job, which may be nil, in the line.
func (p *pass) join(job *model.Job) {
	if job != nil && p.trial != nil && job.ID == p.trial.ID && job != p.trial {
		job = p.nextInLane(job)
	}
	if job == nil {
		return
	}
	e := &entry{job: job, rank: p.rankWith(job, p.currentSeniority(job)), lone: job == p.trial}
	if job.Array != nil {
		e.members = job.Array.Next()
	}
	p.push(e)
}

func (p *pass) push(e *entry) {
	e.preempting = p.promise(e).preempting
	heap.Push(&p.line, e)
}

// rerank brings an entry up to date, and is true, if its owner has had a turn since it was ranked.
func (p *pass) rerank(e *entry) bool {
	if e.Starving {
		return false
	}
	age := p.currentSeniority(e.job)
	if age == e.seniority {
		return false
	}
	overSoft := e.OverSoft
	e.rank = p.rankWith(e.job, age)
	e.OverSoft = overSoft
	p.reranked++
	return true
}

// advance replaces an entry that has been dealt with by the next of its shape.
func (p *pass) advance(e *entry) {
	if e.members = e.members.Minus(e.members.Lowest(1)); len(e.members) > 0 {
		p.push(e)
	} else if !e.lone {
		p.join(p.nextInLane(e.job))
	}
}

// promise is what the last plan kept for an entry, if that still asks for the same.
func (p *pass) promise(e *entry) booking {
	if promise := p.Promises[e.id()]; promise.form == e.job.Spec.Form {
		return promise
	}
	return booking{}
}
