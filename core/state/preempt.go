package state

import (
	"cmp"
	"iter"

	"purser/core/model"
)

// Preempt takes resources from running jobs for a pending one. It acts on all of them or on none.
type Preempt struct {
	For     model.JobID `json:"for"`
	Victims []Victim    `json:"victims"`
	// Placements is where the pending job will then start. It is for the scheduler, and is not stored.
	Placements []Placement `json:"-"`
}

// Victim is a run to preempt, and the way to do it.
type Victim struct {
	Run    model.RunID      `json:"run"`
	Method model.Preemption `json:"method"`
}

func (c *Preempt) apply(s *State, _ *Result) error {
	if job := s.Find(c.For); job == nil || job.Startable() == 0 || s.Bans.Of(job.Spec.Owner) != nil {
		return stale("job " + c.For.String())
	}
	for _, victim := range c.Victims {
		job := s.Jobs.Get(victim.Run.Job)
		isRunning := job != nil && job.Phase == model.PhaseRunning && job.Run() == victim.Run
		if !isRunning || !victim.Method.AllowedFor(job.Spec) {
			return stale("run " + victim.Run.String())
		}
	}
	waiting := *cmp.Or(s.Jobs.Get(c.For), s.Jobs.Get(model.ArrayID(c.For.Seq)))
	if !waiting.HasPreempted && !s.followsFormat2() {
		waiting.HasPreempted = true
		s.putJob(waiting)
	}
	preemptor := c.For.On(s.Server.Name)
	by := "preempted by job " + preemptor
	for _, victim := range c.Victims {
		job := *s.Jobs.Get(victim.Run.Job)
		job.AddTrace(s.now, model.TraceEntry{Text: by + " (" + string(victim.Method) + ")"})
		switch victim.Method {
		case model.BySuspending:
			job.Suspension.PreemptedBy = &c.For
			s.suspend(&job, model.Comment{Kind: model.CommentSuspendedByPreemption, Subject: preemptor})
			s.putJob(job)
		case model.ByRequeuing:
			job.Outcome = &model.Outcome{Cause: model.Preempted, Detail: by}
			s.markExiting(job)
		default:
			job.Deleted = true
			job.Comment = model.Comment{Kind: model.CommentDeletedByPreemption, Subject: preemptor}
			s.markExiting(job)
		}
	}
	return nil
}

// PreemptedJobs iterates over the jobs that are suspended by preemption, and have not been told to resume.
func (s *State) PreemptedJobs() iter.Seq[*model.Job] { return s.preempted.Values() }

// ResumePreempted lets a job that was suspended by preemption resume as soon as its cores are free.
type ResumePreempted struct {
	Run model.RunID `json:"run"`
}

func (c *ResumePreempted) apply(s *State, _ *Result) error {
	found := s.preempted.Get(c.Run.Job)
	if found == nil || found.Run() != c.Run {
		return stale("run " + c.Run.String())
	}
	job := *found
	s.resume(&job)
	s.putJob(job)
	return nil
}
