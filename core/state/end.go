package state

import (
	"cmp"
	"strings"

	"purser/core/model"
	"purser/core/state/ledger"
)

const (
	// maxLosses stops a job that brings down its nodes from visiting all of them.
	maxLosses = 5
	// maxDrains stops a job that makes healthy nodes look faulty from taking all of them offline.
	maxDrains = 3
	// maxBackoff is the longest wait, in seconds, before a postponed job is tried again.
	maxBackoff = 60
)

// End is a node's report that no process of a run is left on it. It frees the run's part of that node, and the
// last node's report finishes or requeues the job. It may be repeated.
type End struct {
	Node    string        `json:"node"`
	Run     model.RunID   `json:"run"`
	Outcome model.Outcome `json:"outcome"`
}

func (c *End) apply(s *State, _ *Result) error {
	s.endOnNode(c)
	return nil
}

// endOnNode applies an End. Other operations call it for runs that a node has lost.
func (s *State) endOnNode(c *End) {
	onNode, held := s.Ledger.Node(c.Node).Find(c.Run)
	if !held {
		return
	}
	s.Ledger.Release(c.Run, c.Node)
	if onNode.Status == ledger.Fenced {
		return
	}
	job := *s.Jobs.Get(c.Run.Job)
	outcome := c.Outcome
	if outcome.Cause == model.NodeFault {
		if job.DrainedNodes < maxDrains {
			job.DrainedNodes++
			s.drain(c.Node, outcome.Detail)
		} else {
			outcome.Cause = model.Postponed
		}
	}
	job.StartConfirmed = job.StartConfirmed || onNode.Index == 0 && scriptStarted(outcome)
	if outcome.Detail != "" {
		outcome.Detail = c.Node + ": " + outcome.Detail
	}
	// A node other than the first that was told to stop can only add remarks, such as a failed epilogue. Thousands of
	// nodes may have the same remark, so the comment's length is bounded.
	const longestComment = 1000
	stoppedOnRequest := onNode.Index > 0 && !onNode.Status.Live() && outcome.Cause == model.Stopped
	if stoppedOnRequest && len(job.Comment.String()) < longestComment {
		job.Comment = job.Comment.WithRemark(outcome.Detail)
	}
	job.PartialUsage = job.PartialUsage.Plus(outcome.Usage)
	job.Outcome = mergeOutcome(job.Outcome, outcome, onNode)
	// The first node's detail says where the output went, so it is kept whatever ended the run.
	if onNode.Index == 0 && !strings.Contains(job.Outcome.Detail, outcome.Detail) && !s.followsFormat2() {
		job.Outcome.Detail = strings.TrimPrefix(job.Outcome.Detail+"; "+outcome.Detail, "; ")
	}
	if s.Ledger.Allocation(c.Run) == nil {
		s.finishRun(job)
		return
	}
	s.markExiting(job)
}

// scriptStarted reports whether an outcome shows that the job's script started.
func scriptStarted(outcome model.Outcome) bool {
	return outcome.Session != 0 || outcome.Cause == model.Exited
}

// mergeOutcome combines a node's outcome with the one that the run already has, which may be nil. The first cause
// of the run's end is kept, unless the script succeeded after all. Running out of memory counts whenever it is
// reported.
func mergeOutcome(first *model.Outcome, outcome model.Outcome, onNode ledger.NodeAllocation) *model.Outcome {
	switch {
	case onNode.Index > 0 && outcome.Cause == model.OverMemory && first != nil && first.Cause == model.Exited:
		merged := *first
		merged.Cause = outcome.Cause
		merged.Detail = outcome.Detail
		return &merged
	// Another node that was told to stop says nothing about the cause.
	case onNode.Index > 0 && !onNode.Status.Live():
		return first
	// Another node that ends its part without being told to has lost the run.
	case onNode.Index > 0 && (outcome.Cause == model.Exited || outcome.Cause == model.Stopped):
		return &model.Outcome{Cause: model.Lost, Detail: outcome.Detail}
	case onNode.Index == 0 && first != nil && (!outcome.Succeeded() || first.Cause == model.OverMemory):
		outcome.Cause = first.Cause
		outcome.Detail = first.Detail
		outcome.Outage = first.Outage
	}
	return &outcome
}

// markExiting tells a run's nodes to stop it, and stores the job. The job is exiting until each node has sent an
// End.
func (s *State) markExiting(job model.Job) {
	job.Phase = model.PhaseExiting
	s.Ledger.SetStatus(job.Run(), ledger.Releasing)
	s.putJob(job)
}

// ScriptEnded is the first node's report that a job's script has ended, and that it waits for the other nodes'
// final usage.
type ScriptEnded struct {
	Run           model.RunID    `json:"run"`
	ScriptOutcome *model.Outcome `json:"ending,omitempty"`
}

func (c *ScriptEnded) apply(s *State, _ *Result) error {
	job := s.Jobs.Get(c.Run.Job)
	if job == nil || job.Run() != c.Run || job.Phase != model.PhaseRunning {
		return nil
	}
	exiting := *job
	exiting.ScriptOutcome = c.ScriptOutcome
	s.markExiting(exiting)
	return nil
}

