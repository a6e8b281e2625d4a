package model

import (
	"cmp"
	"strconv"
	"strings"
)

// Standing is where a waiting job stands with the scheduler.
type Standing struct {
	Priority Priority `json:"priority"`
	Estimate Estimate `json:"estimate"`
	Place    Place    `json:"place"`
	// Turn is the place that counts in the line. It is behind Place if the owner's other jobs have come first.
	Turn Place `json:"turn,omitzero"`
	// OwnOrder is qsub -p, where that only orders the owner's jobs.
	OwnOrder int `json:"own_order,omitempty"`
}

// Compare puts first the job that the scheduler considers first.
func (s *Standing) Compare(other *Standing) int {
	return cmp.Or(s.Priority.Compare(&other.Priority), s.Turn.Compare(other.Turn),
		cmp.Compare(other.OwnOrder, s.OwnOrder), s.Place.Compare(other.Place))
}

// Priority is the sum of its factors' points, and what beats any number of those.
type Priority struct {
	Total    float64  `json:"total"`
	Factors  []Factor `json:"factors,omitempty"`
	Starving bool     `json:"starving,omitempty"`
	// Level says who may preempt whom: only a higher one a lower.
	Level int64 `json:"level,omitempty"`
	// OverSoft jobs would pass a soft limit by starting.
	OverSoft bool `json:"over_soft_limit,omitempty"`
}

// Compare puts the more urgent first. Among starving jobs only the wait counts.
func (p *Priority) Compare(other *Priority) int {
	order := cmp.Or(TrueFirst(other.OverSoft, p.OverSoft), cmp.Compare(other.Level, p.Level), TrueFirst(p.Starving, other.Starving))
	if order == 0 && !p.Starving {
		return cmp.Compare(other.Total, p.Total)
	}
	return order
}

// TrueFirst compares two conditions.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// Factor is one term of a priority. Name is its key in [scheduler.weights].
type Factor struct {
	Name   string  `json:"name"`
	Value  float64 `json:"value"`
	Weight float64 `json:"weight"`
}

// Points is what the factor adds.
func (f Factor) Points() float64 { return f.Value * f.Weight }

// Estimate is when and where a job should start if every job runs for its whole walltime.
type Estimate struct {
	// Start is zero if it is unknown, and Unknown then says why.
	Start   Time   `json:"start,omitempty"`
	Unknown string `json:"unknown,omitempty"`
	Plots   []Plot `json:"nodes,omitempty"`
	// Reserved means that no job behind this one may delay it.
	Reserved bool `json:"reserved,omitempty"`
}

// Explanation is all that keeps a job from starting, and what would change that.
type Explanation struct {
	// Obstacles is empty for a job that does not wait.
	Obstacles  []Reason    `json:"obstacles"`
	Rejections []Rejection `json:"rejections,omitempty"`
	InTheWay   []Occupant  `json:"in_the_way,omitempty"`
	Standing
	// Ahead is how many waiting jobs come first.
	Ahead       int          `json:"ahead"`
	Suggestions []Suggestion `json:"suggestions,omitempty"`
}

// Rejection is the nodes that refuse a chunk of a job for one cause.
type Rejection struct {
	Nodes []string `json:"nodes"`
	// Cause is a resource's name, or state, feature, queue, sharing or reservation.
	Cause string `json:"cause"`
	// Wanted and Available are set if it is a resource.
	Wanted    string `json:"wanted,omitempty"`
	Available string `json:"available,omitempty"`
	Text      string `json:"text"`
}

// Occupant is a job or a reservation that has, or is promised, something that a job needs.
type Occupant struct {
	// Name is such as "job 12" or "reservation R3".
	Name  string   `json:"name"`
	Nodes []string `json:"nodes,omitempty"`
	// From is zero if it has begun, and Until if its end is unknown.
	From  Time   `json:"from,omitempty"`
	Until Time   `json:"until,omitempty"`
	Text  string `json:"text"`
}

