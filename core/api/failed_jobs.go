package api

import (
	"slices"

	"purser/core/model"
)

// Suspicion is what the head has decided about a node on which jobs have failed quickly.
type Suspicion struct {
	// Avoided has an entry for each set of like jobs that is kept off the node.
	Avoided []Avoidance `json:"avoided,omitempty"`
	// Shared is set if several users' jobs have failed there.
	Shared *FailureEvidence `json:"shared,omitempty"`
	// TriedLast is true while every job prefers other nodes.
	TriedLast bool `json:"tried_last,omitempty"`
	// DrainNote gives the evidence on which the node was drained, until an operator returns it.
	DrainNote string `json:"drain_note,omitempty"`
}

// PointsToNode reports whether there is more evidence than one user's first failures. s may be nil.
func (s *Suspicion) PointsToNode() bool {
	return s != nil && (s.DrainNote != "" || s.Shared != nil || slices.ContainsFunc(s.Avoided, Avoidance.PointsToNode))
}

// Avoidance keeps one user's like jobs off a node for a time.
type Avoidance struct {
	Until    model.Time      `json:"until"`
	Evidence FailureEvidence `json:"evidence"`
	// Repeated is true if the jobs were let back on the node, and failed again.
	Repeated bool `json:"repeated,omitempty"`
}

// PointsToNode is false for first failures while no like job has run well. Those are usually a mistake in a script.
func (a Avoidance) PointsToNode() bool { return a.Repeated || len(a.Evidence.Succeeded) > 0 }

// FailureEvidence is why a node is thought to be broken.
type FailureEvidence struct {
	// Failures counts the jobs that failed quickly.
	Failures int `json:"failures"`
	// Users counts their owners.
	Users int `json:"users"`
	// Failed has some of those jobs.
	Failed []model.JobID `json:"failed"`
	// Succeeded has some like jobs that succeeded, or ran on, on other nodes.
	Succeeded []model.JobID `json:"succeeded,omitempty"`
}

func (e FailureEvidence) String() string { return model.FailureEvidence(e).String() }

// NewSuspicion converts the model's suspicion. It returns nil if nothing is held against the node.
func NewSuspicion(s *model.Suspicion) *Suspicion {
	if s.IsEmpty() {
		return nil
	}
	return &Suspicion{
		Avoided: convertAll(s.Avoided, func(a model.Avoidance) Avoidance {
			return Avoidance{Until: a.Until, Evidence: FailureEvidence(a.Evidence), Repeated: a.Repeated}
		}),
		Shared:    (*FailureEvidence)(s.Shared),
		TriedLast: s.TriedLast,
		DrainNote: s.DrainNote,
	}
}

// FailedJob is a job that failed quickly on a node that was then avoided or drained.
type FailedJob struct {
	ID    model.JobRef `json:"id"`
	Owner string       `json:"owner"`
	Nodes []string     `json:"nodes"`
	Ended model.Time   `json:"ended"`
	// Rerunnable is false for a job that was submitted with -r n.
	Rerunnable bool `json:"rerunnable"`
	// Retryable is true if POST /v1/jobs/retry would take the job.
	Retryable bool `json:"retryable"`
	// RetriedAs is the job that has been submitted in its place.
	RetriedAs *model.JobRef `json:"retried_as,omitempty"`
}

// FailedJobs lists the caller's jobs that failed on suspect nodes, in the order of their ids. An operator gets all.
func (c *Client) FailedJobs() ([]FailedJob, error) { return get[[]FailedJob](c, "jobs/failed") }

// RetryRequest is the body of POST /v1/jobs/retry.
type RetryRequest struct {
	// Jobs is one job, or some subjobs of one array. Those become one new array, with the same indices.
	Jobs []model.JobRef `json:"jobs"`
}

// Retry submits a failed job again, for its owner and under a new id.
func (c *Client) Retry(r RetryRequest) (SubmitResponse, error) {
	return post[SubmitResponse](c, "jobs/retry", r)
}
