package api

import "purser/core/model"

// TimelineQuery is the parameters of GET /v1/timeline.
type TimelineQuery struct {
	// Limit is the most running jobs, and the most planned ones, up to 1,000. The default is 100.
	Limit int `json:"limit,omitempty"`
}

// Timeline shows what occupies the cluster now, and what is planned.
type Timeline struct {
	Now model.Time `json:"now"`
	// Running lists the largest running jobs that the caller may see. Visible counts all of those.
	Running []TimelineEntry `json:"running"`
	Visible int             `json:"visible"`
	// Planned lists the waiting jobs for which the scheduler has reserved nodes, soonest first.
	Planned []TimelineEntry `json:"planned"`
	// Reservations lists the next windows of each reservation.
	Reservations []TimelineEntry `json:"reservations"`
}

// TimelineEntry is a job or a reservation's window.
type TimelineEntry struct {
	ID    string     `json:"id"`
	Name  string     `json:"name,omitempty"`
	Owner string     `json:"owner"`
	Cores int64      `json:"cores"`
	Start model.Time `json:"start"`
	// End is left out for a job that has no walltime.
	End model.Time `json:"end,omitempty"`
}
