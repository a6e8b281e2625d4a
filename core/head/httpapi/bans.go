package httpapi

import (
	"strings"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/platform/syncx"
	"purser/core/state"
	"purser/core/store/raftlog"
)

const (
	// banHoldsWait is how long a response waits for the user's jobs to show a change of a ban. The ban itself is in
	// force at once.
	banHoldsWait = 10 * time.Second
	banHoldsPoll = 20 * time.Millisecond
)

func (s *Server) listBans(who caller) ([]api.Ban, error) {
	bans := []api.Ban{}
	for _, ban := range s.Store.View().Bans.List {
		if who.operator || ban.User == who.user {
			bans = append(bans, api.Ban(ban))
		}
	}
	return bans, nil
}

// ban bans a user, or gives a ban a new reason.
func (s *Server) ban(who caller, req *api.BanRequest) (api.BanResponse, error) {
	if err := checkMayBan(who, req.User); err != nil {
		return api.BanResponse{}, err
	}
	reason := strings.TrimSpace(req.Reason)
	if len(reason) > api.MaxBanReason {
		return api.BanResponse{}, model.Errorf(model.TooLarge,
			"the reason is longer than the limit of %d bytes", api.MaxBanReason)
	}
	if err := model.CheckText(reason); err != nil {
		return api.BanResponse{}, err
	}
	view := s.Store.View()
	old := view.Bans.Of(req.User)
	if old == nil {
		if err := s.checkUserExists(view, req.User); err != nil {
			return api.BanResponse{}, err
		}
	} else if reason == "" || reason == old.Reason {
		return s.awaitBanHolds(who, req.User), nil
	}
	op := &state.SetBan{User: req.User, By: who.String(), Reason: reason}
	return s.commitBan(who, op, strings.TrimSuffix("ban "+req.User+": "+reason, ": "))
}

func (s *Server) liftBan(who caller, req *api.LiftBanRequest) (api.BanResponse, error) {
	if err := checkMayBan(who, req.User); err != nil {
		return api.BanResponse{}, err
	}
	return s.commitBan(who, &state.SetBan{User: req.User, Lift: true}, "lift the ban on "+req.User)
}

// checkMayBan lets operators ban anyone but themselves. Root on a head may do that too, and so can lift any ban.
func checkMayBan(who caller, user string) error {
	switch {
	case !who.operator:
		return who.forbid("set or lift bans")
	case user == who.user && !who.headOwner:
		return who.forbid("set or lift a ban on themselves; ask another operator")
	}
	return model.CheckText(user)
}

// checkUserExists refuses a mistyped name. A user whose account has been closed still exists while they have jobs.
func (s *Server) checkUserExists(view *raftlog.View, user string) error {
	if user == "" {
		return model.Errorf(model.BadUser, "the user's name is empty")
	}
	for range view.Jobs.WhereNoCopy(func(spec *model.Spec) bool { return spec.Owner == user }) {
		return nil
	}
	return s.checkUserName(user)
}

// checkUserName refuses a name that is not the one by which the head knows a user, and which would match no job.
func (s *Server) checkUserName(user string) error {
	account, err := s.Users.User(user)
	if err == nil && account.Name != user {
		return model.Errorf(model.BadUser, "write the name of %s as %s", user, account.Name)
	}
	return err
}

func (s *Server) commitBan(who caller, op *state.SetBan, what string) (api.BanResponse, error) {
	command := state.Command{Key: who.key, Op: op, Attribution: who.attribution(what)}
	if _, err := s.Commit.One(nil, command); err != nil {
		return api.BanResponse{}, err
	}
	return s.awaitBanHolds(who, op.User), nil
}

// awaitBanHolds waits a while for the jobs' holds to match the bans, and then sums up what a user has.
func (s *Server) awaitBanHolds(who caller, user string) api.BanResponse {
	deadline := time.Now().Add(banHoldsWait)
	for s.Store.View().Bans.NextToCheck != nil && who.ctx.Err() == nil && time.Now().Before(deadline) {
		syncx.Sleep(who.ctx, banHoldsPoll)
	}
	view := s.Store.View()
	var counts model.Counts
	for job := range view.Jobs.WhereNoCopy(func(spec *model.Spec) bool { return spec.Owner == user }) {
		counts = counts.Plus(job.Counts(), 1)
	}
	resp := api.BanResponse{
		User:    user,
		Waiting: counts[model.Queued] + counts[model.Held] + counts[model.Waiting],
		Running: counts[model.Running],
	}
	for r := range view.Reservations.Values() {
		if r.Owner == user && !r.Expired() {
			resp.Reservations = append(resp.Reservations, r.ID)
		}
	}
	return resp
}
