package server

import (
	"slices"

	"purser/core/api"
	"purser/core/model"
	"purser/core/sched"
	"purser/core/state"
	"purser/core/store"
)

func (s *server) reservations(who caller) ([]model.ReservationStatus, error) {
	view, all := s.store.View(), []model.ReservationStatus{}
	in := s.inputs(view)
	for r := range view.Reservations.Values() {
		status := model.ReservationStatus{Reservation: *r, Server: view.Server.Name, Degraded: sched.Degradation(in, r)}
		if r.Guests == nil {
			status.Access = view.Queues.Get(r.ID).Access
		}
		// Another user's group and account are as private here as on a job.
		if r.Owner != who.user && !who.seesAll(view) {
			status.Charge = nil
		}
		all = append(all, status)
	}
	slices.SortStableFunc(all, func(a, b model.ReservationStatus) int { return int(a.Created - b.Created) })
	return all, nil
}

func (s *server) reserve(who caller, request *api.Reserve) (api.Reserved, error) {
	if who.hostRoot {
		return api.Reserved{}, who.refuse("make reservations")
	}
	person, err := s.person(who.user, "", who.host)
	// A mistyped name would lock out the very user whom the nodes are for.
	for _, guest := range model.Or(model.Guests{}, request.Guests).Users {
		if err == nil && who.manager {
			_, err = s.users.ByName(guest)
		}
	}
	if err != nil {
		return api.Reserved{}, err
	}
	s.planning.turn.Lock()
	defer s.planning.turn.Unlock()
	result, err := s.commitFresh(who.key, func(view *store.View) (command state.Command, _ model.Blobs, err error) {
		command.Reserve, err = s.gate(view).Reserve(s.inputs(view), person, who.manager, request)
		return command, nil, err
	})
	answer := api.Reserved{ID: result.Reservation, Denied: result.Denied}
	if r := s.store.View().Reservations.Get(answer.ID); err == nil && r != nil && answer.Denied == "" {
		s.log.Info("reservation made", "id", r.ID, "by", who.user+"@"+who.host)
		answer.Plots, answer.Overlapping = r.Plots, sched.Overlapping(s.inputs(s.store.View()), r)
	}
	return answer, err
}

func (s *server) unreserve(who caller, request *api.Unreserve) (done, error) {
	if who.hostRoot {
		return done{}, who.refuse("delete reservations")
	}
	id, view := request.ID, s.store.View()
	for r := range view.Reservations.Values() {
		if r.Is(request.ID, view.Server.Name) {
			id = r.ID
		}
	}
	command := &state.Unreserve{ID: id, User: who.user, Host: who.host, Operator: who.operator}
	_, err := s.commit(nil, state.Command{Key: who.key, Unreserve: command})
	if err == nil {
		s.log.Info("reservation deleted", "id", id, "by", who.user+"@"+who.host)
	}
	return done{}, err
}
