package model

import (
	"cmp"
	"strconv"
)

// OwnerDelay is the time for which a job's owner has prevented its start, as with a hold, after it became eligible.
// That time does not count as waiting.
type OwnerDelay struct {
	// Since is when the current delay began, or zero if there is none.
	Since Time `json:"since,omitempty"`
	// Millis is the length of the earlier delays that have yet to be subtracted from the job's wait.
	Millis int64 `json:"ms,omitempty"`
}

// Phase is how far a job has come.
type Phase string

// A job goes through these in order, and back to PhasePending if it is requeued.
const (
	PhasePending Phase = "pending"
	PhaseRunning Phase = "active"
	PhaseExiting Phase = "closing"
	PhaseDone    Phase = "done"
)

// Job is a plain job, an array, or an array's member that has started. It is never changed in place: a change makes
// a new Job. Its fields are in three groups: what was asked for (Spec), how far it has come (JobState), and its
// attempts to run (RunState).
type Job struct {
	ID   JobID `json:"id"`
	Spec *Spec `json:"spec"`
	// Revision counts the changes to Spec.
	Revision int `json:"revision,omitempty"`
	// Trace records what hooks, defaults and users have done to Spec.
	Trace []TraceEntry `json:"trace,omitempty"`
	JobState
	RunState
}

// JobState is where a job stands between its submission and its end.
type JobState struct {
	Phase Phase `json:"phase"`
	Holds Holds `json:"holds,omitempty"`
	// HoldReasons says who set the holds, and why. An array keeps the latest reason for each kind of hold.
	HoldReasons []HoldReason `json:"hold_reasons,omitempty" since:"3,optional"`
	// WaitUntil is the time before which the job may not start. It is cleared once a command finds that it has
	// passed.
	WaitUntil Time `json:"wait_until,omitempty"`
	// Depends is emptied once all are met. Until then it includes those that Met marks, so read it through Unmet.
	Depends []Dependency `json:"depends,omitempty"`
	// Met has a bit for each entry of Depends, which is set once that dependency is met.
	Met []byte `json:"met,omitempty" since:"3,optional"`
	// ExpectedParents is how many jobs have yet to name this one in a "before" dependency.
	ExpectedParents int           `json:"awaits,omitempty"`
	Array           *Array        `json:"array,omitempty"`
	Created         Time          `json:"created"`
	Modified        Time          `json:"modified"`
	Eligible        Time          `json:"eligible,omitempty"`
	Position        QueuePosition `json:"place"`
	OwnerDelay      OwnerDelay    `json:"kept_back,omitzero" since:"3,optional"`
	// Deleted is set by qdel, and remembers the deletion while the nodes stop the job.
	Deleted bool `json:"deleted,omitempty"`
	// Quiet suppresses the mail about the job's end.
	Quiet bool `json:"quiet,omitempty"`
	// Grace, if set, is the seconds between TERM and KILL that qdel asked for.
	Grace   *int64   `json:"grace,omitempty"`
	Outcome *Outcome `json:"outcome,omitempty"`
	Ended   Time     `json:"ended,omitempty"`
	Comment Comment  `json:"comment,omitzero"`
}

// RunState describes a job's current or last run, and what is remembered of the earlier ones.
type RunState struct {
	// Runs counts the attempts to run the job.
	Runs int `json:"runs,omitempty"`
	// Started and NodeResources describe the present or final run.
	Started       Time              `json:"started,omitempty"`
	NodeResources []NodeResources   `json:"shares,omitempty"`
	Suspension    Suspension        `json:"pause,omitzero"`
	Signals       Sequence[int]     `json:"signals,omitzero"`
	Messages      Sequence[Message] `json:"messages,omitzero"`
	// Bill has the terms of the present or final run. It is nil if that has the default rates and no budget.
	Bill *Bill `json:"bill,omitempty" since:"3,optional"`
	// PartialUsage is the usage of the nodes that have finished with the run.
	PartialUsage *Usage `json:"spent,omitempty"`
	// ScriptOutcome is the outcome of the script. It is held here while the job's other nodes finish.
	ScriptOutcome *Outcome `json:"ending,omitempty"`
	// StartConfirmed is true once a node has confirmed that the script started. That is logged only if a job waits for
	// it.
	StartConfirmed bool `json:"begun,omitempty"`
	// HasOutput is true once a run may have written output, to which the next run must append.
	HasOutput bool `json:"wrote,omitempty"`
	// HasPreempted is true once other jobs have been preempted for this one's next start, or for a member of its array.
	HasPreempted bool `json:"has_preempted,omitempty" since:"3,optional"`

	// RequeuedRunMillis is the total duration of the runs that were requeued.
	RequeuedRunMillis int64 `json:"earlier_ms,omitempty" since:"3,optional"`
	// LostRuns counts the runs that vanished with a node or a supervisor.
	LostRuns int `json:"losses,omitempty"`
	// DrainedNodes counts the nodes that went offline on failing to start the job.
	DrainedNodes int `json:"drained,omitempty"`
	// FailedStarts counts the runs in a row that ended before the script began.
	FailedStarts int `json:"failed_starts,omitempty" since:"3,optional"`
	// WastedPreemptions counts the failed starts for which other jobs had been preempted.
	WastedPreemptions int `json:"wasted_preemptions,omitempty" since:"3,optional"`
}

// Run returns the id of the job's latest run.
func (j *Job) Run() RunID { return RunID{j.ID, j.Runs} }

// Elapsed returns the seconds that count towards the run's walltime, which excludes suspensions.
func (j *Job) Elapsed(now Time) int64 {
	return cmp.Or(j.Suspension.Since, now).SecondsSince(j.Started + j.Suspension.SuspendedMillis)
}

// Name returns the job's name. With Dashed naming, a member's ends in its index.
func (j *Job) Name() string {
	if j.ID.IsMember() && j.Spec.Naming == Dashed {
		return j.Spec.Name + "-" + strconv.Itoa(j.ID.Index)
	}
	return j.Spec.Name
}

// WithoutHolds returns a copy of the job without its holds and its start time, which qrun overrides.
func (j Job) WithoutHolds() *Job {
	j.Holds = 0
	j.WaitUntil = 0
	return &j
}

// Dependent tells whether the job waits for other jobs.
func (j *Job) Dependent() bool { return len(j.Depends) > 0 || j.ExpectedParents > 0 }
