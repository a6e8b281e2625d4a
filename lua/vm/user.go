package vm

import (
	"slices"
	"sync"
	"time"

	glua "github.com/yuin/gopher-lua"

	"purser/lua"
)

// user is a user as a hook sees them. Their groups and their usage are each fetched at most once in a call.
type user struct {
	name   string
	groups []string
	usage  *lua.User
}

// groupCache holds users' groups for a few seconds, so that a burst of calls does not ask for them each time.
type groupCache struct {
	since  time.Time
	byUser map[string][]string
}

const groupCacheLife = 5 * time.Second

func (m *machine) groupsOf(u *user) []string {
	m.result.Volatile = true
	if u.groups != nil {
		return u.groups
	}
	if time.Since(m.groups.since) > groupCacheLife {
		m.groups = groupCache{time.Now(), map[string][]string{}}
	}
	if m.groups.byUser[u.name] == nil {
		answer := m.ask(lua.Query{Kind: lua.AskGroups, Subject: u.name})
		// The copy is never nil, so a user without groups is cached too.
		m.groups.byUser[u.name] = append([]string{}, answer.Words...)
	}
	u.groups = m.groups.byUser[u.name]
	return u.groups
}

func (m *machine) usageOf(u *user) *lua.User {
	m.result.Volatile = true
	if u.usage == nil {
		u.usage = &m.ask(lua.Query{Kind: lua.AskUser, Subject: u.name}).User
	}
	return u.usage
}

var userFields = sync.OnceValue(func() getters[*user] {
	return getters[*user]{
		"name":          func(_ *machine, u *user) glua.LValue { return stringOrNil(u.name) },
		"groups":        func(m *machine, u *user) glua.LValue { return m.stringList(m.groupsOf(u)) },
		"queued":        func(m *machine, u *user) glua.LValue { return number(m.usageOf(u).Queued) },
		"running":       func(m *machine, u *user) glua.LValue { return number(m.usageOf(u).Running) },
		"queued_cores":  func(m *machine, u *user) glua.LValue { return number(m.usageOf(u).QueuedCores) },
		"running_cores": func(m *machine, u *user) glua.LValue { return number(m.usageOf(u).RunningCores) },
		"core_hours":    func(m *machine, u *user) glua.LValue { return number(m.usageOf(u).CoreHours) },
		"in_group": func(m *machine, u *user) glua.LValue {
			return m.method("in_group", func() int {
				isMember := slices.Contains(m.groupsOf(u), m.CheckString(2))
				return m.push(glua.LBool(isMember))
			})
		},
	}
})

func (m *machine) user(name string) glua.LValue {
	if m.users[name] == nil {
		m.users[name] = userFields().of(m, "user", &user{name: name})
	}
	return m.wrap(m.users[name])
}
