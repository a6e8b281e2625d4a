package config

import (
	"maps"
	"math"
	"slices"

	"purser/core/model"
	"purser/core/resource"
)

// Scheduler is [scheduler].
type Scheduler struct {
	NodesAreTasks bool `toml:"nodes_are_tasks"`

	BackfillDepth    int           `toml:"backfill_depth"`
	BackfillScope    BackfillScope `toml:"backfill_scope"`
	StrictOrdering   bool          `toml:"strict_ordering"`
	HelpStarvingJobs bool          `toml:"help_starving_jobs"`
	MaxStarve        Seconds       `toml:"max_starve"`

	NodeOrder    NodeOrder     `toml:"node_order"`
	NodeAccess   model.Sharing `toml:"node_access"`
	Availability Availability  `toml:"availability"`

	NodeSets      []string  `toml:"node_sets,omitempty"`
	NodeSetPolicy SetPolicy `toml:"node_set_policy"`
	// IgnoredResources are recorded on jobs, and keep none waiting.
	IgnoredResources []string `toml:"ignored_resources,omitempty"`

	PreemptOrder     []model.Preemption `toml:"preempt_order,omitempty"`
	PreemptQueuePrio int64              `toml:"preempt_queue_prio"`
	PreemptOverSoft  bool               `toml:"preempt_over_soft_limit"`
	PreemptMarked    bool               `toml:"preempt_marked_only"`

	Weights     Weights               `toml:"weights"`
	FairShare   FairShare             `toml:"fair_share"`
	Users       map[string]Member     `toml:"users,omitempty"`
	Groups      map[string]Member     `toml:"groups,omitempty"`
	Accounts    map[string]Member     `toml:"accounts,omitempty"`
	Departments map[string]Department `toml:"departments,omitempty"`
	Queues      map[string]Queue      `toml:"queues,omitempty"`
	QoS         map[string]QoS        `toml:"qos,omitempty"`
}

// BackfillScope is what backfill_depth counts the kept places of.
type BackfillScope string

// The values of backfill_scope.
const (
	EachQueue    BackfillScope = "queue"
	WholeCluster BackfillScope = "cluster"
)

// SetPolicy is when a job may lie in more than one set of nodes.
type SetPolicy string

// PreferSet spans sets if none has room now, WaitForSet only if none ever could, and RequireSet never.
const (
	PreferSet  SetPolicy = "prefer"
	WaitForSet SetPolicy = "wait"
	RequireSet SetPolicy = "require"
)

// NodeOrder is how nodes are chosen among those that have room.
type NodeOrder string

// The values of node_order.
const (
	BestFit  NodeOrder = "best_fit"
	FirstFit NodeOrder = "first_fit"
	Spread   NodeOrder = "spread"
)

// Availability is [scheduler.availability].
type Availability struct {
	Cores Basis `toml:"ncpus"`
	Mem   Basis `toml:"mem"`
	Swap  Basis `toml:"swap"`
}

// Basis is what decides how much of a resource is free on a node. The books always have a say.
type Basis string

// Dedicated goes by the books alone. The others also go by what the node
// reports, and differ over a node that reports nothing: Utilized passes it over.
const (
	Dedicated Basis = "dedicated"
	Utilized  Basis = "utilized"
	Combined  Basis = "combined"
)

// Measured lists the resources for which reports count.
func (a Availability) Measured() map[string]Basis {
	bases := map[string]Basis{resource.Cores: a.Cores, resource.Mem: a.Mem, resource.Swap: a.Swap}
	maps.DeleteFunc(bases, func(_ string, basis Basis) bool { return basis == Dedicated })
	return bases
}

// Weights is [scheduler.weights]: the points for one unit of each factor.
type Weights struct {
	Queue     float64 `toml:"queue"`
	Job       float64 `toml:"job"`
	Wait      float64 `toml:"wait"`
	Expansion float64 `toml:"expansion"`
	Size      float64 `toml:"size"`
	User      float64 `toml:"user"`
	Group     float64 `toml:"group"`
	Account   float64 `toml:"account"`
	QoS       float64 `toml:"qos"`
	FairShare float64 `toml:"fair_share"`

	Nodes    float64 `toml:"nodes"`
	Mem      float64 `toml:"mem"`
	Walltime float64 `toml:"walltime"`

	UserTarget    float64 `toml:"user_target"`
	GroupTarget   float64 `toml:"group_target"`
	AccountTarget float64 `toml:"account_target"`
	QoSTarget     float64 `toml:"qos_target"`
	QueueTarget   float64 `toml:"queue_target"`
}

// FollowTime tells whether a priority changes as the job waits.
func (w *Weights) FollowTime() bool { return w.Wait != 0 || w.Expansion != 0 || w.FairShare != 0 }

