package model

// AccountingEntry is one accounting entry: something that happened to a job or to a reservation. Entries become the
// records of the accounting files, and the events of the API.
type AccountingEntry struct {
	Number int64     `json:"number"`
	Kind   EntryKind `json:"kind"`
	At     Time      `json:"at"`
	// Job is the job as it was at that time. An entry has a Job, a Reservation or Imported.
	Job         *Job              `json:"job"`
	Reservation *ReservationEntry `json:"reservation,omitempty" since:"3"`
	Imported    []ImportedRun     `json:"imported,omitempty" since:"3"`
	// ShowsPrice is set at the end of a run or of a reservation's window, if the site has rates or budgets.
	ShowsPrice bool `json:"shows_price,omitempty" since:"3"`
	// By is the user who deleted the job. Changes is what an alteration changed.
	By      string       `json:"by,omitempty"`
	Changes []Difference `json:"changes,omitempty"`
	// Members holds the indices of an array's pending members that were deleted.
	Members string `json:"members,omitempty"`
}

// ReservationEntry is a reservation as it was at the time of an accounting entry.
type ReservationEntry struct {
	// Reservation has only the window that the entry is about.
	Reservation
	// Count is the total number of the reservation's windows.
	Count int `json:"count,omitempty"`
	// Unused is set when a window of a user's reservation ends.
	Unused Unused `json:"unused,omitzero"`
}

// Unused is the core time and GPU time that a reservation held and none of its jobs used.
type Unused struct {
	CoreMillis int64 `json:"core_ms,omitempty"`
	GPUMillis  int64 `json:"gpu_ms,omitempty"`
	// Surcharge is by how much its price is above that of the cores at the default rate.
	Surcharge Credits `json:"surcharge,omitempty"`
}

// Price returns the price of what went unused.
func (u Unused) Price() Credits { return max(OneCredit.Over(u.CoreMillis)+u.Surcharge, 0) }

// EntryKind is the type of an accounting entry. Most are the letter of the record in the accounting files.
type EntryKind string

// The kinds of entries about jobs. Every start is followed by exactly one end or one requeue.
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

// These kinds are only published as events, and have no accounting record. JobDropped is the end of a job that was
// not running.
const (
	JobHeld     EntryKind = "held"
	JobReleased EntryKind = "released"
	JobDropped  EntryKind = "dropped"
)

// RunsImported brings runs of another batch system to the history. It has neither an event nor a record.
const RunsImported EntryKind = "imported"

// IsRecorded reports whether entries of this kind can appear in the accounting files.
func (k EntryKind) IsRecorded() bool {
	return k != JobHeld && k != JobReleased && k != JobDropped && k != RunsImported
}
