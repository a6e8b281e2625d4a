package sched_test

import (
	"cmp"
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
)

// This file is the property test's own idea of what fits. It is slow and simple, and shares no code with the scheduler.

// limit is a hard limit on running jobs.
type limit struct {
	// queue is empty for a limit of the server.
	queue string
	party model.EntityKind
	// resource is empty for a limit on the number of jobs.
	resource string
	most     int64
}

// licencePool treats the server's licences as one more limit.
var licencePool = limit{party: model.Overall, resource: "licence", most: 3}

// countsTogether reports whether two jobs count against the same instance of the limit.
func (l limit) countsTogether(a, b *model.Spec) bool {
	if l.queue != "" && (a.Queue != l.queue || b.Queue != l.queue) {
		return false
	}
	switch l.party {
	case model.ByUser:
		return a.Owner == b.Owner
	case model.ByGroup:
		return a.Group == b.Group
	}
	return true
}

// charge returns what a job counts for in a limit on some nodes. If parts is nil, the job may be on any.
//
// Single-user jobs share the charge for a node, so theirs is uncertain. worstCase selects its upper or its lower bound.
func (s *randomSite) charge(l limit, spec *model.Spec, parts []model.NodeReservation, worstCase bool) int64 {
	if l.resource == "" {
		return 1
	}
	total := spec.Request.Total().Get(l.resource)
	for node := range s.state.Nodes.Values() {
		takesWhole := spec.Request.Exclusive || node.Sharing == model.SingleJob || spec.Request.SingleUser && worstCase
		if !takesWhole {
			continue
		}
		if amounts, isUsed := amountsOn(parts, node); isUsed || parts == nil {
			total += node.Capacity().Get(l.resource) - amounts.Get(l.resource)
		}
	}
	return total
}

// amountsOn finds a node among some parts.
func amountsOn(parts []model.NodeReservation, node *model.Node) (amounts resource.Bundle, found bool) {
	for _, part := range parts {
		if part.Node == node.Name {
			return part.Amounts, true
		}
	}
	return resource.Bundle{}, false
}

// unknownTime is later than every real time.
const unknownTime model.Time = 1 << 50

// use is a running job, a backfill reservation or an advance reservation.
type use struct {
	spec *model.Spec
	// A running job has only an end, and a reservation only a start.
	start, end model.Time
	parts      []model.NodeReservation
	// nodesUnknown is true for a reservation that could be on any node.
	nodesUnknown bool
}

func (s *randomSite) useOf(job *model.Job) use {
	u := use{spec: job.Spec, parts: nodesOf(job), end: unknownTime}
	if walltime := job.Spec.Walltime(); walltime > 0 {
		// Elapsed rounds down, so this is up to a second early.
		u.end = s.now.Plus(walltime - job.Elapsed(s.now) - 1)
	}
	return u
}

// runningUses lists the jobs that run outside advance reservations, and are not suspended.
func (s *randomSite) runningUses() (uses []use) {
	for _, job := range s.jobs(model.PhaseRunning) {
		if job.State() != model.Suspended && s.state.ReservationOf(job.Spec.Queue) == nil {
			uses = append(uses, s.useOf(job))
		}
	}
	return uses
}

// allUses lists every job that has started, and every reservation of either kind.
func (s *randomSite) allUses() (uses []use) {
	for _, job := range s.jobs(model.PhaseRunning) {
		uses = append(uses, s.useOf(job))
	}
	for id, reserved := range s.backfillReservations() {
		uses = append(uses, use{
			spec:         s.state.Find(id).Spec,
			start:        cmp.Or(reserved.Start, unknownTime),
			parts:        reserved.Nodes,
			nodesUnknown: reserved.Start == 0,
		})
	}
	for r := range s.state.Reservations.Values() {
		request := model.WithDefault(resource.Request{Exclusive: true}, r.Request)
		uses = append(uses, use{spec: &model.Spec{Request: request}, start: r.Next().Start, parts: r.Nodes})
	}
	return uses
}

