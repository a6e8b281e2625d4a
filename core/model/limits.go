package model

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"purser/core/resource"
)

// PartyKind is a way to sort jobs for a limit.
type PartyKind string

// The letters of OpenPBS, and two for accounts and QoS.
const (
	ByUser    PartyKind = "u"
	ByGroup   PartyKind = "g"
	ByAccount PartyKind = "a"
	ByProject PartyKind = "p"
	ByQoS     PartyKind = "q"
	Overall   PartyKind = "o"
)

// Party is one user, group, account or project, or everyone together.
type Party struct {
	Kind PartyKind `json:"kind"`
	// In a Limit, an empty Name means each party that has no limit of its own.
	Name string `json:"name,omitempty"`
}

// Compare orders by kind, then by name.
func (p Party) Compare(other Party) int {
	return cmp.Or(cmp.Compare(p.Kind, other.Kind), cmp.Compare(p.Name, other.Name))
}

func (p Party) String() string {
	switch p.Kind {
	case ByUser:
		return "user " + p.Name
	case ByGroup:
		return "group " + p.Name
	case ByAccount:
		return "account " + p.Name
	case ByProject:
		return "project " + p.Name
	case ByQoS:
		return "qos " + p.Name
	}
	return "everyone"
}

// Parties iterates over those that a job counts for.
func (s *Spec) Parties() iter.Seq[Party] {
	return func(yield func(Party) bool) {
		for _, party := range [...]Party{{Overall, ""}, {ByUser, s.Owner}, {ByGroup, s.Group}, {ByAccount, s.Account}, {ByProject, s.Project}, {ByQoS, s.QoS()}} {
			if (party.Name != "" || party.Kind == Overall) && !yield(party) {
				return
			}
		}
	}
}

// Census is the jobs that a limit counts.
type Census string

// Running jobs include those that are suspended or exiting. Live ones are all that have not finished.
const (
	RunningJobs Census = "running"
	PendingJobs Census = "pending"
	LiveJobs    Census = "live"
)

// Limit bounds the jobs of a party, or one resource of them.
type Limit struct {
	// Attribute is the name under which it was set.
	Attribute string `json:"attribute"`
	Census    Census `json:"census"`
	Soft      bool   `json:"soft,omitempty"`
	Party     Party  `json:"party"`
	// Most has no name if the limit is on the number of jobs.
	Most resource.Value `json:"most"`
}

// Name is the attribute with its resource.
func (l Limit) Name() string { return Field{Name: l.Attribute, Resource: l.Most.Name}.FullName() }

// Format words an amount of what the limit counts.
func (l Limit) Format(amount int64) string {
	if l.Most.Name == "" {
		return Plural(amount, "job")
	}
	return l.Most.Name + "=" + l.Most.Type.Format(amount)
}