// AbortRun ends a run for a cause that no node's End can give.
type AbortRun struct {
	Run     model.RunID   `json:"run"`
	Outcome model.Outcome `json:"outcome"`
	// Fence ends the job without waiting for its nodes, one of which has a process that will not die.
	Fence bool `json:"fence,omitempty"`
}

func (c *AbortRun) apply(s *State, _ *Result) error {
	allocation := s.Ledger.Allocation(c.Run)
	if allocation == nil || allocation.Status == ledger.Fenced {
		return nil
	}
	job := *s.Jobs.Get(c.Run.Job)
	outcome := c.Outcome
	job.StartConfirmed = job.StartConfirmed || scriptStarted(outcome)
	if job.Outcome != nil {
		outcome = *job.Outcome
		outcome.Detail = strings.Trim(outcome.Detail+"; "+c.Outcome.Detail, "; ")
		if !s.followsFormat2() {
			outcome.Session = cmp.Or(outcome.Session, c.Outcome.Session)
		}
	}
	job.Outcome = &outcome
	if c.Fence {
		job.PartialUsage = job.PartialUsage.Plus(c.Outcome.Usage)
		s.fence(job, nil)
	} else if job.Phase == model.PhaseRunning {
		s.markExiting(job)
	}
	return nil
}

// fence finishes or requeues a job without waiting for its nodes. The allocation stays in the ledger as fenced, so
// that nothing is granted twice, until each node sends its End. outcome is used if the job has none yet.
func (s *State) fence(job model.Job, outcome *model.Outcome) {
	s.Ledger.SetStatus(job.Run(), ledger.Fenced)
	job.Outcome = cmp.Or(job.Outcome, outcome)
	s.finishRun(job)
}

// finishRun finishes or requeues a job whose run is over.
func (s *State) finishRun(job model.Job) {
	if job.Spec.Request.SingleUser {
		defer s.transferNodeCharges(job.Spec, job.NodeResources)
	}
	outcome := *job.Outcome
	outcome.Usage = job.PartialUsage
	outcome.SuspendedMillis = job.Suspension.SuspendedMillis + s.now - cmp.Or(job.Suspension.Since, s.now)
	job.Outcome = &outcome
	s.closeBill(&job)
	job.PartialUsage = nil
	job.ScriptOutcome = nil
	if job.Suspension.Since != 0 && !job.Deleted {
		job.Comment = model.Comment{}
	}
	job.Suspension = model.Suspension{}
	job.Signals = model.Sequence[int]{}
	job.Messages = model.Sequence[model.Message]{}
	cause := outcome.Cause
	unstarted := cause == model.Postponed || cause == model.NodeFault
	if cause == model.Lost {
		job.LostRuns++
	}
	mayRerunAfterLoss := !job.Spec.NoRerun && job.LostRuns < maxLosses
	switch {
	case job.Deleted && (unstarted || cause == model.Lost || cause == model.Preempted):
		job.Phase = model.PhaseDone
		job.Outcome = &model.Outcome{Cause: model.Stopped}
	case unstarted || cause == model.Preempted || cause == model.Lost && mayRerunAfterLoss:
		s.requeue(&job, unstarted)
	default:
		job.Phase = model.PhaseDone
		job.Comment = job.Comment.WithRemark(job.Outcome.Detail)
	}
	s.putJob(job)
	if !unstarted {
		s.resetFailedStarts(job.ID)
	} else if job.Phase == model.PhasePending && !s.followsFormat2() {
		s.countFailedStart(job.ID, outcome)
	}
}

// requeue makes a job pending again after a run. unstarted is true if the run never got to its script. The caller
// stores the job.
func (s *State) requeue(job *model.Job, unstarted bool) {
	outcome := job.Outcome
	if outcome.Cause == model.Postponed {
		backoff := int64(1) << min(job.Runs-1, 30)
		job.WaitUntil = s.now.Plus(min(backoff, maxBackoff))
	}
	run := *job
	run.Phase = model.PhaseDone
	run.Ended = s.now
	s.addEntry(model.AccountingEntry{Kind: model.JobRequeued, Job: &run})

	abbreviate := model.NameRanges
	if s.followsFormat2() {
		abbreviate = model.UnsortedNameRanges
	}
	nodes := abbreviate(model.NodeNamesOf(job.NodeResources))
	job.AddTrace(job.Started, model.TraceEntry{Text: "started on " + nodes})
	job.AddTrace(s.now, model.TraceEntry{Text: "requeued: " + outcome.Detail})
	if !unstarted {
		job.HasOutput = true
		job.RequeuedRunMillis += int64(max(s.now-job.Started-outcome.SuspendedMillis, 0))
	}
	job.Phase = model.PhasePending
	job.Comment = model.Comment{Kind: model.CommentRequeued, Text: outcome.Detail}
	job.Started = 0
	job.NodeResources = nil
	job.Bill = nil
	job.Outcome = nil
}
