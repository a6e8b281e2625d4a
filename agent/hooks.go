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
	"purser/core/link"
	"purser/core/model"
	"purser/core/system"
	"purser/lua"
)

// nodeHooks is the hooks that the head has handed to this node. They are not kept on disk: the head sends them on every connect.
type nodeHooks struct {
	arrived system.Wake

	mu      sync.Mutex
	current *model.NodeHooks
	report  link.HookReport
	// ailment is what node_health has found.
	ailment string
	// health is for the counts of node_health. Those of the other hooks are in report.
	health *lua.Hooks
}

func (h *nodeHooks) receive(hooks *model.NodeHooks) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.current == nil || h.current.Version != hooks.Version || h.current.Limits != hooks.Limits {
		h.current = hooks
		h.arrived.Raise()
	}
}

func (h *nodeHooks) latest() *model.NodeHooks {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.current
}

// count adds what a supervisor has counted.
func (h *nodeHooks) count(stats []model.HookStats) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.report.Stats = model.AddStats(h.report.Stats, stats)
}

func (h *nodeHooks) state() (report link.HookReport, ailment string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	report = h.report
	report.Stats = model.AddStats(report.Stats, h.health.Stats())
	return report, h.ailment
}

// watchHealth reports a version only once its node_health has had its say.
func (a *agent) watchHealth(ctx context.Context) {
	var clock lua.Clock
	var given *model.NodeHooks
	var hooks *lua.Hooks
	var failure string
	verdicts := &healthVerdicts{}
	defer func() { hooks.Close() }()
	defer clock.Stop()
	for ctx.Err() == nil {
		h := &a.hooks
		if latest := h.latest(); latest != given {
			hooks.Close()
			given, hooks, failure = latest, nil, ""
			verdicts = &healthVerdicts{ailments: map[int]string{}}
			if given.Has(model.OnNodeHealth) {
				var err error
				if hooks, err = lua.Open(lua.Load{Set: given.HookSet, Limits: given.Limits}, nil, a.log); err != nil {
					failure = err.Error()
				}
			}
		}
		next := clock.Tick(hooks, model.OnNodeHealth, a.healthCall(ctx, hooks, verdicts))
		ailments := verdicts.all()
		allAnswered := len(ailments) == len(hooks.For(model.OnNodeHealth))
		if given != nil && allAnswered && a.hooks.settle(given.Version, failure, hooks, ailments) {
			a.changed.Raise()
		}
		select {
		case <-h.arrived:
		case <-next:
		case <-ctx.Done():
		}
	}
}

// healthVerdicts has the last answer of each node_health handler of one set. An empty answer means healthy.
type healthVerdicts struct {
	mu       sync.Mutex
	ailments map[int]string
}

func (v *healthVerdicts) all() map[int]string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return maps.Clone(v.ailments)
}

// healthCall returns a function that calls one handler and records its answer.
func (a *agent) healthCall(ctx context.Context, hooks *lua.Hooks, verdicts *healthVerdicts) func(number int) {
	return func(number int) {
		ailment := a.askHealth(ctx, hooks, number, verdicts.all()[number])
		verdicts.mu.Lock()
		defer verdicts.mu.Unlock()
		verdicts.ailments[number] = ailment
	}
}

// settle tells whether the head should hear of it.
func (h *nodeHooks) settle(version, failure string, health *lua.Hooks, ailments map[int]string) (news bool) {
	var ailment string
	for _, number := range slices.Sorted(maps.Keys(ailments)) {
		ailment = cmp.Or(ailment, ailments[number])
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if news = ailment != h.ailment || version != h.report.Version || failure != h.report.Error; version != h.report.Version {
		h.report.Stats = nil
	}
	h.report.Version, h.report.Error, h.ailment, h.health = version, failure, ailment, health
	return news
}

// askHealth keeps the last verdict if a hook that may be skipped fails.
func (a *agent) askHealth(ctx context.Context, hooks *lua.Hooks, number int, last string) string {
	hardware := a.examined(ctx).hardware
	node := lua.NodeOf(&model.Node{Name: a.identity.Name, Hardware: hardware}, status.Sample(hardware))
	node.Up, node.Drained = true, last
	switch result := hooks.Call(lua.Call{Handler: number, Now: model.At(time.Now()), Node: &node}, supervisor.NodeHost(&a.users)); {
	case result.Verdict == lua.Drain:
		return result.Reason
	case result.Error != "" && hooks.Handlers[number].Strict:
		return result.Error
	case result.Error != "":
		return last
	}
	return ""
}
