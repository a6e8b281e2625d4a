package query

import (
	"cmp"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/ledger"
	"purser/core/model"
	"purser/core/sched"
)

// windowsShown bounds those of one reservation.
const windowsShown = 10

func jobBar(id model.JobID, job *model.Job, cores int64, start, spent model.Time) api.Bar {
	bar := api.Bar{ID: id.String(), Name: job.Name(), Owner: job.Spec.Owner, Cores: cores, Start: start}
	if walltime := job.Spec.Walltime(); walltime > 0 {
		bar.End = (start + spent).Plus(walltime)
	}
	return bar
}

// Timeline has up to limit running jobs, and as many planned ones, of those that are visible.
func (c Cluster) Timeline(promises sched.Promises, visible func(*model.Job) bool, limit int) api.Timeline {
	t := api.Timeline{Now: c.Now, Planned: []api.Bar{}, Reservations: []api.Bar{}}
	t.Running, t.Visible = c.largest(visible, limit)
	for id, start := range promises.Starts() {
		if job := c.Find(id); job != nil && job.Phase == model.Pending && visible(job) {
			t.Planned = append(t.Planned, jobBar(id, job, job.Spec.Request.Total().Cores, max(start, c.Now), 0))
		}
	}
	slices.SortFunc(t.Planned, func(a, b api.Bar) int { return cmp.Or(cmp.Compare(a.Start, b.Start), strings.Compare(a.ID, b.ID)) })
	t.Planned = t.Planned[:min(len(t.Planned), limit)]
	for r := range c.Reservations.Values() {
		for _, window := range r.Windows[:min(len(r.Windows), windowsShown)] {
			t.Reservations = append(t.Reservations, api.Bar{ID: r.ID, Name: r.Name, Owner: r.Owner, Cores: r.Total().Cores, Start: window.Start, End: window.End})
		}
	}
	return t
}

func (c Cluster) largest(visible func(*model.Job) bool, limit int) (bars []api.Bar, all int) {
	type run struct {
		job   *model.Job
		cores int64
	}
	var runs []run
	for a := range c.Ledger.Allocations() {
		if job := c.Jobs.Get(a.Run.Job); a.Status != ledger.Fenced && visible(job) {
			r := run{job: job}
			for _, share := range a.Shares {
				r.cores += share.Amounts.Cores
			}
			runs = append(runs, r)
		}
	}
	slices.SortFunc(runs, func(a, b run) int { return cmp.Or(cmp.Compare(b.cores, a.cores), a.job.ID.Compare(b.job.ID)) })
	bars = []api.Bar{}
	for _, r := range runs[:min(len(runs), limit)] {
		pause := r.job.Pause
		bars = append(bars, jobBar(r.job.ID, r.job, r.cores, r.job.Started, pause.Before+c.Now-cmp.Or(pause.Since, c.Now)))
	}
	return bars, len(runs)
}
