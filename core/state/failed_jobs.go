package state

import (
	"iter"
	"maps"
	"slices"

	"purser/core/model"
)

// maxFailedJobs bounds State.FailedJobs.
const maxFailedJobs = 10_000

// ListFailedJobs changes the list of finished jobs that may be retried. Its log entry must have the script and the
// environment of each job that it adds, because nothing else in the state may refer to them any more.
type ListFailedJobs struct {
	Add    []model.FailedJob `json:"add,omitempty"`
	Remove []model.JobID     `json:"remove,omitempty"`
}

func (c *ListFailedJobs) apply(s *State, _ *Result) error {
	for _, id := range c.Remove {
		// A job that has been retried stays until it is old, so that it cannot be added and retried again.
		if job := s.FailedJobs.Get(id); job != nil && (job.RetriedAs == nil || FailedJobExpired(job, s.now)) {
			s.FailedJobs.Delete(id)
		}
	}
	for _, job := range c.Add {
		if s.FailedJobs.Get(job.ID) == nil {
			s.FailedJobs.Set(job.ID, &job)
		}
	}
	s.trimFailedJobs()
	return nil
}

// trimFailedJobs keeps the list within its bound. It drops the oldest jobs of the user who has the most, so that one
// user cannot push out the jobs of others.
func (s *State) trimFailedJobs() {
	if s.FailedJobs.Len() <= maxFailedJobs {
		return
	}
	byOwner := map[string][]model.JobID{}
	for job := range s.FailedJobs.Values() {
		byOwner[job.Owner] = append(byOwner[job.Owner], job.ID)
	}
	owners := slices.Sorted(maps.Keys(byOwner))
	for s.FailedJobs.Len() > maxFailedJobs {
		owner := slices.MaxFunc(owners, func(a, b string) int { return len(byOwner[a]) - len(byOwner[b]) })
		s.FailedJobs.Delete(byOwner[owner][0])
		byOwner[owner] = byOwner[owner][1:]
	}
}

// FailedJobExpired reports whether a job has been listed for long enough.
func FailedJobExpired(job *model.FailedJob, now model.Time) bool {
	const keptSeconds = 7 * 86400
	return job.Ended.Plus(keptSeconds) <= now
}

// FindRetryable returns a job that may be retried now, or says why it may not.
func (s *State) FindRetryable(id model.JobID) (*model.FailedJob, error) {
	job := s.FailedJobs.Get(id)
	if job == nil {
		return nil, model.Errorf(model.WrongState,
			"job %s is not listed as having failed on a suspect node; submit it again with qsub", id)
	}
	return job, job.CheckRetry()
}

// checkRetries refuses a submission in place of jobs that may not be retried.
func (s *State) checkRetries(ids []model.JobID) error {
	for _, id := range ids {
		if _, err := s.FindRetryable(id); err != nil {
			return err
		}
	}
	return nil
}

// markRetried records that a new job or array has been submitted in place of some failed jobs.
func (s *State) markRetried(ids []model.JobID, seq int64) {
	for _, id := range ids {
		job := *s.FailedJobs.Get(id)
		job.RetriedAs = &model.JobID{Seq: seq, Index: id.Index}
		job.Script = ""
		job.Environment = ""
		s.FailedJobs.Set(id, &job)
	}
}

// Hashes iterates over the hashes of all the scripts and environments that must be stored.
func (s *State) Hashes() iter.Seq[model.Hash] {
	return func(yield func(model.Hash) bool) {
		for hash := range s.Jobs.Hashes() {
			if !yield(hash) {
				return
			}
		}
		for job := range s.FailedJobs.Values() {
			if job.Script != "" && (!yield(job.Script) || !yield(job.Environment)) {
				return
			}
		}
	}
}
