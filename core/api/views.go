package api

import (
	"purser/core/model"
	"purser/core/resource"
)

// MaxPage bounds a page's limit.
const MaxPage = 1000

// Search is the parameters of GET /v1/jobs/search. A job must meet them all.
type Search struct {
	// States are those wanted. The default is all but finished. An array counts as held if none of its members runs or may start.
	States []model.State `json:"state,omitempty"`
	User   string        `json:"user,omitempty"`
	Queue  string        `json:"queue,omitempty"`
	// Text is a job's number, or a part of its name or owner in any case.
	Text string `json:"text,omitempty"`
	// Node finds the unfinished jobs and members that run there.
	Node string `json:"node,omitempty"`
	// Array, such as 12[], finds its members that have started.
	Array *model.JobID `json:"array,omitempty"`
	// Reasons adds why each job waits, which takes longer.
	Reasons bool `json:"reasons,omitempty"`
	// Limit is the most jobs in a page, up to 1,000. The default is 100.
	Limit int `json:"limit,omitempty"`
	// Before is the "next" of the page before.
	Before *model.JobID `json:"before,omitempty"`
}

// JobPage is some jobs, newest first.
type JobPage struct {
	Jobs []FoundJob `json:"jobs"`
	// Next is left out on the last page. A search of finished jobs may give a short or empty page before that.
	Next *model.JobID `json:"next,omitempty"`
	// Unfinished counts the unfinished jobs on all pages.
	Unfinished int `json:"unfinished"`
}

// FoundJob is a job in a page.
type FoundJob struct {
	model.JobStatus
	Created model.Time `json:"created"`
	// FirstNode is where its script runs or ran.
	FirstNode string         `json:"first_node,omitempty"`
	Outcome   *model.Outcome `json:"outcome,omitempty"`
	Reason    *model.Reason  `json:"reason,omitempty"`
}

// Condition is a node's state in one word.
type Condition string

// The first that fits is the node's. A full node has no core left, and a busy one has some in use.
const (
	Down    Condition = "down"
	Offline Condition = "offline"
	Full    Condition = "full"
	Busy    Condition = "busy"
	Free    Condition = "free"
)

// Conditions lists them.
func Conditions() []Condition { return []Condition{Free, Busy, Full, Offline, Down} }

// NodeQuery is the parameters of GET /v1/nodes, which lists in the order of names.
type NodeQuery struct {
	// Names are those wanted. The default is all.
	Names      []string    `json:"name,omitempty"`
	Conditions []Condition `json:"condition,omitempty"`
	// Limit is the most nodes in a page. A shorter page is the last.
	Limit int `json:"limit,omitempty"`
	// After is the last name of the page before.
	After string `json:"after,omitempty"`
}

// NodeTile is a node in brief.
type NodeTile struct {
	Name      string    `json:"name"`
	Condition Condition `json:"condition"`
	Cores     int64     `json:"cores"`
	Used      int64     `json:"used"`
}

// Overview is the whole cluster in brief.
type Overview struct {
	Name string     `json:"name"`
	Now  model.Time `json:"now"`
	// Scheduling is false while no job may start.
	Scheduling bool      `json:"scheduling"`
	Jobs       JobCounts `json:"jobs"`
	// Capacity is that of all the nodes, and Usable that of those which are up and not offline.
	Capacity resource.Bundle `json:"capacity"`
	Usable   resource.Bundle `json:"usable"`
	Assigned resource.Bundle `json:"assigned"`
	Fenced   resource.Bundle `json:"fenced"`
	Queues   []QueueBrief    `json:"queues"`
	Nodes    NodeCounts      `json:"nodes"`
}

// JobCounts counts unfinished jobs. Each member of an array is one, and a suspended job counts as running.
type JobCounts struct {
	Queued  int `json:"queued"`
	Held    int `json:"held"`
	Waiting int `json:"waiting"`
	Running int `json:"running"`
	Exiting int `json:"exiting"`
}

// NodeCounts counts the nodes of each condition.
type NodeCounts map[Condition]int

// QueueBrief is a queue in an Overview.
type QueueBrief struct {
	Name    string `json:"name"`
	Enabled bool   `json:"enabled"`
	Started bool   `json:"started"`
	// Reserved is true of the queue of a reservation, which starts it.
	Reserved bool      `json:"reserved,omitempty"`
	Jobs     JobCounts `json:"jobs"`
	// Cores is how many its jobs hold.
	Cores int64 `json:"cores"`
}

// TimelineQuery is the parameters of GET /v1/timeline.
type TimelineQuery struct {
	// Limit is the most running jobs, and the most planned ones, up to 1,000. The default is 100.
	Limit int `json:"limit,omitempty"`
}

// Timeline is what holds the cluster, and what will.
type Timeline struct {
	Now model.Time `json:"now"`
	// Running is the largest of the jobs that the caller may see, of which there are Visible.
	Running []Bar `json:"running"`
	Visible int   `json:"visible"`
	// Planned is those for which a place is kept, soonest first.
	Planned []Bar `json:"planned"`
	// Reservations has the next windows of each.
	Reservations []Bar `json:"reservations"`
}

// Bar is a job or a reservation's window.
type Bar struct {
	ID    string     `json:"id"`
	Name  string     `json:"name,omitempty"`
	Owner string     `json:"owner"`
	Cores int64      `json:"cores"`
	Start model.Time `json:"start"`
	// End is left out for a job that has no walltime.
	End model.Time `json:"end,omitempty"`
}

// TrendQuery is the parameters of GET /v1/trends.
type TrendQuery struct {
	// Hours is how far to look back, up to 720. The default is 24.
	Hours int `json:"hours,omitempty"`
}

// Trends is the cluster's past, oldest first. A time when the head was down has no sample.
type Trends struct {
	Now model.Time `json:"now"`
	// Step is the milliseconds that each sample covers.
	Step    int64          `json:"step"`
	Samples []model.Sample `json:"samples"`
}

// EventQuery is the parameters of GET /v1/events.
type EventQuery struct {
	// After is the id of the last event that was seen. The header Last-Event-ID beats it. The default is now.
	After string `json:"after,omitempty"`
	User  string `json:"user,omitempty"`
	Queue string `json:"queue,omitempty"`
	// Job may be an array, which includes its members.
	Job *model.JobRef `json:"job,omitempty"`
}
