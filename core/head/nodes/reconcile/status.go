// Package reconcile decides what a node's report means for the state, and what the node should hold.
//
// It has no clock and does no I/O, so the fault simulation runs the same code as the head.
package reconcile

import (
	"net"
	"strconv"

	"purser/core/model"
	"purser/core/protocol"
)

// NodeStatus is what the head last heard from a host. It is never written to the log.
type NodeStatus struct {
	Connected bool
	// Up is true while the node is connected, holds no stray, and is not waiting for its first health check.
	Up bool
	// LastReport is when the last report arrived.
	LastReport model.Time
	// Host is the address at which the node's supervisors listen.
	Host string
	Runs []protocol.RunReport
	// Strays are the runs that are alive on the node, and that the ledger does not have or has fenced.
	Strays []model.RunID
	// HungHomes are the users whose homes do not answer on the node.
	HungHomes []string
	Telemetry *model.Telemetry
	Hooks     protocol.HookReport
}

// StatusFunc returns a host's latest status, which is empty if the host has never reported.
type StatusFunc func(host string) NodeStatus

// Run returns what a node last reported about a run. It is empty if that report did not have the run.
func (status StatusFunc) Run(node string, id model.RunID) protocol.RunReport {
	for _, run := range status(node).Runs {
		if run.Run == id {
			return run
		}
	}
	return protocol.RunReport{}
}

// Usage adds up what a running job has used on all of its nodes. It is nil until one has measured anything.
func (status StatusFunc) Usage(job *model.Job) *model.Usage {
	total := job.PartialUsage
	for _, part := range job.NodeResources {
		total = total.Plus(status.Run(part.Node, job.Run()).Usage)
	}
	return total
}

// Waiting says what a running job waits for, on the first of its nodes that reports a wait. It is "" if none does.
func (status StatusFunc) Waiting(job *model.Job) string {
	for _, part := range job.NodeResources {
		if waiting := status.Run(part.Node, job.Run()).Waiting; waiting != "" {
			return part.Node + ": " + model.OneLine(waiting)
		}
	}
	return ""
}

// Peers returns the addresses of a job's supervisors. It is nil until every node has reported its supervisor's port.
func (status StatusFunc) Peers(job *model.Job) []string {
	var addresses []string
	for _, part := range job.NodeResources {
		port := status.Run(part.Node, job.Run()).Port
		if port == 0 {
			return nil
		}
		addresses = append(addresses, net.JoinHostPort(status(part.Node).Host, strconv.Itoa(port)))
	}
	return addresses
}
