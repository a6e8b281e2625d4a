package workload

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"purser/core/api"
	"purser/core/model"
	"purser/core/sim"
	"purser/core/users"
)

// ReadSite gives a cluster as it is now.
func ReadSite(c *api.Client) (sim.Site, error) {
	server, badServer := c.Status()
	if badServer != nil {
		return sim.Site{}, badServer
	}
	catalog, badCatalog := c.Resources()
	queues, badQueues := c.Queues()
	nodes, badNodes := c.Nodes()
	reservations, badReservations := c.Reservations()
	site := sim.Site{Server: server.Server, Catalog: catalog, Down: map[string]bool{}, Groups: groupsHere()}
	for i := range queues {
		site.Queues = append(site.Queues, queues[i].Queue)
	}
	for i := range nodes {
		site.Nodes, site.Down[nodes[i].Name] = append(site.Nodes, nodes[i].Node), !nodes[i].Up
	}
	for i := range reservations {
		site.Reservations = append(site.Reservations, reservations[i].Reservation)
	}
	return site, cmp.Or(badCatalog, badQueues, badNodes, badReservations)
}

// groupsHere asks this host once for each user. One who has left is in no group.
func groupsHere() func(string) []string {
	var directory users.Directory
	var mu sync.Mutex
	known := map[string][]string{}
	return func(user string) []string {
		mu.Lock()
		defer mu.Unlock()
		if _, asked := known[user]; !asked {
			known[user], _ = directory.GroupNames(user)
		}
		return known[user]
	}
}

// ForPast takes out of a site what is true only of today, and sends the jobs of queues that have gone to the default one.
func ForPast(site *sim.Site, w *sim.Workload) {
	site.Server.Scheduling, site.Down = true, nil
	site.Reservations = slices.DeleteFunc(site.Reservations, func(r model.Reservation) bool {
		return r.Guests == nil || len(r.Weekly) == 0 && r.Next().Seconds() < model.Endless/2
	})
	for i := range site.Reservations {
		site.Reservations[i].Open = false
	}
	for i := range site.Nodes {
		site.Nodes[i].Offline = false
	}
	exists := map[string]bool{"": true}
	site.Queues = slices.DeleteFunc(site.Queues, func(q model.Queue) bool { return q.Reserved })
	for i := range site.Queues {
		queue := &site.Queues[i]
		queue.Enabled, queue.Started, exists[queue.Name] = true, true, true
		// Accounting tells only where a job ended up.
		queue.FromRouteOnly = nil
	}
	var moved sim.Losses
	for i := range w.Jobs {
		if job := &w.Jobs[i]; !exists[job.Queue] {
			moved.Add(job.ID, job.Queue)
			job.Queue = ""
		}
	}
	for _, loss := range moved.List() {
		w.Notes = append(w.Notes, fmt.Sprintf("the cluster has no queue such as %s, so the default one gets %s", loss.Cause, model.Plural(loss.Jobs, "job")))
	}
}

// listJobs passes over a job that has gone since it was asked for.
func listJobs(c *api.Client, query api.JobQuery) (jobs []*model.JobStatus, err error) {
	query.Detail = true
	all, err := c.Jobs(query)
	for _, line := range all {
		if line.Error != nil && line.Error.Code != model.UnknownJob {
			return nil, line.Error
		} else if line.Job != nil {
			jobs = append(jobs, line.Job)
		}
	}
	return jobs, err
}
