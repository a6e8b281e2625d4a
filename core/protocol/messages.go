package protocol

import (
	"cmp"

	"purser/core/model"
)

// Each message gives its sender's whole view of the node, so any message may be lost or repeated.

// NodeReport is everything that an agent holds. The agent sends one when it connects, after every change, and as a
// heartbeat.
type NodeReport struct {
	// Boot changes whenever the node may have forgotten its runs, as it has after a reboot.
	Boot     string         `json:"boot"`
	Hardware model.Hardware `json:"hardware"`
	Runs     []RunReport    `json:"runs,omitempty"`
	// HealthError is what the node finds wrong with itself. If HealthCheckPending is set, it does not know yet.
	HealthError        string `json:"ailment,omitempty"`
	HealthCheckPending bool   `json:"checking,omitempty"`
	// Host is the address at which others reach the node's supervisors. It is empty on the head's own host.
	Host  string     `json:"host,omitempty"`
	Hooks HookReport `json:"hooks,omitzero"`
	// HungHomes names the users whose homes do not answer on the node. The head sends it none of their jobs.
	HungHomes []string `json:"hung_homes,omitempty"`
	// IncludesLaunches marks the answer to DesiredState.RequestLaunches, in which each run has its Launch.
	IncludesLaunches bool `json:"recalled,omitempty"`
	// CanRenew says that the agent can follow the cluster to a new authority. That of the first release cannot.
	CanRenew bool `json:"can_renew,omitempty"`
	// Telemetry is set only in a heartbeat, to which the head answers with a DesiredState.
	Telemetry *model.Telemetry `json:"telemetry,omitempty"`
}

// HookReport is the state of the Lua hooks on a node.
type HookReport struct {
	// Version identifies the hooks that are loaded. If there is a node_health hook, it is empty until that has run.
	Version string `json:"version,omitempty"`
	// Error says why the hooks cannot be loaded.
	Error string            `json:"error,omitempty"`
	Stats []model.HookStats `json:"stats,omitempty"`
}

// RunReport is the state of one run on the node.
type RunReport struct {
	Run     model.RunID `json:"run"`
	Session int         `json:"session,omitempty"`
	// Port is the supervisor's port. It is set once the node is prepared for the run.
	Port int `json:"port,omitempty"`
	// Frozen is the last RunControl.Freeze that has taken effect.
	Frozen int `json:"frozen,omitempty"`
	// Walltime is the last RunControl.Walltime that was set.
	Walltime int64        `json:"walltime,omitempty"`
	Usage    *model.Usage `json:"usage,omitempty"`
	// Authority is the fingerprint of the authority from which the run's secret comes. It is empty if the supervisor
	// has not answered yet, or is of the first release, which cannot take a new secret.
	Authority string `json:"authority,omitempty"`
	// Waiting names a hung file system that the run needs.
	Waiting string `json:"waiting,omitempty"`
	// ScriptEnded asks the head to stop the run on its other nodes, and to send their usage.
	ScriptEnded bool `json:"winding_up,omitempty"`
	// ScriptOutcome is how the script ended. It comes with ScriptEnded.
	ScriptOutcome *model.Outcome `json:"ending,omitempty"`
	// Hooks goes from the supervisor only as far as the agent, which adds it to the node's counts.
	Hooks []model.HookStats `json:"hooks,omitempty"`
	// UnkillableOutcome is how the run would have ended, if one of its processes had not survived SIGKILL.
	UnkillableOutcome *model.Outcome `json:"stuck,omitempty"`
	// Launch is how the run began. It is set only in the answer to DesiredState.RequestLaunches.
	Launch *Launch `json:"launch,omitempty"`
	// Outcome is set once no process of the run is left on the node.
	Outcome *model.Outcome `json:"outcome,omitempty"`
}

// LogPosition says from which point in a cluster's log a DesiredState was made. An agent ignores one that is older
// than the last.
type LogPosition struct {
	Cluster string `json:"cluster"`
	Epoch   uint64 `json:"epoch"`
	Term    uint64 `json:"term"`
	Index   uint64 `json:"index"`
}

// Before tells whether s is earlier than another position in the same cluster.
func (s LogPosition) Before(other LogPosition) bool {
	return cmp.Or(
		cmp.Compare(s.Epoch, other.Epoch),
		cmp.Compare(s.Term, other.Term),
		cmp.Compare(s.Index, other.Index),
	) < 0
}

