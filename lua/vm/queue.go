package vm

import (
	glua "github.com/yuin/gopher-lua"

	"purser/core/model/resource"
	"purser/lua"
)

// queueFields returns the fields that queues and the server have in common.
func (m *machine) queueFields(kind string, q *lua.Queue) fields {
	m.result.Volatile = true
	readOnly := func(name string, values resource.List) glua.LValue {
		return m.resources(kind+"."+name, func() resource.List { return values }, nil)
	}
	return fields{
		"name":      stringOrNil(q.Name),
		"queued":    number(q.Queued),
		"running":   number(q.Running),
		"resources": readOnly("resources", q.Available),
		"assigned":  readOnly("assigned", q.Assigned),
		"max":       readOnly("max", q.Max),
		"default":   readOnly("default", q.Defaults),
	}
}

func (m *machine) queue(q lua.Queue) glua.LValue {
	f := m.queueFields("queue", &q)
	f["enabled"] = glua.LBool(q.Enabled)
	f["started"] = glua.LBool(q.Started)
	f["route"] = glua.LBool(q.Route)
	f["priority"] = number(q.Priority)
	return m.readOnly("queue", f)
}

// server is purser.server().
func (m *machine) server(*glua.LState) int {
	server := &m.ask(lua.Query{Kind: lua.AskServer}).Queues[0]
	f := m.queueFields("server", server)
	f["resources"] = m.availableResources("server", &server.Available, lua.SetServerResource, "")
	return m.push(m.readOnly("server", f))
}

// fetchQueues returns a list of the queue with a name, or of all queues if the name is empty.
func (m *machine) fetchQueues(name string) *glua.LTable {
	return list(m, m.ask(lua.Query{Kind: lua.AskQueues, Subject: name}).Queues, m.queue)
}
