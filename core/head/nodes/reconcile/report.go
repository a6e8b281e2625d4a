package reconcile

import (
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/protocol"
	"purser/core/state"
	"purser/core/state/ledger"
)

// Result is what the head should do about a report.
type Result struct {
	Commands []state.Command
	// Status is the node's new status. It must be recorded only once the Commands are committed.
	Status NodeStatus
	// Wake is the nodes that must be sent their desired state, whatever the commands do.
	Wake []string
	// Begun is the jobs whose scripts have just started.
	Begun []*model.Job
	// Suspect is true if the node has put off a start.
	Suspect bool
}

// HandleReport compares a node's report with the state. A node can affect only the runs that it has an allocation for.
func (status StatusFunc) HandleReport(
	view *state.State, node string, report protocol.NodeReport, now model.Time,
) Result {
	result := Result{
		Status: NodeStatus{
			Connected:  true,
			LastReport: now,
			Host:       report.Host,
			Runs:       report.Runs,
			HungHomes:  report.HungHomes,
			Telemetry:  report.Telemetry,
			Hooks:      report.Hooks,
		},
	}
	if t := report.Telemetry; t != nil {
		t.ClockSkewMillis = int64(t.At - now)
	}
	usage := view.Ledger.Node(node)
	for _, run := range report.Runs {
		allocation, held := usage.Find(run.Run)
		if isAlive(run) && (!held || allocation.Status == ledger.Fenced) {
			result.Status.Strays = append(result.Status.Strays, run.Run)
		}
		if !held {
			continue
		}
		if run.Outcome != nil && run.Outcome.Cause == model.Postponed {
			result.Suspect = true
		}
		if status.hasJustBegun(allocation, run) {
			result.Begun = append(result.Begun, view.Jobs.Get(run.Run.Job))
		}
		if op := status.runOperation(view, allocation, run); op != nil {
			result.Commands = append(result.Commands, state.Command{Op: op})
		}
		// The first node waits to hear that the others are ready, and may wait to hear that they have ended.
		first := view.Ledger.Allocation(run.Run).Nodes[0].Node
		isReady := run.Port != 0 && status.Run(first, run.Run).Session == 0
		if isReady || run.Outcome != nil && first != node {
			result.Wake = append(result.Wake, first)
		}
	}
	result.Commands = append(result.Commands, nodeCommands(view.Nodes.Get(node), report)...)
	result.Status.Up = len(result.Status.Strays) == 0 && !report.HealthCheckPending
	if report.Telemetry != nil || len(result.Status.Strays) > 0 {
		result.Wake = append(result.Wake, node)
	}
	return result
}

// ScriptStartedCommands returns a command for each script that runs on some nodes and whose start another job waits
// for.
func (status StatusFunc) ScriptStartedCommands(view *state.State, nodes ...string) []state.Command {
	var commands []state.Command
	for _, node := range nodes {
		for _, run := range status(node).Runs {
			_, held := view.Ledger.Node(node).Find(run.Run)
			if held && run.Session != 0 && view.AwaitsScriptStart(run.Run) {
				commands = append(commands, state.Command{Op: &state.ScriptStarted{Run: run.Run}})
			}
		}
	}
	return commands
}

func isAlive(run protocol.RunReport) bool { return run.Outcome == nil && run.UnkillableOutcome == nil }

// hasJustBegun tells whether this is the first report of a run's script. It is false in the first report that a leader
// gets from a node, because an earlier leader may have seen the script start.
func (status StatusFunc) hasJustBegun(allocation ledger.NodeAllocation, run protocol.RunReport) bool {
	if allocation.Index != 0 || allocation.Status == ledger.Fenced || run.Session == 0 {
		return false
	}
	node := allocation.Resources.Node
	return status.Run(node, run.Run).Session == 0 && status(node).LastReport != 0
}

