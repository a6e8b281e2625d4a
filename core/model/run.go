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
	// Kept is the node's whole capacity if the run keeps others off the node. It is zero if another of the owner's
	// singleuser runs counts for the node, and nil if the node is shared.
	Kept *resource.Bundle `json:"kept,omitempty"`
	// KeptSince is set if the run took over the count for the node from a singleuser run that ended.
	KeptSince Time `json:"kept_since,omitempty"`
	// Ranks is the node's number of lines in the node file.
	Ranks int64 `json:"ranks"`
	// Pieces is what of the request lies here. It is left out if that is one piece.
	Pieces []Pieces `json:"pieces,omitempty"`
}

// Pieces is some of one chunk of a request.
type Pieces struct {
	Chunk int   `json:"chunk,omitempty"`
	Count int64 `json:"count"`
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
	// Preempted runs are requeued, as are those that qrerun ends.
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

// Backlog is all that has been sent to a run. A node counts what it has delivered, so a repeat does no harm.
type Backlog[T any] struct {
	Sent int `json:"sent,omitempty"`
	Last []T `json:"last,omitempty"`
}

// With adds one, and keeps only the latest few.
func (b Backlog[T]) With(item T) Backlog[T] {
	const kept = 32
	return Backlog[T]{b.Sent + 1, slices.Concat(b.Last[max(len(b.Last)-kept, 0):], []T{item})}
}

// After is those that follow a number of earlier ones.
func (b Backlog[T]) After(delivered int) []T {
	return b.Last[len(b.Last)-min(max(b.Sent-delivered, 0), len(b.Last)):]
}

// Message is a line for a running job's output.
type Message struct {
	To   Stream `json:"to"`
	Text string `json:"text"`
}

// Outcome is how a run or a job ended.
type Outcome struct {
	Cause Cause `json:"cause"`
	// Code or Signal is how the job's shell ended.
	Code    int    `json:"code,omitempty"`
	Signal  int    `json:"signal,omitempty"`
	Detail  string `json:"detail,omitempty"`
	Session int    `json:"session,omitempty"`
	// Paused is for how long the run was suspended.
	Paused Time `json:"paused_ms,omitempty"`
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
	case Postponed, NodeFault:
		return -3, true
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

// Status is the exit status in a dialect. It is absent for a job that never ran, except as TORQUE has it.
func (o *Outcome) Status(dialect Dialect, started bool) (int, bool) {
	own, differs := map[Cause]int{OverWalltime: -29, OverMemory: -27, OverCPUTime: -28, Lost: -20, Preempted: -11, Postponed: -3, NodeFault: -3}[o.Cause]
	switch {
	case dialect != OpenPBS:
	case differs:
		return own, true
	case o.Cause == DependencyFailed:
		return 0, false
	}
	return o.TorqueStatus(started)
}

// Verdict is only the cause and the status.
func (o *Outcome) Verdict() *Outcome { return &Outcome{Cause: o.Cause, Code: o.Code, Signal: o.Signal} }
