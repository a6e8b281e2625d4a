package api

import (
	"purser/core/model"
	"purser/core/model/resource"
)

// Cluster is the response to GET /v1/cluster.
type Cluster struct {
	Name    string        `json:"name"`
	Dialect model.Dialect `json:"dialect"`
	Version string        `json:"version"`
	// Host is the name of the caller's host.
	Host string `json:"host"`
	// OnHead is true if the caller's host is a head.
	OnHead bool `json:"on_head"`
	// MaxScript is the size of the largest script that may be submitted, in bytes.
	MaxScript int64 `json:"max_script"`
	// Now is the head's clock.
	Now model.Time `json:"now"`
}

// Cluster returns the cluster's name, dialect and version.
func (c *Client) Cluster() (Cluster, error) { return get[Cluster](c, "cluster") }

// SandboxLogin is the name of the login node in a sandbox that has several heads.
const SandboxLogin = "login"

// Overview summarises the whole cluster.
type Overview struct {
	Name string     `json:"name"`
	Now  model.Time `json:"now"`
	// Scheduling is false while no job may start.
	Scheduling bool      `json:"scheduling"`
	Jobs       JobCounts `json:"jobs"`
	// Capacity is that of all the nodes, and Usable that of those which are up and not offline.
	Capacity resource.Bundle `json:"capacity"`
	Usable   resource.Bundle `json:"usable"`
	Assigned resource.Bundle `json:"assigned"`
	Fenced   resource.Bundle `json:"fenced"`
	Queues   []QueueSummary  `json:"queues"`
	Nodes    NodeCounts      `json:"nodes"`
}

// JobCounts counts unfinished jobs. Each member of an array is one, and a suspended job counts as running.
type JobCounts struct {
	Queued  int `json:"queued"`
	Held    int `json:"held"`
	Waiting int `json:"waiting"`
	Running int `json:"running"`
	Exiting int `json:"exiting"`
}

// NodeCounts counts the nodes of each condition.
type NodeCounts map[Condition]int

// QueueSummary is a queue in an Overview.
type QueueSummary struct {
	Name    string `json:"name"`
	Enabled bool   `json:"enabled"`
	Started bool   `json:"started"`
	// Reserved is true for the queue of a reservation, which is started when the reservation opens.
	Reserved bool      `json:"reserved,omitempty"`
	Jobs     JobCounts `json:"jobs"`
	// Cores is the number of cores that the queue's jobs hold.
	Cores int64 `json:"cores"`
}