// runOperation returns the operation that a node's report about one run calls for, or nil.
func (status StatusFunc) runOperation(
	view *state.State, allocation ledger.NodeAllocation, run protocol.RunReport,
) state.Operation {
	node := allocation.Resources.Node
	frozen := state.Frozen{Node: node, Run: run.Run, Count: run.Frozen}
	switch {
	case run.Outcome != nil:
		return &state.End{Node: node, Run: run.Run, Outcome: sanitize(*run.Outcome)}
	case run.UnkillableOutcome != nil && allocation.Status != ledger.Fenced:
		// Only the first node knows how the script ended, and it will soon say. This node will report again.
		if allocation.Index > 0 && awaitsOutcome(view.Jobs.Get(run.Run.Job)) {
			return nil
		}
		outcome := sanitize(*run.UnkillableOutcome)
		outcome.Detail = node + ": " + outcome.Detail
		return &state.AbortRun{Run: run.Run, Outcome: outcome, Fence: true}
	case run.ScriptEnded && allocation.Index == 0 && allocation.Status.Live():
		scriptOutcome := sanitize(model.WithDefault(model.Outcome{Cause: model.Stopped}, run.ScriptOutcome))
		return &state.ScriptEnded{Run: run.Run, ScriptOutcome: scriptOutcome.WithoutUsage()}
	case view.AwaitsFrozen(&frozen):
		return new(frozen)
	case allocation.Status == ledger.Active && run.Usage != nil:
		return status.enforceCPUTime(view.Jobs.Get(run.Run.Job), run.Run)
	}
	return nil
}

// enforceCPUTime returns the operation that ends a run on several nodes which is over its cput, or nil. Each node
// enforces the limit on its own part, but only the head can add the parts up.
func (status StatusFunc) enforceCPUTime(job *model.Job, run model.RunID) state.Operation {
	limit := job.Spec.Resources.Get(resource.CPUTime).Amount
	if limit <= 0 || len(job.NodeResources) <= 1 {
		return nil
	}
	used := status.Usage(job)
	if used == nil || used.CPUMillis <= limit*1000 {
		return nil
	}
	detail := model.DescribeOverCPUTime(float64(used.CPUMillis)/1000, limit)
	return &state.AbortRun{Run: run, Outcome: model.Outcome{Cause: model.OverCPUTime, Detail: detail}}
}

// awaitsOutcome tells whether a job's script has ended, and its first node has yet to say how.
func awaitsOutcome(job *model.Job) bool {
	return job.Phase == model.PhaseExiting && job.Outcome == nil && !job.Deleted
}

// nodeCommands returns the commands for what a report says about the node itself: its boot, hardware and health.
// node is nil for a login node.
func nodeCommands(node *model.Node, report protocol.NodeReport) []state.Command {
	if node == nil {
		return nil
	}
	var commands []state.Command
	hardware := reportedHardware(node, report)
	changed := node.Boot != report.Boot || !node.Hardware.Equal(hardware)
	// A new node is registered only once its checks are done and its hardware is known.
	if changed && (!report.HealthCheckPending || node.Boot != "") {
		register := &state.RegisterNode{Node: node.Name, Boot: report.Boot, Hardware: hardware}
		for _, run := range report.Runs {
			register.Reported = append(register.Reported, run.Run)
		}
		commands = append(commands, state.Command{Op: register})
	}
	if report.HealthCheckPending {
		return commands
	}
	healthError := model.OneLine(report.HealthError)
	if healthError != node.HealthError || healthError != "" && !node.Offline {
		commands = append(commands, state.Command{Op: &state.SetHealth{Node: node.Name, HealthError: healthError}})
	}
	// A reboot that was asked for is over once the node is back and healthy.
	if node.Reboot != nil && node.Reboot.From != report.Boot && report.HealthError == "" {
		commands = append(commands, state.Command{Op: &state.Reboot{Nodes: []string{node.Name}, Done: true}})
	}
	return commands
}

// reportedHardware returns the hardware that a node should have in the state after a report.
func reportedHardware(node *model.Node, report protocol.NodeReport) model.Hardware {
	hardware := report.Hardware
	if report.HealthCheckPending {
		hardware = node.Hardware
	}
	// Swap comes and goes under a running agent, so it is taken from the telemetry.
	hardware.Swap = node.Hardware.Swap
	if report.Telemetry != nil && report.Telemetry.Memory != nil {
		hardware.Swap = int64(min(report.Telemetry.Memory.SwapTotal, resource.MaxAmount))
	}
	return hardware
}
