package state

import (
	"slices"

	"purser/core/model"
	"purser/core/platform/hint"
)

// This file has the errors for names that the cluster does not know. Each says which names it does know. Any user may
// list queues, nodes and reservations, so the errors reveal nothing.

// UnknownQueueError returns the error for a queue that does not exist.
func (s *State) UnknownQueueError(name string) error {
	var names []string
	for queue := range s.Queues.Values() {
		if !queue.Reserved {
			names = append(names, queue.Name)
		}
	}
	return model.Errorf(model.UnknownQueue, "there is no queue %q%s", name, hint.Choices(name, "queues", names))
}

// UnknownNodeError returns the error for a node that does not exist.
func (s *State) UnknownNodeError(name string) error {
	choices := model.NodeChoices(slices.Collect(s.Nodes.Keys()))
	return model.Errorf(model.UnknownNode, "there is no node %q%s", name, choices)
}

// UnknownReservationError returns the error for a reservation that does not exist, or is over.
func (s *State) UnknownReservationError(id string) error {
	var ids []string
	for r := range s.Reservations.Values() {
		if !r.Expired() {
			ids = append(ids, r.ID)
		}
	}
	slices.SortFunc(ids, model.CompareNames)
	return model.Errorf(model.UnknownReservation, "there is no reservation %q%s", id, hint.Known("reservations", ids))
}
