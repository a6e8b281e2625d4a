package model

import (
	"slices"
	"strings"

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
	// run of the same owner is charged for the node, and nil if the node is shared.
	WholeNode *resource.Bundle `json:"kept,omitempty" since:"3,optional"`
	// WholeNodeSince is when this run began to be charged for the node, if it took over from a singleuser run that
	// ended.
	WholeNodeSince Time `json:"kept_since,omitempty" since:"3,optional"`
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

// NodeNamesOf returns the name of each part's node.
func NodeNamesOf(parts []NodeResources) (nodes []string) {
	for _, part := range parts {
		nodes = append(nodes, part.Node)
	}
	return nodes
}

// ExecHost formats parts as TORQUE's exec_host, such as node01/0-7+node02/0-7.
func ExecHost(nodeResources []NodeResources) string {
	parts := make([]string, len(nodeResources))
	for i, resources := range nodeResources {
		parts[i] = resources.Node + "/" + resources.Slots.String()
	}
	return strings.Join(parts, "+")
}

// Suspension records a run's current and earlier suspensions.
type Suspension struct {
	// Count numbers the suspensions, so that a node's report about an earlier one is not mistaken for the current
	// one.
	Count int `json:"count,omitempty"`
	// Since is when the current suspension began, or zero. SuspendedMillis is the total length of the earlier ones.
	Since           Time `json:"since,omitempty"`
	SuspendedMillis Time `json:"before,omitempty"`
	// Resuming is true while the run waits for its cores to come back.
	Resuming bool `json:"resuming,omitempty"`
	// PreemptedBy is the job that preempted it, if one did.
	PreemptedBy *JobID `json:"for,omitempty"`
}

// Preemption is a way to take resources from a running job.
type Preemption string

// The ways to preempt. Suspending a job frees only its cores.
const (
	BySuspending Preemption = "suspend"
	ByRequeuing  Preemption = "requeue"
	ByDeleting   Preemption = "delete"
)

// AllowedFor reports whether a job may be preempted in this way. One that must never run twice cannot be requeued.
func (p Preemption) AllowedFor(spec *Spec) bool { return p != ByRequeuing || !spec.NoRerun }

// Sequence counts the signals or messages that were sent to a run, and holds the latest. A node counts those that
// it has delivered, so it can be sent the same Sequence again.
type Sequence[T any] struct {
	Sent int `json:"sent,omitempty"`
	Last []T `json:"last,omitempty"`
}

// With returns the sequence with one more item. The oldest is dropped once there are too many.
func (s Sequence[T]) With(item T) Sequence[T] {
	const kept = 32
	return Sequence[T]{s.Sent + 1, slices.Concat(s.Last[max(len(s.Last)-kept, 0):], []T{item})}
}

// After returns the items that remain when a number of them have been delivered.
func (s Sequence[T]) After(delivered int) []T {
	return s.Last[len(s.Last)-min(max(s.Sent-delivered, 0), len(s.Last)):]
}

// Message is a line for a running job's output.
type Message struct {
	To   Stream `json:"to"`
	Text string `json:"text"`
}
