package api

import (
	"purser/core/model"
	"purser/core/model/resource"
)

// Policy holds the settings that both the server and each queue have. A setting that is left out is unset.
type Policy struct {
	Defaults  resource.List `json:"resources_default,omitempty"`
	Min       resource.List `json:"resources_min,omitempty"`
	Max       resource.List `json:"resources_max,omitempty"`
	Available resource.List `json:"resources_available,omitempty"`
	Chunk     resource.List `json:"default_chunk,omitempty"`

	// NodeGroupKeys are resources. A job is kept to nodes that share a value of one of them.
	NodeGroupKeys []string `json:"node_group_key,omitempty"`

	Limits []Limit `json:"limits,omitempty"`
	// SchedulerLimits has the entries of max_idle, max_run_ps and max_run_pe, and of their soft forms.
	SchedulerLimits []Limit `json:"scheduler_limits,omitempty"`
	Access
	KeepCompleted *int64 `json:"keep_completed,omitempty"`
	KillDelay     *int64 `json:"kill_delay,omitempty"`
	Comment       string `json:"comment,omitempty"`
}

// Model converts the policy to what the cluster keeps.
func (p *Policy) Model() *model.Policy {
	return &model.Policy{
		Defaults:      p.Defaults,
		Min:           p.Min,
		Max:           p.Max,
		Available:     p.Available,
		Chunk:         p.Chunk,
		NodeGroupKeys: p.NodeGroupKeys,
		Limits:        ModelLimits(p.Limits),
		Access:        model.Access(p.Access),
		KeepCompleted: p.KeepCompleted,
		KillDelay:     p.KillDelay,
		Comment:       p.Comment,

		SchedulerLimits: ModelLimits(p.SchedulerLimits),
	}
}

// MaxRunning returns the hard limit on all running jobs together, if there is one.
func (p *Policy) MaxRunning() (most int64, limited bool) { return p.Model().MaxRunning() }

// NewPolicy converts the model's policy.
func NewPolicy(p *model.Policy) Policy {
	return Policy{
		Defaults:      p.Defaults,
		Min:           p.Min,
		Max:           p.Max,
		Available:     p.Available,
		Chunk:         p.Chunk,
		NodeGroupKeys: p.NodeGroupKeys,
		Limits:        NewLimits(p.Limits),
		Access:        Access(p.Access),
		KeepCompleted: p.KeepCompleted,
		KillDelay:     p.KillDelay,
		Comment:       p.Comment,

		SchedulerLimits: NewLimits(p.SchedulerLimits),
	}
}

// Access holds the access control lists of the server, of a queue or of the making of reservations. A list applies
// only if it is enabled.
type Access struct {
	UserACL  *bool    `json:"acl_user_enable,omitempty"`
	Users    []string `json:"acl_users,omitempty"`
	GroupACL *bool    `json:"acl_group_enable,omitempty"`
	Groups   []string `json:"acl_groups,omitempty"`
	HostACL  *bool    `json:"acl_host_enable,omitempty"`
	Hosts    []string `json:"acl_hosts,omitempty"`
	// Either admits a caller whom either the user list or the group list admits. By default both must.
	Either *bool `json:"acl_logic_or,omitempty"`
}

// Limit bounds the number of jobs of a user, a group or the like, or their total of one resource.
type Limit struct {
	// Attribute is the qmgr attribute with which the limit was set.
	Attribute string `json:"attribute"`
	// AppliesTo says which jobs are counted. "live" means all that have not finished.
	AppliesTo model.CountedJobs `json:"census"`
	Soft      bool              `json:"soft,omitempty"`
	// Entity says whose jobs are counted.
	Entity Entity `json:"party"`
	// Max is the maximum. It has no name if the limit is on the number of jobs.
	Max resource.Value `json:"most"`
}

// Entity is what a limit applies to: a user (u), group (g), account (a), project (p) or QoS (q), or all jobs
// together (o).
type Entity struct {
	Kind model.EntityKind `json:"kind"`
	// Name is left out of a generic limit, which applies to each entity of its kind that has no limit of its own.
	Name string `json:"name,omitempty"`
}

// NewLimits converts the model's limits.
func NewLimits(limits []model.Limit) []Limit {
	return convertAll(limits, func(l model.Limit) Limit {
		entity := Entity(l.Entity)
		return Limit{Attribute: l.Attribute, AppliesTo: l.AppliesTo, Soft: l.Soft, Entity: entity, Max: l.Max}
	})
}

// ModelLimits converts limits to those that the cluster keeps.
func ModelLimits(limits []Limit) []model.Limit {
	return convertAll(limits, func(l Limit) model.Limit {
		entity := model.Entity(l.Entity)
		return model.Limit{Attribute: l.Attribute, AppliesTo: l.AppliesTo, Soft: l.Soft, Entity: entity, Max: l.Max}
	})
}