// isWithinLimits reports whether a job on some nodes passes no limit beside the uses. If parts is nil, it assumes the
// worst.
func (s *randomSite) isWithinLimits(spec *model.Spec, parts []model.NodeReservation, uses []use) bool {
	worstCase := parts == nil
	for _, l := range append(slices.Clip(s.limits), licencePool) {
		own := s.charge(l, spec, parts, worstCase)
		if own <= 0 || !l.countsTogether(spec, spec) {
			continue
		}
		used := own
		for _, u := range uses {
			if l.countsTogether(spec, u.spec) {
				used += s.charge(l, u.spec, u.parts, worstCase)
			}
		}
		if used > l.most {
			return false
		}
	}
	return true
}

// freeOn returns what a job could have of a node beside the uses.
func (s *randomSite) freeOn(node *model.Node, spec *model.Spec, uses []use) resource.Bundle {
	queueHasNodes := false
	for other := range s.state.Nodes.Values() {
		queueHasNodes = queueHasNodes || other.Queue == spec.Queue
	}
	if node.Offline || node.Queue != spec.Queue && (queueHasNodes || node.Queue != "") {
		return resource.Bundle{}
	}
	free := node.Capacity()
	for _, u := range uses {
		amounts, isHere := amountsOn(u.parts, node)
		if u.nodesUnknown || isHere && !mayShare(node, spec, u.spec) {
			return resource.Bundle{}
		}
		free = free.Plus(amounts, -1)
	}
	return free
}

// mayShare reports whether two jobs may be on a node together.
func mayShare(node *model.Node, a, b *model.Spec) bool {
	if a.Request.Exclusive || b.Request.Exclusive || node.Sharing == model.SingleJob {
		return false
	}
	singleUser := node.Sharing == model.SingleUser || a.Request.SingleUser || b.Request.SingleUser
	return !singleUser || a.Owner == b.Owner
}

// fits reports whether a job fits beside the uses, by trying every way to put its pieces on the nodes.
func (s *randomSite) fits(spec *model.Spec, uses []use) bool {
	search := exhaustiveSearch{request: &spec.Request, nodes: slices.Collect(s.state.Nodes.Values())}
	for _, node := range search.nodes {
		search.free = append(search.free, s.freeOn(node, spec, uses))
	}
	search.pieces = make([]int, len(search.nodes))
	return search.place(0, 0, 0, nil)
}

// exhaustiveSearch is the state of fits. free and pieces have an entry for each node.
type exhaustiveSearch struct {
	request *resource.Request
	nodes   []*model.Node
	free    []resource.Bundle
	pieces  []int
}

// place reports whether the rest of the request fits, given that some pieces of a chunk are placed. The chunk's other
// pieces go on nodes[from:]. first is the node of the job's first piece, or nil if there is none yet.
func (e *exhaustiveSearch) place(chunkIndex int, placed int64, from int, first *model.Node) bool {
	chunk := &e.request.Chunks[chunkIndex]
	if placed == chunk.Count {
		return chunkIndex+1 == len(e.request.Chunks) || e.place(chunkIndex+1, 0, 0, first)
	}
	for i := from; i < len(e.nodes); i++ {
		anchor := cmp.Or(first, e.nodes[i])
		if !e.accepts(i, chunk, anchor) {
			continue
		}
		e.free[i] = e.free[i].Plus(chunk.Each, -1)
		e.pieces[i]++
		if e.place(chunkIndex, placed+1, i, anchor) {
			return true
		}
		e.free[i] = e.free[i].Plus(chunk.Each, 1)
		e.pieces[i]--
	}
	return false
}

// accepts reports whether a node can take one more piece of a job whose first piece is on first.
func (e *exhaustiveSearch) accepts(i int, chunk *resource.Chunk, first *model.Node) bool {
	node := e.nodes[i]
	_, lacks := node.MissingRequirement(chunk)
	times, _ := chunk.Each.FitsIn(e.free[i])
	switch {
	case lacks || times == 0:
		return false
	case e.request.Arrangement == resource.Scatter && e.pieces[i] > 0:
		return false
	case e.request.Arrangement == resource.Pack && node != first:
		return false
	}
	return node.Available.Get(e.request.Group) == first.Available.Get(e.request.Group)
}
