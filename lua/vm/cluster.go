package vm

import (
	"slices"
	"sync"
	"time"

	glua "github.com/yuin/gopher-lua"
	"golang.org/x/sys/unix"

	"purser/core/model"
	"purser/core/resource"
	"purser/lua"
)

// user asks the host for each of its two halves at most once in a call.
type user struct {
	name   string
	groups []string
	use    *lua.User
}

// groupMemory spares a burst of calls from asking again.
type groupMemory struct {
	since time.Time
	of    map[string][]string
}

const groupsFreshFor = 5 * time.Second

func (m *machine) groupsOf(u *user) []string {
	if m.result.Volatile = true; u.groups == nil {
		if time.Since(m.groups.since) > groupsFreshFor {
			m.groups = groupMemory{time.Now(), map[string][]string{}}
		}
		if m.groups.of[u.name] == nil {
			m.groups.of[u.name] = append([]string{}, m.ask(lua.Question{Topic: lua.AskGroups, Subject: u.name}).Words...)
		}
		u.groups = m.groups.of[u.name]
	}
	return u.groups
}

func (m *machine) useOf(u *user) *lua.User {
	if m.result.Volatile = true; u.use == nil {
		u.use = &m.ask(lua.Question{Topic: lua.AskUser, Subject: u.name}).User
	}
	return u.use
}

var userFields = sync.OnceValue(func() getters[*user] {
	return getters[*user]{
		"name":          func(_ *machine, u *user) glua.LValue { return text(u.name) },
		"groups":        func(m *machine, u *user) glua.LValue { return m.words(m.groupsOf(u)) },
		"queued":        func(m *machine, u *user) glua.LValue { return number(m.useOf(u).Queued) },
		"running":       func(m *machine, u *user) glua.LValue { return number(m.useOf(u).Running) },
		"queued_cores":  func(m *machine, u *user) glua.LValue { return number(m.useOf(u).QueuedCores) },
		"running_cores": func(m *machine, u *user) glua.LValue { return number(m.useOf(u).RunningCores) },
		"core_hours":    func(m *machine, u *user) glua.LValue { return number(m.useOf(u).CoreHours) },
		"in_group": func(m *machine, u *user) glua.LValue {
			return m.method("in_group", func() int { return m.give(glua.LBool(slices.Contains(m.groupsOf(u), m.CheckString(2)))) })
		},
	}
})

func (m *machine) user(name string) glua.LValue {
	if m.users[name] == nil {
		m.users[name] = userFields().of(m, "user", &user{name: name})
	}
	return m.wrap(m.users[name])
}

// offered is resources that periodic may set.
func (m *machine) offered(kind string, values *resource.List, topic lua.Topic, subject string) glua.LValue {
	var assign func(string, model.Datum)
	if m.event == model.OnPeriodic {
		assign = func(name string, value model.Datum) {
			answer := m.ask(lua.Question{Topic: topic, Subject: subject, Name: name, Value: value})
			*values = answer.Queues[0].Available
		}
	}
	return m.resources(kind+".resources", func() resource.List { return *values }, assign)
}

func (m *machine) poolFields(kind string, q *lua.Queue) fields {
	m.result.Volatile = true
	readOnly := func(name string, values resource.List) glua.LValue {
		return m.resources(kind+"."+name, func() resource.List { return values }, nil)
	}
	return fields{"name": text(q.Name), "queued": number(q.Queued), "running": number(q.Running), "resources": readOnly("resources", q.Available),
		"assigned": readOnly("assigned", q.Assigned), "max": readOnly("max", q.Max), "default": readOnly("default", q.Defaults)}
}

func (m *machine) queue(q lua.Queue) glua.LValue {
	f := m.poolFields("queue", &q)
	f["enabled"], f["started"], f["route"], f["priority"] = glua.LBool(q.Enabled), glua.LBool(q.Started), glua.LBool(q.Route), number(q.Priority)
	return m.fixed("queue", f)
}

func (m *machine) server(*glua.LState) int {
	server := &m.ask(lua.Question{Topic: lua.AskServer}).Queues[0]
	f := m.poolFields("server", server)
	f["resources"] = m.offered("server", &server.Available, lua.SetServerResource, "")
	return m.give(m.fixed("server", f))
}

