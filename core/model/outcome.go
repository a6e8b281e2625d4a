package model

import (
	"cmp"
	"fmt"

	"purser/core/model/resource"
)

// Cause is why a run or a job ended.
type Cause string

// The causes. Nodes report all but DependencyFailed and Preempted, which the head sets.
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

// Outcome is how a run or a job ended.
type Outcome struct {
	Cause Cause `json:"cause"`
	// Code or Signal is how the job's shell ended.
	Code    int    `json:"code,omitempty"`
	Signal  int    `json:"signal,omitempty"`
	Detail  string `json:"detail,omitempty"`
	Session int    `json:"session,omitempty"`
	// Outage is true if a start was postponed because a server that the node needs is away. The job is then tried
	// again however often that happens.
	Outage bool `json:"outage,omitempty" since:"3,optional"`
	// SuspendedMillis is for how long the run was suspended.
	SuspendedMillis Time `json:"paused_ms,omitempty"`
	// Usage is nil if nothing was measured.
	Usage *Usage `json:"usage,omitempty"`
}

// Succeeded reports whether the job exited by itself with status 0.
func (o *Outcome) Succeeded() bool { return o.Cause == Exited && o.Code == 0 && o.Signal == 0 }

// WithoutUsage returns a copy that has only the cause, the exit code and the signal.
func (o *Outcome) WithoutUsage() *Outcome {
	return &Outcome{Cause: o.Cause, Code: o.Code, Signal: o.Signal}
}

// DescribeOverWalltime says that a job has run out of walltime. It begins as PBS's message does, because programs look
// for that. Both figures are seconds.
func DescribeOverWalltime(used, limit int64) string {
	return fmt.Sprintf("walltime %d exceeded limit %d (seconds): the job reached its walltime of %s; "+
		"request more with -l walltime", used, limit, resource.FormatDuration(limit))
}

// DescribeOverCPUTime is DescribeOverWalltime for CPU time.
func DescribeOverCPUTime(used float64, limit int64) string {
	return fmt.Sprintf("cput %.1f exceeded limit %d (seconds): the job used up its CPU time of %s; "+
		"request more with -l cput", used, limit, resource.FormatDuration(limit))
}

// Usage is what a run has consumed.
type Usage struct {
	WallMillis int64 `json:"wall_ms"`
	CPUMillis  int64 `json:"cpu_ms"`
	// StopMillis is for how long the run's processes outlived SIGTERM, beyond the default kill_delay.
	StopMillis int64 `json:"stop_ms,omitempty" since:"3,optional"`
	// Mem is the peak, in bytes. VMem includes swap.
	Mem  int64 `json:"mem"`
	VMem int64 `json:"vmem"`
}

// Plus returns the combined usage of two nodes of one run. Either may be nil.
func (u *Usage) Plus(other *Usage) *Usage {
	if u == nil || other == nil {
		return cmp.Or(u, other)
	}
	return &Usage{
		WallMillis: max(u.WallMillis, other.WallMillis),
		CPUMillis:  u.CPUMillis + other.CPUMillis,
		StopMillis: max(u.StopMillis, other.StopMillis),
		Mem:        u.Mem + other.Mem,
		VMem:       u.VMem + other.VMem,
	}
}
