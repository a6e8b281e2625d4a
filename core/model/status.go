package model

import (
	"strings"

	"purser/core/resource"
)

// Reason says why a job has not started.
type Reason struct {
	Kind ReasonKind `json:"kind"`
	Text string     `json:"text"`
}

// ReasonKind classifies a Reason.
type ReasonKind string

// NeverFits needs a change to the cluster or to the job, and NodesAway the return of
// some nodes. Reserved means that there is room, which is kept for something else.
const (
	OnHold       ReasonKind = "held"
	OnDependency ReasonKind = "dependency"
	OnTime       ReasonKind = "time"
	Paused       ReasonKind = "paused"
	AtLimit      ReasonKind = "limit"
	NoRoom       ReasonKind = "resources"
	Reserved     ReasonKind = "reserved"
	NodesAway    ReasonKind = "nodes"
	Routing      ReasonKind = "routing"
	Refused      ReasonKind = "refused"
	ByHook       ReasonKind = "hook"
	NeverFits    ReasonKind = "never"
	AboutToStart ReasonKind = "next"
)

// JobStatus is a job as the API reports it.
type JobStatus struct {
	ID    JobID  `json:"id"`
	Name  string `json:"name"`
	Owner string `json:"owner"`
	Queue string `json:"queue"`
	State State  `json:"state"`
	Nodes int64  `json:"nodes"`
	Cores int64  `json:"cores"`
	Mem   int64  `json:"mem,omitempty"`
	// Walltime is the limit and Elapsed the time run, in seconds.
	Walltime int64  `json:"walltime,omitempty"`
	Elapsed  *int64 `json:"elapsed,omitempty"`
	// Paused is the seconds for which an unfinished run has been suspended.
	Paused int64 `json:"paused,omitempty"`
	// Waited is the seconds from submission to the start, or until now.
	Waited  int64  `json:"waited"`
	Session int    `json:"session,omitempty"`
	Usage   *Usage `json:"usage,omitempty"`
	// Chunks is the pieces that were asked for, however many nodes they lie on.
	Chunks int64 `json:"chunks"`
	// Array is set for a whole array.
	Array *ArrayStatus `json:"array,omitempty"`
	// InLiveArray is true of a member until its array has finished.
	InLiveArray bool `json:"in_live_array,omitempty"`
	// OverSlotLimit is true of a member that nothing else holds.
	OverSlotLimit bool `json:"over_slot_limit,omitempty"`
	// Detail is present when it was asked for.
	Detail *JobDetail `json:"detail,omitempty"`
}

// ArrayStatus counts an array's members.
type ArrayStatus struct {
	Waiting int `json:"waiting"`
	Running int `json:"running"`
	Ended   int `json:"ended"`
	// Began is when the first started. Held is true if none may start.
	Began Time `json:"began,omitempty"`
	Held  bool `json:"held,omitempty"`
	// Remaining is the indices that have yet to start.
	Remaining string `json:"remaining,omitempty"`
	SlotLimit *int   `json:"slot_limit,omitempty"`
	// Failed counts the members that ended without success. Failures names those that had started.
	Failed   int             `json:"failed,omitempty"`
	Failures []MemberFailure `json:"failures,omitempty"`
	// Deleted is the indices of the members that were removed before they started.
	Deleted string `json:"deleted,omitempty"`
}

// JobDetail is the rest of a JobStatus.
type JobDetail struct {
	Options
	Server     string           `json:"server"`
	SubmitHost string           `json:"submit_host"`
	Resources  resource.List    `json:"resources,omitempty"`
	Holds      Holds            `json:"holds"`
	Depends    []Dependency     `json:"depends,omitempty"`
	Awaits     int              `json:"awaits,omitempty"`
	Array      string           `json:"array,omitempty"`
	Created    Time             `json:"created"`
	Modified   Time             `json:"modified"`
	Eligible   Time             `json:"eligible,omitempty"`
	Started    Time             `json:"started,omitempty"`
	Ended      Time             `json:"ended,omitempty"`
	Runs       int              `json:"runs,omitempty"`
	Shares     []Share          `json:"shares,omitempty"`
	Outcome    *Outcome         `json:"outcome,omitempty"`
	Comment    string           `json:"comment,omitempty"`
	Reason     *Reason          `json:"reason,omitempty"`
	Standing   *Standing        `json:"standing,omitempty"`
	Request    resource.Request `json:"request"`
	Tags       resource.List    `json:"tags,omitempty"`
	Trace      []Step           `json:"trace,omitempty"`
	// HeldBy lists each hold with its owner and its reason.
	HeldBy []HoldStatus `json:"held_by,omitempty"`
	// Deleted is true of a job that was told to end.
	Deleted bool `json:"deleted,omitempty"`
	// Routing is true of a job in a routing queue.
	Routing bool `json:"routing,omitempty"`
	// Environment is given only to the owner and to managers.
	Environment Environment `json:"environment,omitempty"`
}

