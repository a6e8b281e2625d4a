package model

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"purser/core/model/resource"
)

// EntityKind is the attribute by which a limit groups jobs, such as their user.
type EntityKind string

// The kinds have OpenPBS's letters. Accounts and QoS are Purser's additions.
const (
	ByUser    EntityKind = "u"
	ByGroup   EntityKind = "g"
	ByAccount EntityKind = "a"
	ByProject EntityKind = "p"
	ByQoS     EntityKind = "q"
	Overall   EntityKind = "o"
)

// Entity is what a limit applies to: one user, group, account, project or QoS, or all jobs together.
type Entity struct {
	Kind EntityKind `json:"kind"`
	// Name is empty in a generic limit, which applies to each entity of its kind that has no limit of its own.
	Name string `json:"name,omitempty"`
}

// Compare orders by kind, then by name.
func (e Entity) Compare(other Entity) int {
	return cmp.Or(cmp.Compare(e.Kind, other.Kind), cmp.Compare(e.Name, other.Name))
}

func (e Entity) String() string {
	switch e.Kind {
	case ByUser:
		return "user " + e.Name
	case ByGroup:
		return "group " + e.Name
	case ByAccount:
		return "account " + e.Name
	case ByProject:
		return "project " + e.Name
	case ByQoS:
		return "qos " + e.Name
	}
	return "everyone"
}

// Entities iterates over the entities whose limits a job counts against.
func (s *Spec) Entities() iter.Seq[Entity] {
	return func(yield func(Entity) bool) {
		entities := [...]Entity{
			{Overall, ""},
			{ByUser, s.Owner},
			{ByGroup, s.Group},
			{ByAccount, s.Account},
			{ByProject, s.Project},
			{ByQoS, s.QoS()},
		}
		for _, entity := range entities {
			if (entity.Name != "" || entity.Kind == Overall) && !yield(entity) {
				return
			}
		}
	}
}

// CountedJobs says which jobs a limit counts.
type CountedJobs string

// Running jobs include those that are suspended or exiting. Live ones are all that have not finished.
const (
	RunningJobs CountedJobs = "running"
	PendingJobs CountedJobs = "pending"
	LiveJobs    CountedJobs = "live"
)

// Limit bounds the number of an entity's jobs, or their total of one resource.
type Limit struct {
	// Attribute is the qmgr attribute with which the limit was set.
	Attribute string      `json:"attribute"`
	AppliesTo CountedJobs `json:"census"`
	Soft      bool        `json:"soft,omitempty"`
	Entity    Entity      `json:"party"`
	// Max is the maximum. It has no name if the limit is on the number of jobs.
	Max resource.Value `json:"most"`
}

// Name returns the attribute with its resource, such as max_run_res.ncpus.
func (l Limit) Name() string { return strings.TrimSuffix(l.Attribute+"."+l.Max.Name, ".") }

// Format formats an amount of what the limit counts, such as "3 jobs" or "ncpus=8".
func (l Limit) Format(amount int64) string {
	if l.Max.Name == "" {
		return Plural(amount, "job")
	}
	return l.Max.Name + "=" + l.Max.Type.Format(amount)
}

// LimitsOn iterates over the limits that apply to a job. A generic limit has its Entity replaced by the job's.
func (p *Policy) LimitsOn(spec *Spec) iter.Seq[Limit] {
	return func(yield func(Limit) bool) {
		for _, limit := range p.Limits {
			for entity := range spec.Entities() {
				if entity == limit.Entity ||
					entity.Kind == limit.Entity.Kind && limit.Entity.Name == "" && !p.hasOwn(entity, limit) {
					limit.Entity = entity
					if !yield(limit) {
						return
					}
				}
			}
		}
	}
}

// hasOwn reports whether an entity has a limit of its own that overrides a generic one.
func (p *Policy) hasOwn(entity Entity, generic Limit) bool {
	return slices.ContainsFunc(p.Limits, func(l Limit) bool {
		return l.Entity == entity && l.AppliesTo == generic.AppliesTo && l.Soft == generic.Soft &&
			l.Max.Name == generic.Max.Name
	})
}

// MaxRunning returns the hard limit on the number of all running jobs, if there is one.
func (p *Policy) MaxRunning() (most int64, limited bool) {
	for limit := range p.LimitsOn(&Spec{}) {
		if limit.AppliesTo == RunningJobs && !limit.Soft && limit.Max.Name == "" &&
			(!limited || limit.Max.Amount < most) {
			most = limit.Max.Amount
			limited = true
		}
	}
	return most, limited
}

// JobTotals is a number of jobs, and the sum of their resources.
type JobTotals struct {
	Jobs    int64
	Amounts resource.Bundle
}

// Plus returns t with other added a number of times, which may be negative.
func (t JobTotals) Plus(other JobTotals, times int64) JobTotals {
	return JobTotals{t.Jobs + other.Jobs*times, t.Amounts.Plus(other.Amounts, times)}
}

// Equal reports whether the counts and all the amounts are equal.
func (t JobTotals) Equal(other JobTotals) bool {
	return t.Jobs == other.Jobs && t.Amounts.Equal(other.Amounts)
}

// AmountIn returns the figure in t that the limit bounds.
func (l Limit) AmountIn(t JobTotals) int64 {
	if l.Max.Name == "" {
		return t.Jobs
	}
	return t.Amounts.Get(l.Max.Name)
}

// Exceeded reports whether adding more to used would pass the limit. A job that asks for none of a resource never
// exceeds a limit on it.
func (l Limit) Exceeded(used, more JobTotals) bool {
	return l.AmountIn(more) > 0 && l.AmountIn(more) > l.Max.Amount-l.AmountIn(used)
}
