package model

import (
	"path"
	"slices"
	"strings"

	"purser/core/resource"
)

// Policy is the settings that both the server and each queue have. A nil field is unset.
type Policy struct {
	Defaults  resource.List `json:"resources_default,omitempty"`
	Min       resource.List `json:"resources_min,omitempty"`
	Max       resource.List `json:"resources_max,omitempty"`
	Available resource.List `json:"resources_available,omitempty"`

	MaxRunning    *int64   `json:"max_running,omitempty"`
	UserACL       *bool    `json:"acl_user_enable,omitempty"`
	Users         []string `json:"acl_users,omitempty"`
	KeepCompleted *int64   `json:"keep_completed,omitempty"`
	KillDelay     *int64   `json:"kill_delay,omitempty"`
	Comment       string   `json:"comment,omitempty"`
}

// Short finds a pool that has too little left for need.
func (p *Policy) Short(used, need resource.Bundle) (pool resource.Value, short bool) {
	for _, pool := range p.Available {
		if n := need.Get(pool.Name); n > 0 && n > pool.Amount-used.Get(pool.Name) {
			return pool, true
		}
	}
	return resource.Value{}, false
}

// Admits applies acl_users.
func (p *Policy) Admits(user, host string) bool {
	return !Or(false, p.UserACL) || Listed(p.Users, user, host)
}

// Queue is an execution queue.
type Queue struct {
	Name string `json:"name"`
	Policy
	Priority *int64 `json:"priority,omitempty"`
	Enabled  bool   `json:"enabled"`
	Started  bool   `json:"started"`
}

// Server is the cluster-wide settings.
type Server struct {
	Name string `json:"name"`
	Policy
	Scheduling       bool     `json:"scheduling"`
	DefaultQueue     string   `json:"default_queue,omitempty"`
	Managers         []string `json:"managers,omitempty"`
	Operators        []string `json:"operators,omitempty"`
	Roots            []string `json:"acl_roots,omitempty"`
	SubmitHosts      []string `json:"submit_hosts,omitempty"`
	AllowNodeSubmit  *bool    `json:"allow_node_submit,omitempty"`
	QueryOtherJobs   *bool    `json:"query_other_jobs,omitempty"`
	RefuseUnrunnable *bool    `json:"refuse_unrunnable,omitempty"`
	NodeFailRequeue  *int64   `json:"node_fail_requeue,omitempty"`
	HistoryDuration  *int64   `json:"job_history_duration,omitempty"`
	InteractiveNodes *int64   `json:"interactive_nodes,omitempty"`
	MaxArraySize     *int64   `json:"max_array_size,omitempty"`
}

// What unset settings mean. Times are seconds.
const (
	DefaultKeepCompleted   int64 = 300
	DefaultKillDelay       int64 = 2
	DefaultNodeFailRequeue int64 = 300
	DefaultHistoryDuration int64 = 365 * 86400
)

// Or returns the first setting that is set, or else the fallback.
func Or[T any](fallback T, settings ...*T) T {
	for _, setting := range settings {
		if setting != nil {
			return *setting
		}
	}
	return fallback
}

// Listed tells whether an access list of user or user@host entries lets someone
// in. An entry that begins with a minus keeps them out.
func Listed(list []string, user, host string) bool {
	listed := false
	for _, entry := range list {
		entry, denies := strings.CutPrefix(strings.TrimPrefix(entry, "+"), "-")
		name, hosts, hasHost := strings.Cut(entry, "@")
		if name != user && name != "*" || hasHost && !HostMatches(hosts, host) {
			continue
		}
		if denies {
			return false
		}
		listed = true
	}
	return listed
}

// HostMatches takes a name or a pattern such as *.example.org.
func HostMatches(pattern, host string) bool {
	matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(host))
	return matched || SameHost(pattern, host)
}

// Hardware is what an agent reports. Zero memory means unknown.
type Hardware struct {
	Cores int64 `json:"cores"`
	Mem   int64 `json:"mem"`
	GPUs  int64 `json:"gpus"`
	// Domains is the core slots of each NUMA node, if there are several.
	Domains []resource.Set `json:"domains,omitempty"`
}

// Equal compares all of it.
func (h Hardware) Equal(other Hardware) bool {
	return h.Cores == other.Cores && h.Mem == other.Mem && h.GPUs == other.GPUs && slices.EqualFunc(h.Domains, other.Domains, slices.Equal)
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
}

// Capacity is all that the node may grant.
func (n *Node) Capacity() resource.Bundle {
	capacity := resource.Bundle{Cores: n.Hardware.Cores, Mem: n.Hardware.Mem, GPUs: n.Hardware.GPUs}
	for _, value := range n.Available {
		if value.Type.Numeric() {
			capacity = capacity.With(value.Name, value.Amount)
		}
	}
	return capacity
}

// Has tells whether a label is the node's name, one of its properties or a true boolean.
func (n *Node) Has(label string) bool {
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
)

// Host is an enrolled machine.
type Host struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Key is the hash of its public key.
	Key Hash `json:"key"`
}

// Token lets hosts enrol. Only its hash is kept.
type Token struct {
	Hash    Hash `json:"hash"`
	Role    Role `json:"role"`
	Expires Time `json:"expires"`
}