// FollowTargets tells whether any target counts.
func (w *Weights) FollowTargets() bool {
	return w.UserTarget != 0 || w.GroupTarget != 0 || w.AccountTarget != 0 || w.QoSTarget != 0 || w.QueueTarget != 0
}

// FairShare is [scheduler.fair_share].
type FairShare struct {
	By       string  `toml:"by"`
	HalfLife Seconds `toml:"half_life"`
}

// DefaultScheduler lets users take turns, with backfill.
func DefaultScheduler() Scheduler {
	return Scheduler{
		BackfillDepth: 1, BackfillScope: EachQueue, MaxStarve: 86400,
		NodeOrder: BestFit, NodeAccess: model.Shared, NodeSetPolicy: WaitForSet, PreemptQueuePrio: 150,
		Availability: Availability{Dedicated, Dedicated, Dedicated},
		// Ten hours of waiting outweigh any difference in use, and a week one step of a queue's priority.
		Weights:   Weights{Queue: 10000, FairShare: 600, Wait: 1, User: 1, Group: 1, Account: 1, QoS: 1},
		FairShare: FairShare{By: "user", HalfLife: Seconds(model.DefaultHalfLife)},
	}
}

const maxDepth, maxWeight = 1000, 1e12

func (s *Scheduler) rules() []rule {
	badMethod := func(method model.Preemption) bool {
		return method != model.BySuspending && method != model.ByRequeuing && method != model.ByDeleting
	}
	essential := func(name string) bool { return !resource.Ignorable(name) }
	rules := []rule{
		{"scheduler.backfill_depth", s.BackfillDepth >= 0 && s.BackfillDepth <= maxDepth, "from 0 to 1000"},
		{"scheduler.backfill_scope", s.BackfillScope == EachQueue || s.BackfillScope == WholeCluster,
			`"queue" or "cluster"`},
		{"scheduler.node_order", slices.Contains([]NodeOrder{BestFit, FirstFit, Spread}, s.NodeOrder), `"best_fit", "first_fit" or "spread"`},
		{"scheduler.node_access", s.NodeAccess.Valid(), `"shared", "singleuser" or "singlejob"`},
		{"scheduler.node_sets", !slices.ContainsFunc(s.NodeSets, func(name string) bool { return !resource.ValidLabel(name) }), "a list of node properties"},
		{"scheduler.node_set_policy", slices.Contains([]SetPolicy{PreferSet, WaitForSet, RequireSet}, s.NodeSetPolicy), `"prefer", "wait" or "require"`},
		{"scheduler.ignored_resources", !slices.ContainsFunc(s.IgnoredResources, essential),
			"a list of the site's own resources, or of arch, opsys, partition, software, other and qos"},
		{"scheduler.preempt_marked_only", !s.PreemptMarked || len(s.PreemptOrder) > 0 && !s.PreemptOverSoft, "false unless preempt_order is set and preempt_over_soft_limit is not"},
		{"scheduler.preempt_order", !slices.ContainsFunc(s.PreemptOrder, badMethod), `a list from "suspend", "requeue" and "delete"`},
		{"scheduler.preempt_over_soft_limit", !s.PreemptOverSoft || len(s.PreemptOrder) > 0, "false unless preempt_order is set"},
		{"scheduler.fair_share.by", slices.Contains([]string{"user", "group", "account"}, s.FairShare.By), `"user", "group" or "account"`},
		{"scheduler.fair_share.half_life", s.FairShare.HalfLife > 0, "at least a second"},
		{"scheduler.weights.wait", s.Weights.Wait >= 0, "zero or more"},
		{"scheduler.weights.expansion", s.Weights.Expansion >= 0, "zero or more"},
	}
	for name, basis := range s.Availability.Measured() {
		rules = append(rules, rule{"scheduler.availability." + name, basis == Utilized || basis == Combined, `"dedicated", "utilized" or "combined"`})
	}
	w := s.Weights
	for name, weight := range map[string]float64{"queue": w.Queue, "job": w.Job, "wait": w.Wait, "expansion": w.Expansion, "size": w.Size,
		"user": w.User, "group": w.Group, "account": w.Account, "qos": w.QoS, "fair_share": w.FairShare, "nodes": w.Nodes, "mem": w.Mem, "walltime": w.Walltime,
		"user_target": w.UserTarget, "group_target": w.GroupTarget, "account_target": w.AccountTarget, "qos_target": w.QoSTarget, "queue_target": w.QueueTarget} {
		rules = append(rules, bounded("weights."+name, weight))
	}
	return append(rules, s.credentialRules()...)
}

func bounded(key string, n float64) rule {
	return rule{"scheduler." + key, math.Abs(n) <= maxWeight, "a number from -1e12 to 1e12"}
}
