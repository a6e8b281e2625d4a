package maui

import (
	"cmp"
	"slices"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
)

// clusterView holds the jobs, nodes and reservations that the caller may see.
type clusterView struct {
	now model.Time
	// jobs has only unfinished jobs. An array is listed by its members.
	jobs         []*api.JobStatus
	nodes        []api.NodeStatus
	reservations []api.ReservationStatus
	// queueHasNodes is true for each queue that has nodes of its own.
	queueHasNodes map[string]bool
}

// fetchClusterView fetches the unfinished jobs that a query selects, and all nodes and reservations.
func fetchClusterView(c *console.Console, query api.JobQuery) (*clusterView, error) {
	query.Members = true
	query.Detail = true
	query.Lean = true
	query.Finished = api.NoFinished
	lines, err := c.Client.Jobs(query)
	if err != nil {
		return nil, err
	}
	v := &clusterView{now: model.At(time.Now()), queueHasNodes: map[string]bool{}}
	for _, line := range lines {
		if line.Error != nil {
			return nil, line.Error
		}
		if line.Job != nil && line.Job.State != model.Finished {
			v.jobs = append(v.jobs, line.Job)
		}
	}
	v.nodes, err = c.Client.Nodes()
	if err != nil {
		return nil, err
	}
	for i := range v.nodes {
		v.queueHasNodes[v.nodes[i].Queue] = true
	}
	v.reservations, err = c.Client.Reservations()
	if err != nil {
		return nil, err
	}
	return v, nil
}

// nodeChoices returns the end of the message about an unknown node.
func (v *clusterView) nodeChoices() string {
	var names []string
	for i := range v.nodes {
		names = append(names, v.nodes[i].Name)
	}
	return model.NodeChoices(names)
}

// groupJobs divides the jobs as Maui does. Active jobs are sorted by the time that they have left, and idle ones in
// the scheduler's order.
func (v *clusterView) groupJobs() (active, idle, blocked []*api.JobStatus) {
	for _, job := range v.jobs {
		switch {
		case isActive(job):
			active = append(active, job)
		case isBlocking(job.Detail.Reason.Kind):
			blocked = append(blocked, job)
		default:
			idle = append(idle, job)
		}
	}
	slices.SortStableFunc(active, func(a, b *api.JobStatus) int {
		return cmp.Compare(v.secondsLeft(a), v.secondsLeft(b))
	})
	slices.SortStableFunc(idle, func(a, b *api.JobStatus) int { return a.Detail.Rank.Compare(b.Detail.Rank) })
	return active, idle, blocked
}

// secondsLeft returns how long a job may still run. An active job in a reservation's queue ends with the reservation.
func (v *clusterView) secondsLeft(job *api.JobStatus) int64 {
	left := int64(model.Endless)
	if job.Walltime != 0 {
		left = job.Walltime - model.WithDefault(0, job.Elapsed)
	}
	if !isActive(job) {
		return left
	}
	if r := reservationOfQueue(job.Queue, v.reservations); r != nil {
		return min(left, max(r.Next().End.SecondsSince(v.now), 0))
	}
	return left
}

// clusterUsage counts the cores and nodes that are busy. The totals count those that are busy or available.
type clusterUsage struct {
	busyCores, totalCores int64
	busyNodes, totalNodes int
}

func (v *clusterView) usage() clusterUsage {
	var u clusterUsage
	for i := range v.nodes {
		node := &v.nodes[i]
		used := dedicated(node).Cores
		if used > 0 {
			u.busyCores += used
			u.busyNodes++
		}
		switch {
		case node.Up && !node.Offline:
			u.totalCores += max(node.Capacity().Cores, used)
			u.totalNodes++
		case used > 0:
			u.totalCores += used
			u.totalNodes++
		}
	}
	return u
}
