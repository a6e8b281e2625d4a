package failures

import (
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
)

// Cluster is all that a decision depends on, apart from the evidence.
type Cluster struct {
	*state.State
	// Up reports whether a node is connected.
	Up  func(node string) bool
	Now model.Time
}

// limit returns how many failures in a row are evidence. It is zero if the detection is off.
func (c Cluster) limit() int {
	return int(model.WithDefault(model.DefaultQuickFailureLimit, c.Server.QuickFailureLimit))
}

// quickSeconds returns the time within which a failure is quick.
func (c Cluster) quickSeconds() int64 {
	return model.WithDefault(model.DefaultQuickFailureTime, c.Server.QuickFailureTime)
}

// mostBrokenNodes returns on how many nodes like jobs may keep failing before the jobs are blamed.
func (c Cluster) mostBrokenNodes() int { return max(4, c.Nodes.Len()/10) }

// suspicion returns what the state holds against a node.
func (c Cluster) suspicion(node string) model.Suspicion {
	return model.WithDefault(model.Suspicion{Node: node}, c.Suspicions.Get(node))
}

func (c Cluster) inService(node *model.Node) bool { return !node.Offline && c.Up(node.Name) }

// mayDrain reports whether one more node may be drained. Whatever the site allows, at least as many nodes must stay in
// service as are drained.
func (c Cluster) mayDrain(name string) bool {
	drained := 1
	for suspicion := range c.Suspicions.Values() {
		if suspicion.DrainNote != "" {
			drained++
		}
	}
	left := 0
	for node := range c.Nodes.Values() {
		if node.Name != name && c.inService(node) {
			left++
		}
	}
	most := model.WithDefault(int64(max(1, c.Nodes.Len()/10)), c.Server.QuickFailureDrains)
	return int64(drained) <= most && drained <= left
}

// fitsElsewhere reports whether the nodes in service that are not excluded could hold a run like r, once they are
// empty. It judges each chunk by itself, so it can be wrong about a request with several. Such jobs then wait until the
// avoidance ends.
func (c Cluster) fitsElsewhere(r *run, excluded func(node string) bool) bool {
	first := c.Nodes.Get(r.nodes[0])
	if first == nil {
		return false
	}
	// The queue's jobs run on the nodes of its reservation, or else on nodes that are tied as their first one is.
	mayUse := func(node *model.Node) bool { return node.Queue == first.Queue }
	if reservation := c.ReservationOf(r.spec.Queue); reservation != nil {
		reserved := model.ReservedNodeNames(reservation.Nodes)
		mayUse = func(node *model.Node) bool { return slices.Contains(reserved, node.Name) }
	}
	request := &r.spec.Request
	room := make([]int64, len(request.Chunks))
	var nodes int64
	for node := range c.Nodes.Values() {
		if excluded(node.Name) || !mayUse(node) || !c.inService(node) {
			continue
		}
		isUseful := false
		hasRoom := true
		for i := range request.Chunks {
			pieces := piecesOn(node, request, &request.Chunks[i])
			room[i] += pieces
			isUseful = isUseful || pieces > 0
			hasRoom = hasRoom && room[i] >= request.Chunks[i].Count
		}
		if isUseful {
			nodes++
		}
		if hasRoom && nodes >= request.MinNodes() {
			return true
		}
	}
	return false
}

// piecesOn returns how many pieces of a chunk an empty node could take.
func piecesOn(node *model.Node, request *resource.Request, chunk *resource.Chunk) int64 {
	if _, lacks := node.MissingRequirement(chunk); lacks {
		return 0
	}
	pieces, _ := chunk.Each.FitsIn(node.Capacity())
	switch {
	case request.Arrangement == resource.Scatter:
		return min(pieces, 1)
	case request.Arrangement == resource.Pack && pieces < chunk.Count:
		return 0
	}
	return min(pieces, chunk.Count)
}
