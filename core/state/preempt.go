package state

import (
	"cmp"
	"fmt"
	"iter"

	"purser/core/model"
)

// Preempt takes resources from running jobs for one that waits. It acts on all of them or on none.
type Preempt struct {
	For     model.JobID `json:"for"`
	Victims []Victim    `json:"victims"`
	// Placements is where the job will then start.
	Placements []Placement `json:"-"`
}

// Victim is a run, and what is done to it.
type Victim struct {
	Run    model.RunID      `json:"run"`
	Method model.Preemption `json:"method"`
}

func (s *State) preempt(c *Preempt) error {
	if job := s.Find(c.For); job == nil || job.Startable() == 0 {
		return stale("job " + c.For.String())
	}
	for _, victim := range c.Victims {
		job := s.Jobs.Get(victim.Run.Job)
		if job == nil || job.Phase != model.Active || job.Run() != victim.Run || !victim.Method.Suits(job.Spec) {
			return stale("run " + victim.Run.String())
		}
	}
	if waiting := *cmp.Or(s.Jobs.Get(c.For), s.Jobs.Get(model.ArrayID(c.For.Seq))); !waiting.HasPreempted {
		waiting.HasPreempted = true
		s.put(waiting)
	}
	by := "preempted by job " + c.For.On(s.Server.Name)
	for _, victim := range c.Victims {
		job := *s.Jobs.Get(victim.Run.Job)
		job.Note(s.now, model.Step{Text: by + " (" + string(victim.Method) + ")"})
		switch victim.Method {
		case model.BySuspending:
			job.Pause.For = &c.For
			s.suspend(&job, fmt.Sprintf("Suspended: %s; it resumes when its cores are free", by))
			s.put(job)
		case model.ByRequeuing:
			job.Outcome = &model.Outcome{Cause: model.Preempted, Detail: by}
			s.close(job)
		default:
			job.Deleted, job.Comment = true, "Job deleted: "+by
			s.close(job)
		}
	}
	return nil
}

// Yielding iterates over the jobs that are suspended for one that has yet to start.
func (s *State) Yielding() iter.Seq[*model.Job] { return s.yielding.Values() }

// Reprieve lets a yielding job wait for its cores again.
type Reprieve struct {
	Run model.RunID `json:"run"`
}

func (s *State) reprieve(c *Reprieve) error {
	found := s.yielding.Get(c.Run.Job)
	if found == nil || found.Run() != c.Run {
		return stale("run " + c.Run.String())
	}
	job := *found
	s.resume(&job)
	s.put(job)
	return nil
}
