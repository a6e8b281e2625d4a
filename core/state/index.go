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

type timerKey struct {
	at model.Time
	id model.JobID
}

type edge struct{ parent, child model.JobID }

// indexes are derived from the jobs, and are never stored.
type indexes struct {
	ready      sorted.Map[readyKey, *model.Job]
	timers     sorted.Map[timerKey, struct{}]
	dependents sorted.Map[edge, struct{}]
	resuming   sorted.Map[model.JobID, struct{}]
	counts     sorted.Map[string, model.Counts]
	total      model.Counts
	yielding   sorted.Map[model.JobID, *model.Job]
	headcounts sorted.Map[Scope, headcount]
	arrivals   arrivals
}

func newIndexes() indexes {
	return indexes{
		ready: sorted.NewMap[readyKey, *model.Job](func(a, b readyKey) int {
			return cmp.Or(strings.Compare(a.shape, b.shape), a.place.Compare(b.place), a.id.Compare(b.id))
		}),
		timers: sorted.NewMap[timerKey, struct{}](func(a, b timerKey) int {
			return cmp.Or(cmp.Compare(a.at, b.at), a.id.Compare(b.id))
		}),
		dependents: sorted.NewMap[edge, struct{}](func(a, b edge) int {
			return cmp.Or(a.parent.Compare(b.parent), a.child.Compare(b.child))
		}),
		resuming:   sorted.NewMap[model.JobID, struct{}](model.JobID.Compare),
		counts:     sorted.NewMap[string, model.Counts](strings.Compare),
		yielding:   sorted.NewMap[model.JobID, *model.Job](model.JobID.Compare),
		headcounts: sorted.NewMap[Scope, headcount](Scope.compare),
		arrivals:   newArrivals(),
	}
}

func (x *indexes) clone() indexes {
	return indexes{x.ready.Clone(), x.timers.Clone(), x.dependents.Clone(), x.resuming.Clone(), x.counts.Clone(), x.total,
		x.yielding.Clone(), x.headcounts.Clone(), x.arrivals.clone()}
}

func (x *indexes) add(job *model.Job) {
	x.count(job, 1)
	if job.Pause.Resuming && job.Phase == model.Active {
		x.resuming.Set(job.ID, struct{}{})
	} else if job.Pause.For != nil && job.Phase == model.Active {
		x.yielding.Set(job.ID, job)
	}
	if job.Startable() > 0 {
		x.ready.Set(readyKeyOf(job), job)
		x.arrivals.add(job.Spec.Shape)
	}
	if job.WaitUntil != 0 {
		x.timers.Set(timerKey{job.WaitUntil, job.ID}, struct{}{})
	}
}

func (x *indexes) remove(job *model.Job) {
	x.count(job, -1)
	if job.Pause.Resuming {
		x.resuming.Delete(job.ID)
	} else if job.Pause.For != nil {
		x.yielding.Delete(job.ID)
	}
	if job.Phase == model.Pending {
		if x.ready.Delete(readyKeyOf(job)); x.FirstOfShape(job.Spec.Shape) == nil {
			x.arrivals.remove(job.Spec.Shape)
		}
	}
	if job.WaitUntil != 0 {
		x.timers.Delete(timerKey{job.WaitUntil, job.ID})
	}
}

func (x *indexes) count(job *model.Job, sign int) {
	if counts := job.Counts(); counts != (model.Counts{}) {
		x.counts.Set(job.Spec.Queue, x.counts.Get(job.Spec.Queue).Plus(counts, sign))
		x.total = x.total.Plus(counts, sign)
	}
}

// link is apart from add, so that a change to a job does not cost time for each of its parents.
func (x *indexes) link(child model.JobID, dependencies []model.Dependency) {
	for _, dependency := range dependencies {
		x.dependents.Set(edge{dependency.Parent, child}, struct{}{})
	}
}

func (x *indexes) unlink(child model.JobID, dependencies []model.Dependency) {
	for _, dependency := range dependencies {
		x.dependents.Delete(edge{dependency.Parent, child})
	}
}
