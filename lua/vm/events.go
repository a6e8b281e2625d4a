package vm

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	glua "github.com/yuin/gopher-lua"

	"purser/core/model"
	"purser/lua"
)

// eventTraits is how the handlers of one event behave.
type eventTraits struct {
	// onError is the default of the option on_error. It is empty if a failure has nothing to refuse.
	onError string
	// timed is true if the handlers run periodically, and so take the option every.
	timed bool
	// verb is the function with which a handler says no, if there is one.
	verb string
}

var events = map[model.Event]eventTraits{
	model.OnAdmit:      {onError: "refuse", verb: "reject"},
	model.OnPriority:   {onError: "skip"},
	model.OnNodeFilter: {onError: "skip"},
	model.OnNodeScore:  {onError: "skip"},
	model.OnBeforeRun:  {onError: "skip", verb: "postpone"},
	model.OnJobEnd:     {},
	model.OnPeriodic:   {timed: true},
	model.OnNodeHealth: {onError: "skip", timed: true, verb: "drain"},
	model.OnJobSetup:   {onError: "refuse", verb: "reject"},
	model.OnJobCleanup: {},
}

// serve carries out a call, and leaves its outcome in m.result.
func (m *machine) serve(call *lua.Call) {
	h := m.handlers[call.Handler]
	m.event = h.Event
	m.call = call
	m.users = map[string]*object{}
	m.waited = 0
	m.outdated = false
	if len(call.Batch) > 0 {
		m.serveBatch(h)
		return
	}
	m.tracker.begin(exactSteps)
	m.result.Calls = 1
	results, err := m.protectedCall(h.Source, h.function, m.arguments()...)
	if err != nil {
		m.result.Error = err.Error()
		return
	}
	// A returned false was probably meant as a refusal, so it must not let the job through.
	verb := events[h.Event].verb
	if verb != "" && len(results) > 0 && results[0] != glua.LNil && results[0] != glua.LTrue {
		m.result.Error = fmt.Sprintf(
			"%s: %s returned %s, but returning a value decides nothing; call a function such as purser.%s",
			h.Source, h.Event, lua.Message(results[0].String()), verb)
	}
}

// arguments returns the arguments of the handler that is being called.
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

// contextFields is the fields of ctx, a handler's second argument.
var contextFields = sync.OnceValue(func() getters[*lua.Job] {
	return getters[*lua.Job]{
		"user":    func(m *machine, j *lua.Job) glua.LValue { return m.user(j.Owner) },
		"action":  func(m *machine, _ *lua.Job) glua.LValue { return stringOrNil(m.call.Action) },
		"by":      func(m *machine, _ *lua.Job) glua.LValue { return stringOrNil(m.call.By) },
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

// defaultEvery is the period of a timed handler, in seconds, unless it gives its own.
const defaultEvery = 60

// handler is a function that a file has registered with purser.on.
type handler struct {
	model.Handler
	function *glua.LFunction
}

// on is purser.on(event, function, options).
func (m *machine) on(*glua.LState) int {
	var h handler
	h.Event = model.Event(m.CheckString(1))
	h.Source = strings.TrimSuffix(m.Where(1), ":")
	h.function = m.CheckFunction(2)
	if m.event != "" {
		m.RaiseError("purser.on belongs at the top of a file, not within a handler")
	}
	traits, known := events[h.Event]
	if !known {
		names := eventNames(slices.Sorted(maps.Keys(events)))
		m.RaiseError("there is no event %q%s", h.Event, eventAdvice(string(h.Event), names))
	}
	h.Strict = traits.onError == "refuse"
	if traits.timed {
		h.Every = defaultEvery
	}
	m.OptTable(3, m.NewTable()).ForEach(func(key, value glua.LValue) {
		seconds, _ := value.(glua.LNumber)
		isPolicy := value.String() == "refuse" || value.String() == "skip"
		switch {
		case key.String() == "on_error" && traits.onError != "" && isPolicy:
			h.Strict = value.String() == "refuse"
		case key.String() == "every" && traits.timed && seconds >= 1 && seconds < 1e9:
			h.Every = int64(seconds)
		default:
			const help = `the options are on_error ("refuse" or "skip", for events that can refuse something) ` +
				`and every (seconds, for periodic and node_health)`
			m.RaiseError("%s = %s is not an option of %s; %s", key, value, h.Event, help)
		}
	})
	m.handlers = append(m.handlers, h)
	return 0
}

func eventNames(events []model.Event) []string {
	names := make([]string, len(events))
	for i, event := range events {
		names[i] = string(event)
	}
	return names
}

// requireEvent raises an error unless the call in progress is for one of the events.
func (m *machine) requireEvent(what string, events ...model.Event) {
	if slices.Contains(events, m.event) {
		return
	}
	m.RaiseError("%s can be used only in %s", what, strings.Join(eventNames(events), ", "))
}

// protectedCall calls a function, and catches its error. The error begins with the file and line at which it
// happened, or else with place.
func (m *machine) protectedCall(
	place string,
	function *glua.LFunction,
	args ...glua.LValue,
) (results []glua.LValue, err error) {
	m.SetTop(0)
	if err := m.CallByParam(glua.P{Fn: function, NRet: glua.MultRet, Protect: true}, args...); err != nil {
		text := err.Error()
		if raised, ok := errors.AsType[*glua.ApiError](err); ok {
			text = raised.Object.String()
		}
		if !regexp.MustCompile(`^hooks/[^:]+:\d+: `).MatchString(text) {
			text = place + ": " + text
		}
		return nil, errors.New(lua.Message(text))
	}
	for i := range m.GetTop() {
		results = append(results, m.Get(i+1))
	}
	return results, nil
}
