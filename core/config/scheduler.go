package config

import (
	"maps"

	"purser/core/model"
	"purser/core/model/resource"
)

// Scheduler is the [scheduler] table: the site's scheduling policy.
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

	Calendar  Calendar  `toml:"calendar,omitempty"`
	Weights   Weights   `toml:"weights"`
	Caps      Caps      `toml:"caps,omitempty"`
	FairShare FairShare `toml:"fair_share"`
	// Price has the hourly rate of each resource, in credits.
	Price       map[string]float64    `toml:"price,omitempty"`
	Budgets     Budgets               `toml:"budgets"`
	Users       map[string]Member     `toml:"users,omitempty"`
	Groups      map[string]Member     `toml:"groups,omitempty"`
	Accounts    map[string]Member     `toml:"accounts,omitempty"`
	Departments map[string]Department `toml:"departments,omitempty"`
	Queues      map[string]Queue      `toml:"queues,omitempty"`
	QoS         map[string]QoS        `toml:"qos,omitempty"`
}

// BackfillScope says whether backfill_depth counts the reservations of each queue, or of the whole cluster.
type BackfillScope string

// The values of backfill_scope.
const (
	EachQueue    BackfillScope = "queue"
	WholeCluster BackfillScope = "cluster"
)

// SetPolicy says when a job may span more than one node set.
type SetPolicy string

// PreferSet lets a job span sets if none has room now, WaitForSet only if none could ever hold it, and RequireSet
// never.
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

// Availability is the [scheduler.availability] table.
type Availability struct {
	Cores Basis `toml:"ncpus"`
	Mem   Basis `toml:"mem"`
	Swap  Basis `toml:"swap"`
}

// Basis says what decides how much of a resource is free on a node. The ledger always counts.
type Basis string

// Dedicated uses only the ledger. Utilized and Combined also use what the node reports. They differ over a node
// that reports nothing, which Utilized skips.
const (
	Dedicated Basis = "dedicated"
	Utilized  Basis = "utilized"
	Combined  Basis = "combined"
)

// Measured returns the resources for which the nodes' reports count, each with its basis.
func (a Availability) Measured() map[string]Basis {
	bases := map[string]Basis{resource.Cores: a.Cores, resource.Mem: a.Mem, resource.Swap: a.Swap}
	maps.DeleteFunc(bases, func(_ string, basis Basis) bool { return basis == Dedicated })
	return bases
}

// Weights is the [scheduler.weights] table: the points of priority for one unit of each factor.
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

// DependOnTime tells whether a job's priority changes as it waits.
func (w *Weights) DependOnTime() bool { return w.Wait != 0 || w.Expansion != 0 || w.FairShare != 0 }

// DependOnTargets tells whether any fair share target counts towards priority.
func (w *Weights) DependOnTargets() bool {
	return w.UserTarget != 0 || w.GroupTarget != 0 || w.AccountTarget != 0 || w.QoSTarget != 0 || w.QueueTarget != 0
}

// FairShare is the [scheduler.fair_share] table.
type FairShare struct {
	By       string  `toml:"by"`
	HalfLife Seconds `toml:"half_life"`
}

// DefaultScheduler returns the policy of a site that sets none: fair share by user, with backfill.
func DefaultScheduler() Scheduler {
	return Scheduler{
		BackfillDepth:    1,
		BackfillScope:    EachQueue,
		MaxStarve:        86400,
		NodeOrder:        BestFit,
		NodeAccess:       model.Shared,
		NodeSetPolicy:    WaitForSet,
		PreemptQueuePrio: 150,
		Availability:     Availability{Dedicated, Dedicated, Dedicated},
		Budgets:          Budgets{AtZero: model.WaitAtZero},
		// Ten hours of waiting outweigh any difference in use, and a week one step of a queue's priority.
		Weights:   Weights{Queue: 10000, FairShare: 600, Wait: 1, User: 1, Group: 1, Account: 1, QoS: 1},
		FairShare: FairShare{By: "user", HalfLife: Seconds(model.DefaultHalfLife)},
	}
}
