package httpapi

import (
	"maps"
	"math"
	"slices"
	"time"

	"purser/core/admit"
	"purser/core/api"
	"purser/core/api/serving"
	"purser/core/model"
	"purser/core/state"
	"purser/core/store/raftlog"
)

const (
	// maxBatchAdmission is how long one attempt to admit a batch may take. If what its hooks read then changes, it is
	// tried again until maxBatchRetry has passed.
	maxBatchAdmission = 10 * time.Second
	maxBatchRetry     = 30 * time.Second
	// batchDependencyFactor is how many times limits.dependencies the jobs of one batch may have together.
	batchDependencyFactor = 5
	// jobsPerRequest is how many jobs of a batch, or of an action on jobs, cost the head about as much as one request.
	jobsPerRequest = 10
)

var errHostRoot = model.Errorf(model.BadUser, "root may submit only on the head, and only if acl_roots allows it")

// submit admits one job, and responds once it is on disk.
func (s *Server) submit(who caller, submission *api.Submission) (api.SubmitResponse, error) {
	var resp api.SubmitResponse
	if who.hostRoot {
		return resp, errHostRoot
	}
	prepare := func(view *raftlog.View) (state.Command, model.Blobs, error) {
		if err := s.Store.CheckSpace(); err != nil {
			return state.Command{}, nil, err
		}
		command, blobs, err := s.admit(view, who, submission)
		if err != nil {
			return state.Command{}, nil, err
		}
		resp.Warnings = s.Admission.Admitter(view).Warnings(state.OpOf[state.Submit](command).Spec)
		return command, blobs, s.Admission.ChargeScripts(who.user, blobs)
	}
	result, err := s.Admission.CommitAdmitted(who.ctx, who.quotaName(), who.key, prepare)
	if err != nil {
		return resp, err
	}
	resp.ID = s.afterSubmit(*result.Job, submission)
	return resp, nil
}

// admit turns a submission into the command that adds its job.
func (s *Server) admit(view *raftlog.View, who caller, submission *api.Submission) (state.Command, model.Blobs, error) {
	// qsub names the site's default arguments that it has used. If those are out of date, it must parse its own again.
	if defaults := view.Server.QsubArguments; model.WithDefault(defaults, submission.Defaults) != defaults {
		return state.Command{}, nil, model.Errorf(model.OtherDefaults, "%s", defaults)
	}
	requester, err := s.requester(who, submission.Group)
	if err != nil {
		return state.Command{}, nil, err
	}
	return s.Admission.Admitter(view).Admit(requester, submission)
}

// requester describes the caller for admission, as a member of a group.
func (s *Server) requester(who caller, group string) (admit.Requester, error) {
	identity, err := s.identifyInGroup(who.user, group, who.host)
	return admit.Requester{Identity: identity, Manager: who.manager, Operator: who.operator}, err
}

// afterSubmit starts an interactive job's attach timer, and commits the start of any running "after" parent.
// It returns the job's full id.
func (s *Server) afterSubmit(id model.JobID, submission *api.Submission) model.JobRef {
	view := s.Store.View()
	if submission.Interactive {
		s.interactive.expect(id)
	}
	var parentNodes []string
	for _, dependency := range submission.Depends {
		if dependency.On == model.AfterStart {
			parentNodes = append(parentNodes, firstNodes(view, dependency.Job.ID.Seq)...)
		}
	}
	// If this fails, the nodes' next reports try again.
	_ = s.Nodes.ConfirmStarts(parentNodes...)
	return model.JobRef{ID: id, Server: view.Server.Name}
}