// Remark is the comment and the reason for waiting, together.
func (d *JobDetail) Remark() string {
	if d.Reason == nil {
		return d.Comment
	}
	prefix := "Not Running: "
	if d.Reason.Kind == NeverFits {
		prefix = "Can Never Run: "
	}
	// The reason for a hold is in both.
	if hold, found := strings.CutPrefix(d.Comment, "Held: "); found && strings.Contains(d.Reason.Text, hold) {
		return prefix + d.Reason.Text
	}
	return strings.TrimSuffix(prefix+d.Reason.Text+"; "+d.Comment, "; ")
}

// Load is the jobs and resources of a queue or of the server.
type Load struct {
	// Counts are of queued, held, waiting, running, exiting and finished jobs.
	Counts Counts `json:"counts"`
	// Begun is the number of arrays that have a member running.
	Begun int `json:"begun,omitempty"`
	// OverSlotLimit is those of their members that count as held only for that.
	OverSlotLimit int           `json:"over_slot_limit,omitempty"`
	Assigned      resource.List `json:"resources_assigned,omitempty"`
	// Fenced resources are neither used nor free, until their node confirms that it is clean.
	Fenced resource.List `json:"resources_fenced,omitempty"`
}

// CountsIn is Counts as a dialect has them. OpenPBS leaves out finished jobs, and calls a member over its slot limit queued.
func (l *Load) CountsIn(dialect Dialect) Counts {
	if dialect != OpenPBS {
		return l.Counts
	}
	return l.Counts.Plus(Counts{Queued: l.OverSlotLimit, Held: -l.OverSlotLimit, Finished: -l.Counts[Finished]}, 1)
}

// QueueStatus is a queue as the API reports it.
type QueueStatus struct {
	Queue
	Load
}

// ServerStatus is the server as the API reports it.
type ServerStatus struct {
	Server
	Load
	NextJob int64  `json:"next_job_number"`
	Version string `json:"version"`
}

// Telemetry is what an agent sees. It counts only under [scheduler.availability]. Nil figures are unknown.
type Telemetry struct {
	Uname    string   `json:"uname,omitempty"`
	CPUs     int      `json:"cpus,omitempty"`
	Memory   *Memory  `json:"memory,omitempty"`
	Load     *float64 `json:"load,omitempty"`
	NetBytes *uint64  `json:"net_bytes,omitempty"`
	Version  string   `json:"version"`
	At       Time     `json:"at"`
	// Confinement is the cgroups that jobs get.
	Confinement string `json:"confinement,omitempty"`
	// Ahead is by how many milliseconds the node's clock was ahead of the head's. The head sets it.
	Ahead int64 `json:"ahead_ms,omitempty"`
}

// Memory is in bytes.
type Memory struct {
	Total     uint64 `json:"total"`
	Available uint64 `json:"available"`
	SwapTotal uint64 `json:"swap_total"`
	SwapFree  uint64 `json:"swap_free"`
}

// NodeJob is a run's place on a node.
type NodeJob struct {
	ID     JobID        `json:"id"`
	Slots  resource.Set `json:"slots"`
	Fenced bool         `json:"fenced,omitempty"`
	// Lent is true of a suspended job whose slots others may use.
	Lent        bool `json:"lent,omitempty"`
	Interactive bool `json:"interactive,omitempty"`
}

// NodeStatus is a node as the API reports it.
type NodeStatus struct {
	Node
	Server string `json:"server"`
	// Up means that the agent is connected and holds no stray.
	Up bool `json:"up"`
	// Full means that no core is left to grant.
	Full bool `json:"full,omitempty"`
	// Exclusive means that a job has it to itself.
	Exclusive bool          `json:"exclusive,omitempty"`
	Jobs      []NodeJob     `json:"jobs,omitempty"`
	Assigned  resource.List `json:"resources_assigned,omitempty"`
	// Taken adds what is fenced.
	Taken        resource.List `json:"resources_taken,omitempty"`
	Telemetry    *Telemetry    `json:"telemetry,omitempty"`
	Reservations []string      `json:"reservations,omitempty"`
	// Reported is what the agent last said that it runs, at the time Heard.
	Reported []ReportedJob `json:"reported,omitempty"`
	Heard    Time          `json:"heard,omitempty"`
	// Unreconciled is true from a restore until the node has said what it runs.
	Unreconciled bool `json:"unreconciled,omitempty"`
	// Connected is false if that report is stale.
	Connected bool `json:"connected"`
}

// ReportedJob is a run as its node sees it.
type ReportedJob struct {
	ID      JobID `json:"id"`
	Session int   `json:"session,omitempty"`
	// Stray is true if the head has no job for it.
	Stray       bool `json:"stray,omitempty"`
	Interactive bool `json:"interactive,omitempty"`
}

// States gives PBS's words for the node's condition.
func (n *NodeStatus) States() []string {
	var states []string
	if !n.Up {
		states = append(states, "down")
	}
	if n.Offline {
		states = append(states, "offline")
	}
	if n.Full {
		states = append(states, "job-exclusive")
	}
	if states == nil {
		return []string{"free"}
	}
	return states
}
