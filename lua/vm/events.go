package vm

import (
	"fmt"
	"sync"

	glua "github.com/yuin/gopher-lua"

	"purser/core/model"
	"purser/lua"
)

// events has, for each, what a failure does unless the hook chooses, and whether it runs by the clock.
var events = map[model.Event]struct {
	onError string
	timed   bool
	// verb is the function with which a handler says no.
	verb string
}{
	model.OnAdmit: {onError: "refuse", verb: "reject"}, model.OnPriority: {onError: "skip"}, model.OnNodeFilter: {onError: "skip"}, model.OnNodeScore: {onError: "skip"},
	model.OnBeforeRun: {onError: "skip", verb: "postpone"}, model.OnJobEnd: {}, model.OnPeriodic: {timed: true},
	model.OnNodeHealth: {onError: "skip", timed: true, verb: "drain"}, model.OnJobSetup: {onError: "refuse", verb: "reject"}, model.OnJobCleanup: {},
}

func (m *machine) serve(call *lua.Call) {
	h := m.handlers[call.Handler]
	m.event, m.call, m.users, m.waited, m.outdated = h.Event, call, map[string]*object{}, 0, false
	if len(call.Batch) > 0 {
		m.serveBatch(h)
		return
	}
	m.tracker.begin(exactSteps)
	m.result.Calls = 1
	results, err := m.protect(h.Place, h.function, m.arguments()...)
	// A false could be meant as a refusal, and must not pass for consent.
	if err == nil && len(results) > 0 && results[0] != glua.LNil && results[0] != glua.LTrue && events[h.Event].verb != "" {
		err = fmt.Errorf("%s: %s returned %s; it decides by calling a function, such as purser.%s", h.Place, h.Event, lua.Message(results[0].String()), events[h.Event].verb)
	}
	if err != nil {
		m.result.Error = err.Error()
	}
}

func (m *machine) arguments() []glua.LValue {
	call := m.call
	switch m.event {
	case model.OnPeriodic:
		return nil
	case model.OnNodeHealth:
		return []glua.LValue{m.node(*call.Node)}
	case model.OnBeforeRun:
		return []glua.LValue{m.wrap(m.job(call.Job, true)), list(m, call.Nodes, m.node)}
	}
	return []glua.LValue{m.wrap(m.job(call.Job, true)), m.context(call.Job)}
}

var contextFields = sync.OnceValue(func() getters[*lua.Job] {
	return getters[*lua.Job]{
		"user":    func(m *machine, j *lua.Job) glua.LValue { return m.user(j.Owner) },
		"action":  func(m *machine, _ *lua.Job) glua.LValue { return text(m.call.Action) },
		"by":      func(m *machine, _ *lua.Job) glua.LValue { return text(m.call.By) },
		"manager": func(m *machine, _ *lua.Job) glua.LValue { return glua.LBool(m.call.Manager) },
		"old": func(m *machine, _ *lua.Job) glua.LValue {
			if m.call.Old == nil {
				return glua.LNil
			}
			return m.wrap(m.job(m.call.Old, false))
		},
	}
})

func (m *machine) context(j *lua.Job) glua.LValue { return m.wrap(contextFields().of(m, "ctx", j)) }
