package httpapi

import (
	"slices"

	"purser/core/admit"
	"purser/core/api"
	"purser/core/model"
	"purser/core/sched"
	"purser/core/state"
	"purser/core/store/raftlog"
)

// findJob returns a job from a view or from the history, or nil if there is none. The history is written before the
// state forgets a job, so looking in this order cannot miss one.
func (s *Server) findJob(view *raftlog.View, ref model.JobRef) (*model.Job, error) {
	if !ref.IsOn(view.Server.Name) {
		return nil, nil
	}
	if job := view.Find(view.Resolve(ref.ID)); job != nil {
		return job, nil
	}
	job, err := s.History.Find(ref.ID)
	if job == nil && err == nil && ref.ID.IsPlain() {
		return s.History.Find(model.ArrayID(ref.ID.Seq))
	}
	return job, err
}

// findVisibleJob is findJob for a job that must exist, and that the caller must be allowed to see.
func (s *Server) findVisibleJob(who caller, view *raftlog.View, ref model.JobRef) (*model.Job, error) {
	job, err := s.findJob(view, ref)
	switch {
	case err != nil:
		return nil, err
	case job == nil:
		return nil, model.Errorf(model.UnknownJob, "no such job")
	case !who.maySee(view, job):
		return nil, model.Errorf(model.Forbidden, "the job belongs to another user, and query_other_jobs is off")
	}
	return job, nil
}

// alter changes or moves a job, as qalter and qmove do.
func (s *Server) alter(who caller, alteration *api.Alteration) (api.SubmitResponse, error) {
	if who.hostRoot {
		return api.SubmitResponse{}, who.forbid("act on jobs")
	}
	requester := admit.Requester{
		Identity: model.Identity{User: who.user, Host: who.host},
		Manager:  who.manager,
		Operator: who.operator,
	}
	return s.alterAs(requester, who.key, alteration)
}

// alterAs changes a job for a user or a hook. The response has only the warnings that the job did not have before.
func (s *Server) alterAs(
	requester admit.Requester, key state.RequestKey, alteration *api.Alteration,
) (api.SubmitResponse, error) {
	resp := api.SubmitResponse{ID: alteration.Job}
	prepare := func(view *raftlog.View) (state.Command, model.Blobs, error) {
		job, err := s.findVisibleJob(caller{user: requester.User, operator: requester.Operator}, view, alteration.Job)
		if err != nil {
			return state.Command{}, nil, err
		}
		owner := s.Admission.OwnerOf(job)
		if alteration.Group != nil {
			owner, err = s.identifyInGroup(owner.User, *alteration.Group, owner.Host)
			if err != nil {
				return state.Command{}, nil, err
			}
		}
		admitter := s.Admission.Admitter(view)
		command, blobs, err := admitter.Alter(requester, owner, job, alteration)
		if err != nil {
			return state.Command{}, nil, err
		}
		spec := state.OpOf[state.Alter](command).Spec
		warnings := spec.Warnings
		if job.Phase == model.PhasePending {
			warnings = admitter.Warnings(spec)
		}
		isOld := func(warning string) bool { return slices.Contains(job.Spec.Warnings, warning) }
		resp.ID.ID = job.ID
		resp.Warnings = slices.DeleteFunc(slices.Clone(warnings), isOld)
		return command, blobs, s.Admission.ChargeScripts(job.Spec.Owner, blobs)
	}
	_, err := s.Admission.CommitAdmitted(s.leadership, requester.User, key, prepare)
	return resp, err
}

// runJob starts a job ahead of its turn, as qrun does.
func (s *Server) runJob(who caller, req *api.RunRequest) (empty, error) {
	if !who.operator {
		return empty{}, who.forbid("force a job to run")
	}
	resume := s.Scheduler.Pause()
	defer resume()
	_, err := s.Commit.CommitWithRetry(who.key, func(view *raftlog.View) (state.Command, model.Blobs, error) {
		op, err := s.forceStart(who, view, req)
		return state.Command{Op: op}, nil, err
	})
	if err != nil {
		return empty{}, err
	}
	s.Log.Info("job forced to run", "job", req.Job, "by", who.String())
	return empty{}, nil
}

func (s *Server) forceStart(who caller, view *raftlog.View, req *api.RunRequest) (state.Operation, error) {
	var hosts []string
	for _, name := range req.Nodes {
		node := view.FindNode(name)
		if node == nil {
			return nil, view.UnknownNodeError(name)
		}
		hosts = append(hosts, node.Name)
	}
	job, err := s.findVisibleJob(who, view, req.Job)
	if err != nil {
		return nil, err
	}
	if job.Phase == model.PhaseDone {
		return nil, state.ErrFinished
	}
	if err := view.Bans.Check(job.Spec.Owner); err != nil {
		return nil, err
	}
	return sched.Force(s.Scheduler.Inputs(view), job.WithoutHolds(), hosts)
}

// orderJobs swaps two jobs' places in the queue, as qorder does.
func (s *Server) orderJobs(who caller, req *api.OrderRequest) (empty, error) {
	if who.hostRoot {
		return empty{}, who.forbid("act on jobs")
	}
	_, err := s.Commit.CommitWithRetry(who.key, func(view *raftlog.View) (state.Command, model.Blobs, error) {
		reorder := &state.Reorder{User: who.user, Operator: who.operator}
		for i, ref := range req.Jobs {
			job, err := s.findVisibleJob(who, view, ref)
			if err != nil {
				return state.Command{}, nil, model.Errorf(model.AsError(err).Code, "%s: %v", ref, err)
			}
			if job.Phase == model.PhaseDone {
				return state.Command{}, nil, state.ErrFinished
			}
			reorder.Jobs[i] = job.ID
		}
		return state.Command{Op: reorder}, nil, nil
	})
	return empty{}, err
}
