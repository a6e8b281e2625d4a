package state

import (
	"cmp"
	"strings"

	"purser/core/model"
	"purser/core/sorted"
)

type readyKey struct {
	shape string
	place model.Place
	id    model.JobID
}

func readyKeyOf(job *model.Job) readyKey { return readyKey{job.Spec.Shape, job.Place, job.ID} }

func (k readyKey) compare(other readyKey) int {
	if k.shape != other.shape {
		return strings.Compare(k.shape, other.shape)
	}
	return cmp.Or(k.place.Compare(other.place), k.id.Compare(other.id))
}

type timerKey struct {
	at model.Time
	id model.JobID
}

// edge is a dependency that is not yet met. position is its place in the child's Depends.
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
	ready      sorted.Map[readyKey, struct{}]
	timers     sorted.Map[timerKey, struct{}]
	dependents sorted.Map[edge, struct{}]
	resuming   sorted.Map[model.JobID, struct{}]
	counts     sorted.Map[string, model.Counts]
	total      model.Counts
	yielding   sorted.Map[model.JobID, *model.Job]
	headcounts sorted.Map[scopeKey, *headcount]
	arrivals   arrivals
	// arrears is nil except during a batch.
	arrears *arrears
}

func newIndexes() indexes {
	return indexes{
		ready: sorted.NewMap[readyKey, struct{}](readyKey.compare),
		timers: sorted.NewMap[timerKey, struct{}](func(a, b timerKey) int {
			return cmp.Or(cmp.Compare(a.at, b.at), a.id.Compare(b.id))
		}),
		dependents: sorted.NewMap[edge, struct{}](edge.compare),
		resuming:   sorted.NewMap[model.JobID, struct{}](model.JobID.Compare),
		counts:     sorted.NewMap[string, model.Counts](strings.Compare),
		yielding:   sorted.NewMap[model.JobID, *model.Job](model.JobID.Compare),
		headcounts: sorted.NewMap[scopeKey, *headcount](scopeKey.compare),
		arrivals:   newArrivals(),
	}
}

func (x *indexes) clone() indexes {
	return indexes{x.ready.Clone(), x.timers.Clone(), x.dependents.Clone(), x.resuming.Clone(), x.counts.Clone(), x.total,
		x.yielding.Clone(), x.headcounts.Clone(), x.arrivals.clone(), nil}
}

func (x *indexes) add(job *model.Job) {
	x.count(job, 1)
	if job.Pause.Resuming && job.Phase == model.Active {
		x.resuming.Set(job.ID, struct{}{})
	} else if job.Pause.For != nil && job.Phase == model.Active {
		x.yielding.Set(job.ID, job)
	}
	if job.Startable() > 0 {
		x.ready.Set(readyKey{x.arrivals.add(job), job.Place, job.ID}, struct{}{})
	}
	if job.WaitUntil != 0 {
		x.timers.Set(timerKey{job.WaitUntil, job.ID}, struct{}{})
	}
}

func (s *State) remove(job *model.Job) {
	s.count(job, -1)
	if job.Pause.Resuming {
		s.resuming.Delete(job.ID)
	} else if job.Pause.For != nil {
		s.yielding.Delete(job.ID)
	}
	if job.Phase == model.Pending {
		s.ready.Delete(readyKeyOf(job))
		s.leaveShape(job)
	}
	if job.WaitUntil != 0 {
		s.timers.Delete(timerKey{job.WaitUntil, job.ID})
	}
}

func (x *indexes) count(job *model.Job, sign int) {
	if counts := job.Counts(); counts != (model.Counts{}) {
		x.counts.Set(job.Spec.Queue, x.counts.Get(job.Spec.Queue).Plus(counts, sign))
		x.total = x.total.Plus(counts, sign)
	}
}

// link is apart from add, so that a change to a job does not cost time for each of its parents.
// It adds the child's dependencies from a position on.
func (x *indexes) link(child *model.Job, from int) {
	for position := from; position < len(child.Depends); position++ {
		if !child.IsMet(position) {
			x.dependents.Set(edge{child.Depends[position], child.ID, position}, struct{}{})
		}
	}
}

func (s *State) unlink(child *model.Job) {
	s.budget -= len(child.Depends) / EdgesPerChange
	for position, dependency := range child.Depends {
		s.dependents.Delete(edge{dependency, child.ID, position})
	}
}
