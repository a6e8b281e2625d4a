package reconcile

import (
	"cmp"
	"slices"

	"purser/core/model"
	"purser/core/protocol"
	"purser/core/state"
	"purser/core/state/ledger"
)

// Sender works out the desired state for one connection. It must be used only once the connection's first report has
// been committed, so that a reboot is known before anything is launched again.
type Sender struct {
	node string
	// known is the runs that the node has, or has been sent. They need no launch.
	known map[model.RunID]bool
}

// NewSender returns a Sender that starts from a connection's first report.
func NewSender(node string, first protocol.NodeReport) *Sender {
	s := &Sender{node: node, known: map[model.RunID]bool{}}
	for _, run := range first.Runs {
		s.known[run.Run] = true
	}
	return s
}

// DesiredState returns the node's desired state after the log entry with a term and an index. Each run that the node
// does not know gets a launch, which is passed to complete. That may return false if the message has no room. The run
// is then left out, which does no harm because the node has never heard of it.
func (s *Sender) DesiredState(
	view *state.State, term, index uint64, status StatusFunc, complete func(model.RunID, *protocol.Launch) bool,
) protocol.DesiredState {
	desired := protocol.DesiredState{
		Position: protocol.LogPosition{Cluster: view.Cluster, Epoch: view.Epoch, Term: term, Index: index},
		Reboot:   pendingRebootID(view, s.node),
	}
	if node := view.Nodes.Get(s.node); node != nil {
		desired.Memory = node.Capacity().Mem
	}
	allocations := view.Ledger.Node(s.node).Allocations
	desired.Runs = slices.Grow(desired.Runs, len(allocations))
	for _, allocation := range allocations {
		job := view.Jobs.Get(allocation.Run.Job)
		run := protocol.DesiredRun{Run: allocation.Run, RunControl: status.runControl(view, job, allocation)}
		if !run.Stop && !s.known[run.Run] {
			run.Launch = newLaunch(view, job, allocation.Index)
			if !complete(run.Run, run.Launch) {
				continue
			}
		}
		desired.Runs = append(desired.Runs, run)
	}
	return desired
}

// Sent records that a desired state has been sent.
func (s *Sender) Sent(desired protocol.DesiredState) {
	clear(s.known)
	for _, run := range desired.Runs {
		s.known[run.Run] = true
	}
}

// newLaunch returns what the node with an index among a job's nodes needs to start its part.
func newLaunch(view *state.State, job *model.Job, index int) *protocol.Launch {
	queue := view.Queues.Get(job.Spec.Queue)
	return &protocol.Launch{
		Index:         index,
		NodeResources: job.NodeResources,
		Server:        view.Server.Name,
		Name:          job.Name(),
		Spec:          protocol.NewJob(job.Spec),
		Started:       job.Started,
		AppendOutput:  job.LostRuns > 0 || job.HasOutput,
		KillDelay: model.WithDefault(model.DefaultKillDelay,
			job.Spec.KillDelay, queue.KillDelay, view.Server.KillDelay),
		Epoch: view.Epoch,
	}
}

// runControl returns what a node should do with its part of a run. Signals and messages go to the first node only.
func (status StatusFunc) runControl(
	view *state.State, job *model.Job, allocation ledger.NodeAllocation,
) protocol.RunControl {
	var control protocol.RunControl
	switch allocation.Status {
	case ledger.Fenced:
		return protocol.RunControl{Stop: true, Kill: true}
	case ledger.Releasing:
		return stopControl(view, job, allocation)
	case ledger.Suspended, ledger.Resuming:
		control.Freeze = job.Suspension.Count
	}
	if job.Revision > 0 {
		control.Walltime = job.Spec.Walltime()
	}
	if allocation.Index == 0 {
		control.Signals = job.Signals
		control.Messages = job.Messages
		// The first node starts the script once it has the other supervisors' addresses.
		if len(job.NodeResources) > 1 && status.Run(allocation.Resources.Node, allocation.Run).Session == 0 {
			control.Peers = status.Peers(job)
		}
	}
	return control
}

// stopControl is runControl for a run that is ending.
func stopControl(view *state.State, job *model.Job, allocation ledger.NodeAllocation) protocol.RunControl {
	// A run that has lent its cores has none on which to shut down gracefully.
	control := protocol.RunControl{Stop: true, Kill: allocation.Lent, Grace: job.Grace}
	if jobOutcome := cmp.Or(job.Outcome, job.ScriptOutcome); jobOutcome != nil {
		control.JobOutcome = jobOutcome.WithoutUsage()
	}
	if allocation.Index != 0 {
		return control
	}
	// Once the script has ended, Stop is set already. So only Kill can tell a node that hangs of a deletion.
	control.Kill = control.Kill || job.Deleted && job.ScriptOutcome != nil
	control.Messages = job.Messages
	if outcome := job.Outcome; outcome != nil && outcome.Cause != model.Postponed && outcome.Cause != model.NodeFault {
		control.StopReason = outcome.Detail
	}
	// Once all the other nodes have ended their parts, the first is told what they used.
	if len(job.NodeResources) > 1 && view.Ledger.Allocation(allocation.Run).Released.Len() == len(job.NodeResources)-1 {
		control.SisterUsage = cmp.Or(job.PartialUsage, &model.Usage{})
	}
	return control
}

// pendingRebootID returns the id of the boot that a node should end by rebooting, or "". Because it names the boot, a
// repeat of the message does no harm.
func pendingRebootID(view *state.State, name string) string {
	node := view.Nodes.Get(name)
	if node == nil || node.Reboot == nil || len(view.Ledger.Node(name).Allocations) > 0 {
		return ""
	}
	return node.Reboot.From
}
