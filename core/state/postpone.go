package state

import (
	"cmp"
	"slices"

	"purser/core/model"
)

// Postpone keeps a job, or the pending members of an array, from starting for some time.
type Postpone struct {
	Job     model.JobID      `json:"job"`
	Seconds int64            `json:"seconds"`
	Why     model.TraceEntry `json:"why"`
	// Version identifies the files of the hook that asks for the postponement.
	Version string `json:"version,omitempty" since:"3,optional"`
}

func (c *Postpone) apply(s *State, _ *Result) error {
	found := cmp.Or(s.Jobs.Get(c.Job), s.Jobs.Get(model.ArrayID(c.Job.Seq)))
	if found == nil || found.Phase != model.PhasePending {
		return stale("job " + c.Job.String())
	}
	job := *found
	comment := model.Comment{Kind: model.CommentPostponed, Subject: c.Version, Text: c.Why.Text}
	// A hook that keeps postponing a job for the same reason adds only one entry to its trace.
	if comment != job.Comment {
		job.Comment = comment
		job.AddTrace(s.now, model.TraceEntry{By: c.Why.By, Text: "postponed: " + c.Why.Text})
	}
	job.WaitUntil = s.now.Plus(c.Seconds)
	s.putJob(job)
	return nil
}

// EndPostponement lets a job start again, because the hook that postponed it is no longer in force.
type EndPostponement struct {
	Job model.JobID `json:"job"`
}

func (c *EndPostponement) apply(s *State, _ *Result) error {
	found := s.Jobs.Get(c.Job)
	if found == nil || !isPostponed(found) {
		return nil
	}
	job := *found
	if job.Comment.Kind == model.CommentPostponed {
		job.Comment = model.Comment{}
	}
	job.WaitUntil = 0
	if job.Spec.NotBefore > s.now {
		job.WaitUntil = job.Spec.NotBefore
	}
	job.AddTrace(s.now, model.TraceEntry{Text: "no longer postponed; the hooks in force decide again"})
	s.putJob(job)
	return nil
}

// isPostponed reports whether a job waits because of a hook, or still has the comment that says so. A hold may have
// replaced that comment. Apart from a hook, only the job's own start time or a failed start makes a job wait.
func isPostponed(job *model.Job) bool {
	if job.Phase != model.PhasePending {
		return false
	}
	waits := job.WaitUntil != 0 && job.WaitUntil != job.Spec.NotBefore
	return job.Comment.Kind == model.CommentPostponed || waits && job.Comment.Kind != model.CommentRequeued
}

// PostponedByOtherHooks lists the jobs that were postponed by a hook whose version is not among those given. It looks
// at every job.
func (s *State) PostponedByOtherHooks(versions []string) (ids []model.JobID) {
	for job := range s.Jobs.ValuesNoCopy() {
		if isPostponed(job) && !slices.Contains(versions, job.Comment.Subject) {
			ids = append(ids, job.ID)
		}
	}
	return ids
}
