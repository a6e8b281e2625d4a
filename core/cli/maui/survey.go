package maui

import (
	"cmp"
	"slices"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
)

// survey is the cluster as the caller may see it.
type survey struct {
	now model.Time
	// jobs have not finished. An array is listed by its members.
	jobs         []*model.JobStatus
	nodes        []model.NodeStatus
	reservations []model.ReservationStatus
	// tied is the queues that have nodes of their own.
	tied map[string]bool
}

// takeSurvey lists the jobs that a query chooses.
func takeSurvey(c *console.Console, query api.JobQuery) (s survey, err error) {
	query.Members, query.Detail, query.Lean, query.Finished = true, true, true, api.NoFinished
	lines, err := c.Client.Jobs(query)
	if err != nil {
		return s, err
	}
	for _, line := range lines {
		if line.Error != nil {
			return s, line.Error
		}
		if line.Job != nil && line.Job.State != model.Finished {
			s.jobs = append(s.jobs, line.Job)
		}
	}
	s.now = model.At(time.Now())
	s.nodes, err = c.Client.Nodes()
	if err != nil {
		return s, err
	}
	s.tied = map[string]bool{}
	for i := range s.nodes {
		s.tied[s.nodes[i].Queue] = true
	}
	s.reservations, err = c.Client.Reservations()
	return s, err
}

func isActive(job *model.JobStatus) bool { return job.Detail.Standing == nil }

// isBlocked is true of a job that waits for something other than resources.
func isBlocked(job *model.JobStatus) bool {
	return !isActive(job) && blocks(job.Detail.Reason.Kind)
}

func blocks(kind model.ReasonKind) bool {
	return slices.Contains([]model.ReasonKind{model.OnHold, model.OnDependency, model.OnTime, model.Paused, model.AtLimit, model.Routing, model.ByHook}, kind)
}

// sorted has the active jobs by the time left, and the idle ones in the order of the line.
func (s *survey) sorted() (active, idle, blocked []*model.JobStatus) {
	for _, job := range s.jobs {
		list := pick(isActive(job), &active, pick(isBlocked(job), &blocked, &idle))
		*list = append(*list, job)
	}
	slices.SortStableFunc(active, func(a, b *model.JobStatus) int { return cmp.Compare(s.remaining(a), s.remaining(b)) })
	slices.SortStableFunc(idle, func(a, b *model.JobStatus) int { return a.Detail.Standing.Compare(b.Detail.Standing) })
	return active, idle, blocked
}

// remaining is the seconds for which a job may yet run.
func (s *survey) remaining(job *model.JobStatus) int64 {
	left := pick(job.Walltime == 0, endless, job.Walltime-model.Or(0, job.Elapsed))
	if !isActive(job) {
		return left
	}
	for i := range s.reservations {
		if r := &s.reservations[i]; r.ID == job.Queue && r.Guests == nil {
			return min(left, max(r.Next().End.SecondsSince(s.now), 0))
		}
	}
	return left
}

func jobState(job *model.JobStatus) string {
	return [...]string{model.Queued: "Idle", model.Held: "Hold", model.Waiting: "Deferred", model.Running: "Running",
		model.Exiting: "Exiting", model.Finished: "Completed", model.Suspended: "Suspended"}[job.State]
}

func qos(job *model.JobStatus) string { return job.Detail.Resources.Get("qos").Text }

// booking is what Maui calls a reservation: that of a job, or one that someone has made.
type booking struct {
	id string
	// job is nil for the second kind.
	job *model.JobStatus
	model.Window
	plots []model.Plot
}

func (b *booking) kind() string { return pick(b.job == nil, "User", "Job") }

func (b *booking) coresOn(node string) int64 {
	return b.plots[slices.IndexFunc(b.plots, func(p model.Plot) bool { return p.Node == node })].Amounts.Cores
}

// bookingOf finds a job's run, or the known start that is kept for it. A job in a reservation's queue ends with that.
func bookingOf(job *model.JobStatus, reservations []model.ReservationStatus) (b booking, found bool) {
	b, found = fullBookingOf(job)
	for i := range reservations {
		if r := &reservations[i]; r.ID == job.Queue && r.Guests == nil {
			b.End = min(b.End, max(r.Next().End, b.Start))
		}
	}
	return b, found
}

// fullBookingOf takes a job to have all of its walltime.
func fullBookingOf(job *model.JobStatus) (b booking, found bool) {
	b = booking{id: job.ID.String(), job: job}
	if standing := job.Detail.Standing; standing != nil {
		b.Start, b.plots = standing.Estimate.Start, standing.Estimate.Plots
		b.End = b.Start.Plus(limit(job))
		return b, standing.Estimate.Reserved && b.Start != 0
	}
	for _, share := range job.Detail.Shares {
		b.plots = append(b.plots, model.Plot{Node: share.Node, Amounts: share.Amounts})
	}
	b.Start, b.End = job.Detail.Started, job.Detail.Started.Plus(limit(job)+job.Paused)
	return b, job.State != model.Finished && len(b.plots) > 0
}

func (s *survey) bookings() (bookings []booking) {
	for _, job := range s.jobs {
		if b, found := bookingOf(job, s.reservations); found {
			bookings = append(bookings, b)
		}
	}
	for _, r := range s.reservations {
		bookings = append(bookings, booking{id: r.ID, Window: r.Next(), plots: r.Plots})
	}
	return bookings
}

// bookingsByNode has each node's in the order of their starts.
func (s *survey) bookingsByNode() map[string][]booking {
	all, byNode := s.bookings(), map[string][]booking{}
	slices.SortStableFunc(all, func(a, b booking) int { return cmp.Compare(a.Start, b.Start) })
	for _, b := range all {
		for _, plot := range b.plots {
			byNode[plot.Node] = append(byNode[plot.Node], b)
		}
	}
	return byNode
}

// usage counts the cores and nodes that are in use, and those that are or could be.
func (s *survey) usage() (busyCores, cores int64, busyNodes, nodes int) {
	for _, node := range s.nodes {
		used := dedicated(&node).Cores
		if used > 0 {
			busyCores, busyNodes = busyCores+used, busyNodes+1
		}
		if usable := node.Up && !node.Offline; usable || used > 0 {
			cores, nodes = cores+max(pick(usable, node.Capacity().Cores, 0), used), nodes+1
		}
	}
	return busyCores, cores, busyNodes, nodes
}
