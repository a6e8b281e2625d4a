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

	BackfillDepth    int     `toml:"backfill_depth"`
	StrictOrdering   bool    `toml:"strict_ordering"`
	HelpStarvingJobs bool    `toml:"help_starving_jobs"`
	MaxStarve        Seconds `toml:"max_starve"`

	NodeOrder    NodeOrder     `toml:"node_order"`
	NodeAccess   model.Sharing `toml:"node_access"`
	Availability Availability  `toml:"availability"`

	PreemptOrder     []model.Preemption `toml:"preempt_order"`
	PreemptQueuePrio int64              `toml:"preempt_queue_prio"`
	PreemptOverSoft  bool               `toml:"preempt_over_soft_limit"`

	Weights   Weights           `toml:"weights"`
	FairShare FairShare         `toml:"fair_share"`
	Users     map[string]Member `toml:"users"`
	Groups    map[string]Branch `toml:"groups"`
	Accounts  map[string]Branch `toml:"accounts"`
	QoS       map[string]QoS    `toml:"qos"`
}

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
}

// FairShare is [scheduler.fair_share].
type FairShare struct {
	By       string  `toml:"by"`
	HalfLife Seconds `toml:"half_life"`
}

// Member is [scheduler.users.NAME].
type Member struct {
	Priority float64  `toml:"priority"`
	Shares   *float64 `toml:"shares"`
}

// Branch is [scheduler.groups.NAME] or [scheduler.accounts.NAME].
type Branch struct {
	Member
	Parent string `toml:"parent"`
	// Users, if it is set on an account, are the only ones who may charge it.
	Users []string `toml:"users"`
}

// QoS is [scheduler.qos.NAME]. Without users and groups, anyone may ask for it.
type QoS struct {
	Priority    float64  `toml:"priority"`
	Users       []string `toml:"users"`
	Groups      []string `toml:"groups"`
	Express     bool     `toml:"express"`
	Preemptible bool     `toml:"preemptible"`
}

// DefaultScheduler is first come, first served, with backfill.
func DefaultScheduler() Scheduler {
	return Scheduler{
		BackfillDepth: 1, MaxStarve: 86400, NodeOrder: BestFit, NodeAccess: model.Shared, PreemptQueuePrio: 150,
		Availability: Availability{Dedicated, Dedicated, Dedicated},
		// One step of a queue's priority outweighs the whole range of qsub -p.
		Weights:   Weights{Queue: 10000, Job: 1, User: 1, Group: 1, Account: 1, QoS: 1},
		FairShare: FairShare{By: "user", HalfLife: Seconds(model.DefaultHalfLife)},
	}
}

// Tree is the branches above users in the tree of shares.
func (s *Scheduler) Tree() map[string]Branch {
	switch s.FairShare.By {
	case "group":
		return s.Groups
	case "account":
		return s.Accounts
	}
	return nil
}

func (s *Scheduler) rules() []rule {
	const maxDepth, maxWeight = 1000, 1e12
	badMethod := func(method model.Preemption) bool {
		return method != model.BySuspending && method != model.ByRequeuing && method != model.ByDeleting
	}
	rules := []rule{
		{"scheduler.backfill_depth", s.BackfillDepth >= 0 && s.BackfillDepth <= maxDepth, "from 0 to 1000"},
		{"scheduler.node_order", slices.Contains([]NodeOrder{BestFit, FirstFit, Spread}, s.NodeOrder), `"best_fit", "first_fit" or "spread"`},
		{"scheduler.node_access", s.NodeAccess.Valid(), `"shared", "singleuser" or "singlejob"`},
		{"scheduler.preempt_order", !slices.ContainsFunc(s.PreemptOrder, badMethod), `a list from "suspend", "requeue" and "delete"`},
		{"scheduler.preempt_over_soft_limit", !s.PreemptOverSoft || len(s.PreemptOrder) > 0, "false unless preempt_order is set"},
		{"scheduler.fair_share.by", slices.Contains([]string{"user", "group", "account"}, s.FairShare.By), `"user", "group" or "account"`},
		{"scheduler.fair_share.half_life", s.FairShare.HalfLife > 0, "at least a second"},
		{"scheduler.weights.wait", s.Weights.Wait >= 0, "zero or more"},
		{"scheduler.weights.expansion", s.Weights.Expansion >= 0, "zero or more"},
	}
	bounded := func(key string, n float64) {
		rules = append(rules, rule{"scheduler." + key, math.Abs(n) <= maxWeight, "a number from -1e12 to 1e12"})
	}
	for name, basis := range s.Availability.Measured() {
		rules = append(rules, rule{"scheduler.availability." + name, basis == Utilized || basis == Combined, `"dedicated", "utilized" or "combined"`})
	}
	w := s.Weights
	for name, weight := range map[string]float64{"queue": w.Queue, "job": w.Job, "wait": w.Wait, "expansion": w.Expansion, "size": w.Size,
		"user": w.User, "group": w.Group, "account": w.Account, "qos": w.QoS, "fair_share": w.FairShare} {
		bounded("weights."+name, weight)
	}
	member := func(key string, m Member) {
		bounded(key+".priority", m.Priority)
		shares := model.Or(1, m.Shares)
		rules = append(rules, rule{"scheduler." + key + ".shares", shares >= 0 && shares <= maxWeight, "from 0 to 1e12"})
	}
	for name, user := range s.Users {
		member(keyOf("users", name), user)
	}
	for table, branches := range map[string]map[string]Branch{"groups": s.Groups, "accounts": s.Accounts} {
		for name, branch := range branches {
			key, inTree := keyOf(table, name), table == s.FairShare.By+"s"
			member(key, branch.Member)
			rules = append(rules, rule{"scheduler." + key + ".parent", rooted(branches, name), "another of the " + table + " here, and not lead in a circle"},
				rule{"scheduler." + key + ".parent", inTree, "left out unless fair_share.by names the " + table},
				rule{"scheduler." + key + ".shares", inTree, "left out unless fair_share.by names the " + table},
				rule{"scheduler." + key + ".users", table == "accounts", "left out: the system says who is in a group"})
		}
	}
	for name, qos := range s.QoS {
		key := keyOf("qos", name)
		bounded(key+".priority", qos.Priority)
		rules = append(rules, rule{"scheduler." + key + ".express", !qos.Express || !qos.Preemptible && len(s.PreemptOrder) > 0, "false unless preempt_order is set and preemptible is not"},
			rule{"scheduler." + key + ".preemptible", !qos.Preemptible || len(s.PreemptOrder) > 0, "false unless preempt_order is set"})
	}
	return rules
}

func rooted(branches map[string]Branch, name string) bool {
	for range branches {
		branch, known := branches[name]
		if name = branch.Parent; !known || name == "" {
			return known
		}
	}
	return false
}
