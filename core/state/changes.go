package state

import "purser/core/model"

// keptChanges is how many of the latest changes of settings are remembered.
const keptChanges = 10_000

// Attribution is who asked for a command that changes settings, and in what words.
type Attribution struct {
	By   string `json:"by"`
	What string `json:"what"`
}

func (s *State) record(a *Attribution) {
	if a != nil {
		s.Changed++
		s.Changes.Set(s.Changed, &model.ChangeRecord{Number: s.Changed, At: s.now, By: a.By, What: a.What})
		s.Changes.Delete(s.Changed - keptChanges)
	}
}
