package state

import "purser/core/model"

// IdleJob is a waiting job, or a member of an array, that is within its max_idle limits. Its wait counts from Since.
type IdleJob struct {
	ID    model.JobID `json:"id"`
	Since model.Time  `json:"since"`
}

// SetIdleJobs records which jobs the scheduler has found to have come within their max_idle limits, and which are no
// longer within them or no longer wait.
type SetIdleJobs struct {
	Add    []model.JobID `json:"add,omitempty"`
	Remove []model.JobID `json:"remove,omitempty"`
}

func (c *SetIdleJobs) apply(s *State, _ *Result) error {
	for _, id := range c.Remove {
		s.IdleJobs.Delete(id)
	}
	for _, id := range c.Add {
		if s.IdleJobs.Get(id).Since == 0 {
			s.IdleJobs.Set(id, IdleJob{id, s.now})
		}
	}
	return nil
}
