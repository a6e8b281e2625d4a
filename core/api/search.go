package api

import "purser/core/model"

// MaxPage is the largest limit that a request for a page may have.
const MaxPage = 1000

// Search is the parameters of GET /v1/jobs/search. A job must match them all.
type Search struct {
	// States lists the states to match. The default is all but finished. An array counts as held if none of its
	// members runs or may start.
	States []model.State `json:"state,omitempty"`
	User   string        `json:"user,omitempty"`
	Queue  string        `json:"queue,omitempty"`
	// Text matches a job's number, or a part of its name or owner, ignoring case.
	Text string `json:"text,omitempty"`
	// Node finds the unfinished jobs and members that run there.
	Node string `json:"node,omitempty"`
	// Array, such as 12[], finds its members that have started.
	Array *model.JobID `json:"array,omitempty"`
	// Reasons adds why each job waits, which takes longer.
	Reasons bool `json:"reasons,omitempty"`
	// Limit is the most jobs in a page, up to 1,000. The default is 100.
	Limit int `json:"limit,omitempty"`
	// Before is the "next" of the previous page.
	Before *model.JobID `json:"before,omitempty"`
}

// JobPage is one page of a search, with the newest job first.
type JobPage struct {
	Jobs []FoundJob `json:"jobs"`
	// Next is left out on the last page. A search of finished jobs may give a short or empty page before that.
	Next *model.JobID `json:"next,omitempty"`
	// Unfinished counts the unfinished jobs on all pages.
	Unfinished int `json:"unfinished"`
}

// FoundJob is a job that a search has found.
type FoundJob struct {
	JobStatus
	Created model.Time `json:"created"`
	// FirstNode is the node on which the job's script runs or ran.
	FirstNode string        `json:"first_node,omitempty"`
	Outcome   *Outcome      `json:"outcome,omitempty"`
	Reason    *model.Reason `json:"reason,omitempty"`
}
