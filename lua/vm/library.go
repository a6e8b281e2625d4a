package vm

import (
	"math"
	"slices"
	"strings"
	"time"

	glua "github.com/yuin/gopher-lua"

	"purser/core/model"
	"purser/core/resource"
	"purser/lua"
)

const (
	// maxLines bounds each of a call's warnings, output and log.
	maxLines        = 100
	maxOutput       = 16 << 10
	defaultPostpone = 30
	maxPostpone     = 7 * 86400
)

// library is the table purser.
func (m *machine) library() glua.LValue {
	f := fields{"store": m.store(), "json": m.fixed("purser.json", fields{"encode": m.NewFunction(m.encodeJSON), "decode": m.NewFunction(m.decodeJSON)})}
	f["queues"], f["queue"] = lookUp(m, lua.AskQueues, func(a *lua.Answer) []lua.Queue { return a.Queues }, m.queue)
	f["nodes"], f["node"] = lookUp(m, lua.AskNodes, func(a *lua.Answer) []lua.Node { return a.Nodes }, m.node)
	for name, function := range map[string]glua.LGFunction{
		"on": m.on, "log": m.log, "warn": m.warn, "output": m.output, "run": m.run, "data": m.readData, "lines": m.readLines, "server": m.server, "jobs": m.jobs,
		"now": m.now, "date": m.date, "time": m.time,
		"user":            func(*glua.LState) int { return m.give(m.user(m.CheckString(1))) },
		"reject":          m.verdict(lua.Reject, model.OnAdmit, model.OnNodeFilter, model.OnJobSetup),
		"hold":            m.verdict(lua.Hold, model.OnAdmit),
		"postpone":        m.verdict(lua.Postpone, model.OnBeforeRun),
		"drain":           m.verdict(lua.Drain, model.OnNodeHealth),
		"duration":        m.parser(resource.ParseDuration),
		"size":            m.parser(resource.ParseSize),
		"format_duration": m.formatter(resource.FormatDuration),
		"format_size":     m.formatter(roundSize),
	} {
		f[name] = m.NewFunction(function)
	}
	return m.fixed("purser", f)
}

func (m *machine) onlyIn(what string, events ...model.Event) {
	if !slices.Contains(events, m.event) {
		var names []string
		for _, event := range events {
			names = append(names, string(event))
		}
		m.RaiseError("%s is only for %s", what, strings.Join(names, ", "))
	}
}

// verdict takes effect when it is called, so that a forgotten return lets no job through.
func (m *machine) verdict(verdict lua.Verdict, events ...model.Event) glua.LGFunction {
	return func(*glua.LState) int {
		m.onlyIn("purser."+string(verdict), events...)
		reason, seconds := lua.Message(m.CheckString(1)), float64(m.OptNumber(2, defaultPostpone))
		if reason == "" {
			m.RaiseError("purser.%s needs a reason", verdict)
		} else if !(seconds >= 1 && seconds <= maxPostpone) {
			m.RaiseError("a postponement is from 1 to %d seconds", maxPostpone)
		}
		if m.result.Verdict != lua.Reject {
			m.result.Verdict, m.result.Reason, m.result.Seconds = verdict, reason, int64(seconds)
		}
		return 0
	}
}

func appendLine(lines *[]string, line string) int {
	if len(*lines) < maxLines {
		*lines = append(*lines, line)
	}
	return 0
}

func (m *machine) log(*glua.LState) int {
	words := make([]string, m.GetTop())
	for i := range words {
		words[i] = m.ToStringMeta(m.Get(i + 1)).String()
	}
	return appendLine(&m.result.Log, lua.Message(strings.Join(words, " ")))
}

func (m *machine) warn(*glua.LState) int {
	m.onlyIn("purser.warn", model.OnAdmit)
	return appendLine(&m.result.Warnings, lua.Message(m.CheckString(1)))
}

func (m *machine) output(*glua.LState) int {
	m.onlyIn("purser.output", model.OnJobCleanup)
	if len(m.CheckString(1)) > maxOutput || len(m.result.Output) == maxLines {
		m.RaiseError("purser.output takes up to %d pieces of up to %d bytes", maxLines, maxOutput)
	}
	return appendLine(&m.result.Output, m.CheckString(1))
}

// parser remembers some answers, because hooks mostly give it the same few texts.
func (m *machine) parser(parse func(string) (int64, error)) glua.LGFunction {
	const most = 100
	known := map[string]int64{}
	return func(*glua.LState) int {
		text := m.CheckString(1)
		n, isKnown := known[text]
		if !isKnown {
			var err error
			if n, err = parse(strings.TrimSpace(text)); err != nil {
				m.RaiseError("%v", err)
			} else if len(known) < most {
				known[text] = n
			}
		}
		return m.give(number(n))
	}
}

func (m *machine) formatter(format func(int64) string) glua.LGFunction {
	return func(*glua.LState) int {
		n := math.Round(float64(m.CheckNumber(1)))
		if !(n >= 0 && n <= resource.MaxAmount) {
			m.ArgError(1, "zero or more expected")
		}
		return m.give(text(format(int64(n))))
	}
}

// roundSize keeps three or four digits.
func roundSize(bytes int64) string {
	unit := int64(1)
	for bytes/unit >= 10_000 {
		unit <<= 10
	}
	return resource.FormatSize((bytes + unit/2) / unit * unit)
}

// clock is the time of the call, which for a replayed submission is in the past.
func (m *machine) clock() time.Time {
	if m.result.Volatile = true; m.event == "" {
		m.RaiseError("the time can be asked only from within a handler, not while the file loads")
	}
	return m.call.Now.Clock()
}

func (m *machine) now(*glua.LState) int { return m.give(number(m.clock().Unix())) }

func (m *machine) date(*glua.LState) int {
	var at time.Time
	if m.Get(1) == glua.LNil {
		at = m.clock()
	} else {
		at = time.Unix(m.CheckInt64(1), 0)
	}
	return m.give(m.fixed("date", fields{"year": number(at.Year()), "month": number(int(at.Month())), "day": number(at.Day()), "hour": number(at.Hour()),
		"min": number(at.Minute()), "sec": number(at.Second()), "weekday": text(at.Format("Mon")), "text": text(at.Format(time.DateTime))}))
}

func (m *machine) time(*glua.LState) int {
	for _, layout := range []string{time.DateTime, "2006-01-02 15:04", time.DateOnly, time.RFC3339} {
		if at, err := time.ParseInLocation(layout, strings.TrimSpace(m.CheckString(1)), time.Local); err == nil {
			return m.give(number(at.Unix()))
		}
	}
	m.RaiseError("%q is not a time such as 2030-01-15 08:00", m.CheckString(1))
	return 0
}
