package model

import (
	"purser/core/model/resource"
)

// Policy holds the settings that both the server and each queue have. A nil field is unset.
type Policy struct {
	Defaults  resource.List `json:"resources_default,omitempty"`
	Min       resource.List `json:"resources_min,omitempty"`
	Max       resource.List `json:"resources_max,omitempty"`
	Available resource.List `json:"resources_available,omitempty"`
	Chunk     resource.List `json:"default_chunk,omitempty"`

	// NodeGroupKeys are resources. A job is kept to nodes that share a value of one of them.
	NodeGroupKeys []string `json:"node_group_key,omitempty"`

	Limits []Limit `json:"limits,omitempty"`
	// SchedulerLimits depend on the order of the jobs or on the time, so the state machine does not check them. Each
	// bounds a Measure.
	SchedulerLimits []Limit `json:"scheduler_limits,omitempty" since:"3"`
	Access
	KeepCompleted *int64 `json:"keep_completed,omitempty"`
	KillDelay     *int64 `json:"kill_delay,omitempty"`
	Comment       string `json:"comment,omitempty"`
}

// ExhaustedPool returns a pool in resources_available that has too little left for need, if there is one.
func (p *Policy) ExhaustedPool(used, need resource.Bundle) (pool resource.Value, short bool) {
	for _, pool := range p.Available {
		if n := need.Get(pool.Name); n > 0 && n > pool.Amount-used.Get(pool.Name) {
			return pool, true
		}
	}
	return resource.Value{}, false
}

// Queue holds jobs until they run or, if it routes, until another queue takes them.
type Queue struct {
	Name string `json:"name"`
	Policy
	Priority *int64 `json:"priority,omitempty"`
	Enabled  bool   `json:"enabled"`
	Started  bool   `json:"started"`
	// BackfillDepth, if set, replaces backfill_depth of [scheduler] for this queue.
	BackfillDepth *int64 `json:"backfill_depth,omitempty" since:"3"`

	Route         bool     `json:"route,omitempty"`
	Destinations  []string `json:"route_destinations,omitempty"`
	RouteHeld     *bool    `json:"route_held_jobs,omitempty"`
	RouteWaiting  *bool    `json:"route_waiting_jobs,omitempty"`
	FromRouteOnly *bool    `json:"from_route_only,omitempty"`
	// Reserved marks the queue of a reservation, which has the same name and is created and deleted with it.
	Reserved bool `json:"reserved,omitempty"`
}

// CheckQueueName refuses a name that is too long, or could be mistaken for a job's id or a server.
func CheckQueueName(name string) error {
	const longest = 64
	if !resource.ValidLabel(name) || name[0] <= '9' || len(name) > longest {
		return Errorf(BadValue,
			"%q is not a queue name: use a letter, then up to %d letters, digits, _, . or -", name, longest-1)
	}
	return nil
}

// Type returns "Execution" or "Route", as qmgr shows it.
func (q *Queue) Type() string {
	if q.Route {
		return "Route"
	}
	return "Execution"
}

// Server holds the cluster-wide settings.
type Server struct {
	Name string `json:"name"`
	Policy
	Scheduling       bool     `json:"scheduling"`
	DefaultQueue     string   `json:"default_queue,omitempty"`
	Managers         []string `json:"managers,omitempty"`
	Operators        []string `json:"operators,omitempty"`
	Roots            []string `json:"acl_roots,omitempty"`
	SubmitHosts      []string `json:"submit_hosts,omitempty"`
	AllowNodeSubmit  *bool    `json:"allow_node_submit,omitempty"`
	QueryOtherJobs   *bool    `json:"query_other_jobs,omitempty"`
	RefuseUnrunnable *bool    `json:"refuse_unrunnable,omitempty"`
	NodeGroups       *bool    `json:"node_group_enable,omitempty"`
	NodeFailRequeue  *int64   `json:"node_fail_requeue,omitempty"`
	HistoryDuration  *int64   `json:"job_history_duration,omitempty"`
	InteractiveNodes *int64   `json:"interactive_nodes,omitempty"`
	MaxArraySize     *int64   `json:"max_array_size,omitempty"`
	// QsubArguments are options that qsub takes before a script's own.
	QsubArguments string `json:"default_qsub_arguments,omitempty"`
	MailFrom      string `json:"mail_from,omitempty"`
	MailDomain    string `json:"mail_domain,omitempty"`
	// EligibleTime, if true, leaves the time that a job spends at a limit out of its wait.
	EligibleTime *bool `json:"eligible_time_enable,omitempty" since:"3"`

	// Reservations lets users make reservations. Unless it is true, only managers may.
	Reservations *bool `json:"resv_enable,omitempty"`
	// MaxReservedTime bounds the total length of one user's reservations, in seconds.
	MaxReservedTime   *int64 `json:"max_resv_time,omitempty"`
	ReservationAccess Access `json:"resv_access,omitzero"`

	// A node is avoided once QuickFailureLimit jobs in a row have each failed there within QuickFailureTime seconds.
	// QuickFailureDrains bounds the nodes that are offline for such failures.
	QuickFailureLimit  *int64 `json:"quick_failure_limit,omitempty" since:"3"`
	QuickFailureTime   *int64 `json:"quick_failure_time,omitempty" since:"3"`
	QuickFailureDrains *int64 `json:"quick_failure_drains,omitempty" since:"3"`
}

// The values of settings that are unset. Times are seconds.
const (
	DefaultKeepCompleted   int64 = 300
	DefaultKillDelay       int64 = 2
	DefaultNodeFailRequeue int64 = 300
	DefaultHistoryDuration int64 = 365 * 86400
	DefaultReservedTime    int64 = 7 * 86400
	DefaultHalfLife        int64 = 7 * 86400
)

// WithDefault returns the first setting that is set, or else the fallback.
func WithDefault[T any](fallback T, settings ...*T) T {
	for _, setting := range settings {
		if setting != nil {
			return *setting
		}
	}
	return fallback
}
