package state

import "purser/core/model"

// maxChangeRecords is how many of the latest changes of settings are remembered.
const maxChangeRecords = 10_000

// Attribution says who asked for a change of settings, and describes the change.
type Attribution struct {
	By   string `json:"by"`
	What string `json:"what"`
}

// recordChange adds a change of settings to State.Changes. It does nothing if a is nil.
func (s *State) recordChange(a *Attribution) {
	if a == nil {
		return
	}
	s.Changed++
	s.Changes.Set(s.Changed, &model.ChangeRecord{Number: s.Changed, At: s.now, By: a.By, What: a.What})
	s.Changes.Delete(s.Changed - maxChangeRecords)
}
