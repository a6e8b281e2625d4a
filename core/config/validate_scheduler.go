package config

import (
	"math"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
)

const (
	maxDepth  = model.MaxBackfillDepth
	maxWeight = 1e12
)

func (s *Scheduler) rules() []rule {
	badLabel := func(name string) bool { return !resource.ValidLabel(name) }
	essential := func(name string) bool { return !resource.Ignorable(name) }
	scopeValid := s.BackfillScope == EachQueue || s.BackfillScope == WholeCluster
	orderValid := slices.Contains([]NodeOrder{BestFit, FirstFit, Spread}, s.NodeOrder)
	setPolicyValid := slices.Contains([]SetPolicy{PreferSet, WaitForSet, RequireSet}, s.NodeSetPolicy)
	byValid := slices.Contains([]string{"user", "group", "account"}, s.FairShare.By)
	rules := []rule{
		{"scheduler.backfill_depth", s.BackfillDepth >= 0 && s.BackfillDepth <= maxDepth, "from 0 to 1000"},
		{"scheduler.backfill_scope", scopeValid, `"queue" or "cluster"`},
		{"scheduler.node_order", orderValid, `"best_fit", "first_fit" or "spread"`},
		{"scheduler.node_access", s.NodeAccess.Valid(), `"shared", "singleuser" or "singlejob"`},
		{"scheduler.node_sets", !slices.ContainsFunc(s.NodeSets, badLabel), "a list of node properties"},
		{"scheduler.node_set_policy", setPolicyValid, `"prefer", "wait" or "require"`},
		{"scheduler.ignored_resources", !slices.ContainsFunc(s.IgnoredResources, essential),
			"a list of the site's own resources, or of arch, opsys, partition, software, other and qos"},
		{"scheduler.fair_share.by", byValid, `"user", "group" or "account"`},
		{"scheduler.fair_share.half_life", s.FairShare.HalfLife > 0, "at least a second"},
	}
	for name, basis := range s.Availability.Measured() {
		valid := basis == Utilized || basis == Combined
		rules = append(rules, rule{"scheduler.availability." + name, valid, `"dedicated", "utilized" or "combined"`})
	}
	return slices.Concat(rules, s.preemptionRules(), s.Weights.rules(), s.credentialRules(), s.billingRules(),
		s.Calendar.rules(), s.Caps.rules())
}

func (s *Scheduler) preemptionRules() []rule {
	badMethod := func(method model.Preemption) bool {
		return method != model.BySuspending && method != model.ByRequeuing && method != model.ByDeleting
	}
	preempts := len(s.PreemptOrder) > 0
	return []rule{
		{"scheduler.preempt_marked_only", !s.PreemptMarked || preempts && !s.PreemptOverSoft,
			"false, unless preempt_order is set and preempt_over_soft_limit is false"},
		{"scheduler.preempt_order", !slices.ContainsFunc(s.PreemptOrder, badMethod),
			`a list from "suspend", "requeue" and "delete"`},
		{"scheduler.preempt_over_soft_limit", !s.PreemptOverSoft || preempts, "false unless preempt_order is set"},
	}
}

func (w *Weights) rules() []rule {
	rules := []rule{
		{"scheduler.weights.wait", w.Wait >= 0, "zero or more"},
		{"scheduler.weights.expansion", w.Expansion >= 0, "zero or more"},
	}
	weights := map[string]float64{
		"queue": w.Queue, "job": w.Job, "wait": w.Wait, "expansion": w.Expansion, "size": w.Size,
		"user": w.User, "group": w.Group, "account": w.Account, "qos": w.QoS, "fair_share": w.FairShare,
		"nodes": w.Nodes, "mem": w.Mem, "walltime": w.Walltime,
		"user_target": w.UserTarget, "group_target": w.GroupTarget, "account_target": w.AccountTarget,
		"qos_target": w.QoSTarget, "queue_target": w.QueueTarget,
	}
	for name, weight := range weights {
		rules = append(rules, weightRule("weights."+name, weight))
	}
	return rules
}

// weightRule checks a weight or a priority, whose key is relative to [scheduler].
func weightRule(key string, n float64) rule {
	return rule{"scheduler." + key, math.Abs(n) <= maxWeight, "a number from -1e12 to 1e12"}
}

