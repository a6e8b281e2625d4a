package model

// Entry is something that accounting records.
type Entry struct {
	Number int64     `json:"number"`
	Kind   EntryKind `json:"kind"`
	At     Time      `json:"at"`
	// Job is as it then was. An entry has either that or a Reservation.
	Job         *Job             `json:"job"`
	Reservation *ReservationStep `json:"reservation,omitempty"`
	// By is who deleted it, and Changes what was altered.
	By      string       `json:"by,omitempty"`
	Changes []Difference `json:"changes,omitempty"`
	// Members is the waiting ones of an array that were deleted.
	Members string `json:"members,omitempty"`
}

// ReservationStep is a reservation as it was at an entry.
type ReservationStep struct {
	// Reservation has only the window that the entry is about.
	Reservation
	// Count is how many windows it has in all.
	Count int `json:"count,omitempty"`
	// Unused comes with the end of a window of a user's reservation.
	Unused Unused `json:"unused,omitzero"`
}

// Unused is the time for which a reservation has kept cores and GPUs that none of its jobs had.
type Unused struct {
	CoreMillis int64 `json:"core_ms,omitempty"`
	GPUMillis  int64 `json:"gpu_ms,omitempty"`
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

// These are OpenPBS's letters for reservations. Each window that opens has one beginning and one end.
const (
	ReservationRequested EntryKind = "U"
	ReservationConfirmed EntryKind = "Y"
	ReservationBegan     EntryKind = "B"
	ReservationFinished  EntryKind = "F"
	// A reservation is withdrawn by its owner, and removed by anyone else.
	ReservationWithdrawn EntryKind = "k"
	ReservationRemoved   EntryKind = "K"
)

// These are only events, and have no record. A job that finishes with no run to end is dropped.
const (
	JobHeld     EntryKind = "held"
	JobReleased EntryKind = "released"
	JobDropped  EntryKind = "dropped"
)

// IsRecorded tells whether the accounting files may have it.
func (k EntryKind) IsRecorded() bool { return k != JobHeld && k != JobReleased && k != JobDropped }
