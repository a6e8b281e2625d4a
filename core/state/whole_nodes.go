package state

import (
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state/ledger"
)

// setWholeNodeCharges sets WholeNode on each node from which the run keeps other jobs. Limits and fair share charge
// the run for that amount, and not for what it asked for.
func (s *State) setWholeNodeCharges(parts []model.NodeResources, c *Start, spec *model.Spec) {
	singleJob := map[string]bool{}
	for _, placement := range c.Placements {
		if placement.SingleJob {
			singleJob[placement.Node] = true
		}
	}
	for i, part := range parts {
		switch {
		case spec.Request.Exclusive || c.SingleJob || singleJob[part.Node]:
			parts[i].WholeNode = new(s.Nodes.Get(part.Node).Capacity())
		// Singleuser jobs that count in the same limits share a node, and only the first of them is charged for it.
		case spec.Request.SingleUser && len(s.singleUserPeers(part.Node, spec)) > 0:
			parts[i].WholeNode = new(resource.Bundle)
		case spec.Request.SingleUser:
			parts[i].WholeNode = new(s.Nodes.Get(part.Node).Capacity())
		}
	}
}

// singleUserPeers lists the singleuser runs on a node that count in the same limits as a job.
func (s *State) singleUserPeers(node string, spec *model.Spec) (peers []ledger.NodeAllocation) {
	for _, onNode := range s.Ledger.Node(node).Allocations {
		if onNode.SingleUser && onNode.Status != ledger.Fenced && s.Jobs.Get(onNode.Run.Job).Spec.SameEntities(spec) {
			peers = append(peers, onNode)
		}
	}
	return peers
}

// isChargedForNode reports whether a run is charged for the whole of one of its nodes.
func isChargedForNode(part model.NodeResources) bool {
	return part.WholeNode != nil && part.WholeNode.Cores > 0
}

// transferNodeCharges is called when a singleuser run has ended. Each node that it was charged for is charged to
// one of its peers there instead.
func (s *State) transferNodeCharges(spec *model.Spec, ended []model.NodeResources) {
	isCharged := func(peer ledger.NodeAllocation) bool {
		return isChargedForNode(s.Jobs.Get(peer.Run.Job).NodeResources[peer.Index])
	}
	for _, part := range ended {
		peers := s.singleUserPeers(part.Node, spec)
		if !isChargedForNode(part) || len(peers) == 0 || slices.ContainsFunc(peers, isCharged) {
			continue
		}
		next := *s.Jobs.Get(peers[0].Run.Job)
		next.NodeResources = slices.Clone(next.NodeResources)
		next.NodeResources[peers[0].Index].WholeNode = part.WholeNode
		next.NodeResources[peers[0].Index].WholeNodeSince = s.now
		s.putJob(next)
	}
}
