package ledger

import (
	"slices"

	"purser/core/model"
	"purser/core/resource"
)

// Holding is one allocation's share of one node.
type Holding struct {
	Run model.RunID
	// Index is the share's place in the allocation.
	Index  int
	Share  *model.Share
	Status Status

	Exclusive, SingleUser, Interactive, Lent bool
}

// Amounts leaves out cores that are lent. Memory and GPUs never are.
func (h Holding) Amounts() resource.Bundle {
	if h.Lent {
		return h.Share.Amounts.With(resource.Cores, 0)
	}
	return h.Share.Amounts
}

// NodeUse is summed afresh from a node's holdings whenever they change.
type NodeUse struct {
	Holdings []Holding
	Totals
	Slots, GPUs resource.Set
	// Claimed slots are wanted back by a run that is resuming, and go to no new one.
	Claimed resource.Set
	// Exclusive means that no new run may come. Shared means that no exclusive one may.
	Exclusive, Shared bool
	// These tell what kinds of job the node has.
	Batch, Interactive, SingleUser bool
}

func sum(holdings []Holding) NodeUse {
	use := NodeUse{Holdings: holdings}
	var slots, gpus []resource.Span
	for _, h := range holdings {
		use.Totals, gpus = use.plus(h.Status, h.Amounts(), 1), append(gpus, h.Share.GPUs...)
		if !h.Lent {
			slots = append(slots, h.Share.Slots...)
		} else if h.Status == Resuming {
			use.Claimed = use.Claimed.Union(h.Share.Slots)
		}
		if !h.Lent || h.Status == Resuming {
			use.Exclusive, use.Shared = use.Exclusive || h.Exclusive, true
			use.SingleUser = use.SingleUser || h.SingleUser
		}
		if h.Status != Fenced {
			use.Batch, use.Interactive = use.Batch || !h.Interactive, use.Interactive || h.Interactive
		}
	}
	use.Slots, use.GPUs = resource.NewSet(slots), resource.NewSet(gpus)
	return use
}

// Find returns a run's holding on the node.
func (u NodeUse) Find(run model.RunID) (Holding, bool) {
	i, found := u.search(run)
	if !found {
		return Holding{}, false
	}
	return u.Holdings[i], true
}

func (u NodeUse) search(run model.RunID) (int, bool) {
	return slices.BinarySearchFunc(u.Holdings, run, func(h Holding, run model.RunID) int { return h.Run.Compare(run) })
}

// Free is what a node of some capacity can still grant.
func (u NodeUse) Free(capacity resource.Bundle) resource.Bundle {
	free := capacity.Plus(u.Taken(), -1)
	free.Cores -= int64(u.Claimed.Minus(u.Slots).Len())
	return free
}

// IsFull tells whether jobs have left a node of some capacity no core to grant.
func (u NodeUse) IsFull(capacity resource.Bundle) bool {
	return u.Assigned.Cores > 0 && (u.Exclusive || u.Taken().Cores >= capacity.Cores)
}

// FreeSlots is the core slots that a node of some capacity has left.
func (u NodeUse) FreeSlots(capacity resource.Bundle) resource.Set {
	return resource.Range(0, int(capacity.Cores)-1).Minus(u.Slots).Minus(u.Claimed)
}

// FreeGPUs is the same for GPUs.
func (u NodeUse) FreeGPUs(capacity resource.Bundle) resource.Set {
	return resource.Range(0, int(capacity.GPUs)-1).Minus(u.GPUs)
}

// Blocks tells whether a holding has what a lent one needs back.
func (h Holding) Blocks(lent Holding) bool {
	return !h.Lent && (h.Exclusive || lent.Exclusive || len(h.Share.Slots.Intersect(lent.Share.Slots)) > 0)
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
