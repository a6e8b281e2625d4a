package model

// JobEventType is what happened to a job.
type JobEventType string

// Every job has one "ended", which is its last. "deleted" and "aborted" say why that comes.
const (
	WasQueued    JobEventType = "queued"
	WasHeld      JobEventType = "held"
	WasReleased  JobEventType = "released"
	WasAltered   JobEventType = "altered"
	WasStarted   JobEventType = "started"
	WasSuspended JobEventType = "suspended"
	WasResumed   JobEventType = "resumed"
	WasRequeued  JobEventType = "requeued"
	WasDeleted   JobEventType = "deleted"
	WasAborted   JobEventType = "aborted"
	WasEnded     JobEventType = "ended"
)

// JobEventTypes lists them.
func JobEventTypes() []JobEventType {
	return []JobEventType{WasQueued, WasHeld, WasReleased, WasAltered, WasStarted, WasSuspended, WasResumed, WasRequeued, WasDeleted, WasAborted, WasEnded}
}

// JobEvent is a step in a job's life.
type JobEvent struct {
	// Number is the same on every head.
	Number int64        `json:"number"`
	At     Time         `json:"at"`
	Type   JobEventType `json:"type"`
	Job    JobID        `json:"job"`
	Name   string       `json:"name"`
	Owner  string       `json:"owner"`
	Queue  string       `json:"queue"`
	// Run counts the job's starts so far.
	Run int `json:"run,omitempty"`
	// By is who deleted it.
	By string `json:"by,omitempty"`
	// Members comes with an array's "deleted": the indices of the waiting ones that will not run. Those that have started have events of their own.
	Members string `json:"members,omitempty"`
	// Outcome comes with "ended" and "requeued".
	Outcome *Outcome `json:"outcome,omitempty"`
}

// Event is the entry as those who follow the jobs see it. That of a reservation has no type, and only holds its place.
func (e *Entry) Event() JobEvent {
	job := e.Job
	if job == nil {
		return JobEvent{Number: e.Number, At: e.At}
	}
	event := JobEvent{Number: e.Number, At: e.At, Type: e.Kind.EventType(), Job: job.ID, Name: job.Name(), Owner: job.Spec.Owner, Queue: job.Spec.Queue, Run: job.Runs, By: e.By,
		Members: e.Members}
	if event.Type == WasEnded || event.Type == WasRequeued {
		event.Outcome = job.Outcome
	}
	return event
}

// EventType is that of its entries.
func (k EntryKind) EventType() JobEventType {
	switch k {
	case JobQueued:
		return WasQueued
	case JobHeld:
		return WasHeld
	case JobReleased:
		return WasReleased
	case JobAltered:
		return WasAltered
	case JobStarted:
		return WasStarted
	case JobSuspended:
		return WasSuspended
	case JobResumed:
		return WasResumed
	case JobRequeued:
		return WasRequeued
	case JobDeleted:
		return WasDeleted
	case JobAborted:
		return WasAborted
	}
	return WasEnded
}
