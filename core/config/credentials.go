package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"purser/core/model"
)

// Others names the table whose priority, target, qos and parent count for each who has none of their own.
const Others = "*"

// Department is [scheduler.departments.NAME], and any other place in the tree of shares.
type Department struct {
	Shares *float64 `toml:"shares,omitempty"`
	Parent string   `toml:"parent,omitempty"`
}

// Member is [scheduler.users.NAME], [scheduler.groups.NAME] or [scheduler.accounts.NAME].
type Member struct {
	Priority float64 `toml:"priority,omitzero"`
	Department
	Target Target `toml:"target,omitempty"`
	// QoS is given to jobs that ask for none.
	QoS string `toml:"qos,omitempty"`
	// Users, if it is set on an account, are the only ones who may charge it.
	Users []string `toml:"users,omitempty"`
}

// Marks are the part that jobs play in preemption.
type Marks struct {
	Express     bool `toml:"express,omitempty"`
	Preemptible bool `toml:"preemptible,omitempty"`
}

// Queue is [scheduler.queues.NAME].
type Queue struct {
	Target Target `toml:"target,omitempty"`
	QoS    string `toml:"qos,omitempty"`
	Marks
}

// QoS is [scheduler.qos.NAME].
type QoS struct {
	Priority float64  `toml:"priority,omitzero"`
	Target   Target   `toml:"target,omitempty"`
	Users    []string `toml:"users,omitempty"`
	Groups   []string `toml:"groups,omitempty"`
	Accounts []string `toml:"accounts,omitempty"`
	Queues   []string `toml:"queues,omitempty"`
	Marks
}

// Admits tells whether a job may ask for it. One list is enough, and without any it is open to all.
func (q *QoS) Admits(who model.Person, spec *model.Spec) bool {
	return len(q.Users)+len(q.Groups)+len(q.Accounts)+len(q.Queues) == 0 || model.Listed(q.Users, who.User, who.Host) || model.Lets(q.Groups, who.In) ||
		slices.Contains(q.Accounts, spec.Account) || slices.Contains(q.Queues, spec.Queue)
}

// Circumstances words those of a job on which Admits depends.
func (q *QoS) Circumstances(spec *model.Spec) (words string) {
	if len(q.Queues) > 0 {
		words += " in queue " + spec.Queue
	}
	if len(q.Accounts) > 0 {
		words += " with the account " + strconv.Quote(spec.Account)
	}
	return words
}

// Target is a percentage of all use, written as 25, or as "25+" for a floor and "25-" for a ceiling.
type Target struct {
	Percent        float64
	Floor, Ceiling bool
}

// UnmarshalText takes those three forms.
func (t *Target) UnmarshalText(text []byte) (err error) {
	number, floor := strings.CutSuffix(string(text), "+")
	number, ceiling := strings.CutSuffix(number, "-")
	*t = Target{Floor: floor, Ceiling: ceiling}
	if t.Percent, err = strconv.ParseFloat(number, 64); err != nil || !(t.Percent >= 0 && t.Percent <= 100) || floor && ceiling {
		return fmt.Errorf("%q is not a percentage such as 25, 25+ or 25-", text)
	}
	return nil
}

// MarshalText gives what UnmarshalText reads.
func (t Target) MarshalText() ([]byte, error) {
	text := strconv.AppendFloat(nil, t.Percent, 'f', -1, 64)
	if t.Floor {
		text = append(text, '+')
	} else if t.Ceiling {
		text = append(text, '-')
	}
	return text, nil
}

// Shortfall is the percentage points by which use is below the target. A floor only raises, and a ceiling only lowers.
func (t Target) Shortfall(used float64) float64 {
	if short := t.Percent - used; t.Percent > 0 && (short > 0 && !t.Ceiling || short < 0 && !t.Floor) {
		return short
	}
	return 0
}

// MemberOf fills in what a user, a group or an account takes from Others.
func MemberOf(members map[string]Member, name string) Member {
	own, others := members[name], members[Others]
	own.Priority, own.Target, own.QoS = cmp.Or(own.Priority, others.Priority), cmp.Or(own.Target, others.Target), cmp.Or(own.QoS, others.QoS)
	return own
}

// DefaultQoS is the first that a job's user, group, account or queue has, or else that of Others.
func (s *Scheduler) DefaultQoS(spec *model.Spec) string {
	return cmp.Or(s.Users[spec.Owner].QoS, s.Groups[spec.Group].QoS, s.Accounts[spec.Account].QoS, s.Queues[spec.Queue].QoS,
		s.Users[Others].QoS, s.Groups[Others].QoS, s.Accounts[Others].QoS)
}

