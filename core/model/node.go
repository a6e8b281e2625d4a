package model

import (
	"slices"
	"strings"

	"purser/core/resource"
)

// Hardware is what an agent reports. Zero memory means unknown.
type Hardware struct {
	Cores int64 `json:"cores"`
	Mem   int64 `json:"mem"`
	GPUs  int64 `json:"gpus"`
	Swap  int64 `json:"swap,omitempty"`
	// Domains is the core slots of each NUMA node, if there are several.
	Domains []resource.Set `json:"domains,omitempty"`
}

// Equal compares all of it.
func (h Hardware) Equal(other Hardware) bool {
	return h.Cores == other.Cores && h.Mem == other.Mem && h.GPUs == other.GPUs && h.Swap == other.Swap && slices.EqualFunc(h.Domains, other.Domains, slices.Equal)
}

// PickSlots keeps n slots within the fullest NUMA node that has room, or else within as few as it can.
func (h Hardware) PickSlots(free resource.Set, n int) (picked resource.Set) {
	rooms := make([]resource.Set, len(h.Domains))
	for i, domain := range h.Domains {
		rooms[i] = domain.Intersect(free)
	}
	slices.SortStableFunc(rooms, func(a, b resource.Set) int { return a.Len() - b.Len() })
	for len(rooms) > 0 && picked.Len() < n {
		left := n - picked.Len()
		if i := slices.IndexFunc(rooms, func(room resource.Set) bool { return room.Len() >= left }); i >= 0 {
			rooms = rooms[:i+1]
		}
		picked, rooms = picked.Union(rooms[len(rooms)-1].Lowest(left)), rooms[:len(rooms)-1]
	}
	return picked.Union(free.Minus(picked).Lowest(n - picked.Len()))
}

// Node is a host that runs jobs.
type Node struct {
	Name       string   `json:"name"`
	Properties []string `json:"properties,omitempty"`
	// Queue, if set, is the only one whose jobs run here.
	Queue string `json:"queue,omitempty"`
	// Sharing, if set, beats the scheduler's node_access.
	Sharing Sharing `json:"sharing,omitempty"`
	// Available beats Hardware.
	Available resource.List `json:"resources_available,omitempty"`
	Hardware  Hardware      `json:"hardware"`
	// Boot changes when the node forgets its runs. It is empty until an agent connects.
	Boot    string `json:"boot,omitempty"`
	Offline bool   `json:"offline,omitempty"`
	// SelfDrained is true if the node itself went offline, so that it may also come back.
	SelfDrained bool   `json:"self_drained,omitempty"`
	Note        string `json:"note,omitempty"`
	// Ailment is what the node last found wrong with itself.
	Ailment string `json:"ailment,omitempty"`
	// Reboot is set from the request until the node is back and healthy.
	Reboot *Reboot `json:"reboot,omitempty"`
	// Epoch is the last in which it told a restored head what it runs.
	Epoch uint64 `json:"epoch,omitempty"`
}

// Reboot is a request for one.
type Reboot struct {
	By string `json:"by"`
	// From is the node's Boot at the time.
	From string `json:"from"`
	// StayOffline is true if an operator has taken the node offline as well.
	StayOffline bool `json:"stay_offline,omitempty"`
}

// Sharing is which jobs may be on a node together.
type Sharing string

// As in naccesspolicy.
const (
	Shared     Sharing = "shared"
	SingleUser Sharing = "singleuser"
	SingleJob  Sharing = "singlejob"
)

// Valid is false for any other word.
func (s Sharing) Valid() bool { return s == Shared || s == SingleUser || s == SingleJob }

// Capacity is all that the node may grant.
func (n *Node) Capacity() resource.Bundle {
	capacity := resource.Bundle{Cores: n.Hardware.Cores, Mem: n.Hardware.Mem, GPUs: n.Hardware.GPUs}.With(resource.Swap, n.Hardware.Swap)
	for _, value := range n.Available {
		if value.Type.Numeric() {
			capacity = capacity.With(value.Name, value.Amount)
		}
	}
	return capacity
}

// Has tells whether a label is the node's name, one of its properties or a true boolean. Bars part a choice.
func (n *Node) Has(label string) bool {
	if strings.Contains(label, "|") {
		for name := range strings.SplitSeq(label, "|") {
			if n.Has(name) {
				return true
			}
		}
	}
	value := n.Available.Get(label)
	return SameHost(label, n.Name) || slices.Contains(n.Properties, label) || value.Type == resource.Boolean && value.Amount == 1
}

// Lacks names the first of a chunk's labels and wants that the node does not meet.
func (n *Node) Lacks(chunk *resource.Chunk) (what string, lacks bool) {
	for _, label := range chunk.Labels {
		if !n.Has(label) {
			return label, true
		}
	}
	for _, want := range chunk.Wants {
		if !want.SatisfiedBy(n.Available.Get(want.Name)) {
			return want.String(), true
		}
	}
	return "", false
}

// Role is how far a host is believed.
type Role string

// A token gives one of these to the hosts that join with it.
const (
	ComputeRole Role = "compute"
	SubmitRole  Role = "submit"
	HeadRole    Role = "head"
)

// Host is an enrolled machine.
type Host struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Key is the hash of its public key.
	Key Hash `json:"key"`
	// Token is the hash of the one that it joined with.
	Token Hash `json:"token,omitempty"`
	// Alias is its own name, if it joined as a node that had its short or full one.
	Alias string `json:"alias,omitempty"`
}

// Token lets hosts enrol. Only its hash is kept.
type Token struct {
	Hash    Hash   `json:"hash"`
	Role    Role   `json:"role"`
	Expires Time   `json:"expires"`
	Created Time   `json:"created,omitempty"`
	By      string `json:"by,omitempty"`
}

// ID names a token, and gives nothing of it away.
func (t *Token) ID() string { return string(t.Hash[:10]) }
