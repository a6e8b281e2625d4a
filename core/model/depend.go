package model

import (
	"cmp"
	"math/bits"
	"strconv"
)

// Condition is what must happen to another job before a dependent job may start.
type Condition string

// The conditions. If the parent is an array, they are about all of its members, unless a count is given.
const (
	AfterStart Condition = "after"
	AfterOK    Condition = "afterok"
	AfterNotOK Condition = "afternotok"
	AfterAny   Condition = "afterany"
)

// Valid reports whether c is one of the conditions.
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
	kind := string(d.On)
	parent := d.Parent.String()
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

// Describe says what a job waits for, such as "job 12.head to succeed (afterok)".
func (d Dependency) Describe(server string) string {
	subject := "job " + d.Parent.On(server)
	switch {
	case d.Count > 0:
		subject = Plural(d.Count, "subjob") + " of " + d.Parent.On(server)
	case d.Parent.IsArray():
		subject = "array " + d.Parent.On(server)
	}
	return subject + " " + d.On.Describe()
}

// Describe says what the condition needs a parent to do, such as "to succeed (afterok)".
func (c Condition) Describe() string {
	verb := "end"
	switch c {
	case AfterStart:
		verb = "start"
	case AfterOK:
		verb = "succeed"
	case AfterNotOK:
		verb = "fail"
	}
	return "to " + verb + " (" + string(c) + ")"
}

// Progress counts how far a job, or the members of an array, have come.
type Progress struct {
	Total     int `json:"total"`
	Started   int `json:"started,omitempty"`
	Succeeded int `json:"succeeded,omitempty"`
	Failed    int `json:"failed,omitempty"`
	// Skipped counts those among the failed that never started.
	Skipped int `json:"skipped,omitempty"`
	// Partial is true of an array of which a restore found only the running members. It never succeeds as a whole.
	Partial bool `json:"partial,omitempty"`
	// Removed is true of a job that ended because its own dependency could not be met. It meets no condition.
	Removed bool `json:"removed,omitempty" since:"3,optional"`
}

// Plus returns p with the counts of other added a number of times, which may be negative. Total is unchanged.
func (p Progress) Plus(other Progress, times int) Progress {
	p.Started += other.Started * times
	p.Succeeded += other.Succeeded * times
	p.Failed += other.Failed * times
	p.Skipped += other.Skipped * times
	return p
}

// AllEnded reports whether the job, or every member of the array, has ended.
func (p Progress) AllEnded() bool { return p.Succeeded+p.Failed == p.Total }

// Progress returns how far the job has come. A plain job counts as an array of one member.
func (j *Job) Progress() Progress {
	removed := j.Outcome != nil && j.Outcome.Cause == DependencyFailed
	if j.Array != nil {
		progress := j.Array.Progress
		progress.Removed = removed
		return progress
	}
	progress := Progress{Total: 1, Removed: removed}
	if j.StartConfirmed {
		progress.Started = 1
	}
	switch {
	case j.Phase != PhaseDone:
	case j.Outcome.Succeeded():
		progress.Succeeded = 1
	default:
		progress.Failed = 1
		progress.Skipped = 1 - progress.Started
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
		met = parent.AllEnded() && (parent.Failed > 0 || parent.Partial)
		return met, parent.Succeeded < parent.Total || parent.Partial
	}
	return parent.Failed >= need, parent.Total-parent.Succeeded >= need
}

// IsMet tells whether the dependency at a position of Depends has been met.
func (j *Job) IsMet(position int) bool {
	return position/8 < len(j.Met) && j.Met[position/8]&(1<<(position%8)) != 0
}

// MarkMet marks one dependency as met. It sets a bit, because copying a list of thousands for each parent is slow.
func (j *Job) MarkMet(position int) {
	met := make([]byte, (len(j.Depends)+7)/8)
	copy(met, j.Met)
	met[position/8] |= 1 << (position % 8)
	j.Met = met
	if j.UnmetCount() == 0 {
		j.Depends = nil
		j.Met = nil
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
