package state

import (
	"cmp"
	"strings"

	"purser/core/ledger"
	"purser/core/model"
)

const (
	// maxLosses stops a job that brings down its nodes from visiting all of them.
	maxLosses = 5
	// maxBackoff is the longest wait, in seconds, before a postponed job is tried again.
	maxBackoff = 60
)

// End is a node's word that no process of a run is left on it. It may be repeated.
type End struct {
	Node    string        `json:"node"`
	Run     model.RunID   `json:"run"`
	Outcome model.Outcome `json:"outcome"`
}

func (s *State) end(c *End) {
	holding, held := s.Ledger.Node(c.Node).Find(c.Run)
	if !held {
		return
	}
	s.Ledger.Release(c.Run, c.Node)
	s.Revisions.Freed++
	if c.Outcome.Cause == model.NodeFault {
		s.drain(c.Node, c.Outcome.Detail)
	}
	if holding.Status == ledger.Fenced {
		return
	}
	job, outcome := *s.Jobs.Get(c.Run.Job), c.Outcome
	job.Begun = job.Begun || holding.Index == 0 && (outcome.Session != 0 || outcome.Cause == model.Exited)
	if outcome.Detail != "" {
		outcome.Detail = c.Node + ": " + outcome.Detail
	}
	switch {
	case holding.Index > 0 && holding.Status == ledger.Active:
		job.Outcome = &model.Outcome{Cause: model.Lost, Detail: outcome.Detail}
	case holding.Index > 0:
	case job.Outcome == nil || outcome.Cause != model.Stopped:
		job.Outcome = &outcome
	}
	if s.Ledger.Allocation(c.Run) == nil {
		s.conclude(job)
		return
	}
	job.Phase = model.Closing
	s.Ledger.SetStatus(c.Run, ledger.Releasing)
	s.put(job)
}

// fence parts a job from an allocation that some node has not given back.
func (s *State) fence(job model.Job, outcome *model.Outcome) {
	s.Ledger.SetStatus(job.Run(), ledger.Fenced)
	s.Revisions.Freed++
	job.Outcome = cmp.Or(job.Outcome, outcome)
	s.conclude(job)
}

// conclude finishes or requeues a job whose run is over.
func (s *State) conclude(job model.Job) {
	cause := job.Outcome.Cause
	unstarted := cause == model.Postponed || cause == model.NodeFault
	if cause == model.Lost {
		job.Losses++
	}
	switch {
	case job.Deleted && (unstarted || cause == model.Lost):
		job.Phase, job.Outcome = model.Done, &model.Outcome{Cause: model.Stopped}
	case unstarted || cause == model.Lost && !job.Spec.NoRerun && job.Losses < maxLosses:
		if cause == model.Postponed {
			job.WaitUntil = s.now.Plus(min(int64(1)<<min(job.Runs-1, 30), maxBackoff))
		}
		job.Phase, job.Comment = model.Pending, "Requeued: "+job.Outcome.Detail
		job.Started, job.Shares, job.Outcome = 0, nil, nil
	default:
		job.Phase, job.Comment = model.Done, strings.Trim(job.Comment+"; "+job.Outcome.Detail, "; ")
	}
	s.put(job)
}
