// Package dispatch is what a head makes of its nodes' reports, and what it
// orders them to do. It has no clock and does no I/O.
package dispatch

import (
	"net"
	"strconv"

	"purser/core/link"
	"purser/core/model"
)

// Sighting is what the head last heard from a host. It is never logged.
type Sighting struct {
	Connected bool
	// Up is true while the node is connected and holds no stray.
	Up    bool
	Heard model.Time
	// Host is where the node's supervisors listen.
	Host      string
	Runs      []link.RunReport
	Strays    []model.RunID
	Telemetry *model.Telemetry
	Hooks     link.HookReport
}

// Sightings gives the latest of each host.
type Sightings func(host string) Sighting

// Run is empty if the node has not reported it.
func (seen Sightings) Run(node string, id model.RunID) link.RunReport {
	for _, run := range seen(node).Runs {
		if run.Run == id {
			return run
		}
	}
	return link.RunReport{}
}

// Usage adds up a running job's nodes. It is nil until one has measured anything.
func (seen Sightings) Usage(job *model.Job) *model.Usage {
	total := job.Spent
	for _, share := range job.Shares {
		total = total.Plus(seen.Run(share.Node, job.Run()).Usage)
	}
	return total
}

// Peers is nil until every node of a job has said where its supervisor listens.
func (seen Sightings) Peers(job *model.Job) (addresses []string) {
	for _, share := range job.Shares {
		port := seen.Run(share.Node, job.Run()).Port
		if port == 0 {
			return nil
		}
		addresses = append(addresses, net.JoinHostPort(seen(share.Node).Host, strconv.Itoa(port)))
	}
	return addresses
}
