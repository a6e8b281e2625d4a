package vm

import (
	"strings"
	"time"

	glua "github.com/yuin/gopher-lua"
)

// clock returns the time of the call, which for a replayed submission is in the past.
func (m *machine) clock() time.Time {
	m.result.Volatile = true
	if m.event == "" {
		m.RaiseError("the time can be read only inside a handler, not while the file loads")
	}
	return m.call.Now.Local()
}

func (m *machine) now(*glua.LState) int { return m.push(number(m.clock().Unix())) }

func (m *machine) date(*glua.LState) int {
	var at time.Time
	if m.Get(1) == glua.LNil {
		at = m.clock()
	} else {
		at = time.Unix(m.CheckInt64(1), 0)
	}
	return m.push(m.readOnly("date", fields{
		"year":    number(at.Year()),
		"month":   number(int(at.Month())),
		"day":     number(at.Day()),
		"hour":    number(at.Hour()),
		"min":     number(at.Minute()),
		"sec":     number(at.Second()),
		"weekday": stringOrNil(at.Format("Mon")),
		"text":    stringOrNil(at.Format(time.DateTime)),
	}))
}

// time is purser.time(text), which reads a time in the host's zone.
func (m *machine) time(*glua.LState) int {
	for _, layout := range []string{time.DateTime, "2006-01-02 15:04", time.DateOnly, time.RFC3339} {
		if at, err := time.ParseInLocation(layout, strings.TrimSpace(m.CheckString(1)), time.Local); err == nil {
			return m.push(number(at.Unix()))
		}
	}
	m.RaiseError("%q is not a time such as 2030-01-15 08:00", m.CheckString(1))
	return 0
}
