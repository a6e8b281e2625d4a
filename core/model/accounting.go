package model

// Entry is something that accounting records.
type Entry struct {
	Number int64     `json:"number"`
	Kind   EntryKind `json:"kind"`
	At     Time      `json:"at"`
	// Job is as it then was.
	Job *Job `json:"job"`
	// By is who deleted it, and Changes what was altered.
	By      string       `json:"by,omitempty"`
	Changes []Difference `json:"changes,omitempty"`
	// Members is the waiting ones of an array that were deleted.
	Members string `json:"members,omitempty"`
}

// EntryKind is the letter of its record.
type EntryKind string

// Every start is followed by one end or one requeue.
const (
	JobQueued    EntryKind = "Q"
	JobStarted   EntryKind = "S"
	JobEnded     EntryKind = "E"
	JobRequeued  EntryKind = "R"
	JobDeleted   EntryKind = "D"
	JobAborted   EntryKind = "A"
	JobAltered   EntryKind = "a"
	JobSuspended EntryKind = "z"
	JobResumed   EntryKind = "r"
)

// These are only events, and have no record. A job that finishes with no run to end is dropped.
const (
	JobHeld     EntryKind = "held"
	JobReleased EntryKind = "released"
	JobDropped  EntryKind = "dropped"
)

// IsRecorded tells whether the accounting files may have it.
func (k EntryKind) IsRecorded() bool { return k != JobHeld && k != JobReleased && k != JobDropped }
