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

// Others is the name of the table that gives the priority, target, qos and parent of every user, group or account
// that has none of its own.
const Others = "*"

// Department is a place in the fair share tree: a [scheduler.departments.NAME] table, or that part of a Member.
type Department struct {
	Shares *float64 `toml:"shares,omitempty"`
	Parent string   `toml:"parent,omitempty"`
}

// Member is a [scheduler.users.NAME], [scheduler.groups.NAME] or [scheduler.accounts.NAME] table.
type Member struct {
	Priority float64 `toml:"priority,omitzero"`
	Department
	Target Target `toml:"target,omitempty"`
	// QoS is given to jobs that ask for none.
	QoS string `toml:"qos,omitempty"`
	// Users, if it is set on an account, are the only ones who may charge it.
	Users []string `toml:"users,omitempty"`
	// Leaders of an account may see its statement, and share its budget among the accounts below it.
	Leaders []string `toml:"leaders,omitempty"`
	// Account, if it is set on a user, is given to jobs that name none.
	Account string `toml:"account,omitempty"`
}

// PreemptFlags say whether jobs may preempt others (Express), and whether they may be preempted.
type PreemptFlags struct {
	Express     bool `toml:"express,omitempty"`
	Preemptible bool `toml:"preemptible,omitempty"`
}

// Queue is a [scheduler.queues.NAME] table.
type Queue struct {
	Target Target `toml:"target,omitempty"`
	QoS    string `toml:"qos,omitempty"`
	PreemptFlags
	PriceFactor *float64 `toml:"price_factor,omitempty"`
}

// QoS is a [scheduler.qos.NAME] table: a quality of service, and who may ask for it.
type QoS struct {
	Priority float64  `toml:"priority,omitzero"`
	Target   Target   `toml:"target,omitempty"`
	Users    []string `toml:"users,omitempty"`
	Groups   []string `toml:"groups,omitempty"`
	Accounts []string `toml:"accounts,omitempty"`
	Queues   []string `toml:"queues,omitempty"`
	PreemptFlags
	PriceFactor *float64 `toml:"price_factor,omitempty"`
}

// Allows tells whether a job may ask for this QoS. A match in one list is enough, and a QoS with no lists is open
// to all.
func (q *QoS) Allows(who model.Identity, spec *model.Spec) bool {
	if len(q.Users)+len(q.Groups)+len(q.Accounts)+len(q.Queues) == 0 {
		return true
	}
	return who.IsAllowedBy(q.Users) ||
		who.IsAllowedByGroups(q.Groups) ||
		slices.Contains(q.Accounts, spec.Account) ||
		slices.Contains(q.Queues, spec.Queue)
}

// DescribeScope describes the job's queue and account for a refusal, as far as Admits depends on them.
func (q *QoS) DescribeScope(spec *model.Spec) (words string) {
	if len(q.Queues) > 0 {
		words += " in queue " + spec.Queue
	}
	if len(q.Accounts) > 0 {
		words += " with the account " + strconv.Quote(spec.Account)
	}
	return words
}

// Target is a fair share target, as a percentage of all usage. It is written as 25, or as "25+" for a floor and
// "25-" for a ceiling.
type Target struct {
	Percent        float64
	Floor, Ceiling bool
}

// UnmarshalText reads 25, 25+ or 25-.
func (t *Target) UnmarshalText(text []byte) (err error) {
	number, floor := strings.CutSuffix(string(text), "+")
	number, ceiling := strings.CutSuffix(number, "-")
	*t = Target{Floor: floor, Ceiling: ceiling}
	t.Percent, err = strconv.ParseFloat(number, 64)
	inRange := t.Percent >= 0 && t.Percent <= 100 // This is false for NaN too.
	if err != nil || !inRange || floor && ceiling {
		return fmt.Errorf("%q is not a percentage such as 25, 25+ or 25-", text)
	}
	return nil
}

// MarshalText writes the form that UnmarshalText reads.
func (t Target) MarshalText() ([]byte, error) {
	text := strconv.AppendFloat(nil, t.Percent, 'f', -1, 64)
	if t.Floor {
		text = append(text, '+')
	} else if t.Ceiling {
		text = append(text, '-')
	}
	return text, nil
}

// Shortfall returns the percentage points by which usage is below the target. It is never negative for a floor, or
// positive for a ceiling.
func (t Target) Shortfall(used float64) float64 {
	short := t.Percent - used
	if t.Percent > 0 && (short > 0 && !t.Ceiling || short < 0 && !t.Floor) {
		return short
	}
	return 0
}

// MemberOf returns the table of a user, a group or an account, with its unset values taken from Others.
func MemberOf(members map[string]Member, name string) Member {
	own := members[name]
	others := members[Others]
	own.Priority = cmp.Or(own.Priority, others.Priority)
	own.Target = cmp.Or(own.Target, others.Target)
	own.QoS = cmp.Or(own.QoS, others.QoS)
	return own
}

// DefaultQoS returns the QoS of a job that asks for none: the first that its user, group, account or queue has, or
// else that of Others.
func (s *Scheduler) DefaultQoS(spec *model.Spec) string {
	return cmp.Or(
		s.Users[spec.Owner].QoS,
		s.Groups[spec.Group].QoS,
		s.Accounts[spec.Account].QoS,
		s.Queues[spec.Queue].QoS,
		s.Users[Others].QoS,
		s.Groups[Others].QoS,
		s.Accounts[Others].QoS,
	)
}

// PreemptFlagsOf returns the flags that either a job's QoS or its queue has.
func (s *Scheduler) PreemptFlagsOf(spec *model.Spec) PreemptFlags {
	qos := s.QoS[spec.QoS()]
	queue := s.Queues[spec.Queue]
	return PreemptFlags{qos.Express || queue.Express, qos.Preemptible || queue.Preemptible}
}

// AnyPreemptible tells whether any QoS or queue is marked as preemptible.
func (s *Scheduler) AnyPreemptible() (found bool) {
	for _, qos := range s.QoS {
		found = found || qos.Preemptible
	}
	for _, queue := range s.Queues {
		found = found || queue.Preemptible
	}
	return found
}

// branches returns the groups or accounts that are the branches of the fair share tree. It is nil if fair share is
// by user, where departments are the branches.
func (s *Scheduler) branches() map[string]Member {
	switch s.FairShare.By {
	case "group":
		return s.Groups
	case "account":
		return s.Accounts
	}
	return nil
}

// BranchOf returns the parent of a user in the fair share tree, or an empty string for the root.
func (s *Scheduler) BranchOf(c model.FairShareKey) string {
	own, listed := s.Users[c.User]
	switch {
	case s.FairShare.By == "group":
		return c.Group
	case s.FairShare.By == "account":
		return cmp.Or(c.Account, s.Accounts[Others].Parent)
	case listed && own.Department != Department{}:
		return own.Parent
	}
	return s.Users[Others].Parent
}

// Branch returns the shares and parent of a group, an account or a department in the fair share tree.
func (s *Scheduler) Branch(name string) Department {
	if s.FairShare.By == "user" {
		return s.Departments[name]
	}
	if own, listed := s.branches()[name]; listed {
		return own.Department
	}
	return Department{Parent: s.branches()[Others].Parent}
}

// Branches lists the branches of the fair share tree that have a table, in no fixed order.
func (s *Scheduler) Branches() []string {
	if s.FairShare.By == "user" {
		return slices.Collect(maps.Keys(s.Departments))
	}
	return slices.DeleteFunc(slices.Collect(maps.Keys(s.branches())), func(name string) bool { return name == Others })
}
