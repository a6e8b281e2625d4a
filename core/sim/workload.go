// Package sim replays a workload on a virtual clock, through the head's own
// admission, hooks, scheduler and state machine. It only plays the nodes.
package sim

import (
	"cmp"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/resource"
)

// Workload is the jobs to replay. A replay does not change it.
type Workload struct {
	// Jobs are in the order of their submission.
	Jobs []Job
	// Now is set if the jobs are a live cluster's at that moment, and zero if they are past ones.
	Now model.Time
	// Dropped is the jobs of the input that cannot be replayed.
	Dropped Losses
	// Notes say what has been assumed.
	Notes []string
}

// Job is one submission: a plain job or an array.
type Job struct {
	// ID is as the input has it.
	ID        string
	Submitted model.Time
	Request
	// Runs has one for each member, by index.
	Runs []Run
	// Array is empty for a plain job.
	Array string
	// Admitted is set for a job that is in a live queue, and so does not meet the admit hooks again.
	Admitted *Admitted
}

// Request is who asked for what.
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
	// Waited is how long it really did, or negative if that is not known.
	Waited model.Time
}

// Admitted is a job as a live cluster has it.
type Admitted struct {
	Seq     int64
	Spec    *model.Spec
	Holds   model.Holds
	Comment string
	Depends []model.Dependency
	Awaits  int
	// Running is its runs that have begun.
	Running []Running
}

// Running is a run that has its nodes.
type Running struct {
	ID     model.JobID
	Since  model.Time
	Shares []model.Share
}

// Site is the cluster that a workload meets.
type Site struct {
	Server  model.Server
	Catalog resource.Catalog
	Queues  []model.Queue
	Nodes   []model.Node
	Down    map[string]bool

	Reservations []model.Reservation
	Store        []model.StoreWrite
	// Use is for fair share, and includes the runs that have begun.
	Use []api.Usage
	// Groups may be nil. A user is also in each group that a job of theirs has.
	Groups func(user string) []string
}

func (j *Job) submission() *api.Submission {
	options := model.Options{Name: j.Name, Queue: j.Queue, Account: j.Account, Project: j.Project, Priority: j.Priority,
		NoRerun: j.NoRerun, Exclusive: j.Exclusive, Interactive: j.Interactive, WorkDir: "/"}
	return &api.Submission{Options: options, Resources: j.Resources, Array: j.Array, Environment: j.Environment}
}

// Sort makes the order of the jobs independent of that of the input.
func (w *Workload) Sort() {
	number := func(id string) int { return len(id) - len(strings.TrimLeft(id, "0123456789")) }
	slices.SortStableFunc(w.Jobs, func(a, b Job) int {
		if a.Submitted != b.Submitted {
			return cmp.Compare(a.Submitted, b.Submitted)
		}
		return cmp.Or(number(a.ID)-number(b.ID), cmp.Compare(a.ID[:number(a.ID)], b.ID[:number(b.ID)]), len(a.ID)-len(b.ID), cmp.Compare(a.ID, b.ID))
	})
}

// Keep leaves one of some parts, counted from 1, which have equal numbers of submissions.
func (w *Workload) Keep(part, parts int) {
	w.Jobs = w.Jobs[len(w.Jobs)*(part-1)/parts : len(w.Jobs)*part/parts]
}

// Size counts each member of an array.
func (w *Workload) Size() (runs int) {
	for i := range w.Jobs {
		runs += len(w.Jobs[i].Runs)
	}
	return runs
}
