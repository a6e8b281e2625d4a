package ledger

import (
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
)

// NodeAllocation is one allocation's part of one node.
type NodeAllocation struct {
	Run model.RunID
	// Index is the part's index in the allocation. The job's script runs on part 0.
	Index     int
	Resources *model.NodeResources
	Status    Status

	Exclusive, SingleUser, Interactive, Lent bool
}

// Amounts returns what the part takes from its node. Cores that are lent are left out; memory and GPUs are never
// lent.
func (a NodeAllocation) Amounts() resource.Bundle {
	if a.Lent {
		return a.Resources.Amounts.With(resource.Cores, 0)
	}
	return a.Resources.Amounts
}

// NodeUse is what is allocated on one node. It is summed afresh from the node's allocations whenever they change.
type NodeUse struct {
	// Allocations are in the order of their runs.
	Allocations []NodeAllocation
	Totals
	Slots, GPUs resource.Set
	// Claimed slots belong to a run that is resuming, and are granted to no new one.
	Claimed resource.Set
	// Exclusive means that no new run may start here. Shared means that no exclusive one may.
	Exclusive, Shared bool
	// Batch, Interactive and SingleUser say what kinds of job the node has.
	Batch, Interactive, SingleUser bool
}

// sumNodeUse adds up a node's allocations.
func sumNodeUse(allocations []NodeAllocation) NodeUse {
	use := NodeUse{Allocations: allocations}
	var slots, gpus []resource.Span
	for _, a := range allocations {
		use.Totals = use.plus(a.Status, a.Amounts(), 1)
		gpus = append(gpus, a.Resources.GPUs...)
		if !a.Lent {
			slots = append(slots, a.Resources.Slots...)
		} else if a.Status == Resuming {
			use.Claimed = use.Claimed.Union(a.Resources.Slots)
		}
		if !a.Lent || a.Status == Resuming {
			use.Exclusive = use.Exclusive || a.Exclusive
			use.Shared = true
			use.SingleUser = use.SingleUser || a.SingleUser
		}
		if a.Status != Fenced {
			use.Batch = use.Batch || !a.Interactive
			use.Interactive = use.Interactive || a.Interactive
		}
	}
	use.Slots = resource.NewSet(slots)
	use.GPUs = resource.NewSet(gpus)
	return use
}

// Find returns a run's part of the node.
func (u NodeUse) Find(run model.RunID) (NodeAllocation, bool) {
	i, found := u.search(run)
	if !found {
		return NodeAllocation{}, false
	}
	return u.Allocations[i], true
}

func (u NodeUse) search(run model.RunID) (int, bool) {
	return slices.BinarySearchFunc(u.Allocations, run, func(a NodeAllocation, run model.RunID) int {
		return a.Run.Compare(run)
	})
}

// Free returns what a node of some capacity can still grant.
func (u NodeUse) Free(capacity resource.Bundle) resource.Bundle {
	free := capacity.Plus(u.Taken(), -1)
	free.Cores -= int64(u.Claimed.Minus(u.Slots).Len())
	return free
}

// IsFull reports whether jobs have left a node of some capacity no core to grant.
func (u NodeUse) IsFull(capacity resource.Bundle) bool {
	return u.Assigned.Cores > 0 && (u.Exclusive || u.Taken().Cores >= capacity.Cores)
}

// FreeSlots returns the core slots that a node of some capacity can still grant.
func (u NodeUse) FreeSlots(capacity resource.Bundle) resource.Set {
	return resource.Range(0, int(capacity.Cores)-1).Minus(u.Slots).Minus(u.Claimed)
}

// FreeGPUs returns the GPUs that a node of some capacity can still grant.
func (u NodeUse) FreeGPUs(capacity resource.Bundle) resource.Set {
	return resource.Range(0, int(capacity.GPUs)-1).Minus(u.GPUs)
}

// Blocks reports whether this part has what a suspended one needs in order to resume.
func (a NodeAllocation) Blocks(lent NodeAllocation) bool {
	return !a.Lent && (a.Exclusive || lent.Exclusive || len(a.Resources.Slots.Intersect(lent.Resources.Slots)) > 0)
}

// NodeCounts is how many nodes have batch jobs, and how many have any job.
type NodeCounts struct{ Batch, Busy int }

func (c NodeCounts) plus(use NodeUse, sign int) NodeCounts {
	if use.Batch {
		c.Batch += sign
	}
	if use.Batch || use.Interactive {
		c.Busy += sign
	}
	return c
}
