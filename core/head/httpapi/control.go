package httpapi

import (
	"cmp"
	"fmt"
	"slices"

	"purser/core/admit"
	"purser/core/api"
	"purser/core/head/bulk"
	"purser/core/model"
	"purser/core/state"
)

// noJob stands in for a reference to another server's job. No job has this id.
var noJob = model.PlainID(1<<63 - 1)

// control returns the handler of an action on jobs, such as delete or hold.
func (s *Server) control(action state.Action) func(caller, *api.ControlRequest) (api.ControlResponse, error) {
	return func(who caller, req *api.ControlRequest) (api.ControlResponse, error) {
		if err := s.checkControl(who, action, req); err != nil {
			return api.ControlResponse{}, err
		}
		// Each job takes time in the state machine, and room in the receipt.
		s.Limiter.Charge(who.quotaName(), len(req.Jobs)/jobsPerRequest)
		if err := model.CheckText(req.Message); err != nil {
			return api.ControlResponse{}, err
		}
		view := s.Store.View()
		ids := make([]model.JobID, len(req.Jobs))
		for i, ref := range req.Jobs {
			ids[i] = view.Resolve(ref.ID)
			if !ref.IsOn(view.Server.Name) {
				ids[i] = noJob
			}
		}
		work := bulk.Request{Store: s.Store, Commit: s.Commit, Control: newControl(who, action, req), Key: who.key}
		work.IsDown = func(node string) bool {
			// After a failover, a healthy node may not have connected yet. Only an operator is trusted to know.
			status := s.Agents.Status(node)
			return !status.Connected && (who.operator || status.LastReport != 0)
		}
		refusals, err := work.Apply(who.ctx, ids)
		if err != nil {
			return api.ControlResponse{}, err
		}
		if req.All {
			if err := work.ApplyToAll(who.ctx, req.Users); err != nil {
				return api.ControlResponse{}, err
			}
		}
		return s.explainUnknown(who, req.Jobs, refusals)
	}
}

// checkControl checks what does not depend on the jobs. The state machine checks the rest, for each job.
func (s *Server) checkControl(who caller, action state.Action, req *api.ControlRequest) error {
	if who.hostRoot {
		return who.forbid("act on jobs")
	}
	if len(req.Jobs) > api.MaxControlJobs {
		return model.Errorf(model.TooLarge, "the request names more than the limit of %d jobs", api.MaxControlJobs)
	}
	const highestSignal = 64
	if req.Signal < 0 || req.Signal > highestSignal || req.Signal != 0 && action != state.Signal {
		return model.Errorf(model.BadSignal, "signal must be from 0 to 64, and can be used only with the action signal")
	}
	if err := checkControlOptions(action, req); err != nil {
		return err
	}
	if err := s.checkOwners(who, req); err != nil {
		return err
	}
	grace := model.WithDefault(0, req.Grace)
	longest := max(model.WithDefault(0, s.Store.View().Server.KillDelay), admit.MaxKillDelay)
	if grace < 0 || grace > longest && !who.operator {
		return model.Errorf(model.OverLimit, "the delay must be from 0 to %d seconds (kill_delay)", longest)
	}
	return nil
}

// checkOwners checks the users whose jobs are all to be deleted. The response has no refusals for those jobs, so it
// refuses here what the state machine would refuse for each of them.
func (s *Server) checkOwners(who caller, req *api.ControlRequest) error {
	const maxOwners = 100
	switch {
	case req.Users == nil:
		return nil
	case !req.All || len(req.Users) == 0:
		return model.Errorf(model.BadValue, "users can be used only with all, and must name at least one user")
	case len(req.Users) > maxOwners:
		return model.Errorf(model.TooLarge, "the request names more than the limit of %d users", maxOwners)
	case req.Force && !who.operator:
		return who.forbid("purge jobs")
	}
	for _, user := range req.Users {
		if user == who.user {
			continue
		}
		if !who.operator {
			return who.forbid("delete other users' jobs")
		}
		if err := s.checkUserExists(s.Store.View(), user); err != nil {
			return err
		}
	}
	return nil
}

// checkControlOptions refuses the options that do not go with an action.
func checkControlOptions(action state.Action, req *api.ControlRequest) error {
	deleting := action == state.Delete
	holding := action == state.Hold || action == state.Release
	messaging := action == state.Message
	namesStreams := slices.Contains([]string{"[o]", "[e]", "[o e]", "[e o]"}, fmt.Sprint(req.Streams))
	switch {
	case !deleting && (req.All || req.Kill || req.Quiet || req.Grace != nil):
		return model.Errorf(model.BadValue, "all, kill, quiet and grace can be used only with delete")
	case !deleting && (req.Force && action != state.Rerun || req.Message != "" && !messaging):
		return model.Errorf(model.BadValue,
			"force can be used only with delete and rerun, and message only with delete and message")
	case !holding && req.Holds != 0 || req.Holds&(model.LimitHold|model.BanHold) != 0:
		return model.Errorf(model.BadValue, "holds can be used only with hold and release, and must be u, o or s")
	case action != state.Release && req.Holds&model.AutomaticHolds != 0:
		return model.Errorf(model.BadValue, "the holds h, r and f can only be released")
	case messaging != namesStreams:
		return model.Errorf(model.BadValue,
			"the action message needs streams (o, e or both), and no other action takes them")
	}
	return nil
}

// newControl turns a request that has been checked into an operation, without its list of jobs.
func newControl(who caller, action state.Action, req *api.ControlRequest) state.Control {
	control := state.Control{
		Action:   action,
		Indices:  req.Indices,
		Message:  req.Message,
		Signal:   req.Signal,
		Streams:  req.Streams,
		Grace:    req.Grace,
		Quiet:    req.Quiet,
		User:     who.user,
		Host:     who.host,
		Operator: who.operator,
	}
	switch {
	case req.Force && action == state.Delete:
		control.Action = state.Purge
	case req.Force:
		control.Action = state.Evict
	case req.Kill:
		control.Action = state.Kill
	case action == state.Hold || action == state.Release:
		control.Holds = cmp.Or(req.Holds, model.UserHold)
	}
	return control
}

// explainUnknown corrects the refusal of each job that the state does not know because it has moved to the history.
func (s *Server) explainUnknown(who caller, refs []model.JobRef, refusals []*model.Error) (api.ControlResponse, error) {
	resp := api.ControlResponse{Refusals: append([]*model.Error{}, refusals...)}
	for i, refusal := range refusals[:min(len(refusals), len(refs))] {
		if refusal == nil || refusal.Code != model.UnknownJob {
			continue
		}
		job, err := s.findJob(s.Store.View(), refs[i])
		if err != nil {
			return resp, err
		}
		if job == nil || job.Phase != model.PhaseDone {
			continue
		}
		if who.operator || who.owns(job) {
			resp.Refusals[i] = model.AsError(state.ErrFinished)
		} else {
			resp.Refusals[i] = model.AsError(state.ErrNotOwner)
		}
	}
	return resp, nil
}
