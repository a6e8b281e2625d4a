package model

import (
	"cmp"
	"strconv"
)

// Condition is what a job waits for in another.
type Condition string

// For an array these are about all members, unless a count is given.
const (
	AfterStart Condition = "after"
	AfterOK    Condition = "afterok"
	AfterNotOK Condition = "afternotok"
	AfterAny   Condition = "afterany"
)

// Valid is false for a word that is not one of the conditions.
func (c Condition) Valid() bool {
	return c == AfterStart || c == AfterOK || c == AfterNotOK || c == AfterAny
}

// Dependency makes a job wait for a parent.
type Dependency struct {
	On     Condition `json:"on"`
	Parent JobID     `json:"parent"`
	// Count is how many members of an array must meet the condition. Zero means the array as a whole.
	Count int `json:"count,omitempty"`
}

// Format gives the text of a depend attribute.
func (d Dependency) Format(server string) string {
	kind, parent := string(d.On), d.Parent.String()
	if d.Parent.IsArray() && d.On == AfterStart {
		kind += "start"
	}
	if d.Parent.IsArray() {
		kind += "array"
	}
	if d.Count > 0 {
		parent += "[" + strconv.Itoa(d.Count) + "]"
	}
	return kind + ":" + parent + "." + server
}

// Progress counts how far a job, or the members of an array, have come.
type Progress struct {
	Total     int `json:"total"`
	Started   int `json:"started,omitempty"`
	Succeeded int `json:"succeeded,omitempty"`
	Failed    int `json:"failed,omitempty"`
	// Skipped ones are among the failed, and never started.
	Skipped int `json:"skipped,omitempty"`
	// Partial is true of an array of which a restore found only the running members. It never succeeds as a whole.
	Partial bool `json:"partial,omitempty"`
}

// Plus adds other a number of times, which may be negative. Total stays.
func (p Progress) Plus(other Progress, times int) Progress {
	p.Started += other.Started * times
	p.Succeeded += other.Succeeded * times
	p.Failed += other.Failed * times
	p.Skipped += other.Skipped * times
	return p
}

// Over is true once everything has ended.
func (p Progress) Over() bool { return p.Succeeded+p.Failed == p.Total }

// Progress treats a plain job as an array of one.
func (j *Job) Progress() Progress {
	if j.Array != nil {
		return j.Array.Progress
	}
	progress := Progress{Total: 1}
	if j.Begun {
		progress.Started = 1
	}
	switch {
	case j.Phase != Done:
	case j.Outcome.Succeeded():
		progress.Succeeded = 1
	default:
		progress.Failed, progress.Skipped = 1, 1-progress.Started
	}
	return progress
}

// Judge tells whether the dependency is met and, if not, whether it still can be.
func (d Dependency) Judge(parent Progress) (met, possible bool) {
	need := cmp.Or(d.Count, parent.Total)
	switch {
	case d.On == AfterStart:
		return parent.Started >= need, parent.Total-parent.Skipped >= need
	case d.On == AfterOK && d.Count == 0 && parent.Partial:
		return false, false
	case d.On == AfterOK:
		return parent.Succeeded >= need, parent.Total-parent.Failed >= need
	case d.On == AfterAny:
		return parent.Succeeded+parent.Failed >= need, parent.Total >= need
	case d.Count == 0:
		return parent.Over() && (parent.Failed > 0 || parent.Partial), parent.Succeeded < parent.Total || parent.Partial
	}
	return parent.Failed >= need, parent.Total-parent.Succeeded >= need
}

// DependencyRef is a dependency as a user gives it.
type DependencyRef struct {
	On    Condition `json:"on"`
	Job   JobRef    `json:"job"`
	Count int       `json:"count,omitempty"`
	// Before turns it round: Job waits for the one being submitted.
	Before bool `json:"before,omitempty"`
}
