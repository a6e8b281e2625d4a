package model

// JobEventType is what happened to a job.
type JobEventType string

// The types of events. Every job has exactly one "ended" event, which is its last. A "deleted" or "aborted" event
// before it gives the cause.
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

// JobEventTypes returns every JobEventType.
func JobEventTypes() []JobEventType {
	return []JobEventType{
		WasQueued,
		WasHeld,
		WasReleased,
		WasAltered,
		WasStarted,
		WasSuspended,
		WasResumed,
		WasRequeued,
		WasDeleted,
		WasAborted,
		WasEnded,
	}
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
	// Members is set in an array's "deleted" event. It holds the indices of the pending members that will not run;
	// members that have started have events of their own.
	Members string `json:"members,omitempty"`
	// Outcome comes with "ended" and "requeued".
	Outcome *Outcome `json:"outcome,omitempty"`
}

// Event converts an accounting entry to an event. The entry of a reservation gives an event with no type, which
// only keeps the numbering free of gaps.
func (e *AccountingEntry) Event() JobEvent {
	job := e.Job
	if job == nil {
		return JobEvent{Number: e.Number, At: e.At}
	}
	event := JobEvent{
		Number:  e.Number,
		At:      e.At,
		Type:    e.Kind.EventType(),
		Job:     job.ID,
		Name:    job.Name(),
		Owner:   job.Spec.Owner,
		Queue:   job.Spec.Queue,
		Run:     job.Runs,
		By:      e.By,
		Members: e.Members,
	}
	if event.Type == WasEnded || event.Type == WasRequeued {
		event.Outcome = job.Outcome
	}
	return event
}

// EventType returns the type of the event that an entry of this kind becomes.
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
