package workload

import (
	"fmt"
	"slices"
	"sync"

	"purser/core/api"
	"purser/core/model"
	"purser/core/platform/users"
	"purser/core/sim"
)

// ReadSite returns the current settings, queues, nodes and reservations of a running cluster.
func ReadSite(c *api.Client) (sim.Site, error) {
	server, err := c.Status()
	if err != nil {
		return sim.Site{}, err
	}
	catalog, err := c.Resources()
	if err != nil {
		return sim.Site{}, err
	}
	queues, err := c.Queues()
	if err != nil {
		return sim.Site{}, err
	}
	nodes, err := c.Nodes()
	if err != nil {
		return sim.Site{}, err
	}
	reservations, err := c.Reservations()
	if err != nil {
		return sim.Site{}, err
	}
	site := sim.Site{Server: *server.Model(), Catalog: catalog, Down: map[string]bool{}, Groups: localGroupLookup()}
	for i := range queues {
		site.Queues = append(site.Queues, *queues[i].Model())
	}
	for i := range nodes {
		site.Nodes = append(site.Nodes, *nodes[i].Model())
		site.Down[nodes[i].Name] = !nodes[i].Up
	}
	for i := range reservations {
		site.Reservations = append(site.Reservations, *reservations[i].Model())
	}
	return site, nil
}

// localGroupLookup returns a function that looks up a user's groups on this host and caches them. An unknown user
// is in no group.
func localGroupLookup() func(string) []string {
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

// ForPast prepares a live site for a replay of past jobs. It removes temporary conditions, such as offline nodes,
// stopped queues and one-time reservations. Jobs whose queues do not exist go to the default queue.
func ForPast(site *sim.Site, w *sim.Workload) {
	site.Server.Scheduling = true
	site.Down = nil
	site.Reservations = slices.DeleteFunc(site.Reservations, func(r model.Reservation) bool {
		return r.ACL == nil || len(r.Weekly) == 0 && r.Next().Seconds() < model.Endless/2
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
		queue.Enabled = true
		queue.Started = true
		exists[queue.Name] = true
		// Accounting records only the queue where a job ended up, so jobs must be able to enter it directly.
		queue.FromRouteOnly = nil
	}
	var moved sim.Exclusions
	for i := range w.Jobs {
		if job := &w.Jobs[i]; !exists[job.Queue] {
			moved.Add(job.ID, job.Queue)
			job.Queue = ""
		}
	}
	for _, group := range moved.List() {
		note := fmt.Sprintf("some queues, such as %s, do not exist here, so the default queue gets %s",
			group.Cause, model.Plural(group.Jobs, "job"))
		w.Notes = append(w.Notes, note)
	}
}

// listJobs returns the jobs that match a query, with their details. It skips a job that has just been removed.
func listJobs(c *api.Client, query api.JobQuery) (jobs []*api.JobStatus, err error) {
	query.Detail = true
	all, err := c.Jobs(query)
	if err != nil {
		return nil, err
	}
	for _, line := range all {
		if line.Error != nil && line.Error.Code != model.UnknownJob {
			return nil, line.Error
		}
		if line.Job != nil {
			jobs = append(jobs, line.Job)
		}
	}
	return jobs, nil
}
