package agent

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"purser/agent/status"
	"purser/agent/supervisor"
	"purser/core/model"
	"purser/core/platform/syncx"
	"purser/core/protocol"
	"purser/lua"
)

// nodeHooks holds the hooks that the head has sent to this node, and their results. They are not kept on disk, because
// the head sends them on every connection.
type nodeHooks struct {
	// changed is notified when current is replaced.
	changed syncx.Notifier

	mu      sync.Mutex
	current *model.NodeHooks
	report  protocol.HookReport
	// healthError is why a node_health hook wants the node drained, if one does.
	healthError string
	// health has the statistics of node_health. Those of the other hooks are in report.
	health *lua.Hooks
}

// set takes hooks from the head, unless they are the current ones.
func (h *nodeHooks) set(hooks *model.NodeHooks) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.current == nil || h.current.Version != hooks.Version || h.current.Limits != hooks.Limits {
		h.current = hooks
		h.changed.Notify()
	}
}

func (h *nodeHooks) latest() *model.NodeHooks {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.current
}

// addStats adds the statistics of the hooks that a supervisor has called.
func (h *nodeHooks) addStats(stats []model.HookStats) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.report.Stats = model.AddStats(h.report.Stats, stats)
}

// status returns what to tell the head about the hooks.
func (h *nodeHooks) status() (report protocol.HookReport, healthError string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	report = h.report
	report.Stats = model.AddStats(report.Stats, h.health.Stats())
	return report, h.healthError
}

// setHealth takes the results of one version's node_health handlers. It reports whether the head should be told.
func (h *nodeHooks) setHealth(health *healthHooks, results map[int]string) (changed bool) {
	var healthError string
	for _, handler := range slices.Sorted(maps.Keys(results)) {
		healthError = cmp.Or(healthError, results[handler])
	}
	version := health.source.Version
	h.mu.Lock()
	defer h.mu.Unlock()
	changed = healthError != h.healthError || version != h.report.Version || health.loadError != h.report.Error
	if version != h.report.Version {
		h.report.Stats = nil
	}
	h.report.Version = version
	h.report.Error = health.loadError
	h.healthError = healthError
	h.health = health.hooks
	return changed
}

// healthHooks is the node_health handlers of one version of the hooks, and their latest results.
type healthHooks struct {
	// source is nil until the head has sent hooks.
	source *model.NodeHooks
	// hooks is nil if source has no node_health handler, or could not be loaded.
	hooks     *lua.Hooks
	loadError string

	mu sync.Mutex
	// results has the last answer of each handler, by its number. An empty answer means healthy.
	results map[int]string
}

func (a *agent) loadHealthHooks(source *model.NodeHooks) *healthHooks {
	health := &healthHooks{source: source, results: map[int]string{}}
	if !source.Has(model.OnNodeHealth) {
		return health
	}
	var err error
	health.hooks, err = lua.Open(lua.Load{Set: source.HookSet, Limits: source.Limits}, nil, a.log)
	if err != nil {
		health.loadError = err.Error()
	}
	return health
}

func (h *healthHooks) copyResults() map[int]string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return maps.Clone(h.results)
}

func (h *healthHooks) setResult(handler int, result string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.results[handler] = result
}

// runHealthHooks calls each node_health handler whenever it is due, until ctx ends. The node reports a version of the
// hooks as loaded only once each of its handlers has answered.
func (a *agent) runHealthHooks(ctx context.Context) {
	var clock lua.Clock
	health := &healthHooks{}
	defer func() { health.hooks.Close() }()
	defer clock.Stop()
	for ctx.Err() == nil {
		if latest := a.hooks.latest(); latest != health.source {
			health.hooks.Close()
			health = a.loadHealthHooks(latest)
		}
		current := health // A call may outlast this version.
		next := clock.Tick(current.hooks, model.OnNodeHealth, func(handler int) {
			current.setResult(handler, a.callHealthHook(ctx, current, handler))
		})
		results := current.copyResults()
		allAnswered := len(results) == len(current.hooks.For(model.OnNodeHealth))
		if current.source != nil && allAnswered && a.hooks.setHealth(current, results) {
			a.reportDue.Notify()
		}
		select {
		case <-a.hooks.changed:
		case <-next:
		case <-ctx.Done():
		}
	}
}

// callHealthHook calls one node_health handler, and returns why the node should be drained, or "". If a handler that is
// not strict fails, its last answer stands.
func (a *agent) callHealthHook(ctx context.Context, health *healthHooks, handler int) string {
	last := health.copyResults()[handler]
	hardware := a.awaitNodeInfo(ctx).hardware
	node := lua.NodeOf(&model.Node{Name: a.identity.Name, Hardware: hardware}, status.Sample(hardware))
	node.Up = true
	node.Drained = last
	call := lua.Call{Handler: handler, Now: model.At(time.Now()), Node: &node}
	host := supervisor.NodeHost{Dir: a.dir, Users: &a.users, Source: health.hooks.Handlers[handler].Source}
	result := health.hooks.Call(call, host.Answer)
	switch {
	case result.Verdict == lua.Drain:
		return result.Reason
	case result.Error != "" && health.hooks.Handlers[handler].Strict:
		return result.Error
	case result.Error != "":
		return last
	}
	return ""
}
