package model

import (
	"slices"
	"strings"

	"purser/core/model/resource"
)

// Hardware is what an agent has detected on its node. A Mem of zero means unknown.
type Hardware struct {
	Cores int64 `json:"cores"`
	Mem   int64 `json:"mem"`
	GPUs  int64 `json:"gpus"`
	Swap  int64 `json:"swap,omitempty"`
	// Domains holds the core slots of each NUMA node, if there are several.
	Domains []resource.Set `json:"domains,omitempty"`
}

// Equal reports whether all fields are equal.
func (h Hardware) Equal(other Hardware) bool {
	return h.Cores == other.Cores && h.Mem == other.Mem && h.GPUs == other.GPUs && h.Swap == other.Swap &&
		slices.EqualFunc(h.Domains, other.Domains, slices.Equal)
}

// PickSlots chooses n of the free core slots. It takes them from the fullest NUMA node that has enough, or else
// from as few NUMA nodes as it can.
func (h Hardware) PickSlots(free resource.Set, n int) (picked resource.Set) {
	domains := make([]resource.Set, len(h.Domains))
	for i, domain := range h.Domains {
		domains[i] = domain.Intersect(free)
	}
	slices.SortStableFunc(domains, func(a, b resource.Set) int { return a.Len() - b.Len() })
	for len(domains) > 0 && picked.Len() < n {
		left := n - picked.Len()
		if i := slices.IndexFunc(domains, func(slots resource.Set) bool { return slots.Len() >= left }); i >= 0 {
			domains = domains[:i+1]
		}
		picked = picked.Union(domains[len(domains)-1].Lowest(left))
		domains = domains[:len(domains)-1]
	}
	return picked.Union(free.Minus(picked).Lowest(n - picked.Len()))
}

// Node is a host that runs jobs.
type Node struct {
	Name       string   `json:"name"`
	Properties []string `json:"properties,omitempty"`
	// Queue, if set, is the only queue whose jobs run here.
	Queue string `json:"queue,omitempty"`
	// Sharing, if set, overrides the scheduler's node_access.
	Sharing Sharing `json:"sharing,omitempty"`
	// Available holds the resources that a manager has set, which override Hardware.
	Available resource.List `json:"resources_available,omitempty"`
	Hardware  Hardware      `json:"hardware"`
	// Boot identifies the node's current boot, and changes when the node loses track of its runs. It is empty until
	// an agent connects.
	Boot    string `json:"boot,omitempty"`
	Offline bool   `json:"offline,omitempty"`
	// SelfDrained is true if the node took itself offline, and so may also bring itself back.
	SelfDrained bool   `json:"self_drained,omitempty"`
	Note        string `json:"note,omitempty"`
	// HookDrain is set if a hook took the node offline, and so may also bring it back. Read it through DrainedByHook.
	HookDrain *HookDrain `json:"hook_drain,omitempty" since:"3,optional"`
	// HealthError is what the node last found wrong with itself.
	HealthError string `json:"ailment,omitempty"`
	// Reboot is set from the request until the node is back and healthy.
	Reboot *Reboot `json:"reboot,omitempty"`
	// Epoch is the last restore epoch in which the node reported its runs to the head.
	Epoch uint64 `json:"epoch,omitempty"`
}

// Reboot is a request to reboot a node.
type Reboot struct {
	By string `json:"by"`
	// From is the node's Boot at the time of the request.
	From string `json:"from"`
	// StayOffline is true if an operator has taken the node offline as well.
	StayOffline bool `json:"stay_offline,omitempty"`
}

// Sharing says which jobs may be on a node together.
type Sharing string

// The values are those of Maui's naccesspolicy.
const (
	Shared     Sharing = "shared"
	SingleUser Sharing = "singleuser"
	SingleJob  Sharing = "singlejob"
)

// Valid reports whether s is one of the three values.
func (s Sharing) Valid() bool { return s == Shared || s == SingleUser || s == SingleJob }

// Capacity returns all the resources that the node can allocate.
func (n *Node) Capacity() resource.Bundle {
	capacity := resource.Bundle{Cores: n.Hardware.Cores, Mem: n.Hardware.Mem, GPUs: n.Hardware.GPUs}
	capacity = capacity.With(resource.Swap, n.Hardware.Swap)
	for _, value := range n.Available {
		if value.Type.Numeric() {
			capacity = capacity.With(value.Name, value.Amount)
		}
	}
	return capacity
}

// Has reports whether a label is the node's name, one of its properties or a boolean resource that is true. A label
// such as a|b matches if either part does.
func (n *Node) Has(label string) bool {
	if strings.Contains(label, "|") {
		for name := range strings.SplitSeq(label, "|") {
			if n.Has(name) {
				return true
			}
		}
	}
	value := n.Available.Get(label)
	return SameHost(label, n.Name) || slices.Contains(n.Properties, label) ||
		value.Type == resource.Boolean && value.Amount == 1
}

// MissingRequirement returns the first of a chunk's labels and constraints that the node does not satisfy.
func (n *Node) MissingRequirement(chunk *resource.Chunk) (what string, lacks bool) {
	for _, label := range chunk.Labels {
		if !n.Has(label) {
			return label, true
		}
	}
	for _, constraint := range chunk.Constraints {
		if !constraint.SatisfiedBy(n.Available.Get(constraint.Name)) {
			return constraint.String(), true
		}
	}
	return "", false
}
