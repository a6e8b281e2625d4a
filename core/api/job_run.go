package api

import (
	"purser/core/model"
	"purser/core/model/resource"
)

// NodeResources is the part of a run's allocation that lies on one node. A run has one part for each of its nodes,
// and its script runs on the node of the first.
type NodeResources struct {
	Node    string          `json:"node"`
	Slots   resource.Set    `json:"slots"`
	GPUs    resource.Set    `json:"gpus,omitempty"`
	Amounts resource.Bundle `json:"amounts"`
	// WholeNode is the node's whole capacity if the run keeps other jobs off the node. It is zero if another singleuser
	// run of the same owner is charged for the node, and is left out if the node is shared.
	WholeNode *resource.Bundle `json:"kept,omitempty"`
	// Ranks is the node's number of lines in the node file.
	Ranks int64 `json:"ranks"`
	// Chunks says which chunks of the request lie on this node. It is left out if that is one copy of one chunk.
	Chunks []ChunkCount `json:"pieces,omitempty"`
}

// ChunkCount is a number of copies of one chunk of a request.
type ChunkCount struct {
	Chunk int   `json:"chunk,omitempty"`
	Count int64 `json:"count"`
}

func newNodeResources(s model.NodeResources) NodeResources {
	return NodeResources{
		Node:      s.Node,
		Slots:     s.Slots,
		GPUs:      s.GPUs,
		Amounts:   s.Amounts,
		WholeNode: s.WholeNode,
		Ranks:     s.Ranks,
		Chunks:    convertAll(s.Chunks, func(p model.ChunkCount) ChunkCount { return ChunkCount(p) }),
	}
}

// ModelNodeResources converts a run's resources on each node to the model's type.
func ModelNodeResources(parts []NodeResources) []model.NodeResources {
	return convertAll(parts, func(s NodeResources) model.NodeResources {
		return model.NodeResources{
			Node:      s.Node,
			Slots:     s.Slots,
			GPUs:      s.GPUs,
			Amounts:   s.Amounts,
			WholeNode: s.WholeNode,
			Ranks:     s.Ranks,
			Chunks:    convertAll(s.Chunks, func(p ChunkCount) model.ChunkCount { return model.ChunkCount(p) }),
		}
	})
}

// Usage is what a run has consumed.
type Usage struct {
	WallMillis int64 `json:"wall_ms"`
	CPUMillis  int64 `json:"cpu_ms"`
	// StopMillis is for how long the run's processes outlived SIGTERM, beyond the first two seconds.
	StopMillis int64 `json:"stop_ms,omitempty"`
	// Mem is the peak, in bytes. VMem includes swap.
	Mem  int64 `json:"mem"`
	VMem int64 `json:"vmem"`
}

// NewUsage converts the model's usage, which may be nil.
func NewUsage(u *model.Usage) *Usage { return (*Usage)(u) }

// Outcome is how a run or a job ended.
type Outcome struct {
	Cause model.Cause `json:"cause"`
	// Code or Signal is how the job's shell ended.
	Code    int    `json:"code,omitempty"`
	Signal  int    `json:"signal,omitempty"`
	Detail  string `json:"detail,omitempty"`
	Session int    `json:"session,omitempty"`
	// Outage is true if a start was postponed because a directory or a file server did not answer.
	Outage bool `json:"outage,omitempty"`
	// SuspendedMillis is the milliseconds for which the run was suspended.
	SuspendedMillis model.Time `json:"paused_ms,omitempty"`
	// Usage is left out if nothing was measured.
	Usage *Usage `json:"usage,omitempty"`
}

// NewOutcome converts the model's outcome, which may be nil.
func NewOutcome(o *model.Outcome) *Outcome {
	if o == nil {
		return nil
	}
	return &Outcome{
		Cause:           o.Cause,
		Code:            o.Code,
		Signal:          o.Signal,
		Detail:          o.Detail,
		Session:         o.Session,
		Outage:          o.Outage,
		SuspendedMillis: o.SuspendedMillis,
		Usage:           NewUsage(o.Usage),
	}
}

// Model converts the outcome to the model's.
func (o *Outcome) Model() *model.Outcome {
	return &model.Outcome{
		Cause:           o.Cause,
		Code:            o.Code,
		Signal:          o.Signal,
		Detail:          o.Detail,
		Session:         o.Session,
		Outage:          o.Outage,
		SuspendedMillis: o.SuspendedMillis,
		Usage:           (*model.Usage)(o.Usage),
	}
}

// Succeeded is true if the job exited by itself with status 0.
func (o *Outcome) Succeeded() bool { return o.Model().Succeeded() }

// MemberFailure groups the members of an array that failed in the same way.
type MemberFailure struct {
	Outcome Outcome `json:"outcome"`
	Count   int     `json:"count"`
	// Indices may list fewer members than are counted.
	Indices resource.Set `json:"indices"`
}

func newMemberFailure(f model.MemberFailure) MemberFailure {
	return MemberFailure{Outcome: *NewOutcome(&f.Outcome), Count: f.Count, Indices: f.Indices}
}
