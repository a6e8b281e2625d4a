package model

import (
	"cmp"
	"math/bits"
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
	// Removed is true of a job that ended because its own dependency could not be met. It meets no condition.
	Removed bool `json:"removed,omitempty"`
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
	removed := j.Outcome != nil && j.Outcome.Cause == DependencyFailed
	if j.Array != nil {
		progress := j.Array.Progress
		progress.Removed = removed
		return progress
	}
	progress := Progress{Total: 1, Removed: removed}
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
	case parent.Removed:
		return false, false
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

// IsMet tells whether the dependency at a position of Depends has been met.
func (j *Job) IsMet(position int) bool {
	return position/8 < len(j.Met) && j.Met[position/8]&(1<<(position%8)) != 0
}

// Meet marks one dependency as met. It sets a bit, because copying a list of thousands for each parent is slow.
func (j *Job) Meet(position int) {
	met := make([]byte, (len(j.Depends)+7)/8)
	copy(met, j.Met)
	met[position/8] |= 1 << (position % 8)
	j.Met = met
	if j.UnmetCount() == 0 {
		j.Depends, j.Met = nil, nil
	}
}

// UnmetCount is the number of dependencies that the job still waits for.
func (j *Job) UnmetCount() int {
	count := len(j.Depends)
	for _, met := range j.Met {
		count -= bits.OnesCount8(met)
	}
	return count
}

// Unmet lists the dependencies that the job still waits for.
func (j *Job) Unmet() []Dependency {
	if len(j.Met) == 0 {
		return j.Depends
	}
	var unmet []Dependency
	for position, dependency := range j.Depends {
		if !j.IsMet(position) {
			unmet = append(unmet, dependency)
		}
	}
	return unmet
}

// DependencyRef is a dependency as a user gives it.
type DependencyRef struct {
	On    Condition `json:"on"`
	Job   JobRef    `json:"job"`
	Count int       `json:"count,omitempty"`
	// Before turns it round: Job waits for the one being submitted.
	Before bool `json:"before,omitempty"`
}
