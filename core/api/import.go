package api

import "purser/core/model"

// Import is the body of POST /v1/import. All of it takes effect, or none.
type Import struct {
	Changes []model.Change `json:"changes,omitempty"`
	// NextJob raises the next job number, unless that is higher already.
	NextJob  int64      `json:"next_job,omitempty"`
	Standing []Standing `json:"standing,omitempty"`
	// Usage, if there is any, replaces what earlier imports brought.
	Usage []Usage `json:"usage,omitempty"`
	// Trial only checks.
	Trial bool `json:"trial,omitempty"`
}

// Standing is a reservation of named nodes that has no end. It replaces the one that an earlier import made under its name.
type Standing struct {
	Name   string       `json:"name"`
	Guests model.Guests `json:"guests"`
	Nodes  []Holding    `json:"nodes"`
	// Weekly is in the head's time zone. Without it, the reservation is always open.
	Weekly model.Weekly `json:"weekly,omitempty"`
}

// Holding is a node of a Standing.
type Holding struct {
	Node string `json:"node"`
	// Cores is zero for the whole node.
	Cores int64 `json:"cores,omitempty"`
}

// Usage is past use of the cluster, after decay.
type Usage struct {
	model.Consumer
	CoreSeconds float64 `json:"core_seconds"`
}

// SchedulerSettings is the answer to GET /v1/scheduler.
type SchedulerSettings struct {
	// File is the head's purser.toml.
	File string `json:"file"`
	// TOML is the [scheduler] that is in force. Only operators get the tables of users, groups and accounts.
	TOML string `json:"toml"`
}

// Import makes many changes as one.
func (c *Client) Import(request Import) error {
	_, err := post[struct{}](c, "import", request)
	return err
}

// Scheduler gives the head's policy.
func (c *Client) Scheduler() (SchedulerSettings, error) {
	return get[SchedulerSettings](c, "scheduler")
}
