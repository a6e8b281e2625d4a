package state

import (
	"cmp"
	"iter"
	"math"
	"strings"

	"purser/core/model"
	"purser/core/platform/sorted"
)

// ShapeCursor is a reader's position in the sequence of shapes that ShapesSince returns.
type ShapeCursor struct {
	// series identifies the numbering, which differs between states that were loaded separately.
	series *byte
	last   uint64
}

// shapeIndex has the shapes that have startable jobs. A shape is a class of jobs that the scheduler cannot tell
// apart. Each is numbered when it gets its first startable job.
type shapeIndex struct {
	ShapeCursor
	byName   sorted.Map[string, shapeEntry]
	byNumber sorted.Map[uint64, string]
}

// shapeEntry is a shape's number and a copy of its first startable job, which every scheduling pass looks at.
type shapeEntry struct {
	number uint64
	first  *model.Job
}

func newShapeIndex() shapeIndex {
	return shapeIndex{
		ShapeCursor: ShapeCursor{series: new(byte)},
		byName:      sorted.NewMap[string, shapeEntry](strings.Compare),
		byNumber:    sorted.NewMap[uint64, string](cmp.Compare),
	}
}

func (index *shapeIndex) clone() shapeIndex {
	return shapeIndex{index.ShapeCursor, index.byName.Clone(), index.byNumber.Clone()}
}

// add records a startable job. It returns the job's shape in a string that all jobs of the shape can share.
func (index *shapeIndex) add(job *model.Job) (shape string) {
	entry := index.byName.Get(job.Spec.Shape)
	if entry.first == nil {
		index.last++
		entry.number = index.last
		index.byNumber.Set(index.last, job.Spec.Shape)
	} else if readyKeyOf(entry.first).compare(readyKeyOf(job)) < 0 {
		return entry.first.Spec.Shape
	}
	first := &unpacked{*job, *job.Spec}
	first.job.Spec = &first.spec
	index.byName.Set(job.Spec.Shape, shapeEntry{entry.number, &first.job})
	return job.Spec.Shape
}

// removeFromShape updates the first job of a shape after a job has been removed from the ready index.
func (s *State) removeFromShape(job *model.Job) {
	index := &s.shapes
	shape := job.Spec.Shape
	entry := index.byName.Get(shape)
	if entry.first == nil || entry.first.ID != job.ID {
		return
	}
	entry.first = s.NextOfShape(job)
	if entry.first != nil {
		index.byName.Set(shape, entry)
		return
	}
	index.byNumber.Delete(entry.number)
	index.byName.Delete(shape)
}

// ShapesSince lists the shapes that have become startable since a mark, or all of them for the zero mark. It also
// returns the mark for the next call.
func (s *State) ShapesSince(mark ShapeCursor) (shapes []string, next ShapeCursor) {
	if mark.series != s.shapes.series {
		mark.last = 0
	}
	for _, shape := range s.shapes.byNumber.From(mark.last + 1) {
		shapes = append(shapes, shape)
	}
	return shapes, s.shapes.ShapeCursor
}

// Shapes iterates over the first startable job of each shape. It leaves out the jobs of a user who has just been
// banned, which may not have their holds yet.
func (s *State) Shapes() iter.Seq[*model.Job] {
	return func(yield func(*model.Job) bool) {
		for entry := range s.shapes.byName.Values() {
			if s.Bans.Of(entry.first.Spec.Owner) == nil && !yield(entry.first) {
				return
			}
		}
	}
}

// FirstOfShape returns the first startable job of a shape. It returns nil if Shapes has no such job.
func (s *State) FirstOfShape(shape string) *model.Job {
	first := s.shapes.byName.Get(shape).first
	if first == nil || s.Bans.Of(first.Spec.Owner) != nil {
		return nil
	}
	return first
}

// NextOfShape returns the startable job that follows this one within its shape, or nil.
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

// LastPosition returns the position of the last startable job of a shape. It is zero if the shape has none.
func (s *State) LastPosition(shape string) model.QueuePosition {
	key, found := s.ready.Floor(readyKey{shape: shape, position: model.QueuePosition{Since: math.MaxInt64}})
	if !found || key.shape != shape {
		return model.QueuePosition{}
	}
	return key.position
}
