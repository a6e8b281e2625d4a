package api

import (
	"purser/core/model"
	"purser/core/model/resource"
)

// Node is a node's settings and hardware.
type Node struct {
	Name       string   `json:"name"`
	Properties []string `json:"properties,omitempty"`
	// Queue, if set, is the only queue whose jobs run here.
	Queue string `json:"queue,omitempty"`
	// Sharing, if set, overrides the scheduler's node_access.
	Sharing model.Sharing `json:"sharing,omitempty"`
	// Available holds the resources that a manager has set, which override the hardware.
	Available resource.List `json:"resources_available,omitempty"`
	Hardware  Hardware      `json:"hardware"`
	// Boot identifies the node's current boot, and changes when the node loses track of its runs. It is left out
	// until an agent connects.
	Boot    string `json:"boot,omitempty"`
	Offline bool   `json:"offline,omitempty"`
	// SelfDrained is true if the node took itself offline, and so may also bring itself back.
	SelfDrained bool   `json:"self_drained,omitempty"`
	Note        string `json:"note,omitempty"`
	// HookDrain is set if a hook took the node offline, and so may also bring it back.
	HookDrain *HookDrain `json:"hook_drain,omitempty"`
	// HealthError is what the node last found wrong with itself.
	HealthError string `json:"ailment,omitempty"`
	// Reboot is set from the request until the node is back and healthy.
	Reboot *Reboot `json:"reboot,omitempty"`
	// Epoch is the last restore epoch in which the node reported its runs to the head.
	Epoch uint64 `json:"epoch,omitempty"`
}

// Hardware is what an agent has detected on its node. A memory size of zero means unknown.
type Hardware struct {
	Cores int64 `json:"cores"`
	Mem   int64 `json:"mem"`
	GPUs  int64 `json:"gpus"`
	Swap  int64 `json:"swap,omitempty"`
	// Domains is the core slots of each NUMA node, if there are several.
	Domains []resource.Set `json:"domains,omitempty"`
}

// Reboot is a request to reboot a node.
type Reboot struct {
	By string `json:"by"`
	// From identifies the boot that the node was in at the time of the request.
	From string `json:"from"`
	// StayOffline is true if an operator has taken the node offline as well.
	StayOffline bool `json:"stay_offline,omitempty"`
}

// NewNode converts the model's node.
func NewNode(n *model.Node) Node {
	return Node{
		Name:        n.Name,
		Properties:  n.Properties,
		Queue:       n.Queue,
		Sharing:     n.Sharing,
		Available:   n.Available,
		Hardware:    Hardware(n.Hardware),
		Boot:        n.Boot,
		Offline:     n.Offline,
		SelfDrained: n.SelfDrained,
		Note:        n.Note,
		HealthError: n.HealthError,
		Reboot:      (*Reboot)(n.Reboot),
		HookDrain:   (*HookDrain)(n.HookDrain),
		Epoch:       n.Epoch,
	}
}

// Model converts the node to the one that the cluster keeps.
func (n *Node) Model() *model.Node {
	return &model.Node{
		Name:        n.Name,
		Properties:  n.Properties,
		Queue:       n.Queue,
		Sharing:     n.Sharing,
		Available:   n.Available,
		Hardware:    model.Hardware(n.Hardware),
		Boot:        n.Boot,
		Offline:     n.Offline,
		SelfDrained: n.SelfDrained,
		Note:        n.Note,
		HealthError: n.HealthError,
		Reboot:      (*model.Reboot)(n.Reboot),
		HookDrain:   (*model.HookDrain)(n.HookDrain),
		Epoch:       n.Epoch,
	}
}

// Capacity returns all that the node may grant.
func (n *Node) Capacity() resource.Bundle { return n.Model().Capacity() }

// Telemetry is what an agent measures on its node. It affects scheduling only under [scheduler.availability].
// Figures that are unknown are left out.
type Telemetry struct {
	Uname    string     `json:"uname,omitempty"`
	CPUs     int        `json:"cpus,omitempty"`
	Memory   *Memory    `json:"memory,omitempty"`
	Load     *float64   `json:"load,omitempty"`
	NetBytes *uint64    `json:"net_bytes,omitempty"`
	Version  string     `json:"version"`
	At       model.Time `json:"at"`
	// Confinement describes the cgroups that confine the node's jobs.
	Confinement string `json:"confinement,omitempty"`
	// ClockSkewMillis is by how many milliseconds the node's clock was ahead of the head's.
	ClockSkewMillis int64 `json:"ahead_ms,omitempty"`
}