// MarksOf joins those of a job's QoS and its queue.
func (s *Scheduler) MarksOf(spec *model.Spec) Marks {
	qos, queue := s.QoS[spec.QoS()], s.Queues[spec.Queue]
	return Marks{qos.Express || queue.Express, qos.Preemptible || queue.Preemptible}
}

// AnyPreemptible tells whether a QoS or a queue is.
func (s *Scheduler) AnyPreemptible() (found bool) {
	for _, qos := range s.QoS {
		found = found || qos.Preemptible
	}
	for _, queue := range s.Queues {
		found = found || queue.Preemptible
	}
	return found
}

// branches is nil where departments take their place.
func (s *Scheduler) branches() map[string]Member {
	switch s.FairShare.By {
	case "group":
		return s.Groups
	case "account":
		return s.Accounts
	}
	return nil
}

// BranchOf is what a user hangs under in the tree of shares, or empty for its root.
func (s *Scheduler) BranchOf(c model.Consumer) string {
	switch own, listed := s.Users[c.User]; {
	case s.FairShare.By == "group":
		return c.Group
	case s.FairShare.By == "account":
		return cmp.Or(c.Account, s.Accounts[Others].Parent)
	case listed && own.Department != Department{}:
		return own.Parent
	}
	return s.Users[Others].Parent
}

// Branch is the place of a group, an account or a department in the tree of shares.
func (s *Scheduler) Branch(name string) Department {
	if s.FairShare.By == "user" {
		return s.Departments[name]
	} else if own, listed := s.branches()[name]; listed {
		return own.Department
	}
	return Department{Parent: s.branches()[Others].Parent}
}

// Branches names those that have a table.
func (s *Scheduler) Branches() []string {
	if s.FairShare.By == "user" {
		return slices.Collect(maps.Keys(s.Departments))
	}
	return slices.DeleteFunc(slices.Collect(maps.Keys(s.branches())), func(name string) bool { return name == Others })
}

func (s *Scheduler) credentialRules() (rules []rule) {
	add := func(key string, holds bool, wanted string) {
		rules = append(rules, rule{"scheduler." + key, holds, wanted})
	}
	known := s.Branches()
	slices.Sort(known)
	place := func(key, table string, d Department, inTree bool) {
		shares := model.Or(1, d.Shares)
		add(key+".shares", shares >= 0 && shares <= maxWeight, "from 0 to 1e12")
		add(key+".parent", inTree, "left out unless fair_share.by names the "+table)
		add(key+".parent", s.rooted(d.Parent, known), "another of the "+strings.Replace(table, "users", "departments", 1)+" here, and not lead in a circle")
	}
	defaultQoS := func(key, name string) {
		_, exists := s.QoS[name]
		add(key+".qos", exists, "the name of a table in [scheduler.qos]")
	}
	marks := func(key string, m Marks) {
		add(key+".express", !m.Express || (!m.Preemptible || s.PreemptMarked) && len(s.PreemptOrder) > 0, "false unless preempt_order is set and preemptible is not")
		add(key+".preemptible", !m.Preemptible || len(s.PreemptOrder) > 0, "false unless preempt_order is set")
	}
	for table, members := range map[string]map[string]Member{"users": s.Users, "groups": s.Groups, "accounts": s.Accounts} {
		for name, member := range members {
			key, inTree := keyOf(table, name), table == s.FairShare.By+"s"
			rules = append(rules, bounded(key+".priority", member.Priority))
			place(key, table, member.Department, inTree)
			defaultQoS(key, member.QoS)
			add(key+".shares", inTree || table == "users", "left out unless fair_share.by names the "+table)
			add(key+".shares", name != Others, "left out: each who is not listed has one share")
			add(key+".users", table == "accounts" && name != Others, "left out, except on an account")
		}
	}
	for name, department := range s.Departments {
		key := keyOf("departments", name)
		place(key, "users", department, s.FairShare.By == "user")
		add(key+".shares", s.FairShare.By == "user", "left out unless fair_share.by names the users")
	}
	for name, queue := range s.Queues {
		defaultQoS(keyOf("queues", name), queue.QoS)
		marks(keyOf("queues", name), queue.Marks)
	}
	for name, qos := range s.QoS {
		rules = append(rules, bounded(keyOf("qos", name)+".priority", qos.Priority))
		marks(keyOf("qos", name), qos.Marks)
	}
	return rules
}

// rooted tells whether a chain of known parents ends.
func (s *Scheduler) rooted(parent string, known []string) bool {
	for range len(known) + 1 {
		if _, found := slices.BinarySearch(known, parent); !found {
			return parent == ""
		}
		parent = s.Branch(parent).Parent
	}
	return false
}
