package reconcile

import (
	"errors"
	"fmt"
	"net/netip"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/protocol"
)

// These bound what the head keeps of a report, and shows to users.
const (
	maxSlots     = 1 << 20
	maxRuns      = 100_000
	maxHookStats = 10_000
	maxHungHomes = 10_000
	maxTelemetry = 2 * model.MaxDetail
)

// CheckReport refuses a report that no agent would send.
func CheckReport(report protocol.NodeReport) error {
	_, hostErr := netip.ParseAddr(report.Host)
	badHost := report.Host != "" && hostErr != nil
	badBoot := report.Boot == "" || len(report.Boot) > model.MaxDetail
	if badHost || badBoot || !isPlausible(report.Hardware) {
		return errors.New("the report's hardware, address or boot id is out of range")
	}
	if t := report.Telemetry; t != nil && len(t.Uname)+len(t.Version)+len(t.Confinement) > maxTelemetry {
		return fmt.Errorf("the report's telemetry is longer than the limit of %d bytes", maxTelemetry)
	}
	if len(report.Runs) > maxRuns || len(report.Hooks.Stats) > maxHookStats {
		return fmt.Errorf("the report has more than the limit of %d runs or %d hooks", maxRuns, maxHookStats)
	}
	if len(report.HungHomes) > maxHungHomes {
		return fmt.Errorf("the report has more than the limit of %d hung homes", maxHungHomes)
	}
	for i := 1; i < len(report.Runs); i++ {
		if report.Runs[i-1].Run.Compare(report.Runs[i].Run) >= 0 {
			return errors.New("the report's runs are repeated or out of order")
		}
	}
	return nil
}

func isPlausible(h model.Hardware) bool {
	return min(h.Cores, h.Mem, h.GPUs) >= 0 && max(h.Cores, h.GPUs) <= maxSlots && h.Mem <= resource.MaxAmount &&
		len(h.Domains) <= model.MaxDetail
}

// sanitize keeps a node from putting into the state a cause that only the head may give, or a detail of many lines.
func sanitize(outcome model.Outcome) model.Outcome {
	switch outcome.Cause {
	case model.Exited, model.Stopped, model.OverWalltime, model.OverMemory, model.OverCPUTime,
		model.BadShell, model.BadLaunch, model.Postponed, model.NodeFault:
	default:
		outcome.Cause = model.Lost
	}
	outcome.Detail = model.OneLine(outcome.Detail)
	return outcome
}
