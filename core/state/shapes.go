package state

import (
	"cmp"
	"iter"
	"math"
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
	numbers sorted.Map[string, uint64]
	shapes  sorted.Map[uint64, string]
}

func newArrivals() arrivals {
	return arrivals{Mark{series: new(byte)}, sorted.NewMap[string, uint64](strings.Compare), sorted.NewMap[uint64, string](cmp.Compare)}
}

func (a *arrivals) clone() arrivals { return arrivals{a.Mark, a.numbers.Clone(), a.shapes.Clone()} }

func (a *arrivals) add(shape string) {
	if a.numbers.Get(shape) == 0 {
		a.last++
		a.numbers.Set(shape, a.last)
		a.shapes.Set(a.last, shape)
	}
}

func (a *arrivals) remove(shape string) {
	a.shapes.Delete(a.numbers.Get(shape))
	a.numbers.Delete(shape)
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
		for shape := range s.arrivals.numbers.Keys() {
			if !yield(s.FirstOfShape(shape)) {
				return
			}
		}
	}
}

// FirstOfShape is nil if no job of the shape can start.
func (x *indexes) FirstOfShape(shape string) *model.Job {
	return x.readyFrom(readyKey{shape: shape, place: model.Place{Since: math.MinInt64}})
}

// NextOfShape is the startable job that follows this one within its shape, or nil.
func (x *indexes) NextOfShape(job *model.Job) *model.Job {
	after := readyKeyOf(job)
	after.id.Index++
	return x.readyFrom(after)
}

func (x *indexes) readyFrom(start readyKey) *model.Job {
	for key, job := range x.ready.From(start) {
		if key.shape == start.shape {
			return job
		}
		break
	}
	return nil
}
