package link

import (
	"cmp"

	"purser/core/model"
)

// Each message gives the sender's whole view of the node, so any may be lost or repeated.

// Report is what an agent holds. It is sent on connecting, on every change, and as a heartbeat.
type Report struct {
	// Boot changes whenever the node may have forgotten its runs.
	Boot     string         `json:"boot"`
	Hardware model.Hardware `json:"hardware"`
	Runs     []RunReport    `json:"runs,omitempty"`
	// Telemetry comes with heartbeats only, and asks for Orders in answer.
	Telemetry *model.Telemetry `json:"telemetry,omitempty"`
}

// RunReport is one run on the node.
type RunReport struct {
	Run     model.RunID `json:"run"`
	Session int         `json:"session,omitempty"`
	// Outcome is set once no process of the run is left on the node.
	Outcome *model.Outcome `json:"outcome,omitempty"`
}

// Stamp places Orders in the cluster's history.
type Stamp struct {
	Cluster string `json:"cluster"`
	Epoch   uint64 `json:"epoch"`
	Term    uint64 `json:"term"`
	Index   uint64 `json:"index"`
}

// Before tells whether s is the older of two stamps of one cluster.
func (s Stamp) Before(other Stamp) bool {
	return cmp.Or(cmp.Compare(s.Epoch, other.Epoch), cmp.Compare(s.Term, other.Term), cmp.Compare(s.Index, other.Index)) < 0
}

// Orders is what the node should hold. Any other run on it is a stray.
type Orders struct {
	Stamp Stamp   `json:"stamp"`
	Runs  []Order `json:"runs,omitempty"`
	// Blobs has the scripts and environments of the launches.
	Blobs model.Blobs `json:"blobs,omitempty"`
	// Refusal is why the head is about to hang up.
	Refusal string `json:"refusal,omitempty"`
}

// Order is one run that the node should hold.
type Order struct {
	Run model.RunID `json:"run"`
	// Stop asks for its processes to be ended, and for word when they are.
	Stop bool `json:"stop,omitempty"`
	// Launch is present until the node has been sent it.
	Launch *Launch `json:"launch,omitempty"`
}

// Launch is all that a node needs to take its share of a run.
type Launch struct {
	Share model.Share `json:"share"`
	// Job is set on the node that runs the script. The others only keep their share.
	Job *Job `json:"job,omitempty"`
}

// Job is what the script needs.
type Job struct {
	Server string        `json:"server"`
	Name   string        `json:"name"`
	Spec   *model.Spec   `json:"spec"`
	Shares []model.Share `json:"shares"`
	// KillDelay is the seconds between TERM and KILL.
	KillDelay int64 `json:"kill_delay"`
	// Resumed is true if an earlier run may have written output.
	Resumed bool `json:"resumed,omitempty"`
}
