package api

import "purser/core/model"

// EventQuery is the parameters of GET /v1/events.
type EventQuery struct {
	// After is the id of the last event that the client has seen. The header Last-Event-ID overrides it. By default
	// only new events are sent.
	After string `json:"after,omitempty"`
	User  string `json:"user,omitempty"`
	Queue string `json:"queue,omitempty"`
	// Job may be an array, which includes its members.
	Job *model.JobRef `json:"job,omitempty"`
}

// JobEvent is a step in a job's life.
type JobEvent struct {
	// Number is the same on every head.
	Number int64              `json:"number"`
	At     model.Time         `json:"at"`
	Type   model.JobEventType `json:"type"`
	Job    model.JobID        `json:"job"`
	Name   string             `json:"name"`
	Owner  string             `json:"owner"`
	Queue  string             `json:"queue"`
	// Run counts the job's starts so far.
	Run int `json:"run,omitempty"`
	// By is who deleted it.
	By string `json:"by,omitempty"`
	// Members is set in an array's "deleted" event. It holds the indices of the pending members that will not run;
	// members that have started have events of their own.
	Members string `json:"members,omitempty"`
	// Outcome comes with "ended" and "requeued".
	Outcome *Outcome `json:"outcome,omitempty"`
}

// NewJobEvent converts an event that the history keeps.
func NewJobEvent(e *model.JobEvent) JobEvent {
	return JobEvent{
		Number:  e.Number,
		At:      e.At,
		Type:    e.Type,
		Job:     e.Job,
		Name:    e.Name,
		Owner:   e.Owner,
		Queue:   e.Queue,
		Run:     e.Run,
		By:      e.By,
		Members: e.Members,
		Outcome: NewOutcome(e.Outcome),
	}
}