// firstNodes returns the nodes on which the script of a job runs, or those of an array's members.
func firstNodes(view *raftlog.View, seq int64) []string {
	var names []string
	for id, job := range view.Jobs.From(model.JobID{Seq: seq, Index: math.MinInt}) {
		if id.Seq != seq {
			break
		}
		if job.Phase == model.PhaseRunning && len(job.NodeResources) > 0 {
			names = append(names, job.NodeResources[0].Node)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// submitBatch admits many jobs in one command, so that all or none are added.
func (s *Server) submitBatch(who caller, batch *api.BatchRequest) (api.BatchResponse, error) {
	if err := s.checkBatch(who, batch); err != nil {
		return api.BatchResponse{}, err
	}
	s.Limiter.Charge(who.quotaName(), len(batch.Jobs)/jobsPerRequest)
	resp := api.BatchResponse{Jobs: make([]api.SubmitResponse, len(batch.Jobs))}
	began := time.Now()
	prepare := func(view *raftlog.View) (state.Command, model.Blobs, error) {
		if err := s.Store.CheckSpace(); err != nil {
			return state.Command{}, nil, err
		}
		if time.Since(began) > maxBatchRetry {
			return state.Command{}, nil, model.Errorf(model.TooLarge,
				"the data that the hooks read kept changing while they checked the batch; send smaller batches")
		}
		admitted, blobs, err := s.admitAll(view, who, batch.Jobs)
		if err != nil {
			return state.Command{}, nil, err
		}
		admitter := s.Admission.Admitter(view)
		for i := range admitted {
			resp.Jobs[i].Warnings = admitter.Warnings(admitted[i].Submit.Spec)
		}
		return state.Command{Op: (*state.Batch)(&admitted)}, blobs, s.Admission.ChargeScripts(who.user, blobs)
	}
	result, err := s.Admission.CommitAdmitted(who.ctx, who.quotaName(), who.key, prepare)
	if err != nil {
		return resp, err
	}
	if len(result.Batch) != len(batch.Jobs) {
		return resp, model.Errorf(model.BadValue, "the idempotency key was used for another batch")
	}
	for i := range batch.Jobs {
		resp.Jobs[i].ID = s.afterSubmit(result.Batch[i], &batch.Jobs[i])
	}
	return resp, nil
}

func (s *Server) checkBatch(who caller, batch *api.BatchRequest) error {
	switch {
	case who.hostRoot:
		return errHostRoot
	case len(batch.Jobs) == 0:
		return model.Errorf(model.BadValue, "the batch has no jobs")
	case len(batch.Jobs) > api.MaxBatch:
		return model.Errorf(model.TooLarge, "the batch has more than the limit of %d jobs", api.MaxBatch)
	}
	dependencies := 0
	for i := range batch.Jobs {
		dependencies += len(batch.Jobs[i].Depends)
	}
	if limit := batchDependencyFactor * s.Config.Get().Limits.Dependencies; dependencies > limit {
		return model.Errorf(model.TooLarge,
			"the jobs of the batch have more than the limit of %d dependencies together", limit)
	}
	return nil
}

// admitAll admits the jobs of a batch. If there are admit hooks, it applies each job to a draft of the state, so that
// the hooks see the earlier jobs as they would if the jobs had come one by one.
func (s *Server) admitAll(
	view *raftlog.View, who caller, jobs []api.Submission,
) ([]state.BatchItem, model.Blobs, error) {
	began := time.Now()
	hasHooks := s.Hooks.Current().Handles(model.OnAdmit)
	draft := view
	if hasHooks {
		draft = view.Draft()
	}
	var admitted []state.BatchItem
	allBlobs := make(model.Blobs, 2*len(jobs))
	for i := range jobs {
		if who.ctx.Err() != nil {
			return nil, nil, serving.ErrCanceled
		}
		// Ids in the draft are provisional, so a job may not depend on another in the same batch.
		for _, dependency := range jobs[i].Depends {
			if hasHooks && dependency.Job.ID.Seq >= view.NextJob {
				err := model.Errorf(model.BadDependency, "job %s does not exist", dependency.Job.ID)
				return nil, nil, state.InBatch(i, err)
			}
		}
		command, blobs, err := s.admit(draft, who, &jobs[i])
		if err != nil {
			return nil, nil, state.InBatch(i, err)
		}
		if hasHooks {
			command.At = model.At(time.Now())
			command.Format = draft.FormatLevel()
			if err := draft.Apply(command).Failure(); err != nil {
				return nil, nil, state.InBatch(i, err)
			}
		}
		if time.Since(began) > maxBatchAdmission && i < len(jobs)-1 {
			return nil, nil, model.Errorf(model.TooLarge,
				"only %d of the jobs could be admitted within the limit of %v; send smaller batches",
				i+1, maxBatchAdmission)
		}
		admitted = append(admitted, state.BatchItem{Submit: state.OpOf[state.Submit](command), Txn: command.Txn})
		maps.Copy(allBlobs, blobs)
	}
	return admitted, allBlobs, nil
}
