package state

import (
	"cmp"
	"strings"

	"purser/core/model"
	"purser/core/platform/sorted"
)

// readyKey orders the startable jobs by shape, and within a shape by their position in the queue.
type readyKey struct {
	shape    string
	position model.QueuePosition
	id       model.JobID
}

func readyKeyOf(job *model.Job) readyKey { return readyKey{job.Spec.Shape, job.Position, job.ID} }

func (k readyKey) compare(other readyKey) int {
	if k.shape != other.shape {
		return strings.Compare(k.shape, other.shape)
	}
	return cmp.Or(k.position.Compare(other.position), k.id.Compare(other.id))
}

// timerKey orders the jobs that wait for a time by that time.
type timerKey struct {
	at model.Time
	id model.JobID
}

// edge is a dependency that is not yet met. position is its index in the child's Depends.
type edge struct {
	model.Dependency
	child    model.JobID
	position int
}

// compare keeps together the edges of one parent, and among them those that wait for the same thing.
func (e edge) compare(other edge) int {
	switch {
	case e.Parent != other.Parent:
		return e.Parent.Compare(other.Parent)
	case e.On != other.On:
		return cmp.Compare(e.On, other.On)
	case e.Count != other.Count:
		return cmp.Compare(e.Count, other.Count)
	}
	return e.compareChild(other)
}

func (e edge) compareChild(other edge) int {
	if e.child != other.child {
		return e.child.Compare(other.child)
	}
	return cmp.Compare(e.position, other.position)
}

// indexes are derived from the jobs, and are never stored.
type indexes struct {
	// ready has the jobs that can start.
	ready sorted.Map[readyKey, struct{}]
	// timers has the jobs that wait for a time.
	timers sorted.Map[timerKey, struct{}]
	// dependents has the unmet dependencies, by parent.
	dependents sorted.Map[edge, struct{}]
	// resuming has the suspended jobs that wait for their cores.
	resuming sorted.Map[model.JobID, struct{}]
	// counts has the number of each queue's unfinished jobs in each state. total is their sum.
	counts sorted.Map[string, model.Counts]
	total  model.Counts
	// preempted has the jobs that are suspended for another job.
	preempted sorted.Map[model.JobID, *model.Job]
	// scopeUsages has what limits count, for each scope that has jobs.
	scopeUsages sorted.Map[scopeKey, *scopeUsage]
	shapes      shapeIndex
	// batchDelta collects changes to scopeUsages while a Batch is applied, and is nil otherwise.
	batchDelta *usageDelta
}

func newIndexes() indexes {
	return indexes{
		ready: sorted.NewMap[readyKey, struct{}](readyKey.compare),
		timers: sorted.NewMap[timerKey, struct{}](func(a, b timerKey) int {
			return cmp.Or(cmp.Compare(a.at, b.at), a.id.Compare(b.id))
		}),
		dependents:  sorted.NewMap[edge, struct{}](edge.compare),
		resuming:    sorted.NewMap[model.JobID, struct{}](model.JobID.Compare),
		counts:      sorted.NewMap[string, model.Counts](strings.Compare),
		preempted:   sorted.NewMap[model.JobID, *model.Job](model.JobID.Compare),
		scopeUsages: sorted.NewMap[scopeKey, *scopeUsage](scopeKey.compare),
		shapes:      newShapeIndex(),
	}
}

func (x *indexes) clone() indexes {
	return indexes{
		ready:       x.ready.Clone(),
		timers:      x.timers.Clone(),
		dependents:  x.dependents.Clone(),
		resuming:    x.resuming.Clone(),
		counts:      x.counts.Clone(),
		total:       x.total,
		preempted:   x.preempted.Clone(),
		scopeUsages: x.scopeUsages.Clone(),
		shapes:      x.shapes.clone(),
	}
}

// addToIndexes adds a job to all indexes except dependents and scopeUsages.
func (x *indexes) addToIndexes(job *model.Job) {
	x.addCounts(job, 1)
	if job.Suspension.Resuming && job.Phase == model.PhaseRunning {
		x.resuming.Set(job.ID, struct{}{})
	} else if job.Suspension.PreemptedBy != nil && job.Phase == model.PhaseRunning {
		x.preempted.Set(job.ID, job)
	}
	if job.Startable() > 0 {
		shape := x.shapes.add(job)
		x.ready.Set(readyKey{shape, job.Position, job.ID}, struct{}{})
	}
	if job.WaitUntil != 0 {
		x.timers.Set(timerKey{job.WaitUntil, job.ID}, struct{}{})
	}
}

// removeFromIndexes undoes addToIndexes.
func (s *State) removeFromIndexes(job *model.Job) {
	s.addCounts(job, -1)
	if job.Suspension.Resuming {
		s.resuming.Delete(job.ID)
	} else if job.Suspension.PreemptedBy != nil {
		s.preempted.Delete(job.ID)
	}
	if job.Phase == model.PhasePending {
		s.ready.Delete(readyKeyOf(job))
		s.removeFromShape(job)
	}
	if job.WaitUntil != 0 {
		s.timers.Delete(timerKey{job.WaitUntil, job.ID})
	}
}

// addCounts adds a job to the counts by state or, with a sign of -1, subtracts it.
func (x *indexes) addCounts(job *model.Job, sign int) {
	if counts := job.Counts(); counts != (model.Counts{}) {
		x.counts.Set(job.Spec.Queue, x.counts.Get(job.Spec.Queue).Plus(counts, sign))
		x.total = x.total.Plus(counts, sign)
	}
}

// addEdges indexes the child's unmet dependencies from a position on. It is separate from addToIndexes so that a
// change to a job does not cost time for each of its parents.
func (x *indexes) addEdges(child *model.Job, from int) {
	for position := from; position < len(child.Depends); position++ {
		if !child.IsMet(position) {
			x.dependents.Set(edge{child.Depends[position], child.ID, position}, struct{}{})
		}
	}
}

// removeEdges removes all of the child's dependencies from the index.
func (s *State) removeEdges(child *model.Job) {
	s.budget -= len(child.Depends) / EdgesPerChange
	for position, dependency := range child.Depends {
		s.dependents.Delete(edge{dependency, child.ID, position})
	}
}
