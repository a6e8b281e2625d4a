package model

import (
	"cmp"
	"slices"
	"strings"
	"syscall"

	"purser/core/resource"
)

// Share is the part of a run that lies on one node. The script runs on a run's first share.
type Share struct {
	Node    string          `json:"node"`
	Slots   resource.Set    `json:"slots"`
	GPUs    resource.Set    `json:"gpus,omitempty"`
	Amounts resource.Bundle `json:"amounts"`
	// Ranks is the node's number of lines in the node file.
	Ranks int64 `json:"ranks"`
}

// ShareNodes lists their nodes.
func ShareNodes(shares []Share) (nodes []string) {
	for _, share := range shares {
		nodes = append(nodes, share.Node)
	}
	return nodes
}

// ExecHost gives TORQUE's form, such as node01/0-7+node02/0-7.
func ExecHost(shares []Share) string {
	parts := make([]string, len(shares))
	for i, share := range shares {
		parts[i] = share.Node + "/" + share.Slots.String()
	}
	return strings.Join(parts, "+")
}

// Cause is why a run or a job ended.
type Cause string

// Nodes report all but the last two.
const (
	// Exited means that the job ended by itself.
	Exited Cause = "exited"
	// Stopped means that it was told to end.
	Stopped      Cause = "stopped"
	OverWalltime Cause = "walltime"
	OverMemory   Cause = "memory"
	OverCPUTime  Cause = "cput"
	// BadShell and BadLaunch are faults of the job, which would recur on any node.
	BadShell  Cause = "bad_shell"
	BadLaunch Cause = "bad_launch"
	// Postponed and NodeFault mean that the script did not start and the job is not to blame.
	Postponed Cause = "postponed"
	NodeFault Cause = "node_fault"
	// Lost means that a node or supervisor vanished under the job.
	Lost             Cause = "lost"
	DependencyFailed Cause = "dependency"
	// Preempted runs are requeued.
	Preempted Cause = "preempted"
)

// Usage is what a run has consumed.
type Usage struct {
	WallMillis int64 `json:"wall_ms"`
	CPUMillis  int64 `json:"cpu_ms"`
	// Mem is the peak, in bytes. VMem includes swap.
	Mem  int64 `json:"mem"`
	VMem int64 `json:"vmem"`
}

// Plus adds up the usage of two nodes. Either may be nil.
func (u *Usage) Plus(other *Usage) *Usage {
	if u == nil || other == nil {
		return cmp.Or(u, other)
	}
	return &Usage{max(u.WallMillis, other.WallMillis), u.CPUMillis + other.CPUMillis, u.Mem + other.Mem, u.VMem + other.VMem}
}

// Pause is how a run has been suspended.
type Pause struct {
	// Count numbers the suspensions, so that a node's word about an earlier one is not taken for this one.
	Count int `json:"count,omitempty"`
	// Since is zero unless the run is suspended now. Before is the length of the earlier ones.
	Since  Time `json:"since,omitempty"`
	Before Time `json:"before,omitempty"`
	// Resuming is true while the run waits for its cores to come back.
	Resuming bool `json:"resuming,omitempty"`
	// For is the job that preempted it, if one did.
	For *JobID `json:"for,omitempty"`
}

// Preemption is a way to take resources from a running job.
type Preemption string

// Suspending frees only cores.
const (
	BySuspending Preemption = "suspend"
	ByRequeuing  Preemption = "requeue"
	ByDeleting   Preemption = "delete"
)

// Suits is false where a job must never run twice.
func (p Preemption) Suits(spec *Spec) bool { return p != ByRequeuing || !spec.NoRerun }

// Signals is all that have been sent to a run. A node counts those it has delivered, so a repeat does no harm.
type Signals struct {
	Sent int   `json:"sent,omitempty"`
	Last []int `json:"last,omitempty"`
}

// With adds one, and keeps only the latest few.
func (s Signals) With(signal int) Signals {
	const kept = 32
	return Signals{s.Sent + 1, slices.Concat(s.Last[max(len(s.Last)-kept, 0):], []int{signal})}
}

// After is the signals that follow a number of earlier ones.
func (s Signals) After(delivered int) []int {
	return s.Last[len(s.Last)-min(max(s.Sent-delivered, 0), len(s.Last)):]
}

// Outcome is how a run or a job ended.
type Outcome struct {
	Cause Cause `json:"cause"`
	// Code or Signal is how the job's shell ended.
	Code    int    `json:"code,omitempty"`
	Signal  int    `json:"signal,omitempty"`
	Detail  string `json:"detail,omitempty"`
	Session int    `json:"session,omitempty"`
	// Usage is nil if nothing was measured.
	Usage *Usage `json:"usage,omitempty"`
}

// Succeeded means an exit of the job's own accord with status 0.
func (o *Outcome) Succeeded() bool { return o.Cause == Exited && o.Code == 0 && o.Signal == 0 }

// TorqueStatus is absent for a job that was deleted before it ran.
func (o *Outcome) TorqueStatus(started bool) (int, bool) {
	const bySignal = 256
	switch o.Cause {
	case OverWalltime:
		return -11, true
	case OverMemory:
		return -10, true
	case OverCPUTime:
		return -12, true
	case BadShell:
		return 254, true
	case BadLaunch:
		return -2, true
	case Lost:
		return -4, true
	case DependencyFailed:
		return bySignal + int(syscall.SIGTERM), true
	}
	switch {
	case o.Signal != 0:
		return bySignal + o.Signal, true
	case o.Cause == Exited:
		return o.Code, true
	}
	return bySignal + int(syscall.SIGTERM), started
}
