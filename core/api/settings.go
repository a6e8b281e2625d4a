package api

import (
	"purser/core/model"
	"purser/core/model/resource"
)

// Server holds the cluster-wide settings, under the names that qmgr uses.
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
	EligibleTime *bool `json:"eligible_time_enable,omitempty"`

	// Reservations lets users make reservations. Unless it is true, only managers may.
	Reservations *bool `json:"resv_enable,omitempty"`
	// MaxReservedTime bounds the total length of one user's reservations, in seconds.
	MaxReservedTime *int64 `json:"max_resv_time,omitempty"`
	// ReservationAccess says which users may make reservations.
	ReservationAccess Access `json:"resv_access,omitzero"`

	// QuickFailureLimit is how many jobs in a row must fail quickly on a node before it is avoided. 0 means never.
	QuickFailureLimit *int64 `json:"quick_failure_limit,omitempty"`
	// QuickFailureTime is the seconds within which a failure counts as quick.
	QuickFailureTime *int64 `json:"quick_failure_time,omitempty"`
	// QuickFailureDrains bounds the nodes that are offline for such failures.
	QuickFailureDrains *int64 `json:"quick_failure_drains,omitempty"`
}

// NewServer converts the model's server settings.
func NewServer(s *model.Server) Server {
	return Server{
		Name:              s.Name,
		Policy:            NewPolicy(&s.Policy),
		Scheduling:        s.Scheduling,
		DefaultQueue:      s.DefaultQueue,
		Managers:          s.Managers,
		Operators:         s.Operators,
		Roots:             s.Roots,
		SubmitHosts:       s.SubmitHosts,
		AllowNodeSubmit:   s.AllowNodeSubmit,
		QueryOtherJobs:    s.QueryOtherJobs,
		RefuseUnrunnable:  s.RefuseUnrunnable,
		NodeGroups:        s.NodeGroups,
		NodeFailRequeue:   s.NodeFailRequeue,
		HistoryDuration:   s.HistoryDuration,
		InteractiveNodes:  s.InteractiveNodes,
		MaxArraySize:      s.MaxArraySize,
		QsubArguments:     s.QsubArguments,
		MailFrom:          s.MailFrom,
		MailDomain:        s.MailDomain,
		EligibleTime:      s.EligibleTime,
		Reservations:      s.Reservations,
		MaxReservedTime:   s.MaxReservedTime,
		ReservationAccess: Access(s.ReservationAccess),

		QuickFailureLimit:  s.QuickFailureLimit,
		QuickFailureTime:   s.QuickFailureTime,
		QuickFailureDrains: s.QuickFailureDrains,
	}
}

// Model converts the server's settings to what the cluster keeps.
func (s *Server) Model() *model.Server {
	return &model.Server{
		Name:              s.Name,
		Policy:            *s.Policy.Model(),
		Scheduling:        s.Scheduling,
		DefaultQueue:      s.DefaultQueue,
		Managers:          s.Managers,
		Operators:         s.Operators,
		Roots:             s.Roots,
		SubmitHosts:       s.SubmitHosts,
		AllowNodeSubmit:   s.AllowNodeSubmit,
		QueryOtherJobs:    s.QueryOtherJobs,
		RefuseUnrunnable:  s.RefuseUnrunnable,
		NodeGroups:        s.NodeGroups,
		NodeFailRequeue:   s.NodeFailRequeue,
		HistoryDuration:   s.HistoryDuration,
		InteractiveNodes:  s.InteractiveNodes,
		MaxArraySize:      s.MaxArraySize,
		QsubArguments:     s.QsubArguments,
		MailFrom:          s.MailFrom,
		MailDomain:        s.MailDomain,
		EligibleTime:      s.EligibleTime,
		Reservations:      s.Reservations,
		MaxReservedTime:   s.MaxReservedTime,
		ReservationAccess: model.Access(s.ReservationAccess),

		QuickFailureLimit:  s.QuickFailureLimit,
		QuickFailureTime:   s.QuickFailureTime,
		QuickFailureDrains: s.QuickFailureDrains,
	}
}

// ChangeRecord records who changed a setting, and when.
type ChangeRecord struct {
	Number int64      `json:"number"`
	At     model.Time `json:"at"`
	By     string     `json:"by"`
	What   string     `json:"what"`
}

// Load counts the jobs and the resources in use, in a queue or on the whole server.
type Load struct {
	// Counts holds the numbers of queued, held, waiting, running, exiting and finished jobs, in that order.
	Counts model.Counts `json:"counts"`
	// RunningArrays is the number of arrays that have a member running.
	RunningArrays int `json:"begun,omitempty"`
	// OverSlotLimit is the number of their members that are held only by a slot limit.
	OverSlotLimit int           `json:"over_slot_limit,omitempty"`
	Assigned      resource.List `json:"resources_assigned,omitempty"`
	// Fenced resources are neither used nor free, until their node confirms that it is clean.
	Fenced resource.List `json:"resources_fenced,omitempty"`
}

// ServerStatus is the server as the API reports it.
type ServerStatus struct {
	Server
	Load
	NextJob int64  `json:"next_job_number"`
	Version string `json:"version"`
}

// ChangeResponse is the response to POST /v1/settings.
type ChangeResponse struct {
	Notices []string `json:"notices,omitempty"`
}

// Change applies one qmgr command.
func (c *Client) Change(change model.Change) (ChangeResponse, error) {
	return post[ChangeResponse](c, "settings", change)
}

// Changes lists the latest changes of settings, oldest first.
func (c *Client) Changes() ([]ChangeRecord, error) {
	return get[[]ChangeRecord](c, "changes")
}

// Status returns the server's settings and load.
func (c *Client) Status() (ServerStatus, error) { return get[ServerStatus](c, "server") }

// Resources lists the site's own resources.
func (c *Client) Resources() (resource.Catalog, error) { return get[resource.Catalog](c, "resources") }
