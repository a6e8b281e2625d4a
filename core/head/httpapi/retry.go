package httpapi

import (
	"slices"

	"purser/core/admit"
	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
	"purser/core/store/raftlog"
)

// listFailedJobs lists the jobs that failed on suspect nodes. A user gets only their own.
func (s *Server) listFailedJobs(who caller) ([]api.FailedJob, error) {
	view := s.Store.View()
	list := []api.FailedJob{}
	for job := range view.FailedJobs.Values() {
		if !who.operator && (who.hostRoot || job.Owner != who.user) {
			continue
		}
		entry := api.FailedJob{
			ID:         model.JobRef{ID: job.ID, Server: view.Server.Name},
			Owner:      job.Owner,
			Nodes:      job.Nodes,
			Ended:      job.Ended,
			Rerunnable: !job.NoRerun,
			Retryable:  job.CheckRetry() == nil,
		}
		if job.RetriedAs != nil {
			entry.RetriedAs = &model.JobRef{ID: *job.RetriedAs, Server: view.Server.Name}
		}
		list = append(list, entry)
	}
	return list, nil
}

// retry submits a failed job again for its owner, and responds once the new job is on disk.
func (s *Server) retry(who caller, req *api.RetryRequest) (api.SubmitResponse, error) {
	var resp api.SubmitResponse
	if who.hostRoot {
		return resp, who.forbid("act on jobs")
	}
	ids, err := retriedIDs(req, s.Store.View().Server.Name)
	if err != nil {
		return resp, err
	}
	s.Limiter.Charge(who.quotaName(), len(ids)/jobsPerRequest)
	prepare := func(view *raftlog.View) (state.Command, model.Blobs, error) {
		if err := s.Store.CheckSpace(); err != nil {
			return state.Command{}, nil, err
		}
		command, blobs, err := s.admitRetry(view, who, ids)
		if err != nil {
			return state.Command{}, nil, err
		}
		submit := state.OpOf[state.Submit](command)
		submit.Retries = ids
		resp.Warnings = s.Admission.Admitter(view).Warnings(submit.Spec)
		return command, blobs, s.Admission.ChargeScripts(submit.Spec.Owner, blobs)
	}
	result, err := s.Admission.CommitAdmitted(who.ctx, who.quotaName(), who.key, prepare)
	if err != nil {
		return resp, err
	}
	resp.ID = model.JobRef{ID: *result.Job, Server: s.Store.View().Server.Name}
	return resp, nil
}

// retriedIDs checks that a request names one job or subjobs of one array, and returns their ids in order.
func retriedIDs(req *api.RetryRequest, server string) ([]model.JobID, error) {
	if len(req.Jobs) == 0 || len(req.Jobs) > api.MaxControlJobs {
		return nil, model.Errorf(model.BadValue, "the request must name from 1 to %d jobs", api.MaxControlJobs)
	}
	var ids []model.JobID
	for _, ref := range req.Jobs {
		if !ref.IsOn(server) {
			return nil, model.Errorf(model.UnknownJob, "no such job")
		}
		if ref.ID.Seq != req.Jobs[0].ID.Seq {
			return nil, model.Errorf(model.BadValue, "the request must name one job, or subjobs of one array")
		}
		ids = append(ids, ref.ID)
	}
	slices.SortFunc(ids, model.JobID.Compare)
	return slices.Compact(ids), nil
}

// admitRetry checks that the caller may retry some jobs, and returns the command that submits them again.
func (s *Server) admitRetry(view *raftlog.View, who caller, ids []model.JobID) (state.Command, model.Blobs, error) {
	job, err := s.findJob(view, model.JobRef{ID: ids[0]})
	switch {
	case err != nil:
		return state.Command{}, nil, err
	case job == nil:
		return state.Command{}, nil, model.Errorf(model.UnknownJob, "no such job")
	case !who.operator && !who.owns(job):
		return state.Command{}, nil, state.ErrNotOwner
	}
	retry, err := s.loadRetry(view, job, ids)
	if err != nil {
		return state.Command{}, nil, err
	}
	retry.By = who.user
	group := ""
	if job.Spec.GroupChosen {
		group = job.Spec.Group
	}
	owner, err := s.Admission.Identify(job.Spec.Owner, group, job.Spec.SubmitHost)
	if err != nil {
		return state.Command{}, nil, err
	}
	return s.Admission.Admitter(view).AdmitRetry(owner, retry)
}

// loadRetry collects what is needed to submit some listed jobs again. first is the job with the first id.
func (s *Server) loadRetry(view *raftlog.View, first *model.Job, ids []model.JobID) (admit.Retry, error) {
	retry := admit.Retry{Job: first}
	var indices []resource.Span
	for _, id := range ids {
		if _, err := view.FindRetryable(id); err != nil {
			return retry, err
		}
		if err := s.checkRetriedJob(view, first, id); err != nil {
			return retry, err
		}
		indices = append(indices, resource.Span{Low: id.Index, High: id.Index})
	}
	if first.ID.IsMember() {
		retry.Subjobs = resource.NewSet(indices)
		array, err := s.findJob(view, model.JobRef{ID: model.ArrayID(first.ID.Seq)})
		if err != nil {
			return retry, err
		}
		if array != nil {
			retry.SlotLimit = array.Array.Limit
			// A subjob's own trace begins with its start, so what qalter did before then is in the array's.
			subjob := *first
			subjob.Trace = slices.Concat(traceBefore(array, first.Started), first.Trace)
			retry.Job = &subjob
		}
	}
	listed := view.FailedJobs.Get(ids[0])
	var err error
	if retry.Script, err = s.soundBlob(listed.Script); err != nil {
		return retry, err
	}
	retry.Environment, err = s.soundBlob(listed.Environment)
	return retry, err
}

// checkRetriedJob refuses a job that has not ended in failure. It also refuses a subjob that cannot be in one array
// with the first, because qalter changed only one of them.
func (s *Server) checkRetriedJob(view *raftlog.View, first *model.Job, id model.JobID) error {
	job, err := s.findJob(view, model.JobRef{ID: id})
	switch {
	case err != nil:
		return err
	case job == nil:
		return model.Errorf(model.UnknownJob, "job %s is no longer in the history", id)
	case job.Spec.Environment != first.Spec.Environment || len(job.Spec.Differences(first.Spec)) > 0:
		return model.Errorf(model.WrongState,
			"subjobs %s and %s ran with different options; retry them with separate commands", first.ID, id)
	}
	return admit.CheckFailed(job)
}

// soundBlob returns a script or an environment, unless it is damaged. A new job would give it a new hash, so its node
// would not notice.
func (s *Server) soundBlob(hash model.Hash) ([]byte, error) {
	data, err := s.Store.Blob(hash)
	if err == nil && model.HashOf(data) != hash {
		return nil, model.Errorf(model.WrongState,
			"the job's script or environment is damaged on the head's disk; submit it again with qsub")
	}
	return data, err
}

// traceBefore returns the entries of a job's trace up to a time.
func traceBefore(job *model.Job, at model.Time) []model.TraceEntry {
	return slices.DeleteFunc(slices.Clone(job.Trace), func(entry model.TraceEntry) bool { return entry.At > at })
}
