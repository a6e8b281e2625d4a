package state

import (
	"slices"

	"purser/core/model"
)

// controlRuns acts on a running job, or on the running members of an array.
func (s *State) controlRuns(c *Control, named *model.Job) error {
	jobs := []*model.Job{named}
	if named.Array != nil && !c.PendingOnly {
		jobs = slices.Collect(s.Members(named.ID.Seq))
	}
	if (c.Action == Rerun || c.Action == Evict) && named.Spec.NoRerun {
		return model.Errorf(model.NotRerunnable, "the job was submitted with -r n, or is interactive")
	}
	if c.Action == Message && named.Spec.Interactive {
		return model.Errorf(model.WrongState, "an interactive job has no output file")
	}
	err := model.Errorf(model.WrongState, "the job is %s", named.State())
	for _, job := range jobs {
		// Evict also applies to a job that is stuck exiting.
		evictsExiting := job.Phase == model.PhaseExiting && c.Action == Evict && !job.Deleted
		applies := job.Phase == model.PhaseRunning || evictsExiting
		chosen := c.Indices == nil || c.Indices.Has(job.ID.Index)
		if applies && chosen && s.controlRun(c, *job) {
			err = nil
		}
	}
	return err
}

// controlRun applies an action to one running job. It returns false if the job's state rules the action out.
func (s *State) controlRun(c *Control, job model.Job) (changed bool) {
	suspended := job.Suspension.Since != 0
	switch {
	case c.Action == Signal:
		job.Signals = job.Signals.With(c.Signal)
		s.Ledger.MarkFirstNodeChanged(job.Run())
	case c.Action == Message:
		for _, stream := range c.Streams {
			job.Messages = job.Messages.With(model.Message{To: stream, Text: c.Message})
		}
		s.Ledger.MarkFirstNodeChanged(job.Run())
	case c.Action == Rerun || c.Action == Evict:
		s.traceControl(c, &job)
		if job.Outcome == nil {
			job.Outcome = &model.Outcome{Cause: model.Preempted, Detail: "rerun at request of " + c.User}
		}
		if c.Action == Evict {
			waiveIfNodeIsDown(&job, c.DownNodes)
			s.fence(job, nil)
		} else {
			s.markExiting(job)
		}
		return true
	case c.Action == Resume && suspended:
		job.Comment = model.Comment{Kind: model.CommentResuming}
		s.resume(&job)
	case c.Action == Suspend && (!suspended || job.Suspension.Resuming || job.Suspension.PreemptedBy != nil):
		job.Suspension.PreemptedBy = nil
		s.suspend(&job, model.Comment{Kind: model.CommentSuspended, Subject: c.User})
	default:
		return false
	}
	s.traceControl(c, &job)
	s.putJob(job)
	return true
}
