package query

import (
	"cmp"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/sched"
	"purser/core/state/ledger"
)

// maxWindows bounds the windows of one reservation that a timeline has.
const maxWindows = 10

// jobEntry returns a job's entry in a timeline. suspended is the time that does not count towards its walltime.
func jobEntry(id model.JobID, job *model.Job, cores int64, start, suspended model.Time) api.TimelineEntry {
	entry := api.TimelineEntry{ID: id.String(), Name: job.Name(), Owner: job.Spec.Owner, Cores: cores, Start: start}
	if walltime := job.Spec.Walltime(); walltime > 0 {
		entry.End = (start + suspended).Plus(walltime)
	}
	return entry
}

// Timeline returns the reservations, up to limit running jobs, and up to limit planned ones. It leaves out the jobs
// that are not visible.
func (c Cluster) Timeline(planned sched.PlannedStarts, visible func(*model.Job) bool, limit int) api.Timeline {
	t := api.Timeline{Now: c.Now, Planned: []api.TimelineEntry{}, Reservations: []api.TimelineEntry{}}
	t.Running, t.Visible = c.largestRunning(visible, limit)
	for id, start := range planned.All() {
		if job := c.Find(id); job != nil && job.Phase == model.PhasePending && visible(job) {
			t.Planned = append(t.Planned, jobEntry(id, job, job.Spec.Request.Total().Cores, max(start, c.Now), 0))
		}
	}
	slices.SortFunc(t.Planned, func(a, b api.TimelineEntry) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), strings.Compare(a.ID, b.ID))
	})
	t.Planned = t.Planned[:min(len(t.Planned), limit)]
	for r := range c.Reservations.Values() {
		for _, window := range r.Windows[:min(len(r.Windows), maxWindows)] {
			t.Reservations = append(t.Reservations, api.TimelineEntry{
				ID:    r.ID,
				Name:  r.Name,
				Owner: r.Owner,
				Cores: r.Total().Cores,
				Start: window.Start,
				End:   window.End,
			})
		}
	}
	return t
}

// largestRunning returns the visible running jobs with the most cores, and how many visible ones run in all.
func (c Cluster) largestRunning(visible func(*model.Job) bool, limit int) (entries []api.TimelineEntry, all int) {
	type run struct {
		job   *model.Job
		cores int64
	}
	var runs []run
	for a := range c.Ledger.Allocations() {
		if job := c.Jobs.Get(a.Run.Job); a.Status != ledger.Fenced && visible(job) {
			r := run{job: job}
			for _, part := range a.Nodes {
				r.cores += part.Amounts.Cores
			}
			runs = append(runs, r)
		}
	}
	slices.SortFunc(runs, func(a, b run) int {
		return cmp.Or(cmp.Compare(b.cores, a.cores), a.job.ID.Compare(b.job.ID))
	})
	entries = []api.TimelineEntry{}
	for _, r := range runs[:min(len(runs), limit)] {
		suspended := r.job.Suspension.SuspendedMillis
		if since := r.job.Suspension.Since; since != 0 {
			suspended += c.Now - since
		}
		entries = append(entries, jobEntry(r.job.ID, r.job, r.cores, r.job.Started, suspended))
	}
	return entries, len(runs)
}
