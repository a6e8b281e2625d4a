package state

import (
	"cmp"
	"iter"
	"strings"

	"purser/core/model"
	"purser/core/sorted"
)

// Mark is how far a reader has followed the arrival of shapes.
type Mark struct {
	// series differs between states that were loaded apart, and so count differently.
	series *byte
	last   uint64
}

// arrivals numbers the shapes that have startable jobs, in the order in which they got them.
type arrivals struct {
	Mark
	fronts sorted.Map[string, front]
	shapes sorted.Map[uint64, string]
}

// front is a shape's number and its first job, which every pass looks at.
type front struct {
	number uint64
	job    *model.Job
}

func newArrivals() arrivals {
	return arrivals{Mark{series: new(byte)}, sorted.NewMap[string, front](strings.Compare), sorted.NewMap[uint64, string](cmp.Compare)}
}

func (a *arrivals) clone() arrivals { return arrivals{a.Mark, a.fronts.Clone(), a.shapes.Clone()} }

// add gives the shape in a string that its jobs can share.
func (a *arrivals) add(job *model.Job) (shape string) {
	f := a.fronts.Get(job.Spec.Shape)
	if f.job == nil {
		a.last++
		f.number = a.last
		a.shapes.Set(a.last, job.Spec.Shape)
	} else if readyKeyOf(f.job).compare(readyKeyOf(job)) < 0 {
		return f.job.Spec.Shape
	}
	first := &unpacked{*job, *job.Spec}
	first.job.Spec = &first.spec
	a.fronts.Set(job.Spec.Shape, front{f.number, &first.job})
	return job.Spec.Shape
}

// leaveShape follows a job's removal from ready.
func (s *State) leaveShape(job *model.Job) {
	a, shape := &s.arrivals, job.Spec.Shape
	f := a.fronts.Get(shape)
	if f.job == nil || f.job.ID != job.ID {
		return
	}
	if f.job = s.NextOfShape(job); f.job != nil {
		a.fronts.Set(shape, f)
		return
	}
	a.shapes.Delete(f.number)
	a.fronts.Delete(shape)
}

// ShapesSince lists the shapes that have arrived after a mark, or all for the zero one, and gives the next mark.
func (s *State) ShapesSince(mark Mark) (shapes []string, next Mark) {
	if mark.series != s.arrivals.series {
		mark.last = 0
	}
	for _, shape := range s.arrivals.shapes.From(mark.last + 1) {
		shapes = append(shapes, shape)
	}
	return shapes, s.arrivals.Mark
}

// Shapes iterates over the first startable job of each shape.
func (s *State) Shapes() iter.Seq[*model.Job] {
	return func(yield func(*model.Job) bool) {
		for f := range s.arrivals.fronts.Values() {
			if !yield(f.job) {
				return
			}
		}
	}
}

// FirstOfShape is nil if no job of the shape can start.
func (s *State) FirstOfShape(shape string) *model.Job { return s.arrivals.fronts.Get(shape).job }

// NextOfShape is the startable job that follows this one within its shape, or nil.
func (s *State) NextOfShape(job *model.Job) *model.Job {
	after := readyKeyOf(job)
	after.id.Index++
	for key := range s.ready.From(after) {
		if key.shape == after.shape {
			return s.Jobs.Get(key.id)
		}
		break
	}
	return nil
}
