package sched

import (
	"iter"

	"purser/core/model"
)

// Starts iterates, in no order, over the promised starts whose time is known.
func (p Promises) Starts() iter.Seq2[model.JobID, model.Time] {
	return func(yield func(model.JobID, model.Time) bool) {
		for id, b := range p {
			if known(b.start) && !yield(id, b.start) {
				return
			}
		}
	}
}
