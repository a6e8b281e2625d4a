package state

import "purser/core/model"

// LastPlace is the place of the last startable job of a shape. It is zero if the shape has none.
func (s *State) LastPlace(shape string) (last model.Place) {
	for key := range s.ready.From(readyKey{shape: shape}) {
		if key.shape != shape {
			break
		}
		last = key.place
	}
	return last
}