// Plural counts a noun that takes an s.
func Plural[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// LimitsOn iterates over the limits that apply to a job, with Party.Name filled in.
func (p *Policy) LimitsOn(spec *Spec) iter.Seq[Limit] {
	return func(yield func(Limit) bool) {
		for _, limit := range p.Limits {
			for party := range spec.Parties() {
				if party == limit.Party || party.Kind == limit.Party.Kind && limit.Party.Name == "" && !p.hasOwn(party, limit) {
					if limit.Party = party; !yield(limit) {
						return
					}
				}
			}
		}
	}
}

func (p *Policy) hasOwn(party Party, generic Limit) bool {
	return slices.ContainsFunc(p.Limits, func(l Limit) bool {
		return l.Party == party && l.Census == generic.Census && l.Soft == generic.Soft && l.Most.Name == generic.Most.Name
	})
}

// MaxRunning is the hard limit on all running jobs together, if there is one.
func (p *Policy) MaxRunning() (most int64, limited bool) {
	for limit := range p.LimitsOn(&Spec{}) {
		if limit.Census == RunningJobs && !limit.Soft && limit.Most.Name == "" && (!limited || limit.Most.Amount < most) {
			most, limited = limit.Most.Amount, true
		}
	}
	return most, limited
}

// Tally is a number of jobs, and their resources together.
type Tally struct {
	Jobs    int64
	Amounts resource.Bundle
}

// Plus adds other a number of times, which may be negative.
func (t Tally) Plus(other Tally, times int64) Tally {
	return Tally{t.Jobs + other.Jobs*times, t.Amounts.Plus(other.Amounts, times)}
}

// Equal compares all of it.
func (t Tally) Equal(other Tally) bool { return t.Jobs == other.Jobs && t.Amounts.Equal(other.Amounts) }

// Of is the part of a tally that the limit counts.
func (l Limit) Of(t Tally) int64 {
	if l.Most.Name == "" {
		return t.Jobs
	}
	return t.Amounts.Get(l.Most.Name)
}

// Exceeded tells whether more would take used past the limit. A job that wants none of a resource is never stopped by it.
func (l Limit) Exceeded(used, more Tally) bool {
	return l.Of(more) > 0 && l.Of(more) > l.Most.Amount-l.Of(used)
}

// limitAttribute is a name under which limits are set. With a party it takes a
// plain number, as in TORQUE; without, entries such as [u:bob=2], as in OpenPBS.
type limitAttribute struct {
	name   string
	census Census
	party  PartyKind
}

func limitRows[T any](policy func(*T) *Policy) []attribute[T] {
	var rows []attribute[T]
	for _, a := range []limitAttribute{
		{"max_queuable", LiveJobs, Overall}, {"max_user_queuable", LiveJobs, ByUser}, {"max_running", RunningJobs, Overall},
		{"max_user_run", RunningJobs, ByUser}, {"max_user_run_soft", RunningJobs, ByUser},
		{"max_user_res", RunningJobs, ByUser}, {"max_user_res_soft", RunningJobs, ByUser},
		{"max_group_run", RunningJobs, ByGroup}, {"max_group_run_soft", RunningJobs, ByGroup},
		{"max_group_res", RunningJobs, ByGroup}, {"max_group_res_soft", RunningJobs, ByGroup},
		{"max_run", RunningJobs, ""}, {"max_run_soft", RunningJobs, ""}, {"max_run_res", RunningJobs, ""}, {"max_run_res_soft", RunningJobs, ""},
		{"max_queued", LiveJobs, ""}, {"max_queued_res", LiveJobs, ""},
		{"queued_jobs_threshold", PendingJobs, ""}, {"queued_jobs_threshold_res", PendingJobs, ""},
	} {
		rows = append(rows, attribute[T]{
			torque: a.name, hasResources: a.onResources(),
			show: func(object *T) []Field { return a.show(policy(object).Limits) },
			edit: func(object *T, edit Edit, catalog resource.Catalog) error {
				limits, err := a.edit(policy(object).Limits, edit, catalog)
				if err == nil {
					policy(object).Limits = limits
				}
				return err
			},
		})
	}
	return rows
}

func (a limitAttribute) onResources() bool { return strings.Contains(a.name, "_res") }

func (a limitAttribute) show(limits []Limit) (fields []Field) {
	for _, limit := range limits {
		if limit.Attribute != a.name {
			continue
		}
		text := limit.Most.Text
		if a.party == "" {
			text = fmt.Sprintf("[%s:%s=%s]", limit.Party.Kind, cmp.Or(limit.Party.Name, wildcard(limit.Party.Kind)), text)
		}
		if len(fields) == 0 || fields[len(fields)-1].Resource != limit.Most.Name {
			fields = append(fields, Field{Resource: limit.Most.Name, Setting: true})
		}
		fields[len(fields)-1].Items = append(fields[len(fields)-1].Items, text)
	}
	return fields
}

func wildcard(kind PartyKind) string {
	if kind == Overall {
		return "PBS_ALL"
	}
	return "PBS_GENERIC"
}

func (a limitAttribute) edit(old []Limit, edit Edit, catalog resource.Catalog) ([]Limit, error) {
	counted, err := a.counted(edit, catalog)
	if err != nil {
		return nil, err
	}
	limits := slices.Clone(old)
	remove := func(party *Party) {
		limits = slices.DeleteFunc(limits, func(l Limit) bool {
			return l.Attribute == a.name && (edit.Resource == "" || l.Most.Name == counted.Name) && (party == nil || l.Party == *party)
		})
	}
	entries := []limitEntry{{Party{Kind: a.party}, edit.Value}}
	switch {
	case edit.Op == Unset:
		entries = nil
	case a.party != "" && edit.Op != Assign:
		return nil, Errorf(BadValue, "takes =, not %s", edit.Op)
	case a.party == "":
		if entries, err = parseLimitEntries(edit.Value); err != nil {
			return nil, err
		}
	}
	if edit.Op == Assign || edit.Op == Unset {
		remove(nil)
	}
	for _, entry := range entries {
		before := len(limits)
		if remove(&entry.party); edit.Op == Remove && len(limits) == before {
			return nil, Errorf(BadValue, "%s is not in the list", edit.Value)
		} else if edit.Op == Remove {
			continue
		}
		most, err := counted.Type.Parse(cmp.Or(counted.Name, "jobs"), entry.value)
		if most.Name = counted.Name; err != nil {
			return nil, err
		}
		limit := Limit{a.name, a.census, strings.HasSuffix(a.name, "_soft"), entry.party, most}
		at, _ := slices.BinarySearchFunc(limits, limit, func(a, b Limit) int { return cmp.Or(cmp.Compare(a.Name(), b.Name()), a.Party.Compare(b.Party)) })
		limits = slices.Insert(limits, at, limit)
	}
	return limits, nil
}

// counted has no name for a limit on jobs.
func (a limitAttribute) counted(edit Edit, catalog resource.Catalog) (resource.Definition, error) {
	if edit.Resource == "" && a.onResources() && edit.Op != Unset {
		return resource.Definition{}, Errorf(BadSyntax, "needs a resource name after a dot")
	} else if edit.Resource == "" {
		return resource.Definition{Type: resource.Long}, nil
	}
	d, err := catalog.Lookup(amountName(edit.Resource))
	if err == nil && !d.Counted() {
		err = Errorf(BadValue, "%s is not counted; a limit takes ncpus, mem, ngpus, nodect or a resource with the flag n or q", d.Name)
	}
	return d, err
}

type limitEntry struct {
	party Party
	value string
}

func parseLimitEntries(text string) (entries []limitEntry, err error) {
	if err := CheckText(text); err != nil {
		return nil, err
	}
	for item := range strings.SplitSeq(text, ",") {
		inner, opened := strings.CutPrefix(strings.TrimSpace(item), "[")
		inner, closed := strings.CutSuffix(inner, "]")
		letter, rest, _ := strings.Cut(inner, ":")
		name, value, _ := strings.Cut(rest, "=")
		party := Party{PartyKind(strings.TrimSpace(letter)), strings.Trim(name, ` "'`)}
		generic := party.Name == wildcard(party.Kind)
		if !opened || !closed || !slices.Contains([]PartyKind{ByUser, ByGroup, ByAccount, ByProject, ByQoS, Overall}, party.Kind) || party.Name == "" ||
			!generic && (party.Kind == Overall || party.Name == wildcard(Overall)) {
			return nil, Errorf(BadValue, "%q is not like [u:bob=2], [g:PBS_GENERIC=8] or [o:PBS_ALL=20]; the letters are u, g, a, p, q and o", item)
		}
		if generic {
			party.Name = ""
		}
		entries = append(entries, limitEntry{party, strings.TrimSpace(value)})
	}
	return entries, nil
}
