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
	name string
	// groups has the answers by the group that was asked for, and the whole list under "".
	groups map[string][]string
	usage  *lua.User
}

// groupCache holds users' groups for a few seconds, so that a burst of calls does not ask for them each time.
type groupCache struct {
	since   time.Time
	answers map[groupQuery][]string
}

type groupQuery struct{ user, only string }

const groupCacheLife = 5 * time.Second

// groupsOf lists a user's groups. If only is not "", the list may lack the others, which are costly to look up.
func (m *machine) groupsOf(u *user, only string) []string {
	m.result.Volatile = true
	if groups, asked := u.groups[only]; asked {
		return groups
	}
	if time.Since(m.groups.since) > groupCacheLife {
		m.groups = groupCache{time.Now(), map[groupQuery][]string{}}
	}
	query := groupQuery{u.name, only}
	if _, asked := m.groups.answers[query]; !asked {
		m.groups.answers[query] = m.ask(lua.Query{Kind: lua.AskGroups, Subject: u.name, Name: only}).Words
	}
	u.groups[only] = m.groups.answers[query]
	return u.groups[only]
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
		"groups":        func(m *machine, u *user) glua.LValue { return m.stringList(m.groupsOf(u, "")) },
		"queued":        func(m *machine, u *user) glua.LValue { return number(m.usageOf(u).Queued) },
		"running":       func(m *machine, u *user) glua.LValue { return number(m.usageOf(u).Running) },
		"queued_cores":  func(m *machine, u *user) glua.LValue { return number(m.usageOf(u).QueuedCores) },
		"running_cores": func(m *machine, u *user) glua.LValue { return number(m.usageOf(u).RunningCores) },
		"core_hours":    func(m *machine, u *user) glua.LValue { return number(m.usageOf(u).CoreHours) },
		"in_group": func(m *machine, u *user) glua.LValue {
			return m.method("in_group", func() int {
				group := m.CheckString(2)
				isMember := slices.Contains(m.groupsOf(u, group), group)
				return m.push(glua.LBool(isMember))
			})
		},
	}
})

func (m *machine) user(name string) glua.LValue {
	if m.users[name] == nil {
		m.users[name] = userFields().of(m, "user", &user{name: name, groups: map[string][]string{}})
	}
	return m.wrap(m.users[name])
}