// DesiredState is everything that a node should hold. The agent kills any other run.
type DesiredState struct {
	Position LogPosition  `json:"stamp"`
	Runs     []DesiredRun `json:"runs,omitempty"`
	// Blobs has the scripts and environments of the launches.
	Blobs model.Blobs `json:"blobs,omitempty"`
	// Hooks is set in the first message of a connection, and when the hooks change.
	Hooks *model.NodeHooks `json:"hooks,omitempty"`
	// Certificate, if set, is the host's renewed certificate.
	Certificate []byte `json:"certificate,omitempty"`
	// Heads has the heads' addresses, the leader's first. It is set in the first message of a connection, and when
	// they change.
	Heads  []string `json:"heads,omitempty"`
	Timing Timing   `json:"pace,omitempty"`
	// Dialect is the dialect of the site.
	Dialect model.Dialect `json:"dialect,omitempty"`
	// QsubDefaults is the server's default_qsub_arguments, which the agent passes on to the commands on its host.
	QsubDefaults string `json:"qsub_defaults,omitempty"`
	// Memory is how many bytes of memory the head lets jobs reserve on the node.
	Memory int64 `json:"memory,omitempty"`
	// Reboot asks the node to reboot, if it equals the node's present NodeReport.Boot.
	Reboot string `json:"reboot,omitempty"`
	// RequestLaunches asks for a report with the Launch of each run, which a restored head needs. The agent ignores the
	// rest of such a message.
	RequestLaunches bool `json:"recall,omitempty"`
	// Refusal says why the head is about to hang up.
	Refusal string `json:"refusal,omitempty"`
	// Rejoin says that a restore is the cause of the refusal.
	Rejoin bool `json:"rejoin,omitempty"`
}

// DesiredRun is one run that the node should hold.
type DesiredRun struct {
	Run model.RunID `json:"run"`
	RunControl
	// Launch is set until the node has been sent it once.
	Launch *Launch `json:"launch,omitempty"`
}

// RunControl is what the head wants a run to do now.
type RunControl struct {
	// Stop asks the node to end the run's processes, and to report when they are gone. With Kill, they get no time
	// to clean up.
	Stop bool `json:"stop,omitempty"`
	Kill bool `json:"kill,omitempty"`
	// StopReason is a line for the job's standard error, if the cause of the stop lies on another node.
	StopReason string `json:"why,omitempty"`
	// JobOutcome is how the job has ended on another node, for the site's scripts and hooks on this one.
	JobOutcome *model.Outcome `json:"ending,omitempty"`
	// Freeze numbers the run's present suspension. It is zero if the run should not be suspended.
	Freeze   int                           `json:"freeze,omitempty"`
	Signals  model.Sequence[int]           `json:"signals,omitzero"`
	Messages model.Sequence[model.Message] `json:"messages,omitzero"`
	// Grace, if set, replaces Launch.KillDelay.
	Grace *int64 `json:"grace,omitempty"`
	// Walltime, if set, replaces the run's limit on its time, in seconds.
	Walltime int64 `json:"walltime,omitempty"`
	// SisterUsage tells the first node the usage of the other nodes, once the run has ended on all of them.
	SisterUsage *model.Usage `json:"others,omitempty"`
	// Peers has the address of the run's supervisor on each node. It tells the first node that all are prepared.
	Peers []string `json:"peers,omitempty"`
	// NewSecret, if set, replaces Launch.Secret. It is sent until the node reports its authority.
	NewSecret *NewSecret `json:"new_secret,omitempty"`
}

// NewSecret is a run's secret, and the fingerprint of the authority from which it comes.
type NewSecret struct {
	Secret    string `json:"secret"`
	Authority string `json:"authority"`
	// Signature is the same authority's signature of the run's launch. The node adds it to the launch that it keeps.
	Signature LaunchSignature `json:"signature"`
}

// LaunchSignature is what Authority.SignLaunch has returned for a launch with an epoch.
type LaunchSignature struct {
	Epoch uint64 `json:"epoch"`
	Value string `json:"value"`
}

// Launch is everything that a node needs in order to start its part of a run.
type Launch struct {
	// Index is this node's position in NodeResources. The script runs on the first node.
	Index         int                   `json:"index"`
	NodeResources []model.NodeResources `json:"shares"`
	Server        string                `json:"server"`
	Name          string                `json:"name"`
	Spec          *Job                  `json:"spec"`
	Started       model.Time            `json:"started"`
	// KillDelay is the number of seconds between SIGTERM and SIGKILL.
	KillDelay int64 `json:"kill_delay"`
	// AppendOutput is true if an earlier run may have written output.
	AppendOutput bool `json:"resumed,omitempty"`
	// Secret lets a client open streams to the run's supervisors.
	Secret string `json:"secret"`
	// Authority is the fingerprint of the authority from which Secret comes.
	Authority string `json:"authority,omitempty"`
	// Epoch is the epoch of the head that made Signature, with Authority.SignLaunch.
	Epoch     uint64 `json:"epoch"`
	Signature string `json:"seal"`
	// LaterSignatures has one for each authority that has given the run a new secret. A restored head may have any.
	LaterSignatures []LaunchSignature `json:"later_signatures,omitempty"`
}

// OwnResources returns what the run was allocated on this node.
func (l *Launch) OwnResources() model.NodeResources { return l.NodeResources[l.Index] }
