package state

import (
	"slices"

	"purser/core/ledger"
	"purser/core/model"
	"purser/core/resource"
)

// markKeptNodes records what a run keeps from others on each node where that is not what it was granted.
func (s *State) markKeptNodes(shares []model.Share, c *Start, spec *model.Spec) {
	alone := map[string]bool{}
	for _, placement := range c.Placements {
		if placement.Alone {
			alone[placement.Node] = true
		}
	}
	for i, share := range shares {
		switch {
		case spec.Request.Exclusive || c.Alone || alone[share.Node]:
			shares[i].Kept = new(s.Nodes.Get(share.Node).Capacity())
		// Singleuser jobs that count in the same limits keep a node together, and the first of them counts for it.
		case spec.Request.SingleUser && len(s.companions(share.Node, spec)) > 0:
			shares[i].Kept = new(resource.Bundle)
		case spec.Request.SingleUser:
			shares[i].Kept = new(s.Nodes.Get(share.Node).Capacity())
		}
	}
}

// companions lists the singleuser runs on a node that count in the same limits as a job.
func (s *State) companions(node string, spec *model.Spec) (holdings []ledger.Holding) {
	for _, holding := range s.Ledger.Node(node).Holdings {
		if holding.SingleUser && holding.Status != ledger.Fenced && s.Jobs.Get(holding.Run.Job).Spec.CountsWith(spec) {
			holdings = append(holdings, holding)
		}
	}
	return holdings
}

func countsNode(share model.Share) bool { return share.Kept != nil && share.Kept.Cores > 0 }

// passOnKeptNodes lets a companion count for each node that a singleuser run which has ended counted for.
func (s *State) passOnKeptNodes(spec *model.Spec, ended []model.Share) {
	counts := func(h ledger.Holding) bool { return countsNode(s.Jobs.Get(h.Run.Job).Shares[h.Index]) }
	for _, share := range ended {
		companions := s.companions(share.Node, spec)
		if !countsNode(share) || len(companions) == 0 || slices.ContainsFunc(companions, counts) {
			continue
		}
		next := *s.Jobs.Get(companions[0].Run.Job)
		next.Shares = slices.Clone(next.Shares)
		next.Shares[companions[0].Index].Kept = share.Kept
		next.Shares[companions[0].Index].KeptSince = s.now
		s.put(next)
	}
}
