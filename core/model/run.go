package model

import (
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

// Nodes report all but the last.
const (
	// Exited means that the job ended by itself.
	Exited Cause = "exited"
	// Stopped means that it was told to end.
	Stopped      Cause = "stopped"
	OverWalltime Cause = "walltime"
	// BadShell and BadLaunch are faults of the job, which would recur on any node.
	BadShell  Cause = "bad_shell"
	BadLaunch Cause = "bad_launch"
	// Postponed and NodeFault mean that the script did not start and the job is not to blame.
	Postponed Cause = "postponed"
	NodeFault Cause = "node_fault"
	// Lost means that a node or supervisor vanished under the job.
	Lost             Cause = "lost"
	DependencyFailed Cause = "dependency"
)

// Usage is what a run has consumed.
type Usage struct {
	WallMillis int64 `json:"wall_ms"`
	CPUMillis  int64 `json:"cpu_ms"`
	// Mem is the peak, in bytes.
	Mem int64 `json:"mem"`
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

// torqueStatus is absent for a job that was deleted before it ran.
func (o *Outcome) torqueStatus(started bool) (int, bool) {
	const bySignal = 256
	switch o.Cause {
	case OverWalltime:
		return -11, true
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
