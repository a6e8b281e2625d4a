package metrics

import (
	"maps"
	"slices"

	"purser/core/api"
	"purser/core/model"
)

// hookTotals has counts of hook calls that only rise. The counts behind them fall when an agent restarts, which
// Prometheus would take for a burst of calls.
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
		h.totals[event] = h.totals[event].Plus(model.HookStats{
			Calls:  max(stats.Calls-was.Calls, 0),
			Errors: max(stats.Errors-was.Errors, 0),
			Time:   max(stats.Time-was.Time, 0),
		})
	}
	h.last = now
}

// Hooks adds the metrics of the hooks, by event. It calls list under a lock, because an older list that came after
// a newer one would look like a fall.
func (e *Exposition) Hooks(r *Recorder, list func() api.HookList) {
	r.hooksMu.Lock()
	defer r.hooksMu.Unlock()
	current := list()
	r.hooks.add(current)
	counter := func(name, help string, figure func(model.HookStats) float64) {
		add := e.Counter(name, help)
		for _, event := range slices.Sorted(maps.Keys(r.hooks.totals)) {
			add(figure(r.hooks.totals[event]), Label{"event", string(event)})
		}
	}
	calls := func(s model.HookStats) float64 { return float64(s.Calls) }
	failures := func(s model.HookStats) float64 { return float64(s.Errors) }
	seconds := func(s model.HookStats) float64 { return s.Time.Seconds() }
	counter("hook_calls", "Calls since the hooks were loaded.", calls)
	counter("hook_errors", "Calls that failed or ran out of time.", failures)
	counter("hook_seconds", "The time that the calls took.", seconds)
	e.Gauge("hook_outdated_nodes", "Nodes that lack the hooks in force.")(float64(len(current.Outdated)))
}