// Memory is a node's memory, in bytes.
type Memory struct {
	Total     uint64 `json:"total"`
	Available uint64 `json:"available"`
	SwapTotal uint64 `json:"swap_total"`
	SwapFree  uint64 `json:"swap_free"`
}

// NewTelemetry converts what an agent has sent, which may be nil.
func NewTelemetry(t *model.Telemetry) *Telemetry {
	if t == nil {
		return nil
	}
	return &Telemetry{
		Uname:           t.Uname,
		CPUs:            t.CPUs,
		Memory:          (*Memory)(t.Memory),
		Load:            t.Load,
		NetBytes:        t.NetBytes,
		Version:         t.Version,
		At:              t.At,
		Confinement:     t.Confinement,
		ClockSkewMillis: t.ClockSkewMillis,
	}
}

// NodeStatus is a node as the API reports it.
type NodeStatus struct {
	Node
	Server string `json:"server"`
	// Up is true if the agent is connected, and runs nothing that the head does not know of.
	Up bool `json:"up"`
	// Full is true if no core is free.
	Full bool `json:"full,omitempty"`
	// Exclusive is true if a job has the node to itself.
	Exclusive bool          `json:"exclusive,omitempty"`
	Jobs      []NodeJob     `json:"jobs,omitempty"`
	Assigned  resource.List `json:"resources_assigned,omitempty"`
	// Taken is the assigned resources plus the fenced ones, which are not free until the node confirms that it is
	// clean.
	Taken        resource.List `json:"resources_taken,omitempty"`
	Telemetry    *Telemetry    `json:"telemetry,omitempty"`
	Reservations []string      `json:"reservations,omitempty"`
	// Reported lists the runs in the agent's last report, which arrived at LastReport.
	Reported   []ReportedJob `json:"reported,omitempty"`
	LastReport model.Time    `json:"heard,omitempty"`
	// Unreconciled is true from a restore of the head until the node has reported its runs.
	Unreconciled bool `json:"unreconciled,omitempty"`
	// Connected is true if the agent is connected. Otherwise its last report may be out of date.
	Connected bool `json:"connected"`
	// Suspicion is set if the node is avoided or drained because jobs have failed quickly there.
	Suspicion *Suspicion `json:"suspicion,omitempty"`
}

// States gives PBS's words for the node's condition.
func (n *NodeStatus) States() []string {
	var states []string
	if !n.Up {
		states = append(states, "down")
	}
	if n.Offline {
		states = append(states, "offline")
	}
	if n.Full {
		states = append(states, "job-exclusive")
	}
	if states == nil {
		return []string{"free"}
	}
	return states
}

// NodeJob is a job's allocation on a node.
type NodeJob struct {
	ID    model.JobID  `json:"id"`
	Slots resource.Set `json:"slots"`
	// Fenced is true if the slots stay taken only until the node confirms that the job's processes have gone.
	Fenced bool `json:"fenced,omitempty"`
	// Lent is true for a suspended job whose slots other jobs may use.
	Lent        bool `json:"lent,omitempty"`
	Interactive bool `json:"interactive,omitempty"`
}

// ReportedJob is a run as its node sees it.
type ReportedJob struct {
	ID      model.JobID `json:"id"`
	Session int         `json:"session,omitempty"`
	// Stray is true if the head has no job for it.
	Stray       bool `json:"stray,omitempty"`
	Interactive bool `json:"interactive,omitempty"`
}

// ChooseNodes returns the nodes that some lists name, as model.ChooseNodes does.
func ChooseNodes(all []NodeStatus, lists ...string) ([]NodeStatus, error) {
	return model.ChooseNodes(all, func(status *NodeStatus) *model.Node { return status.Model() }, lists...)
}

// Has tells whether a label is the node's name, one of its properties or a boolean resource that is true.
func (n *Node) Has(label string) bool { return n.Model().Has(label) }
