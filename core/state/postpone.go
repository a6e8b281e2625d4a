package state

import (
	"cmp"

	"purser/core/model"
)

// Postpone keeps a job, or the pending members of an array, from starting for some time.
type Postpone struct {
	Job     model.JobID      `json:"job"`
	Seconds int64            `json:"seconds"`
	Why     model.TraceEntry `json:"why"`
}

func (c *Postpone) apply(s *State, _ *Result) error {
	found := cmp.Or(s.Jobs.Get(c.Job), s.Jobs.Get(model.ArrayID(c.Job.Seq)))
	if found == nil || found.Phase != model.PhasePending {
		return stale("job " + c.Job.String())
	}
	job := *found
	comment := model.Comment{Kind: model.CommentPostponed, Text: c.Why.Text}
	// A hook that keeps postponing a job for the same reason adds only one entry to its trace.
	if comment != job.Comment {
		job.Comment = comment
		job.AddTrace(s.now, model.TraceEntry{By: c.Why.By, Text: "postponed: " + c.Why.Text})
	}
	job.WaitUntil = s.now.Plus(c.Seconds)
	s.putJob(job)
	return nil
}