var nodeFields = sync.OnceValue(func() getters[*lua.Node] {
	type node = *lua.Node
	type value = glua.LValue
	live := func(get func(node) value) func(*machine, node) value {
		return func(m *machine, n node) value {
			m.result.Volatile = true
			return get(n)
		}
	}
	memory := func(get func(*model.Memory) uint64) func(*machine, node) value {
		return live(func(n node) value {
			if len(n.Memory) == 0 {
				return glua.LNil
			}
			return number(get(&n.Memory[0]))
		})
	}
	return getters[node]{
		"name":          func(_ *machine, n node) value { return text(n.Name) },
		"queue":         func(_ *machine, n node) value { return text(n.Queue) },
		"note":          func(_ *machine, n node) value { return text(n.Note) },
		"drained":       func(_ *machine, n node) value { return text(n.Drained) },
		"offline":       func(_ *machine, n node) value { return glua.LBool(n.Offline) },
		"ncpus":         func(_ *machine, n node) value { return number(n.Capacity.Cores) },
		"ngpus":         func(_ *machine, n node) value { return number(n.Capacity.GPUs) },
		"mem":           func(_ *machine, n node) value { return amount(n.Capacity.Mem) },
		"properties":    func(m *machine, n node) value { return m.words(n.Properties) },
		"resources":     func(m *machine, n node) value { return m.offered("node", &n.Available, lua.SetNodeResource, n.Name) },
		"up":            live(func(n node) value { return glua.LBool(n.Up) }),
		"used_cores":    live(func(n node) value { return number(n.UsedCores) }),
		"load":          live(func(n node) value { return when(len(n.Load) > 0, number(append(n.Load, 0)[0])) }),
		"mem_total":     memory(func(m *model.Memory) uint64 { return m.Total }),
		"mem_available": memory(func(m *model.Memory) uint64 { return m.Available }),
		"swap_total":    memory(func(m *model.Memory) uint64 { return m.SwapTotal }),
		"swap_free":     memory(func(m *model.Memory) uint64 { return m.SwapFree }),
		"disk":          func(m *machine, _ node) value { return m.method("disk", m.disk) },
		"has": func(m *machine, n node) value {
			return m.method("has", func() int {
				return m.give(glua.LBool((&model.Node{Name: n.Name, Properties: n.Properties, Available: n.Available}).Has(m.CheckString(2))))
			})
		},
	}
})

func (m *machine) node(n lua.Node) glua.LValue { return m.wrap(nodeFields().of(m, "node", &n)) }

func (m *machine) disk() int {
	m.onlyIn("node:disk", model.OnNodeHealth)
	var stat unix.Statfs_t
	if err := unix.Statfs(m.CheckString(2), &stat); err != nil {
		return m.give(glua.LNil, text(err.Error()))
	}
	return m.give(m.fixed("disk", fields{"total": number(stat.Blocks * uint64(stat.Bsize)), "free": number(stat.Bavail * uint64(stat.Bsize)),
		"inodes_free": number(stat.Ffree), "read_only": glua.LBool(stat.Flags&unix.ST_RDONLY != 0)}))
}

// lookUp makes a function for all of something, and one for the one with a name, which may be nil.
func lookUp[T any](m *machine, topic lua.Topic, found func(*lua.Answer) []T, convert func(T) glua.LValue) (all, one glua.LValue) {
	return m.NewFunction(func(*glua.LState) int {
			return m.give(list(m, found(m.ask(lua.Question{Topic: topic})), convert))
		}), m.NewFunction(func(*glua.LState) int {
			if name := m.CheckString(1); name != "" {
				return m.give(list(m, found(m.ask(lua.Question{Topic: topic, Subject: name})), convert).RawGetInt(1))
			}
			return m.give(glua.LNil)
		})
}

// jobs is an iterator, which fetches a page at a time.
func (m *machine) jobs(*glua.LState) int {
	m.onlyIn("purser.jobs", model.OnPeriodic)
	question := lua.Question{Topic: lua.AskJobs}
	m.OptTable(1, m.NewTable()).ForEach(func(key, value glua.LValue) {
		field := map[string]*string{"owner": &question.Filter.Owner, "queue": &question.Filter.Queue, "state": &question.Filter.State}[key.String()]
		if field == nil {
			m.RaiseError("purser.jobs chooses by owner, queue and state, not by %s", key)
		}
		*field = value.String()
	})
	var page []lua.Job
	return m.give(m.NewFunction(func(*glua.LState) int {
		if len(page) == 0 {
			if page = m.ask(question).Jobs; len(page) == 0 {
				return 0
			}
		}
		next := &page[0]
		question.Subject, page = next.ID, page[1:]
		return m.give(m.wrap(m.job(next, false)))
	}))
}

func (m *machine) store() glua.LValue {
	access := func(name string, topic lua.Topic) glua.LValue {
		return m.NewFunction(func(*glua.LState) int {
			if m.result.Volatile = true; topic != lua.ReadStore {
				m.onlyIn("purser.store."+name, model.OnAdmit, model.OnBeforeRun, model.OnJobEnd, model.OnPeriodic)
			}
			question := lua.Question{Topic: topic, Name: m.CheckString(1), Value: m.toDatum(m.Get(2)), Unused: m.resultIsUnused()}
			return m.give(fromDatum(m.ask(question).Value))
		})
	}
	return m.fixed("purser.store", fields{"get": access("get", lua.ReadStore), "set": access("set", lua.WriteStore), "add": access("add", lua.AddToStore)})
}
