package state

import "purser/core/model"

// Reorder swaps the positions of two pending jobs in one queue, as qorder does.
type Reorder struct {
	Jobs     [2]model.JobID `json:"jobs"`
	User     string         `json:"user"`
	Operator bool           `json:"operator,omitempty"`
}

func (c *Reorder) apply(s *State, _ *Result) error {
	var jobs [2]model.Job
	for i, id := range c.Jobs {
		job := s.Find(id)
		switch {
		case job == nil:
			return model.Errorf(model.UnknownJob, "there is no job %s", id)
		case !c.Operator && job.Spec.Owner != c.User:
			return ErrNotOwner
		case job.Phase != model.PhasePending:
			return model.Errorf(model.WrongState, "job %s is %s", id, job.State())
		case id.IsMember():
			return model.Errorf(model.BadArray, "a subjob cannot be moved by itself; name the whole array, %d[]",
				id.Seq)
		default:
			jobs[i] = *job
		}
	}
	if jobs[0].ID == jobs[1].ID {
		return model.Errorf(model.NoChange, "a job cannot change places with itself")
	}
	if jobs[0].Spec.Queue != jobs[1].Spec.Queue {
		return model.Errorf(model.BadValue, "the jobs are in different queues")
	}
	jobs[0].Position, jobs[1].Position = jobs[1].Position, jobs[0].Position
	for i, job := range jobs {
		job.AddTrace(s.now, model.TraceEntry{By: c.User, Text: "changed places with job " + jobs[1-i].ID.String()})
		s.putJob(job)
	}
	return nil
}
