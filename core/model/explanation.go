package model

// CannotRunWarning begins the warning about a job that has been accepted although it can never start.
const CannotRunWarning = "this job can never start: "

// Reason says why a job has not started.
type Reason struct {
	Kind ReasonKind `json:"kind"`
	Text string     `json:"text"`
}

// ReasonKind classifies a Reason.
type ReasonKind string

// The kinds of reasons. NeverFits means that the cluster or the job must change, and NodesDown that some nodes must
// come back. Reserved means that resources are free, but reserved for something else.
const (
	OnHold       ReasonKind = "held"
	OnDependency ReasonKind = "dependency"
	OnTime       ReasonKind = "time"
	Paused       ReasonKind = "paused"
	AtLimit      ReasonKind = "limit"
	NoBudget     ReasonKind = "budget"
	NoResources  ReasonKind = "resources"
	Reserved     ReasonKind = "reserved"
	NodesDown    ReasonKind = "nodes"
	Routing      ReasonKind = "routing"
	Refused      ReasonKind = "refused"
	ByHook       ReasonKind = "hook"
	NeverFits    ReasonKind = "never"
	AboutToStart ReasonKind = "next"
)

// Explanation says what keeps a job from starting, and what would change that.
type Explanation struct {
	// Obstacles is empty for a job that does not wait.
	Obstacles  []Reason    `json:"obstacles"`
	Rejections []Rejection `json:"rejections,omitempty"`
	Blockers   []Blocker   `json:"in_the_way,omitempty"`
	QueueRank
	// Ahead is how many waiting jobs come first.
	Ahead       int          `json:"ahead"`
	Suggestions []Suggestion `json:"suggestions,omitempty"`
	// Quote is nil for a job that does not wait, or whose request is not complete.
	Quote *Quote `json:"quote,omitempty"`
}

// Rejection lists the nodes that cannot take a chunk of a job for the same cause.
type Rejection struct {
	Nodes []string `json:"nodes"`
	// Cause is a resource's name, or state, feature, queue, sharing or reservation.
	Cause string `json:"cause"`
	// Wanted and Available are set if the cause is a resource.
	Wanted    string `json:"wanted,omitempty"`
	Available string `json:"available,omitempty"`
	Text      string `json:"text"`
}

// Blocker is a job or a reservation that holds, or has reserved, resources that a waiting job needs.
type Blocker struct {
	// Name is such as "job 12" or "reservation R3".
	Name  string   `json:"name"`
	Nodes []string `json:"nodes,omitempty"`
	// From is when it begins, and is left out if it has begun. Until is when it ends, and is left out if that is
	// unknown.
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

// ResourceText is one resource as qsub -l takes it, such as the name "mem" with the value "4gb".
type ResourceText struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Availability is what a new job could get on one node without waiting.
type Availability struct {
	Node  string `json:"node"`
	Cores int64  `json:"cores"`
	Mem   int64  `json:"mem"`
	// Seconds is for how long it is available. It is left out if there is no limit.
	Seconds int64 `json:"seconds,omitempty"`
}