// Suggestion is a change with which the scheduler would start a job now.
type Suggestion struct {
	Text string `json:"text"`
	// Resources replace those of the same name, and Drop names those to leave out.
	Resources []ResourceText `json:"resources,omitempty"`
	Drop      []string       `json:"drop,omitempty"`
	Queue     string         `json:"queue,omitempty"`
	Release   Holds          `json:"release,omitempty"`
}

// ResourceText is one item of -l.
type ResourceText struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Opening is what a new job could have of a node at once.
type Opening struct {
	Node  string `json:"node"`
	Cores int64  `json:"cores"`
	Mem   int64  `json:"mem"`
	// Seconds is for how long, or zero if there is no limit.
	Seconds int64 `json:"seconds,omitempty"`
}

// MaxCoreSeconds bounds a consumer's imported use, whose milliseconds must fit an integer.
const MaxCoreSeconds = 1e15

// Consumer is those whose use of the cluster is added up together.
type Consumer struct {
	User    string `json:"user"`
	Group   string `json:"group"`
	Account string `json:"account,omitempty"`
	Queue   string `json:"queue,omitempty"`
	QoS     string `json:"qos,omitempty"`
	// Imported use is kept apart, so that the next import can replace it.
	Imported bool `json:"imported,omitempty"`
}

// Consumer is whom a job is charged to.
func (s *Spec) Consumer() Consumer {
	return Consumer{User: s.Owner, Group: s.Group, Account: s.Account, Queue: s.Queue, QoS: s.QoS()}
}

// FairShare is the tree of shares.
type FairShare struct {
	// By is user, group or account.
	By       string  `json:"by"`
	HalfLife int64   `json:"half_life"`
	Weight   float64 `json:"weight"`
	// CoreHours is everyone's use, after decay.
	CoreHours float64       `json:"core_hours"`
	Branches  []ShareBranch `json:"branches"`
	// Targets has only the kinds whose targets have a weight.
	Targets []ShareTarget `json:"targets,omitempty"`
}

// ShareTarget compares the use of a user, group, account, qos or queue with its target, as percentages of all use.
type ShareTarget struct {
	Kind   string  `json:"kind"`
	Name   string  `json:"name"`
	Used   float64 `json:"used"`
	Target float64 `json:"target,omitempty"`
}

// ShareBranch is a group, an account or a user. Parents come before their children.
type ShareBranch struct {
	// Path is the names from the top down. A user is always last.
	Path      []string `json:"path"`
	User      bool     `json:"user,omitempty"`
	Shares    float64  `json:"shares"`
	CoreHours float64  `json:"core_hours"`
	// Target is the part of the whole cluster that its shares come to, from 0 to 1.
	Target float64 `json:"target"`
	// Factor is the fair_share factor of a user's jobs.
	Factor float64 `json:"factor,omitempty"`
}

// NameRanges folds sorted names that differ only in a final number, as in node[01-03,07].
func NameRanges(names []string) string {
	var parts []string
	for len(names) > 0 {
		stem, alike := strings.TrimRight(names[0], "0123456789"), 1
		for alike < len(names) && stem != names[0] && strings.TrimRight(names[alike], "0123456789") == stem {
			alike++
		}
		if alike == 1 {
			parts = append(parts, names[0])
		} else {
			parts = append(parts, stem+"["+numberRanges(names[:alike], len(stem))+"]")
		}
		names = names[alike:]
	}
	return strings.Join(parts, ",")
}

func numberRanges(names []string, stem int) string {
	number := func(i int) int {
		n, _ := strconv.Atoi(names[i][stem:])
		return n
	}
	var runs []string
	for first := 0; first < len(names); {
		last := first
		for last+1 < len(names) && number(last+1) == number(last)+1 {
			last++
		}
		run := names[first][stem:]
		if last > first {
			run += "-" + names[last][stem:]
		}
		runs, first = append(runs, run), last+1
	}
	return strings.Join(runs, ",")
}
