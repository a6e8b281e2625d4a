package state

import (
	"slices"

	"purser/core/ledger"
	"purser/core/model"
	"purser/core/resource"
)

// markKeptNodes records what a run keeps from others on each node where that is more than it was granted.
func (s *State) markKeptNodes(shares []model.Share, c *Start, request *resource.Request) {
	alone := map[string]bool{}
	for _, placement := range c.Placements {
		if placement.Alone {
			alone[placement.Node] = true
		}
	}
	for i, share := range shares {
		switch {
		case request.Exclusive || c.Alone || alone[share.Node]:
			shares[i].Kept = new(s.Nodes.Get(share.Node).Capacity())
		// A user's singleuser jobs keep a node together, and the first of them counts for it.
		case request.SingleUser && s.Ledger.Node(share.Node).SingleUser:
			shares[i].Kept = new(resource.Bundle)
		case request.SingleUser:
			shares[i].Kept = new(s.Nodes.Get(share.Node).Capacity())
		}
	}
}

// passOnKeptNodes lets another singleuser job count for each node that a run which has ended counted for.
func (s *State) passOnKeptNodes(ended []model.Share) {
	for _, share := range ended {
		if share.Kept != nil && share.Kept.Cores > 0 {
			s.passOnKeptNode(share.Node, share.Kept)
		}
	}
}

func (s *State) passOnKeptNode(node string, kept *resource.Bundle) {
	var heir *model.Job
	var index int
	for _, holding := range s.Ledger.Node(node).Holdings {
		if !holding.SingleUser || holding.Status == ledger.Fenced {
			continue
		}
		job := s.Jobs.Get(holding.Run.Job)
		if own := job.Shares[holding.Index].Kept; own != nil && own.Cores > 0 {
			return // It started after the run that has ended left this node, and counts for it already.
		}
		if heir == nil {
			heir, index = job, holding.Index
		}
	}
	if heir != nil {
		job := *heir
		job.Shares = slices.Clone(job.Shares)
		job.Shares[index].Kept = kept
		s.put(job)
	}
}
