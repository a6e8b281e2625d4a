package lua

import (
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
)

// Job is what a hook can see of a job.
type Job struct {
	// ID is empty until the job is submitted.
	ID, Name, Owner, Group, Queue, Account, Project string
	State, Holds, SubmitHost, WorkDir               string
	Priority                                        float64
	Rerunnable, Interactive                         bool

	// Count is how many jobs this one stands for. ArraySize is zero unless it is an array, and Index is negative
	// unless it is a member of one.
	Count, ArraySize, Index int

	Resources, Tags resource.List
	Request         resource.Request
	Chosen          []string
	// Environment and Script are only hashes, because the contents can be large. The worker asks for those if a hook
	// reads them.
	Environment, Script model.Hash

	MailPoints, MailUsers string
	Output                Output
	// Depends has the dependencies that are not met yet.
	Depends []model.Dependency
	// Price is set only on the head. HasPrice is false there too for an unfinished job that has no walltime.
	Price    model.Credits
	HasPrice bool

	Submitted, Since, Started, Ended model.Time
	Nodes                            []string

	HeldBy []model.HoldStatus
	// Kept is the resources that the job keeps from others, which include all of each node that it has to itself.
	// Until it starts, it is the least that it would keep.
	Kept resource.Bundle

	// Cause is empty until the job has ended. ExitStatus is the one that qstat shows, if it shows one.
	Cause         model.Cause
	ExitStatus    int
	HasExitStatus bool
	Usage         model.Usage
	// RequeuedRunMillis is the walltime of the job's earlier runs, which were requeued.
	RequeuedRunMillis int64

	// Node and TmpDir are set for a hook on a node.
	Node, TmpDir string
}

// Output has the options that decide where a job's output goes. They mean what those of model.Options mean.
type Output struct {
	// Name is the job's name without a member's index.
	Name, BaseName             string
	Stdout, Stderr, Join, Keep string
	Naming                     model.Naming
}

// Dialect gives the exit status that the batch system of the site shows for an outcome.
type Dialect interface {
	ExitStatus(outcome *model.Outcome, started bool) (status int, known bool)
}

// JobOf returns what a hook can see of a job.
func JobOf(job *model.Job, dialect Dialect) Job {
	spec := job.Spec
	j := Job{
		ID:          job.ID.String(),
		Name:        job.Name(),
		Owner:       spec.Owner,
		Group:       spec.Group,
		Queue:       spec.Queue,
		Account:     spec.Account,
		Project:     spec.Project,
		State:       job.State().String(),
		SubmitHost:  spec.SubmitHost,
		WorkDir:     spec.WorkDir,
		Priority:    float64(spec.Priority),
		Rerunnable:  !spec.NoRerun,
		Interactive: spec.Interactive,
		Count:       1,
		Index:       job.ID.Index,
		Resources:   spec.Resources,
		Tags:        spec.Tags,
		Request:     spec.Request,
		Chosen:      spec.SetByUser,
		Environment: spec.Environment,
		Script:      spec.Script,
		MailPoints:  spec.MailPoints,
		MailUsers:   spec.MailUsers,
		Depends:     job.Unmet(),
		Submitted:   job.Created,
		Since:       job.Position.Since,
		Started:     job.Started,
		Ended:       job.Ended,
		Nodes:       model.NodeNamesOf(job.NodeResources),
	}
	j.Output = Output{
		Name:     spec.Name,
		BaseName: spec.OutputBaseName,
		Stdout:   spec.Stdout,
		Stderr:   spec.Stderr,
		Join:     spec.Join,
		Keep:     spec.Keep,
		Naming:   spec.Naming,
	}
	if array := job.Array; array != nil {
		j.ArraySize = array.Members.Len()
		j.Count = array.Pending.Len()
		if job.IsHeld() {
			j.State = model.Held.String()
		}
	}
	if holds := job.ShownHolds(); holds != 0 {
		j.Holds = holds.String()
	}
	j.HeldBy = job.HoldStatuses()
	j.RequeuedRunMillis = job.RequeuedRunMillis
	j.Kept = spec.PendingTotals().Amounts
	if len(job.NodeResources) > 0 {
		j.Kept = spec.OccupiedTotals(job.NodeResources).Amounts
	}
	if job.Phase == model.PhaseDone && job.Outcome != nil {
		j.Cause = job.Outcome.Cause
		j.Usage = model.WithDefault(model.Usage{}, job.Outcome.Usage)
		j.ExitStatus, j.HasExitStatus = dialect.ExitStatus(job.Outcome, job.Started != 0)
	}
	return j
}

// EndsOf returns the jobs that job_end is called for when a job has finished. For an array they are the members
// that never started, one entry for each request that they had.
func EndsOf(job *model.Job, dialect Dialect) (ends []Job) {
	if job.Array == nil {
		return []Job{JobOf(job, dialect)}
	}
	for _, deleted := range job.DeletedMembers() {
		array := *job
		array.Spec = deleted.Spec
		end := JobOf(&array, dialect)
		end.Count = deleted.Count
		ends = append(ends, end)
	}
	return ends
}

// User is what a hook can see of a user's jobs and usage.
type User struct {
	// Queued counts all of the user's jobs that have not started. QueuedCores and RunningCores add up the cores of
	// the same jobs.
	Queued, Running, QueuedCores, RunningCores int64
	// CoreHours is the user's past usage, decayed as for fair share.
	CoreHours float64
}

// Queue is what a hook can see of a queue, or of the server.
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
	// Drained is the reason for a hook's drain, and DrainedBy is that hook's file and line. In node_health, Drained is
	// the reason that the handler gave last time.
	Drained, DrainedBy string

	// Load and Memory have one element, or none if the node has not reported them. They are not pointers, because
	// gob drops a pointer to zero.
	Load   []float64
	Memory []model.Memory
}

// NodeOf returns what a hook can see of a node. The telemetry may be nil.
func NodeOf(node *model.Node, telemetry *model.Telemetry) Node {
	n := Node{
		Name:       node.Name,
		Queue:      node.Queue,
		Note:       node.Note,
		Properties: slices.Clone(node.Properties),
		Capacity:   node.Capacity(),
		Available:  node.Available,
		Offline:    node.Offline,
	}
	if drain := node.DrainedByHook(); drain != nil {
		n.Drained = drain.Reason
		n.DrainedBy = drain.By
	}
	if telemetry != nil && telemetry.Load != nil {
		n.Load = []float64{*telemetry.Load}
	}
	if telemetry != nil && telemetry.Memory != nil {
		n.Memory = []model.Memory{*telemetry.Memory}
	}
	return n
}
