package httpapi

import (
	"cmp"
	"slices"

	"purser/core/api"
	"purser/core/model"
	"purser/core/sched"
	"purser/core/state"
	"purser/core/store/raftlog"
)

func (s *Server) listReservations(who caller) ([]api.ReservationStatus, error) {
	view := s.Store.View()
	in := s.Scheduler.Inputs(view)
	list := []api.ReservationStatus{}
	for r := range view.Reservations.Values() {
		status := api.ReservationStatus{
			Reservation: api.NewReservation(r),
			Server:      view.Server.Name,
			Degraded:    sched.Degradation(in, r),
		}
		if r.ACL == nil {
			// The reservation has a queue of its own, which says who may use it.
			status.Access = api.Access(view.Queues.Get(r.ID).Access)
		}
		// Another user's group and account are as private here as on a job.
		if r.Owner != who.user && !who.seesAll(view) {
			status.Charge = nil
		}
		list = append(list, status)
	}
	slices.SortStableFunc(list, func(a, b api.ReservationStatus) int { return cmp.Compare(a.Created, b.Created) })
	return list, nil
}

func (s *Server) reserve(who caller, req *api.ReserveRequest) (api.ReserveResponse, error) {
	if who.hostRoot {
		return api.ReserveResponse{}, who.forbid("make reservations")
	}
	identity, err := s.Admission.Identify(who.user, "", who.host)
	if err != nil {
		return api.ReserveResponse{}, err
	}
	if who.manager && req.ACL != nil {
		// A mistyped name would lock out the very user whom the nodes are for.
		for _, user := range req.ACL.Users {
			if err := s.checkUserName(user); err != nil {
				return api.ReserveResponse{}, err
			}
		}
	}

	resume := s.Scheduler.Pause()
	defer resume()
	result, err := s.Commit.CommitWithRetry(who.key, func(view *raftlog.View) (state.Command, model.Blobs, error) {
		op, err := s.Admission.Admitter(view).Reserve(s.Scheduler.Inputs(view), identity, who.manager, req)
		return state.Command{Op: op}, nil, err
	})
	if err != nil {
		return api.ReserveResponse{}, err
	}
	resp := api.ReserveResponse{ID: result.Reservation, Denied: result.Denied}
	view := s.Store.View()
	if r := view.Reservations.Get(resp.ID); r != nil && resp.Denied == "" {
		s.Log.Info("reservation made", "id", r.ID, "by", who.String())
		resp.Nodes = api.NewNodeReservations(r.Nodes)
		resp.Overlapping = sched.Overlapping(s.Scheduler.Inputs(view), r)
	}
	return resp, nil
}

func (s *Server) unreserve(who caller, req *api.UnreserveRequest) (empty, error) {
	if who.hostRoot {
		return empty{}, who.forbid("delete reservations")
	}
	id := req.ID
	view := s.Store.View()
	for r := range view.Reservations.Values() {
		if r.Is(req.ID, view.Server.Name) {
			id = r.ID
		}
	}
	op := &state.Unreserve{ID: id, User: who.user, Host: who.host, Operator: who.operator}
	if _, err := s.Commit.One(nil, state.Command{Key: who.key, Op: op}); err != nil {
		return empty{}, err
	}
	s.Log.Info("reservation deleted", "id", id, "by", who.String())
	return empty{}, nil
}
