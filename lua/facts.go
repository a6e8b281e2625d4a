package lua

import (
	"slices"

	"purser/core/model"
	"purser/core/resource"
)

// Job is what a hook can see of a job.
type Job struct {
	// ID is empty until the job is submitted.
	ID, Name, Owner, Group, Queue, Account, Project string
	State, Holds, SubmitHost, WorkDir               string
	Priority                                        float64
	Rerunnable, Interactive                         bool

	// Count is how many jobs this stands for. ArraySize is zero, and Index negative, where they do not apply.
	Count, ArraySize, Index int

	Resources, Tags resource.List
	Request         resource.Request
	Chosen          []string
	Environment     model.Hash

	Submitted, Since, Started, Ended model.Time
	Nodes                            []string

	HeldBy []model.HoldStatus
	// Kept is what the job keeps from others or, until it starts, the least that it would keep.
	Kept resource.Bundle

	// Cause is empty until the job has ended. Code or Signal is how its shell ended.
	Cause        model.Cause
	Code, Signal int
	Usage        model.Usage
	// EarlierMillis is the time of the runs that were requeued.
	EarlierMillis int64

	// Node and TmpDir are set for a hook on a node.
	Node, TmpDir string
}

// JobOf describes a job.
func JobOf(job *model.Job) Job {
	spec := job.Spec
	j := Job{
		ID: job.ID.String(), Name: job.Name(), Owner: spec.Owner, Group: spec.Group, Queue: spec.Queue, Account: spec.Account, Project: spec.Project,
		State: job.State().String(), SubmitHost: spec.SubmitHost, WorkDir: spec.WorkDir, Priority: float64(spec.Priority),
		Rerunnable: !spec.NoRerun, Interactive: spec.Interactive, Count: 1, Index: job.ID.Index,
		Resources: spec.Resources, Tags: spec.Tags, Request: spec.Request, Chosen: spec.Chosen, Environment: spec.Environment,
		Submitted: job.Created, Since: job.Place.Since, Started: job.Started, Ended: job.Ended, Nodes: model.ShareNodes(job.Shares),
	}
	if array := job.Array; array != nil {
		j.ArraySize, j.Count = array.Members.Len(), array.Pending.Len()
		if job.IsHeld() {
			j.State = model.Held.String()
		}
	}
	if holds := job.ShownHolds(); holds != 0 {
		j.Holds = holds.String()
	}
	j.HeldBy = job.HoldStatuses()
	j.EarlierMillis = job.EarlierMillis
	j.Kept = spec.Asked().Amounts
	if len(job.Shares) > 0 {
		j.Kept = spec.Kept(job.Shares).Amounts
	}
	if job.Phase == model.Done && job.Outcome != nil {
		j.Cause, j.Usage = job.Outcome.Cause, model.Or(model.Usage{}, job.Outcome.Usage)
		j.Code, j.Signal = job.Outcome.Code, job.Outcome.Signal
	}
	return j
}

// EndsOf describes a finished job or, for an array, the members that never started.
func EndsOf(job *model.Job) (ends []Job) {
	if job.Array == nil {
		return []Job{JobOf(job)}
	}
	for _, dropping := range job.Droppings() {
		then := *job
		then.Spec = dropping.Spec
		end := JobOf(&then)
		end.Count = dropping.Count
		ends = append(ends, end)
	}
	return ends
}

// User is a user's jobs and use.
type User struct {
	// Queued counts all that have not started, and the cores go with the jobs.
	Queued, Running, QueuedCores, RunningCores int64
	// CoreHours has decayed as for fair share.
	CoreHours float64
}

// Queue is a queue, or the server.
type Queue struct {
	Name                               string
	Enabled, Started, Route            bool
	Priority                           int64
	Queued, Running                    int
	Available, Assigned, Max, Defaults resource.List
}

// Node is what a hook can see of a node.
type Node struct {
	Name, Queue, Note string
	Properties        []string
	Capacity          resource.Bundle
	Available         resource.List
	Up, Offline       bool
	UsedCores         int64
	// Drained is the reason that node_health gave last time.
	Drained string

	// Each of these is empty if the node has not reported it.
	Load   []float64
	Memory []model.Memory
}

// NodeOf describes a node. The telemetry may be nil.
func NodeOf(node *model.Node, telemetry *model.Telemetry) Node {
	n := Node{Name: node.Name, Queue: node.Queue, Note: node.Note, Properties: slices.Clone(node.Properties), Capacity: node.Capacity(), Available: node.Available, Offline: node.Offline}
	if telemetry != nil && telemetry.Load != nil {
		n.Load = []float64{*telemetry.Load}
	}
	if telemetry != nil && telemetry.Memory != nil {
		n.Memory = []model.Memory{*telemetry.Memory}
	}
	return n
}
