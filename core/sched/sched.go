// Package sched decides which jobs start where, and explains why the others do
// not. It has no clock and does no I/O, and its plan is only a proposal.
package sched

import (
	"cmp"
	"container/heap"

	"purser/core/model"
	"purser/core/state"
)

// maxStarts bounds one plan, so that one log entry stays small.
const maxStarts = 1024

// Presence tells which nodes can take work now.
type Presence struct {
	Up func(node string) bool
	// Suspect nodes have just failed to start a job, and are tried last. It may be nil.
	Suspect func(node string) bool
	// Revision rises when a node comes up.
	Revision uint64
}

// basis is the revisions on which a shape was found not to fit.
type basis struct {
	state.Revisions
	presence uint64
}

// Scheduler remembers only which shapes need not be tried again. A new one gives the same plans.
type Scheduler struct {
	asleep map[string]verdict
}

type verdict struct {
	basis
	never bool
}

func (v verdict) holds(now basis) bool {
	return v.basis == now || v.never && v.Settings == now.Settings && v.Nodes == now.Nodes
}

// Plan goes through the jobs in priority order, and passes over those that do not fit.
func (sc *Scheduler) Plan(s *state.State, presence Presence) []state.Start {
	if !s.Server.Scheduling {
		return nil
	}
	now, asleep := basis{s.Revisions, presence.Revision}, map[string]verdict{}
	line := line{state: s}
	for job := range s.Shapes() {
		if old, known := sc.asleep[job.Spec.Shape]; known && old.holds(now) {
			asleep[job.Spec.Shape] = old
		} else {
			line.jobs = append(line.jobs, job)
		}
	}
	sc.asleep = asleep
	if len(line.jobs) == 0 {
		return nil
	}
	heap.Init(&line)
	var starts []state.Start
	cluster := newCluster(s, presence)
	for line.Len() > 0 && len(starts) < maxStarts {
		job := heap.Pop(&line).(*model.Job)
		var fits bool
		if starts, fits = cluster.startAll(job, starts); !fits {
			sc.sleep(job.Spec, cluster, now, len(starts) == 0)
		} else if next := s.NextOfShape(job); next != nil {
			heap.Push(&line, next)
		}
	}
	return starts
}

// sleep trusts a failure only if it owes nothing to starts that may yet be refused.
func (sc *Scheduler) sleep(spec *model.Spec, c *cluster, now basis, firsthand bool) {
	if firsthand {
		_, never := c.whenEmpty().impossible(spec)
		sc.asleep[spec.Shape] = verdict{now, never}
	}
}

// startAll adds a job, or the members of an array, until one does not fit.
func (c *cluster) startAll(job *model.Job, starts []state.Start) (_ []state.Start, fits bool) {
	start := func(id model.JobID) bool {
		placements, obstacle := c.fit(job.Spec)
		if obstacle == nil {
			c.take(job.Spec, placements)
			starts = append(starts, state.Start{Job: id, Placements: placements})
		}
		return obstacle == nil
	}
	if job.Array == nil {
		fits = start(job.ID)
		return starts, fits
	}
	for position := range job.Array.Next().Lowest(maxStarts - len(starts)).All() {
		if !start(model.JobID{Seq: job.ID.Seq, Index: job.Array.Index(position)}) {
			return starts, false
		}
	}
	return starts, true
}

// line is a heap of the first untried job of each shape.
type line struct {
	state *state.State
	jobs  []*model.Job
}

func (l *line) Len() int      { return len(l.jobs) }
func (l *line) Swap(i, j int) { l.jobs[i], l.jobs[j] = l.jobs[j], l.jobs[i] }
func (l *line) Push(job any)  { l.jobs = append(l.jobs, job.(*model.Job)) }

func (l *line) Pop() any {
	last := l.jobs[len(l.jobs)-1]
	l.jobs = l.jobs[:len(l.jobs)-1]
	return last
}

func (l *line) Less(i, j int) bool {
	a, b := l.jobs[i], l.jobs[j]
	queuePriority := func(job *model.Job) int64 { return model.Or(0, l.state.Queues.Get(job.Spec.Queue).Priority) }
	return cmp.Or(cmp.Compare(queuePriority(b), queuePriority(a)), cmp.Compare(b.Spec.Priority, a.Spec.Priority), a.ID.Compare(b.ID)) < 0
}