// credentialRules checks the tables of users, groups, accounts, departments, queues and QoS.
func (s *Scheduler) credentialRules() []rule {
	c := credentialChecker{scheduler: s, branches: s.Branches()}
	slices.Sort(c.branches)
	c.checkMembers("users", s.Users)
	c.checkMembers("groups", s.Groups)
	c.checkMembers("accounts", s.Accounts)
	byUser := s.FairShare.By == "user"
	for name, department := range s.Departments {
		key := keyOf("departments", name)
		c.checkTreePlace(key, "users", department, byUser)
		c.add(key+".shares", byUser, "left out unless fair_share.by names the users")
	}
	for name, queue := range s.Queues {
		key := keyOf("queues", name)
		c.checkDefaultQoS(key, queue.QoS)
		c.checkPreemptFlags(key, queue.PreemptFlags)
	}
	for name, qos := range s.QoS {
		key := keyOf("qos", name)
		c.rules = append(c.rules, weightRule(key+".priority", qos.Priority))
		c.checkPreemptFlags(key, qos.PreemptFlags)
	}
	return c.rules
}

// credentialChecker collects the results of credentialRules. The keys that it takes are relative to [scheduler].
type credentialChecker struct {
	scheduler *Scheduler
	// branches is the sorted names of the branches of the fair share tree.
	branches []string
	rules    []rule
}

func (c *credentialChecker) add(key string, holds bool, wanted string) {
	c.rules = append(c.rules, rule{"scheduler." + key, holds, wanted})
}

func (c *credentialChecker) checkMembers(table string, members map[string]Member) {
	inTree := table == c.scheduler.FairShare.By+"s"
	for name, member := range members {
		key := keyOf(table, name)
		c.rules = append(c.rules, weightRule(key+".priority", member.Priority))
		if table == "accounts" && !inTree {
			c.checkAccountParent(key, name)
		} else {
			c.checkTreePlace(key, table, member.Department, inTree)
		}
		c.checkDefaultQoS(key, member.QoS)
		c.add(key+".shares", inTree || table == "users", "left out unless fair_share.by names the "+table)
		c.add(key+".shares", name != Others, "left out: everyone who is not listed has one share")
		c.add(key+".users", table == "accounts" && name != Others, "left out, except on an account")
		c.add(key+".leaders", table == "accounts" && name != Others, "left out, except on an account")
		c.add(key+".account", table == "users", "left out, except on a user")
	}
}

func (c *credentialChecker) checkTreePlace(key, table string, place Department, inTree bool) {
	shares := model.WithDefault(1, place.Shares)
	c.add(key+".shares", shares >= 0 && shares <= maxWeight, "from 0 to 1e12")
	c.add(key+".parent", inTree, "left out unless fair_share.by names the "+table)
	parents := strings.Replace(table, "users", "departments", 1)
	rooted := c.scheduler.reachesRoot(place.Parent, c.branches)
	c.add(key+".parent", rooted, "another of the "+parents+" in this file, and must not form a cycle")
}

// checkAccountParent checks the parent of an account that is not in the fair share tree. Such a parent is for budgets.
func (c *credentialChecker) checkAccountParent(key, name string) {
	c.add(key+".parent", name != Others, "left out unless fair_share.by names the accounts")
	chain := c.scheduler.AccountsUpwards(name)
	rooted := len(chain) > 0 && chain[len(chain)-1].Parent == ""
	c.add(key+".parent", rooted, "another of the accounts in this file, and must not form a cycle")
}

func (c *credentialChecker) checkDefaultQoS(key, name string) {
	_, exists := c.scheduler.QoS[name]
	c.add(key+".qos", exists, "the name of a table in [scheduler.qos]")
}

func (c *credentialChecker) checkPreemptFlags(key string, flags PreemptFlags) {
	preempts := len(c.scheduler.PreemptOrder) > 0
	mayBeExpress := preempts && (!flags.Preemptible || c.scheduler.PreemptMarked)
	c.add(key+".express", !flags.Express || mayBeExpress, "false, unless preempt_order is set and preemptible is false")
	c.add(key+".preemptible", !flags.Preemptible || preempts, "false unless preempt_order is set")
}

// reachesRoot tells whether a chain of parents reaches the root, with no unknown name and no cycle. known is sorted.
func (s *Scheduler) reachesRoot(parent string, known []string) bool {
	for range len(known) + 1 {
		if _, found := slices.BinarySearch(known, parent); !found {
			return parent == ""
		}
		parent = s.Branch(parent).Parent
	}
	return false
}
