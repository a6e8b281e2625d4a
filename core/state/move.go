package state

import "purser/core/model"

// Move passes a job on from a routing queue.
type Move struct {
	Settings uint64      `json:"settings"`
	Job      model.JobID `json:"job"`
	Spec     *model.Spec `json:"spec"`
}

func (s *State) move(c *Move) error {
	old := s.Jobs.Get(c.Job)
	if c.Settings != s.Revisions.Settings || old == nil || old.Phase != model.Pending || !s.Queues.Get(old.Spec.Queue).Route {
		return stale("job " + c.Job.String())
	}
	if err := s.CheckRoom(c.Spec, old.Counts().Total(), true); err != nil {
		return err
	}
	job := *old
	job.Spec = c.Spec
	s.put(job)
	return nil
}

// Reorder lets two jobs of one queue change places in the line.
type Reorder struct {
	Jobs     [2]model.JobID `json:"jobs"`
	User     string         `json:"user"`
	Operator bool           `json:"operator,omitempty"`
}

func (s *State) reorder(c *Reorder) error {
	var jobs [2]model.Job
	for i, id := range c.Jobs {
		switch job := s.Find(id); {
		case job == nil:
			return model.Errorf(model.UnknownJob, "there is no job %s", id)
		case !c.Operator && job.Spec.Owner != c.User:
			return ErrNotOwner
		case job.Phase != model.Pending:
			return model.Errorf(model.WrongState, "job %s is %s", id, job.State())
		case id.IsMember():
			return model.Errorf(model.BadArray, "an array moves as a whole; name %d[]", id.Seq)
		default:
			jobs[i] = *job
		}
	}
	if jobs[0].Spec.Queue != jobs[1].Spec.Queue {
		return model.Errorf(model.BadValue, "the jobs are in different queues")
	}
	jobs[0].Place, jobs[1].Place = jobs[1].Place, jobs[0].Place
	s.put(jobs[0])
	s.put(jobs[1])
	return nil
}
