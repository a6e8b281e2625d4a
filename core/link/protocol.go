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
	// Ailment is what the node finds wrong with itself. Checking means that it does not know yet.
	Ailment  string `json:"ailment,omitempty"`
	Checking bool   `json:"checking,omitempty"`
	// Host is where others reach the node's supervisors. It is empty on the head's own host.
	Host  string     `json:"host,omitempty"`
	Hooks HookReport `json:"hooks,omitzero"`
	// Recalled is true if each run has its Launch.
	Recalled bool `json:"recalled,omitempty"`
	// Telemetry comes with heartbeats only, and asks for Orders in answer.
	Telemetry *model.Telemetry `json:"telemetry,omitempty"`
}

// HookReport is how the hooks on a node fare.
type HookReport struct {
	// Version is empty until node_health has had its say, if there is one.
	Version string `json:"version,omitempty"`
	// Error is why they cannot be loaded.
	Error string            `json:"error,omitempty"`
	Stats []model.HookStats `json:"stats,omitempty"`
}

// RunReport is one run on the node.
type RunReport struct {
	Run     model.RunID `json:"run"`
	Session int         `json:"session,omitempty"`
	// Port is the supervisor's, once the node is prepared for the run.
	Port int `json:"port,omitempty"`
	// Frozen is the Freeze of the wish that has taken effect.
	Frozen int `json:"frozen,omitempty"`
	// Walltime is that of the last wish that had one.
	Walltime int64        `json:"walltime,omitempty"`
	Usage    *model.Usage `json:"usage,omitempty"`
	// WindingUp asks for the other nodes to be stopped, and for their usage.
	WindingUp bool `json:"winding_up,omitempty"`
	// Ending comes with that, and is how the script ended.
	Ending *model.Outcome `json:"ending,omitempty"`
	// Hooks is for the agent, which adds it to the node's counts.
	Hooks []model.HookStats `json:"hooks,omitempty"`
	// Stuck is how the run would have ended, if a process had not outlived KILL.
	Stuck *model.Outcome `json:"stuck,omitempty"`
	// Launch is how the run began, if the head has asked.
	Launch *Launch `json:"launch,omitempty"`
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
	// Hooks comes with the first orders of a connection, and when they change.
	Hooks *model.NodeHooks `json:"hooks,omitempty"`
	// Certificate, if set, is the host's new one.
	Certificate []byte `json:"certificate,omitempty"`
	// Heads is their addresses, the leader's first. It comes as Hooks does.
	Heads []string `json:"heads,omitempty"`
	Pace  Pace     `json:"pace,omitempty"`
	// Dialect is the site's.
	Dialect model.Dialect `json:"dialect,omitempty"`
	// Memory is how much of it the head lets jobs book on the node.
	Memory int64 `json:"memory,omitempty"`
	// Reboot is the Boot that the node should end.
	Reboot string `json:"reboot,omitempty"`
	// Recall stands alone. It asks how each run began, and orders nothing.
	Recall bool `json:"recall,omitempty"`
	// Refusal is why the head is about to hang up.
	Refusal string `json:"refusal,omitempty"`
	// Rejoin says that a restore is the cause of it.
	Rejoin bool `json:"rejoin,omitempty"`
}

// Order is one run that the node should hold.
type Order struct {
	Run model.RunID `json:"run"`
	Wish
	// Launch is present until the node has been sent it.
	Launch *Launch `json:"launch,omitempty"`
}

// Wish is what the head wants of a run now.
type Wish struct {
	// Stop asks for its processes to be ended, and for word when they are. Kill gives them no time.
	Stop bool `json:"stop,omitempty"`
	Kill bool `json:"kill,omitempty"`
	// Why is for the job's standard error, if the cause lies on another node.
	Why string `json:"why,omitempty"`
	// Ending is how the job has ended on another node, for the site's scripts and hooks on this one.
	Ending *model.Outcome `json:"ending,omitempty"`
	// Freeze numbers the present suspension, or is zero.
	Freeze   int                          `json:"freeze,omitempty"`
	Signals  model.Backlog[int]           `json:"signals,omitzero"`
	Messages model.Backlog[model.Message] `json:"messages,omitzero"`
	// Grace, if set, replaces the launch's KillDelay.
	Grace *int64 `json:"grace,omitempty"`
	// Walltime, if it is set, replaces the one before.
	Walltime int64 `json:"walltime,omitempty"`
	// Others tells the first node the usage of the rest, once they have all ended.
	Others *model.Usage `json:"others,omitempty"`
	// Peers is the address of each share's supervisor. It tells the first node that all are prepared.
	Peers []string `json:"peers,omitempty"`
}

// Launch is all that a node needs to take its share of a run.
type Launch struct {
	// Index is the node's place among the shares. The script runs on the first.
	Index   int           `json:"index"`
	Shares  []model.Share `json:"shares"`
	Server  string        `json:"server"`
	Name    string        `json:"name"`
	Spec    *model.Spec   `json:"spec"`
	Started model.Time    `json:"started"`
	// KillDelay is the seconds between TERM and KILL.
	KillDelay int64 `json:"kill_delay"`
	// Resumed is true if an earlier run may have written output.
	Resumed bool `json:"resumed,omitempty"`
	// Secret opens streams to the run's supervisors.
	Secret string `json:"secret"`
	// Seal is the head's mark, made in Epoch.
	Epoch uint64 `json:"epoch"`
	Seal  string `json:"seal"`
}

// Share is the node's own.
func (l *Launch) Share() model.Share { return l.Shares[l.Index] }
