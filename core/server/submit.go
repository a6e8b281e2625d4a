package server

import (
	"maps"
	"math"
	"slices"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/state"
	"purser/core/store"
)

// A batch's jobs must be admitted within batchTime. If what its hooks read then changes, it is tried again until
// batchRetryTime has passed.
const batchTime, batchRetryTime = 10 * time.Second, 30 * time.Second

// batchDependencyFactor is how many times limits.dependencies the jobs of one batch may have together.
const batchDependencyFactor = 5

var errHostRoot = model.Errorf(model.BadUser, "root may submit only on the head, and only if acl_roots allows it")

func (s *server) admit(view *store.View, who caller, submission *api.Submission) (state.Command, model.Blobs, error) {
	if defaults := view.Server.QsubArguments; model.Or(defaults, submission.Defaults) != defaults {
		return state.Command{}, nil, model.Errorf(model.OtherDefaults, "%s", defaults)
	}
	submitter, err := s.asker(who, submission.Group)
	if err != nil {
		return state.Command{}, nil, err
	}
	return s.gate(view).Admit(submitter, submission)
}

func (s *server) submit(who caller, submission *api.Submission) (answer api.Submitted, err error) {
	if who.hostRoot {
		return answer, errHostRoot
	}
	result, err := s.commitAdmitted(who.connected, who.party(), who.key, func(view *store.View) (state.Command, model.Blobs, error) {
		if err := s.store.CheckSpace(); err != nil {
			return state.Command{}, nil, err
		}
		command, blobs, err := s.admit(view, who, submission)
		if err != nil {
			return state.Command{}, nil, err
		}
		answer.Warnings = command.Submit.Spec.Warnings
		return command, blobs, s.chargeScripts(who.user, blobs)
	})
	if err == nil {
		answer.ID = s.welcome(*result.Job, submission)
	}
	return answer, err
}

// welcome does what is left once a job is on disk.
func (s *server) welcome(id model.JobID, submission *api.Submission) model.JobRef {
	view := s.store.View()
	if submission.Interactive {
		s.waiters.attend(id, 0, unseenGrace)
	}
	var nodes []string
	for _, dependency := range submission.Depends {
		if dependency.On == model.AfterStart {
			nodes = append(nodes, firstNodes(view, dependency.Job.ID.Seq)...)
		}
	}
	_ = s.confirmBegun(nodes...) // The next heartbeats try again.
	return model.JobRef{ID: id, Server: view.Server.Name}
}

// firstNodes is where the scripts of a job, or of an array's members, run.
func firstNodes(view *store.View, seq int64) (nodes []string) {
	for id, job := range view.Jobs.From(model.JobID{Seq: seq, Index: math.MinInt}) {
		if id.Seq != seq {
			break
		} else if job.Phase == model.Active && len(job.Shares) > 0 {
			nodes = append(nodes, job.Shares[0].Node)
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

func (s *server) submitBatch(who caller, batch *api.Batch) (api.SubmittedBatch, error) {
	// A job of a batch costs the head about a tenth of what a request does.
	const jobsPerRequest = 10
	answer := api.SubmittedBatch{Jobs: make([]api.Submitted, len(batch.Jobs))}
	switch {
	case who.hostRoot:
		return answer, errHostRoot
	case len(batch.Jobs) == 0:
		return answer, model.Errorf(model.BadValue, "the batch has no jobs")
	case len(batch.Jobs) > api.MaxBatch:
		return answer, model.Errorf(model.TooLarge, "the batch has more than the limit of %d jobs", api.MaxBatch)
	}
	dependencies := 0
	for i := range batch.Jobs {
		dependencies += len(batch.Jobs[i].Depends)
	}
	if limit := batchDependencyFactor * s.config.Get().Limits.Dependencies; dependencies > limit {
		return answer, model.Errorf(model.TooLarge, "the jobs of the batch have more than the limit of %d dependencies together", limit)
	}
	s.guard.Charge(who.party(), len(batch.Jobs)/jobsPerRequest)
	began := time.Now()
	result, err := s.commitAdmitted(who.connected, who.party(), who.key, func(view *store.View) (state.Command, model.Blobs, error) {
		if err := s.store.CheckSpace(); err != nil {
			return state.Command{}, nil, err
		}
		if time.Since(began) > batchRetryTime {
			return state.Command{}, nil, model.Errorf(model.TooLarge,
				"what the hooks read kept changing while the batch was admitted; send smaller batches")
		}
		admitted, blobs, err := s.admitAll(view, who, batch.Jobs)
		if err == nil {
			err = s.chargeScripts(who.user, blobs)
		}
		for i := range admitted {
			answer.Jobs[i].Warnings = admitted[i].Submit.Spec.Warnings
		}
		return state.Command{Batch: admitted}, blobs, err
	})
	if err == nil && len(result.Batch) != len(batch.Jobs) {
		err = model.Errorf(model.BadValue, "the idempotency key was used for another batch")
	}
	for i := 0; err == nil && i < len(batch.Jobs); i++ {
		answer.Jobs[i].ID = s.welcome(result.Batch[i], &batch.Jobs[i])
	}
	return answer, err
}

// admitAll lets the hooks see each job's forerunners, as they would have if the jobs had come one by one.
func (s *server) admitAll(view *store.View, who caller, jobs []api.Submission) (admitted []state.Admitted, all model.Blobs, err error) {
	isHooked, all := len(s.policy.Load().For(model.OnAdmit)) > 0, make(model.Blobs, 2*len(jobs))
	draft, next, began := view, view.NextJob, time.Now()
	if isHooked {
		draft = view.Draft()
	}
	for i := range jobs {
		if who.connected.Err() != nil {
			return nil, nil, errCutShort
		}
		// The numbers that the draft gives out are not yet anyone's.
		for _, dependency := range jobs[i].Depends {
			if isHooked && dependency.Job.ID.Seq >= next {
				return nil, nil, state.InBatch(i, model.Errorf(model.BadDependency, "job %s does not exist", dependency.Job.ID))
			}
		}
		command, blobs, err := s.admit(draft, who, &jobs[i])
		if err == nil && isHooked {
			command.At = model.At(time.Now())
			err = draft.Apply(command).Failure()
		}
		if err != nil {
			return nil, nil, state.InBatch(i, err)
		} else if time.Since(began) > batchTime && i < len(jobs)-1 {
			return nil, nil, model.Errorf(model.TooLarge, "only %d of the jobs could be admitted within the limit of %v; send smaller batches", i+1, batchTime)
		}
		admitted = append(admitted, state.Admitted{Submit: command.Submit, Txn: command.Txn})
		maps.Copy(all, blobs)
	}
	return admitted, all, nil
}
