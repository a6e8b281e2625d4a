package vm

import (
	"math"
	"strings"

	glua "github.com/yuin/gopher-lua"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/lua"
)

const (
	// maxLines bounds each of a call's warnings, output and log.
	maxLines        = 100
	maxOutput       = 16 << 10
	defaultPostpone = 30
	maxPostpone     = 7 * 86400
)

// library returns the table purser.
func (m *machine) library() glua.LValue {
	f := fields{
		"store": m.store(),
		"json": m.readOnly("purser.json", fields{
			"encode": m.NewFunction(m.encodeJSON),
			"decode": m.NewFunction(m.decodeJSON),
		}),
	}
	functions := map[string]glua.LGFunction{
		"on":              m.on,
		"log":             m.log,
		"warn":            m.warn,
		"output":          m.output,
		"run":             m.run,
		"data":            m.readData,
		"lines":           m.readLines,
		"now":             m.now,
		"date":            m.date,
		"time":            m.time,
		"server":          m.server,
		"jobs":            m.jobs,
		"queues":          m.findAll(m.fetchQueues),
		"queue":           m.findByName(m.fetchQueues),
		"nodes":           m.findAll(m.fetchNodes),
		"node":            m.findByName(m.fetchNodes),
		"user":            func(*glua.LState) int { return m.push(m.user(m.CheckString(1))) },
		"reject":          m.verdict(lua.Reject, model.OnAdmit, model.OnNodeFilter, model.OnJobSetup),
		"hold":            m.verdict(lua.Hold, model.OnAdmit),
		"postpone":        m.verdict(lua.Postpone, model.OnBeforeRun),
		"drain":           m.drainOwnNode,
		"resume":          m.resumeOwnNode,
		"duration":        m.parser(resource.ParseDuration),
		"size":            m.parser(resource.ParseSize),
		"format_duration": m.formatter(resource.FormatDuration),
		"format_size":     m.formatter(resource.FormatRoundSize),
	}
	for name, function := range functions {
		f[name] = m.NewFunction(function)
	}
	return m.readOnly("purser", f)
}

// verdict returns a function such as purser.reject. The verdict takes effect when the function is called, so a
// forgotten return lets no job through. Nothing overrides a rejection.
func (m *machine) verdict(verdict lua.Verdict, events ...model.Event) glua.LGFunction {
	return func(*glua.LState) int {
		m.requireEvent("purser."+string(verdict), events...)
		reason := m.checkReason("purser."+string(verdict), 1)
		seconds := float64(m.OptNumber(2, defaultPostpone))
		inRange := seconds >= 1 && seconds <= maxPostpone // This is false for NaN too.
		if !inRange {
			m.RaiseError("a job can be postponed for 1 to %d seconds", maxPostpone)
		}
		if m.result.Verdict != lua.Reject {
			m.result.Verdict = verdict
			m.result.Reason = reason
			m.result.Seconds = int64(seconds)
		}
		return 0
	}
}

// appendLine drops a line if there are maxLines already.
func appendLine(lines *[]string, line string) {
	if len(*lines) < maxLines {
		*lines = append(*lines, line)
	}
}

// log is purser.log(...) and print(...).
func (m *machine) log(*glua.LState) int {
	words := make([]string, m.GetTop())
	for i := range words {
		words[i] = m.ToStringMeta(m.Get(i + 1)).String()
	}
	appendLine(&m.result.Log, lua.Message(strings.Join(words, " ")))
	return 0
}

func (m *machine) warn(*glua.LState) int {
	m.requireEvent("purser.warn", model.OnAdmit)
	appendLine(&m.result.Warnings, lua.Message(m.CheckString(1)))
	return 0
}

func (m *machine) output(*glua.LState) int {
	m.requireEvent("purser.output", model.OnJobCleanup)
	if len(m.CheckString(1)) > maxOutput || len(m.result.Output) == maxLines {
		m.RaiseError("purser.output may be called up to %d times, with up to %d bytes each time", maxLines, maxOutput)
	}
	appendLine(&m.result.Output, m.CheckString(1))
	return 0
}

// parser returns a function such as purser.size. It caches some answers, because hooks mostly give it the same few
// texts.
func (m *machine) parser(parse func(string) (int64, error)) glua.LGFunction {
	const maxCached = 100
	known := map[string]int64{}
	return func(*glua.LState) int {
		text := m.CheckString(1)
		if n, isKnown := known[text]; isKnown {
			return m.push(number(n))
		}
		n, err := parse(strings.TrimSpace(text))
		if err != nil {
			m.RaiseError("%v", err)
		}
		if len(known) < maxCached {
			known[text] = n
		}
		return m.push(number(n))
	}
}

// formatter returns a function such as purser.format_size.
func (m *machine) formatter(format func(int64) string) glua.LGFunction {
	return func(*glua.LState) int {
		n := math.Round(float64(m.CheckNumber(1)))
		inRange := n >= 0 && n <= resource.MaxAmount // This is false for NaN too.
		if !inRange {
			m.ArgError(1, "zero or more expected")
		}
		return m.push(stringOrNil(format(int64(n))))
	}
}

// findAll returns a function such as purser.queues().
func (m *machine) findAll(fetch func(name string) *glua.LTable) glua.LGFunction {
	return func(*glua.LState) int { return m.push(fetch("")) }
}

// findByName returns a function such as purser.queue(name), which gives nil for an unknown name.
func (m *machine) findByName(fetch func(name string) *glua.LTable) glua.LGFunction {
	return func(*glua.LState) int {
		name := m.CheckString(1)
		if name == "" {
			return m.push(glua.LNil)
		}
		return m.push(fetch(name).RawGetInt(1))
	}
}
