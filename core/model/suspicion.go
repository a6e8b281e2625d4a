package model

import (
	"fmt"
	"strings"
)

// The values of the server's settings on quick failures, while they are unset.
const (
	DefaultQuickFailureLimit int64 = 3
	DefaultQuickFailureTime  int64 = 60
)

// Suspicion is what the head has decided about a node on which jobs have failed quickly. It is never changed in place.
type Suspicion struct {
	Node string `json:"node"`
	// Avoided lists the jobs that are kept off the node.
	Avoided []Avoidance `json:"avoided,omitempty"`
	// Shared is set if several users' jobs have failed there. TriedLast then makes every job prefer other nodes.
	Shared    *FailureEvidence `json:"shared,omitempty"`
	TriedLast bool             `json:"tried_last,omitempty"`
	// DrainNote is set from the node's drain until its return. It is also part of the node's note.
	DrainNote string `json:"drain_note,omitempty"`
	// Cleared is when an administrator last returned the node. Jobs that started before then are no evidence.
	Cleared Time `json:"cleared,omitempty"`
}

// IsEmpty reports whether nothing is held against the node. s may be nil.
func (s *Suspicion) IsEmpty() bool {
	return s == nil || len(s.Avoided) == 0 && s.Shared == nil && s.DrainNote == ""
}

// AvoidanceOf returns the entry that keeps a job off the node, or nil. s may be nil.
func (s *Suspicion) AvoidanceOf(jobs LikeJobs) *Avoidance {
	if s == nil {
		return nil
	}
	for i := range s.Avoided {
		if s.Avoided[i].LikeJobs == jobs {
			return &s.Avoided[i]
		}
	}
	return nil
}

// LikeJobs identifies the jobs of one user that ask for the same resources in the same queue. All the jobs of one
// Spec.Shape are like jobs, so the scheduler can still judge them together.
type LikeJobs struct {
	Owner        string `json:"owner"`
	RequestShape string `json:"request_shape"`
}

// LikeJobs returns the identity that the job shares with like jobs.
func (s *Spec) LikeJobs() LikeJobs { return LikeJobs{Owner: s.Owner, RequestShape: s.RequestShape} }

// Avoidance keeps some like jobs off a node for a time.
type Avoidance struct {
	LikeJobs
	Until    Time            `json:"until"`
	Evidence FailureEvidence `json:"evidence"`
	// Repeated is true if the jobs were let back on the node, and failed again.
	Repeated bool `json:"repeated,omitempty"`
}

// FailureEvidence is why a node is thought to be broken. It names no user, because everyone may read it.
type FailureEvidence struct {
	// Failures counts the jobs that failed quickly, and Users their owners.
	Failures int `json:"failures"`
	Users    int `json:"users"`
	// Failed has some of those jobs. Succeeded has some like jobs that succeeded, or ran on, on other nodes.
	Failed    []JobID `json:"failed"`
	Succeeded []JobID `json:"succeeded,omitempty"`
}

// String words the evidence for a note or a log.
func (e FailureEvidence) String() string {
	failed := joinJobIDs(e.Failed)
	if e.Failures > len(e.Failed) {
		failed += fmt.Sprintf(" and %d more", e.Failures-len(e.Failed))
	}
	text := fmt.Sprintf("%s of %s failed quickly here (%s)", Plural(e.Failures, "job"), Plural(e.Users, "user"), failed)
	if len(e.Succeeded) > 0 {
		text += " while like jobs ran well elsewhere (" + joinJobIDs(e.Succeeded) + ")"
	}
	return text
}

func joinJobIDs(ids []JobID) string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = id.String()
	}
	return strings.Join(texts, " ")
}

// FailedJob is a finished job that failed on a suspect node. The history has the job but not its script, so this
// record keeps the script and the environment on the heads' disks for a retry. It is never changed in place.
type FailedJob struct {
	ID      JobID    `json:"id"`
	Owner   string   `json:"owner"`
	Nodes   []string `json:"nodes"`
	Ended   Time     `json:"ended"`
	NoRerun bool     `json:"no_rerun,omitempty"`
	// Script and Environment are empty unless the job can be retried.
	Script      Hash `json:"script,omitempty"`
	Environment Hash `json:"environment,omitempty"`
	// RetriedAs is the job that was submitted in its place.
	RetriedAs *JobID `json:"retried_as,omitempty"`
}

// CheckRetry says why the job cannot be retried, or returns nil if it can.
func (f *FailedJob) CheckRetry() error {
	switch {
	case f.NoRerun:
		return Errorf(NotRerunnable, "job %s was submitted with -r n, so it never runs twice", f.ID)
	case f.RetriedAs != nil:
		return Errorf(WrongState, "job %s has already been retried, as job %s", f.ID, f.RetriedAs)
	case f.Script == "":
		return Errorf(WrongState, "the head no longer has the script of job %s; submit it again with qsub", f.ID)
	}
	return nil
}
