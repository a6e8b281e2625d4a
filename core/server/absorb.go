package server

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"
	"unicode"

	"purser/core/ledger"
	"purser/core/link"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
	"purser/core/store"
)

const (
	maxDetail = 2048
	maxSlots  = 1 << 20
)

// absorb commits what a report adds to the state. A node speaks only for its own shares.
func (s *server) absorb(a *agent, report link.Report) error {
	view, name := s.store.View(), a.session.Host
	if _, err := enrolled(view, a.session.Peer); err != nil {
		return err
	} else if err := checkReport(report); err != nil {
		return err
	}
	// A node whose agent has just started is not sound until node_health says so.
	report.Checking = report.Checking || report.Hooks.Version == "" && s.policy.Load().forNodes.Has(model.OnNodeHealth)
	use := view.Ledger.Node(name)
	seen := sighting{connected: true, heard: time.Now(), host: report.Host, runs: report.Runs, telemetry: report.Telemetry, hooks: report.Hooks}
	if t := report.Telemetry; t != nil {
		t.Ahead = int64(t.At - model.At(seen.heard))
	}
	var commands []state.Command
	var toWake []string
	for _, run := range report.Runs {
		holding, held := use.Find(run.Run)
		if isAlive(run) && (!held || holding.Status == ledger.Fenced) {
			seen.strays = append(seen.strays, run.Run)
		}
		if !held {
			continue
		}
		if run.Outcome != nil && run.Outcome.Cause == model.Postponed {
			s.agents.suspect(name)
		}
		if s.hasJustBegun(holding, run) {
			s.announceStart(view.Jobs.Get(run.Run.Job))
		}
		commands = append(commands, s.runNews(view, holding, run)...)
		// The first node waits to hear that the others are ready, and may wait to hear that they have ended.
		if first := view.Ledger.Allocation(run.Run).Shares[0].Node; run.Port != 0 && s.agents.run(first, run.Run).Session == 0 || run.Outcome != nil && first != name {
			toWake = append(toWake, first)
		}
	}
	if commands = append(commands, nodeNews(view.Nodes.Get(name), report)...); len(commands) > 0 {
		if _, err := s.store.Commit(nil, commands...); err != nil {
			return err
		}
	}
	seen.up = len(seen.strays) == 0 && !report.Checking
	if s.agents.record(a, seen); report.Telemetry != nil && len(s.config.Get().Scheduler.Availability.Measured()) > 0 {
		s.wakeScheduler.Raise()
	}
	if report.Telemetry != nil || len(seen.strays) > 0 {
		toWake = append(toWake, name)
	}
	s.agents.wake(toWake)
	s.waiters.stir()
	return s.confirmBegun(name)
}

func isAlive(run link.RunReport) bool { return run.Outcome == nil && run.Stuck == nil }

// hasJustBegun is false in a node's first report, because the head may have said so before it restarted.
func (s *server) hasJustBegun(holding ledger.Holding, run link.RunReport) bool {
	node := holding.Share.Node
	return holding.Index == 0 && holding.Status != ledger.Fenced && run.Session != 0 && s.agents.run(node, run.Run).Session == 0 && !s.agents.seen(node).heard.IsZero()
}

func checkReport(report link.Report) error {
	h := report.Hardware
	_, badHost := netip.ParseAddr(report.Host)
	if report.Boot == "" || len(report.Boot) > maxDetail || min(h.Cores, h.Mem, h.GPUs) < 0 || max(h.Cores, h.GPUs) > maxSlots ||
		h.Mem > resource.MaxAmount || len(h.Domains) > maxDetail || report.Host != "" && badHost != nil {
		return errors.New("the report's hardware, address or boot id is out of range")
	}
	return nil
}

func (s *server) runNews(view *store.View, holding ledger.Holding, run link.RunReport) []state.Command {
	node := holding.Share.Node
	frozen := &state.Frozen{Node: node, Run: run.Run, Count: run.Frozen}
	switch {
	case run.Outcome != nil:
		return []state.Command{{End: &state.End{Node: node, Run: run.Run, Outcome: believable(*run.Outcome)}}}
	case run.Stuck != nil && holding.Status != ledger.Fenced:
		outcome := believable(*run.Stuck)
		outcome.Detail = node + ": " + outcome.Detail
		return []state.Command{{Halt: &state.Halt{Run: run.Run, Outcome: outcome, Fence: true}}}
	case run.WindingUp && holding.Index == 0 && holding.Status.Live():
		return []state.Command{{WindUp: &state.WindUp{Run: run.Run}}}
	case view.Confirms(frozen):
		return []state.Command{{Frozen: frozen}}
	case holding.Status != ledger.Active:
		return nil
	}
	// Each node holds the job to its CPU time, but only the head can add them up.
	job := view.Jobs.Get(run.Run.Job)
	if limit := job.Spec.Resources.Get(resource.CPUTime).Amount; limit > 0 && len(job.Shares) > 1 {
		if used := s.agents.usage(job); used != nil && used.CPUMillis > limit*1000 {
			detail := fmt.Sprintf("cput %.1f exceeded limit %d", float64(used.CPUMillis)/1000, limit)
			return []state.Command{{Halt: &state.Halt{Run: run.Run, Outcome: model.Outcome{Cause: model.OverCPUTime, Detail: detail}}}}
		}
	}
	return nil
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
	if ailment := oneLine(report.Ailment); !report.Checking && (ailment != node.Ailment || ailment != "" && !node.Offline) {
		commands = append(commands, state.Command{Health: &state.Health{Node: node.Name, Ailment: ailment}})
	}
	if isBackFromReboot(node, report) {
		commands = append(commands, state.Command{Reboot: &state.Reboot{Nodes: []string{node.Name}, Over: true}})
	}
	return commands
}

// confirmBegun logs the starts on some nodes that other jobs wait for.
func (s *server) confirmBegun(nodes ...string) (err error) {
	view := s.store.View()
	var commands []state.Command
	for _, node := range nodes {
		for _, run := range s.agents.seen(node).runs {
			if _, held := view.Ledger.Node(node).Find(run.Run); held && run.Session != 0 && view.AwaitsBegin(run.Run) {
				commands = append(commands, state.Command{Begin: &state.Begin{Run: run.Run}})
			}
		}
	}
	if len(commands) > 0 {
		_, err = s.store.Commit(nil, commands...)
	}
	return err
}

// believable keeps a node from putting into the state what only the head may say.
func believable(outcome model.Outcome) model.Outcome {
	switch outcome.Cause {
	case model.Exited, model.Stopped, model.OverWalltime, model.OverMemory, model.OverCPUTime, model.BadShell, model.BadLaunch, model.Postponed, model.NodeFault:
	default:
		outcome.Cause = model.Lost
	}
	outcome.Detail = oneLine(outcome.Detail)
	return outcome
}

func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text[:min(len(text), maxDetail)])
}
