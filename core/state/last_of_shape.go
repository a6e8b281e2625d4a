package state

import (
	"math"

	"purser/core/model"
)

// LastPlace is the place of the last startable job of a shape. It is zero if the shape has none.
func (s *State) LastPlace(shape string) model.Place {
	key, found := s.ready.Floor(readyKey{shape: shape, place: model.Place{Since: math.MaxInt64}})
	if !found || key.shape != shape {
		return model.Place{}
	}
	return key.place
}
