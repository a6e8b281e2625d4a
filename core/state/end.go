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
	// maxDrains does the same for a job that makes sound nodes look faulty.
	maxDrains = 3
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
	if holding.Status == ledger.Fenced {
		return
	}
	job, outcome := *s.Jobs.Get(c.Run.Job), c.Outcome
	if outcome.Cause == model.NodeFault && job.Drained >= maxDrains {
		outcome.Cause = model.Postponed
	} else if outcome.Cause == model.NodeFault {
		job.Drained++
		s.drain(c.Node, outcome.Detail)
	}
	job.Begun = job.Begun || holding.Index == 0 && provesBeginning(outcome)
	if outcome.Detail != "" {
		outcome.Detail = c.Node + ": " + outcome.Detail
	}
	// A node that was told to stop has only remarks to add, such as a failed epilogue. Thousands may have the same.
	const longestComment = 1000
	if holding.Index > 0 && !holding.Status.Live() && outcome.Cause == model.Stopped && len(job.Comment) < longestComment {
		job.Comment = strings.Trim(job.Comment+"; "+outcome.Detail, "; ")
	}
	job.Spent, job.Outcome = job.Spent.Plus(outcome.Usage), merge(job.Outcome, outcome, holding)
	// The first node's remarks say where the output went, whatever ended the run.
	if holding.Index == 0 && !strings.Contains(job.Outcome.Detail, outcome.Detail) && !s.followsFormat2() {
		job.Outcome.Detail = strings.TrimPrefix(job.Outcome.Detail+"; "+outcome.Detail, "; ")
	}
	if s.Ledger.Allocation(c.Run) == nil {
		s.conclude(job)
		return
	}
	s.close(job)
}

func provesBeginning(outcome model.Outcome) bool {
	return outcome.Session != 0 || outcome.Cause == model.Exited
}

// merge keeps the first cause of a run's end, unless its script succeeded after all.
// Running out of memory counts whenever it is reported.
func merge(first *model.Outcome, outcome model.Outcome, holding ledger.Holding) *model.Outcome {
	switch {
	case holding.Index > 0 && outcome.Cause == model.OverMemory && first != nil && first.Cause == model.Exited:
		merged := *first
		merged.Cause, merged.Detail = outcome.Cause, outcome.Detail
		return &merged
	case holding.Index > 0 && !holding.Status.Live():
		return first
	case holding.Index > 0 && (outcome.Cause == model.Exited || outcome.Cause == model.Stopped):
		return &model.Outcome{Cause: model.Lost, Detail: outcome.Detail}
	case holding.Index == 0 && first != nil && (!outcome.Succeeded() || first.Cause == model.OverMemory):
		outcome.Cause, outcome.Detail = first.Cause, first.Detail
	}
	return &outcome
}

func (s *State) close(job model.Job) {
	job.Phase = model.Closing
	s.Ledger.SetStatus(job.Run(), ledger.Releasing)
	s.put(job)
}

// WindUp is the first node's word that a job's script has ended, and that it waits for the others' final usage.
type WindUp struct {
	Run    model.RunID    `json:"run"`
	Ending *model.Outcome `json:"ending,omitempty"`
}

func (s *State) windUp(c *WindUp) {
	if job := s.Jobs.Get(c.Run.Job); job != nil && job.Run() == c.Run && job.Phase == model.Active {
		closing := *job
		closing.Ending = c.Ending
		s.close(closing)
	}
}

// Halt ends a run for a cause that no node's End can give.
type Halt struct {
	Run     model.RunID   `json:"run"`
	Outcome model.Outcome `json:"outcome"`
	// Fence does not wait for the nodes, one of which has a process that will not die.
	Fence bool `json:"fence,omitempty"`
}

func (s *State) halt(c *Halt) {
	allocation := s.Ledger.Allocation(c.Run)
	if allocation == nil || allocation.Status == ledger.Fenced {
		return
	}
	job, outcome := *s.Jobs.Get(c.Run.Job), c.Outcome
	if job.Begun = job.Begun || provesBeginning(outcome); job.Outcome != nil {
		outcome = *job.Outcome
		outcome.Detail = strings.Trim(outcome.Detail+"; "+c.Outcome.Detail, "; ")
	}
	if job.Outcome = &outcome; c.Fence {
		job.Spent = job.Spent.Plus(c.Outcome.Usage)
		s.fence(job, nil)
	} else if job.Phase == model.Active {
		s.close(job)
	}
}

// fence parts a job from an allocation that some node has not given back.
func (s *State) fence(job model.Job, outcome *model.Outcome) {
	s.Ledger.SetStatus(job.Run(), ledger.Fenced)
	job.Outcome = cmp.Or(job.Outcome, outcome)
	s.conclude(job)
}

// conclude finishes or requeues a job whose run is over.
func (s *State) conclude(job model.Job) {
	if job.Spec.Request.SingleUser {
		defer s.passOnKeptNodes(job.Spec, job.Shares)
	}
	outcome := *job.Outcome
	outcome.Usage, job.Outcome, job.Spent, job.Ending = job.Spent, &outcome, nil, nil
	outcome.Paused = job.Pause.Before + s.now - cmp.Or(job.Pause.Since, s.now)
	if job.Pause.Since != 0 && !job.Deleted {
		job.Comment = ""
	}
	job.Pause, job.Signals, job.Messages = model.Pause{}, model.Backlog[int]{}, model.Backlog[model.Message]{}
	cause := job.Outcome.Cause
	unstarted := cause == model.Postponed || cause == model.NodeFault
	if cause == model.Lost {
		job.Losses++
	}
	switch {
	case job.Deleted && (unstarted || cause == model.Lost || cause == model.Preempted):
		job.Phase, job.Outcome = model.Done, &model.Outcome{Cause: model.Stopped}
	case unstarted || cause == model.Preempted || cause == model.Lost && !job.Spec.NoRerun && job.Losses < maxLosses:
		if cause == model.Postponed {
			job.WaitUntil = s.now.Plus(min(int64(1)<<min(job.Runs-1, 30), maxBackoff))
		}
		run := job
		run.Phase, run.Ended, job.Wrote = model.Done, s.now, job.Wrote || !unstarted
		s.enter(model.Entry{Kind: model.JobRequeued, Job: &run})
		job.Note(job.Started, model.Step{Text: "started on " + model.NameRanges(model.ShareNodes(job.Shares))})
		job.Note(s.now, model.Step{Text: "requeued: " + job.Outcome.Detail})
		job.Phase, job.Comment = model.Pending, "Requeued: "+job.Outcome.Detail
		if !unstarted {
			job.EarlierMillis += int64(max(s.now-job.Started-outcome.Paused, 0))
		}
		job.Started, job.Shares, job.Outcome = 0, nil, nil
	default:
		job.Phase, job.Comment = model.Done, strings.Trim(job.Comment+"; "+job.Outcome.Detail, "; ")
	}
	s.put(job)
	if !unstarted {
		s.forgetFailedStarts(job.ID)
	} else if job.Phase == model.Pending && !s.followsFormat2() {
		s.countFailedStart(job.ID, outcome.Detail)
	}
}
