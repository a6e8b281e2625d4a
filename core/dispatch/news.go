package dispatch

import (
	"errors"
	"fmt"
	"net/netip"

	"purser/core/ledger"
	"purser/core/link"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

const (
	maxSlots = 1 << 20
	// These bound what the head keeps of a report, and shows to users.
	maxRuns, maxHookStats, maxTelemetry = 100_000, 10_000, 2 * model.MaxDetail
)

// News is what a report amounts to. The Sighting counts only once the Commands are committed.
type News struct {
	Commands []state.Command
	Sighting Sighting
	// Wake is the nodes that need orders, whatever the commands do.
	Wake []string
	// Begun is the jobs whose scripts have just started.
	Begun []*model.Job
	// Suspect is true if the node has put off a start.
	Suspect bool
}

// Absorb lets a node speak only for its own shares.
func (seen Sightings) Absorb(view *state.State, node string, report link.Report, now model.Time) News {
	news := News{Sighting: Sighting{Connected: true, Heard: now, Host: report.Host, Runs: report.Runs, Telemetry: report.Telemetry, Hooks: report.Hooks}}
	if t := report.Telemetry; t != nil {
		t.Ahead = int64(t.At - now)
	}
	use := view.Ledger.Node(node)
	for _, run := range report.Runs {
		holding, held := use.Find(run.Run)
		if isAlive(run) && (!held || holding.Status == ledger.Fenced) {
			news.Sighting.Strays = append(news.Sighting.Strays, run.Run)
		}
		if !held {
			continue
		}
		news.Suspect = news.Suspect || run.Outcome != nil && run.Outcome.Cause == model.Postponed
		if seen.hasJustBegun(holding, run) {
			news.Begun = append(news.Begun, view.Jobs.Get(run.Run.Job))
		}
		news.Commands = append(news.Commands, seen.runNews(view, holding, run)...)
		// The first node waits to hear that the others are ready, and may wait to hear that they have ended.
		if first := view.Ledger.Allocation(run.Run).Shares[0].Node; run.Port != 0 && seen.Run(first, run.Run).Session == 0 || run.Outcome != nil && first != node {
			news.Wake = append(news.Wake, first)
		}
	}
	news.Commands = append(news.Commands, nodeNews(view.Nodes.Get(node), report)...)
	news.Sighting.Up = len(news.Sighting.Strays) == 0 && !report.Checking
	if report.Telemetry != nil || len(news.Sighting.Strays) > 0 {
		news.Wake = append(news.Wake, node)
	}
	return news
}

// Beginnings confirms the starts on some nodes that other jobs wait for.
func (seen Sightings) Beginnings(view *state.State, nodes ...string) (commands []state.Command) {
	for _, node := range nodes {
		for _, run := range seen(node).Runs {
			if _, held := view.Ledger.Node(node).Find(run.Run); held && run.Session != 0 && view.AwaitsBegin(run.Run) {
				commands = append(commands, state.Command{Begin: &state.Begin{Run: run.Run}})
			}
		}
	}
	return commands
}

func isAlive(run link.RunReport) bool { return run.Outcome == nil && run.Stuck == nil }

// hasJustBegun is false in a node's first report, because the head may have said so before it restarted.
func (seen Sightings) hasJustBegun(holding ledger.Holding, run link.RunReport) bool {
	node := holding.Share.Node
	return holding.Index == 0 && holding.Status != ledger.Fenced && run.Session != 0 && seen.Run(node, run.Run).Session == 0 && seen(node).Heard != 0
}

// Check refuses a report that no agent would send.
func Check(report link.Report) error {
	h := report.Hardware
	_, badHost := netip.ParseAddr(report.Host)
	if report.Boot == "" || len(report.Boot) > model.MaxDetail || min(h.Cores, h.Mem, h.GPUs) < 0 || max(h.Cores, h.GPUs) > maxSlots ||
		h.Mem > resource.MaxAmount || len(h.Domains) > model.MaxDetail || report.Host != "" && badHost != nil {
		return errors.New("the report's hardware, address or boot id is out of range")
	}
	if t := model.Or(model.Telemetry{}, report.Telemetry); len(t.Uname)+len(t.Version)+len(t.Confinement) > maxTelemetry {
		return fmt.Errorf("the report's telemetry is longer than the limit of %d bytes", maxTelemetry)
	} else if len(report.Runs) > maxRuns || len(report.Hooks.Stats) > maxHookStats {
		return fmt.Errorf("the report has more than the limit of %d runs or %d hooks", maxRuns, maxHookStats)
	}
	for i := 1; i < len(report.Runs); i++ {
		if report.Runs[i-1].Run.Compare(report.Runs[i].Run) >= 0 {
			return errors.New("the report's runs are repeated or out of order")
		}
	}
	return nil
}

func (seen Sightings) runNews(view *state.State, holding ledger.Holding, run link.RunReport) []state.Command {
	node := holding.Share.Node
	frozen := state.Frozen{Node: node, Run: run.Run, Count: run.Frozen}
	switch {
	case run.Outcome != nil:
		return []state.Command{{End: &state.End{Node: node, Run: run.Run, Outcome: believable(*run.Outcome)}}}
	case run.Stuck != nil && holding.Status != ledger.Fenced:
		// Only the first node knows how the script ended, and it does not wait long. This node will report again.
		if holding.Index > 0 && isWindingUp(view.Jobs.Get(run.Run.Job)) {
			return nil
		}
		outcome := believable(*run.Stuck)
		outcome.Detail = node + ": " + outcome.Detail
		return []state.Command{{Halt: &state.Halt{Run: run.Run, Outcome: outcome, Fence: true}}}
	case run.WindingUp && holding.Index == 0 && holding.Status.Live():
		ending := believable(model.Or(model.Outcome{Cause: model.Stopped}, run.Ending))
		return []state.Command{{WindUp: &state.WindUp{Run: run.Run, Ending: ending.Verdict()}}}
	case view.Confirms(&frozen):
		return []state.Command{{Frozen: new(frozen)}}
	case holding.Status != ledger.Active || run.Usage == nil:
		return nil
	}
	// Each node holds the job to its CPU time, but only the head can add them up.
	job := view.Jobs.Get(run.Run.Job)
	if limit := job.Spec.Resources.Get(resource.CPUTime).Amount; limit > 0 && len(job.Shares) > 1 {
		if used := seen.Usage(job); used != nil && used.CPUMillis > limit*1000 {
			detail := fmt.Sprintf("cput %.1f exceeded limit %d", float64(used.CPUMillis)/1000, limit)
			return []state.Command{{Halt: &state.Halt{Run: run.Run, Outcome: model.Outcome{Cause: model.OverCPUTime, Detail: detail}}}}
		}
	}
	return nil
}

func isWindingUp(job *model.Job) bool {
	return job.Phase == model.Closing && job.Outcome == nil && !job.Deleted
}

func nodeNews(node *model.Node, report link.Report) (commands []state.Command) {
	if node == nil {
		return nil
	}
	if report.Checking {
		report.Hardware = node.Hardware
	}
	// Swap comes and goes under a running agent, so it is taken from each sample.
	if report.Hardware.Swap = node.Hardware.Swap; report.Telemetry != nil && report.Telemetry.Memory != nil {
		report.Hardware.Swap = int64(min(report.Telemetry.Memory.SwapTotal, resource.MaxAmount))
	}
	// A node that has never been measured stays so until it has been.
	if (node.Boot != report.Boot || !node.Hardware.Equal(report.Hardware)) && (!report.Checking || node.Boot != "") {
		boot := &state.Boot{Node: node.Name, Boot: report.Boot, Hardware: report.Hardware}
		for _, run := range report.Runs {
			boot.Reported = append(boot.Reported, run.Run)
		}
		commands = append(commands, state.Command{Boot: boot})
	}
	if ailment := model.OneLine(report.Ailment); !report.Checking && (ailment != node.Ailment || ailment != "" && !node.Offline) {
		commands = append(commands, state.Command{Health: &state.Health{Node: node.Name, Ailment: ailment}})
	}
	if isBackFromReboot(node, report) {
		commands = append(commands, state.Command{Reboot: &state.Reboot{Nodes: []string{node.Name}, Over: true}})
	}
	return commands
}

// believable keeps a node from putting into the state what only the head may say.
func believable(outcome model.Outcome) model.Outcome {
	switch outcome.Cause {
	case model.Exited, model.Stopped, model.OverWalltime, model.OverMemory, model.OverCPUTime, model.BadShell, model.BadLaunch, model.Postponed, model.NodeFault:
	default:
		outcome.Cause = model.Lost
	}
	outcome.Detail = model.OneLine(outcome.Detail)
	return outcome
}

func isBackFromReboot(node *model.Node, report link.Report) bool {
	return node.Reboot != nil && node.Reboot.From != report.Boot && !report.Checking && report.Ailment == ""
}
