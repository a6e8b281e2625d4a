package monitor

import (
	"maps"
	"slices"

	"purser/core/api"
	"purser/core/model"
)

// hookTotals only rise. The counts behind them fall when an agent restarts, which Prometheus would take for a burst.
type hookTotals struct {
	version      string
	last, totals map[model.Event]model.HookStats
}

func (h *hookTotals) add(list api.HookList) {
	if h.totals == nil || list.Version != h.version {
		*h = hookTotals{version: list.Version, totals: map[model.Event]model.HookStats{}}
	}
	now := map[model.Event]model.HookStats{}
	for _, stats := range list.Handlers {
		now[stats.Event] = now[stats.Event].Plus(stats)
	}
	for event, stats := range now {
		was := h.last[event]
		h.totals[event] = h.totals[event].Plus(model.HookStats{Calls: max(stats.Calls-was.Calls, 0), Errors: max(stats.Errors-was.Errors, 0), Time: max(stats.Time-was.Time, 0)})
	}
	h.last = now
}

// Hooks adds up the handlers of each event. It asks for the list in its turn, lest an older one pass for a fall.
func (e *Exposition) Hooks(r *Recorder, ask func() api.HookList) {
	r.hookTurn.Lock()
	defer r.hookTurn.Unlock()
	list := ask()
	r.hooks.add(list)
	each := func(add Family, figure func(model.HookStats) float64) {
		for _, event := range slices.Sorted(maps.Keys(r.hooks.totals)) {
			add(figure(r.hooks.totals[event]), Label{"event", string(event)})
		}
	}
	each(e.Counter("hook_calls", "Calls since the hooks were loaded."), func(s model.HookStats) float64 { return float64(s.Calls) })
	each(e.Counter("hook_errors", "Calls that failed or ran out of time."), func(s model.HookStats) float64 { return float64(s.Errors) })
	each(e.Counter("hook_seconds", "The time that the calls took."), func(s model.HookStats) float64 { return s.Time.Seconds() })
	e.Gauge("hook_outdated_nodes", "Nodes that lack the hooks in force.")(float64(len(list.Outdated)))
}
