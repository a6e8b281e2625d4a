package model

// MaxCoreSeconds bounds the imported usage of a FairShareKey, so that its milliseconds fit in an int64.
const MaxCoreSeconds = 1e15

// FairShareKey is the key under which fair share adds up usage.
type FairShareKey struct {
	User    string `json:"user"`
	Group   string `json:"group"`
	Account string `json:"account,omitempty"`
	Queue   string `json:"queue,omitempty"`
	QoS     string `json:"qos,omitempty"`
	// Imported marks usage from purser import. It is kept apart, so that the next import can replace it.
	Imported bool `json:"imported,omitempty"`
}

// FairShareKey returns the key under which the job's usage is added up.
func (s *Spec) FairShareKey() FairShareKey {
	return FairShareKey{User: s.Owner, Group: s.Group, Account: s.Account, Queue: s.Queue, QoS: s.QoS()}
}

// FairShare is the fair share tree, with each branch's shares and usage.
type FairShare struct {
	// By is user, group or account.
	By       string  `json:"by"`
	HalfLife int64   `json:"half_life"`
	Weight   float64 `json:"weight"`
	// CoreHours is the total usage, after decay.
	CoreHours float64       `json:"core_hours"`
	Branches  []ShareBranch `json:"branches"`
	// Targets lists the usage targets, for those kinds that have a weight in the priority.
	Targets []ShareTarget `json:"targets,omitempty"`
}

// ShareTarget compares the use of a user, group, account, qos or queue with its target, as percentages of all use.
type ShareTarget struct {
	Kind   string  `json:"kind"`
	Name   string  `json:"name"`
	Used   float64 `json:"used"`
	Target float64 `json:"target,omitempty"`
}

// ShareBranch is a group, an account or a user in the fair share tree. Parents come before their children.
type ShareBranch struct {
	// Path is the names from the top down. A user is always last.
	Path      []string `json:"path"`
	User      bool     `json:"user,omitempty"`
	Shares    float64  `json:"shares"`
	CoreHours float64  `json:"core_hours"`
	// Target is the fraction of the whole cluster to which its shares entitle it, from 0 to 1.
	Target float64 `json:"target"`
	// Factor is the fair_share factor of a user's jobs.
	Factor float64 `json:"factor,omitempty"`
}
