package api

import "purser/core/model"

// AvailabilityRequest is the body of POST /v1/openings. It describes a new job. Fields that are left out are the
// caller's, or the defaults.
type AvailabilityRequest struct {
	User    string `json:"user,omitempty"`
	Group   string `json:"group,omitempty"`
	Account string `json:"account,omitempty"`
	Queue   string `json:"queue,omitempty"`
}

// AvailabilityResponse is the response to POST /v1/openings. A node may have several entries, of which the one with
// the most cores comes first.
type AvailabilityResponse struct {
	User  string               `json:"user"`
	Group string               `json:"group"`
	Nodes []model.Availability `json:"nodes"`
}

// Availability lists what a new job could have at once.
func (c *Client) Availability(request AvailabilityRequest) (AvailabilityResponse, error) {
	return post[AvailabilityResponse](c, "openings", request)
}

// FairShare returns the fair share tree.
func (c *Client) FairShare() (model.FairShare, error) { return get[model.FairShare](c, "fairshare") }

// SchedulerSettings is the response to GET /v1/scheduler.
type SchedulerSettings struct {
	// File is the path of the head's purser.toml.
	File string `json:"file"`
	// TOML is the [scheduler] table that is in force. Only operators get the tables of users, groups and accounts.
	TOML string `json:"toml"`
}

// Scheduler returns the scheduler's configuration.
func (c *Client) Scheduler() (SchedulerSettings, error) {
	return get[SchedulerSettings](c, "scheduler")
}
