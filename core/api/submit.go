package api

import "purser/core/model"

// Submission is the body of POST /v1/jobs.
type Submission struct {
	Options
	// Server and User, if set, must be this server and the caller.
	Server    string               `json:"server,omitempty"`
	User      string               `json:"user,omitempty"`
	Resources []model.ResourceText `json:"resources,omitempty"`
	// Array makes the job an array. It has the syntax of qsub -t, such as 1-100%4.
	Array   string          `json:"array,omitempty"`
	Hold    bool            `json:"hold,omitempty"`
	Depends []DependencyRef `json:"depends,omitempty"`
	// ExpectedParents is how many jobs have yet to name this one in a "before" dependency, as in -W depend=on:N.
	ExpectedParents int `json:"awaits,omitempty"`
	// Defaults, if set, is the default_qsub_arguments that the submission was made with. It is refused if the
	// server has others.
	Defaults *string `json:"defaults,omitempty"`
	// Reservation, if set, is the id of the reservation in which the job must run.
	Reservation string `json:"reservation,omitempty"`
	// Script is run as it is. Only qsub reads #PBS lines and converts line endings.
	Script      []byte            `json:"script"`
	Environment model.Environment `json:"environment,omitempty"`
}

// DependencyRef is a dependency as a user gives it.
type DependencyRef struct {
	On    model.Condition `json:"on"`
	Job   model.JobRef    `json:"job"`
	Count int             `json:"count,omitempty"`
	// Before reverses the dependency, so that the named job waits for the one that is submitted.
	Before bool `json:"before,omitempty"`
}

// SubmitResponse is the response to POST /v1/jobs and POST /v1/jobs/alter.
type SubmitResponse struct {
	ID       model.JobRef `json:"id"`
	Warnings []string     `json:"warnings,omitempty"`
}

// MaxBatch is the most jobs in one BatchRequest.
const MaxBatch = 1000

// BatchRequest is the body of POST /v1/jobs/batch. All of its jobs are accepted, or none.
type BatchRequest struct {
	Jobs []Submission `json:"jobs"`
}

// BatchResponse is the response to POST /v1/jobs/batch. It has an entry for each job, in the order of the request.
type BatchResponse struct {
	Jobs []SubmitResponse `json:"jobs"`
}

// Submit submits a job, and returns once it is on the head's disk.
func (c *Client) Submit(s Submission) (SubmitResponse, error) {
	return post[SubmitResponse](c, "jobs", s)
}
