// Package sim replays a workload on a virtual clock. It runs the head's real admission, hooks, scheduler and state
// machine, and simulates only the nodes.
package sim

import (
	"cmp"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/model"
)

// Workload is the jobs to replay. A replay does not change it.
type Workload struct {
	// Jobs are in the order of their submission.
	Jobs []Job
	// Now is set if the jobs are a live cluster's at that moment, and zero if they are past ones.
	Now model.Time
	// Dropped is the jobs of the input that cannot be replayed.
	Dropped Exclusions
	// Notes say what has been assumed.
	Notes []string
}

// Job is one submission: a plain job or an array.
type Job struct {
	// ID is the job's id in the input.
	ID        string
	Submitted model.Time
	Request
	// Runs has one entry for a plain job, or one for each member of an array, sorted by index.
	Runs []Run
	// Array is the range of an array's indices. It is empty for a plain job.
	Array string
	// Admitted is set for a job from a live queue. Such a job does not go through admission again.
	Admitted *Admitted
}

// Request says who submitted a job, and what they asked for.
type Request struct {
	User, Group, Host             string
	Name, Queue, Account, Project string
	Priority                      int
	NoRerun, Exclusive            bool
	Interactive                   bool
	Resources                     []model.ResourceText
	Environment                   model.Environment
}

// Run is what a job or a member does once it starts.
type Run struct {
	Index int
	// Length is how long it runs unless its walltime ends it first.
	Length model.Time
	Code   int
	// Waited is how long the job really waited, or negative if that is not known.
	Waited model.Time
}

// Admitted is the state that a job has in a live cluster.
type Admitted struct {
	Seq             int64
	Spec            *model.Spec
	Holds           model.Holds
	Comment         string
	Depends         []model.Dependency
	ExpectedParents int
	// Running lists the job's runs that have already started.
	Running []Running
}

// Running is a run that has already started, with the nodes that it holds.
type Running struct {
	ID            model.JobID
	Since         model.Time
	NodeResources []model.NodeResources
}

// submission returns the request that qsub would send for the job.
func (j *Job) submission() *api.Submission {
	options := model.Options{
		Name:        j.Name,
		Queue:       j.Queue,
		Account:     j.Account,
		Project:     j.Project,
		Priority:    j.Priority,
		NoRerun:     j.NoRerun,
		Exclusive:   j.Exclusive,
		Interactive: j.Interactive,
		WorkDir:     "/",
	}
	return &api.Submission{
		Options:     api.NewOptions(&options),
		Resources:   j.Resources,
		Array:       j.Array,
		Environment: j.Environment,
	}
}

// Sort orders the jobs by submission time and then by id, so that the order of the input does not matter.
func (w *Workload) Sort() {
	leadingDigits := func(id string) int { return len(id) - len(strings.TrimLeft(id, "0123456789")) }
	slices.SortStableFunc(w.Jobs, func(a, b Job) int {
		if a.Submitted != b.Submitted {
			return cmp.Compare(a.Submitted, b.Submitted)
		}
		// Comparing lengths before text puts numbers in numeric order.
		digitsA, digitsB := leadingDigits(a.ID), leadingDigits(b.ID)
		return cmp.Or(
			digitsA-digitsB,
			cmp.Compare(a.ID[:digitsA], b.ID[:digitsB]),
			len(a.ID)-len(b.ID),
			cmp.Compare(a.ID, b.ID),
		)
	})
}

// Keep divides the jobs into parts with equal numbers of submissions, and keeps only the given part, counted from
// 1.
func (w *Workload) Keep(part, parts int) {
	w.Jobs = w.Jobs[len(w.Jobs)*(part-1)/parts : len(w.Jobs)*part/parts]
}

// Size returns the number of jobs, counting each member of an array as one.
func (w *Workload) Size() (runs int) {
	for i := range w.Jobs {
		runs += len(w.Jobs[i].Runs)
	}
	return runs
}
