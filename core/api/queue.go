package api

import "purser/core/model"

// Queue holds jobs until they run or, if it routes, until another queue takes them.
type Queue struct {
	Name string `json:"name"`
	Policy
	Priority *int64 `json:"priority,omitempty"`
	Enabled  bool   `json:"enabled"`
	Started  bool   `json:"started"`
	// BackfillDepth, if set, is how many of the queue's waiting jobs get a backfill reservation.
	BackfillDepth *int64 `json:"backfill_depth,omitempty"`

	Route         bool     `json:"route,omitempty"`
	Destinations  []string `json:"route_destinations,omitempty"`
	RouteHeld     *bool    `json:"route_held_jobs,omitempty"`
	RouteWaiting  *bool    `json:"route_waiting_jobs,omitempty"`
	FromRouteOnly *bool    `json:"from_route_only,omitempty"`
	// Reserved marks the queue of a reservation, which has the same name and is created and deleted with it.
	Reserved bool `json:"reserved,omitempty"`
}

// Model converts the queue to what the cluster keeps.
func (q *Queue) Model() *model.Queue {
	return &model.Queue{
		Name:          q.Name,
		Policy:        *q.Policy.Model(),
		Priority:      q.Priority,
		Enabled:       q.Enabled,
		Started:       q.Started,
		BackfillDepth: q.BackfillDepth,
		Route:         q.Route,
		Destinations:  q.Destinations,
		RouteHeld:     q.RouteHeld,
		RouteWaiting:  q.RouteWaiting,
		FromRouteOnly: q.FromRouteOnly,
		Reserved:      q.Reserved,
	}
}

// Type returns Execution or Route.
func (q *Queue) Type() string { return q.Model().Type() }

// NewQueue converts the model's queue.
func NewQueue(q *model.Queue) Queue {
	return Queue{
		Name:          q.Name,
		Policy:        NewPolicy(&q.Policy),
		Priority:      q.Priority,
		Enabled:       q.Enabled,
		Started:       q.Started,
		BackfillDepth: q.BackfillDepth,
		Route:         q.Route,
		Destinations:  q.Destinations,
		RouteHeld:     q.RouteHeld,
		RouteWaiting:  q.RouteWaiting,
		FromRouteOnly: q.FromRouteOnly,
		Reserved:      q.Reserved,
	}
}

// QueueStatus is a queue as the API reports it.
type QueueStatus struct {
	Queue
	Load
}

// Queues lists every queue.
func (c *Client) Queues() ([]QueueStatus, error) { return get[[]QueueStatus](c, "queues") }
