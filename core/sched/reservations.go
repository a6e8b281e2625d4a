package sched

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
)

// This file finds nodes for advance reservations, and moves a reservation when it loses them.

// Confirm finds nodes for a new advance reservation, or says why it is denied. If no other nodes will do, it takes some
// that are down, because they may soon be back.
func Confirm(in Inputs, r *model.Reservation) (nodes []model.NodeReservation, denied string) {
	if overlap := in.describeDedicatedOverlap(r.Windows); overlap != "" {
		return nil, overlap
	}
	nodes, denied = placeReservation(in, r)
	if denied == "" {
		return nodes, ""
	}
	in.Up = func(string) bool { return true }
	return placeReservation(in, r)
}

// placeReservation finds nodes that are free in every window of an advance reservation. Waiting jobs do not count
// against it, unless they have already preempted others.
func placeReservation(in Inputs, r *model.Reservation) (nodes []model.NodeReservation, denied string) {
	in.ignoreSoftWalltime = true
	c := newPass(in).cluster("", currentView)
	c.recordPreemptingJobs()
	q := &query{
		spec:           &model.Spec{Options: model.Options{Queue: r.ID}, Request: *r.Request},
		Window:         r.Windows[0],
		repeats:        r.Windows[1:],
		step:           1,
		forReservation: true,
	}
	placements, o := c.fit(q, nil)
	if o != nil {
		// Try again in the hope that the jobs with no walltime end within the lookahead.
		q.noWalltimeEnd = in.Now.Plus(lookaheadSeconds)
		placements, o = c.fit(q, nil)
	}
	if o != nil {
		denied = o.text()
		if blockers := c.blockers(q, []obstacle{*o}); len(blockers) > 0 {
			denied += "; " + blockers[0].Text
		}
		return nil, denied
	}
	nodes = c.sumByNode(r.Request, placements)
	for i := range nodes {
		n := c.node(nodes[i].Node)
		if r.Request.Exclusive {
			nodes[i].Amounts = WholeNode(n.Node).Amounts.Max(nodes[i].Amounts)
		}
		if n.isTakenWholeBy(r.Request) || r.Request.AllCores || n.sharing == model.SingleUser {
			nodes[i].WholeNode = n.Capacity()
		}
	}
	return nodes, ""
}

// recordPreemptingJobs adds the claims of the jobs that, by the previous plan, wait for their victims to stop.
func (c *cluster) recordPreemptingJobs() {
	isDeleted := func(p state.Placement) bool { return c.node(p.Node) == nil }
	for _, id := range slices.SortedFunc(maps.Keys(c.Planned), model.JobID.Compare) {
		planned := c.Planned[id]
		if !planned.preempting || slices.ContainsFunc(planned.placements, isDeleted) {
			continue
		}
		job := c.State.Find(id)
		if job != nil && job.Phase == model.PhasePending && job.Spec.RequestShape == planned.requestShape {
			c.recordStart(c.moveQuery(c.newQuery(id, job.Spec, 0), c.soon()), planned.placements)
		}
	}
}

// WholeNode returns a node's part in a reservation that nothing else may share.
func WholeNode(n *model.Node) model.NodeReservation {
	return model.NodeReservation{Node: n.Name, Amounts: resource.Bundle{Cores: n.Capacity().Cores}}
}

// Degradation says which of its nodes an advance reservation cannot count on, and why. It is empty if all is well.
func Degradation(in Inputs, r *model.Reservation) string {
	problems := in.describeLostNodes(r)
	if lookaheadStart(r) <= in.Now {
		problems = append(problems, in.describeOverruns(r)...)
	}
	return strings.Join(problems, "; ")
}

// describeLostNodes has a line for each node that an advance reservation has lost. One that names its nodes loses none.
func (in *Inputs) describeLostNodes(r *model.Reservation) (problems []string) {
	if r.Request == nil {
		return nil
	}
	overlaps := func(w model.Window) bool { return slices.ContainsFunc(r.Windows, w.Overlaps) }
	taken := map[string]string{}
	for other := range in.State.Reservations.Values() {
		if other.Request == nil && slices.ContainsFunc(other.Windows, overlaps) {
			for _, part := range other.Nodes {
				taken[part.Node] = "taken by reservation " + other.ID
			}
		}
	}
	for _, part := range r.Nodes {
		problem := taken[part.Node]
		n := in.State.Nodes.Get(part.Node)
		switch {
		case n == nil:
			problem = "deleted"
		case !n.Capacity().Max(part.Amounts).Equal(n.Capacity()):
			problem = "smaller than it was"
		case n.Offline:
			problem = "offline"
		case !in.Up(n.Name):
			problem = "down"
		}
		if problem != "" {
			problems = append(problems, fmt.Sprintf("%s is %s", part.Node, problem))
		}
	}
	return problems
}

// degradedReservations lists the advance reservations that have lost nodes, and have not begun.
func (in *Inputs) degradedReservations() (ids []string) {
	for r := range in.State.Reservations.Values() {
		if !r.Open && !r.Expired() && len(in.describeLostNodes(r)) > 0 {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

// findReservationMove returns a command for the first of some reservations that can move to other nodes, or nil. Only
// one moves at a time, so that two never take the same room.
func (in *Inputs) findReservationMove(ids []string) *state.MoveReservation {
	isSame := func(a, b model.NodeReservation) bool { return a.Node == b.Node && a.Amounts.Equal(b.Amounts) }
	for _, id := range ids {
		moved := *in.State.Reservations.Get(id)
		nodes, denied := placeReservation(*in, &moved)
		if denied != "" || slices.EqualFunc(nodes, moved.Nodes, isSame) {
			continue
		}
		moved.Nodes = nodes
		if in.State.CheckReservation(&moved) == nil {
			return &state.MoveReservation{ID: id, Nodes: nodes}
		}
	}
	return nil
}

// Overlapping lists the running jobs that may last into an advance reservation, and are not on its access list.
func Overlapping(in Inputs, r *model.Reservation) (jobs []model.JobID) {
	if r.Expired() || r.Request != nil && len(in.describeOverruns(r)) == 0 {
		return nil
	}
	for _, part := range r.Nodes {
		for _, c := range in.appendNodeClaims(nil, in.State.Ledger.Node(part.Node), nil) {
			if c.spec == nil || c.End <= r.Windows[0].Start || r.ACL != nil && r.ACL.Admits(c.spec) {
				continue
			}
			// Unless a reservation names its nodes, it was placed around every job that has a walltime.
			if r.Request == nil || c.hasNoWalltime() {
				jobs = append(jobs, c.job)
			}
		}
	}
	slices.SortFunc(jobs, model.JobID.Compare)
	return slices.Compact(jobs)
}
