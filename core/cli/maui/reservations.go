package maui

import (
	"cmp"
	"slices"

	"purser/core/api"
	"purser/core/model"
)

// reservation is a reservation in Maui's wide sense. It is either the allocation of a running job, the nodes that
// the scheduler has reserved for a waiting job, or an advance reservation that a user has made.
type reservation struct {
	id string
	// job is nil for an advance reservation.
	job *api.JobStatus
	model.Window
	nodes []api.NodeReservation
}

// kind returns the text of Maui's Type column.
func (r *reservation) kind() string { return ifElse(r.job == nil, "User", "Job") }

// coresOn returns the cores that are reserved on a node, which must be one of r.nodes.
func (r *reservation) coresOn(node string) int64 {
	i := slices.IndexFunc(r.nodes, func(n api.NodeReservation) bool { return n.Node == node })
	return r.nodes[i].Amounts.Cores
}

// formatTimes formats the reservation's start and end, both relative to now, and its duration.
func (r *reservation) formatTimes(now model.Time) (start, end, duration string) {
	return formatInterval(now, r.Start), formatInterval(now, r.End), formatInterval(r.Start, r.End)
}

func totalCores(nodes []api.NodeReservation) int64 {
	var cores int64
	for _, node := range nodes {
		cores += node.Amounts.Cores
	}
	return cores
}

// reservationOfQueue returns the advance reservation that a queue belongs to, or nil for an ordinary queue. A
// reservation with an ACL has no queue.
func reservationOfQueue(queue string, advance []api.ReservationStatus) *api.ReservationStatus {
	for i := range advance {
		if advance[i].ID == queue && advance[i].ACL == nil {
			return &advance[i]
		}
	}
	return nil
}

// jobReservation is like walltimeReservation, except that a job in an advance reservation's queue ends with that
// reservation at the latest.
func jobReservation(job *api.JobStatus, advance []api.ReservationStatus) (r reservation, reserved bool) {
	r, reserved = walltimeReservation(job)
	if outer := reservationOfQueue(job.Queue, advance); outer != nil {
		r.End = min(r.End, max(outer.Next().End, r.Start))
	}
	return r, reserved
}

// walltimeReservation returns when and where a job runs, or is estimated to run, if it uses its whole walltime.
// reserved is true if the job holds those nodes, or if the scheduler has reserved them for a known start.
func walltimeReservation(job *api.JobStatus) (r reservation, reserved bool) {
	r = reservation{id: job.ID.String(), job: job}
	if rank := job.Detail.Rank; rank != nil {
		r.nodes = rank.Estimate.Nodes
		r.Start = rank.Estimate.Start
		r.End = r.Start.Plus(wallLimit(job))
		return r, rank.Estimate.Reserved && r.Start != 0
	}
	for _, part := range job.Detail.NodeResources {
		r.nodes = append(r.nodes, api.NodeReservation{Node: part.Node, Amounts: part.Amounts})
	}
	r.Start = job.Detail.Started
	r.End = r.Start.Plus(wallLimit(job) + job.SuspendedSeconds)
	return r, job.State != model.Finished && len(r.nodes) > 0
}

// allReservations returns the jobs' reservations, and then the next occurrence of each advance reservation.
func (v *clusterView) allReservations() []reservation {
	var all []reservation
	for _, job := range v.jobs {
		if r, reserved := jobReservation(job, v.reservations); reserved {
			all = append(all, r)
		}
	}
	for _, r := range v.reservations {
		all = append(all, reservation{id: r.ID, Window: r.Next(), nodes: r.Nodes})
	}
	return all
}

// reservationsByNode returns each node's reservations, sorted by their starts.
func (v *clusterView) reservationsByNode() map[string][]reservation {
	all := v.allReservations()
	slices.SortStableFunc(all, func(a, b reservation) int { return cmp.Compare(a.Start, b.Start) })
	byNode := map[string][]reservation{}
	for _, r := range all {
		for _, n := range r.nodes {
			byNode[n.Node] = append(byNode[n.Node], r)
		}
	}
	return byNode
}
