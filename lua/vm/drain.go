package vm

import (
	glua "github.com/yuin/gopher-lua"

	"purser/core/model"
	"purser/lua"
)

// nodeAction returns node:drain or node:resume, with which a hook on the head changes any node.
func (m *machine) nodeAction(name string, queryKind lua.QueryKind, n *lua.Node) glua.LValue {
	return m.method("node:"+name, func() int {
		if m.event.OnNodes() {
			m.RaiseError("node:%s is for hooks on the head; on a node, call purser.%s", name, name)
		}
		m.requireEvent("node:"+name, model.OnBeforeRun, model.OnJobEnd, model.OnPeriodic)
		query := lua.Query{Kind: queryKind, Subject: n.Name}
		if queryKind == lua.DrainNode {
			query.Name = m.checkReason("node:drain", 2)
		}
		answer := m.ask(query)
		if len(answer.Nodes) > 0 {
			*n = answer.Nodes[0]
		}
		return m.pushDone(answer)
	})
}

// drainOwnNode is purser.drain(reason). In node_health it is a verdict, which lasts until the handler's next call. In
// job_setup it also keeps the job from starting, whether or not the head drains the node.
func (m *machine) drainOwnNode(*glua.LState) int {
	m.requireEvent("purser.drain", model.OnNodeHealth, model.OnJobSetup, model.OnJobCleanup)
	reason := m.checkReason("purser.drain", 1)
	if m.result.Verdict != lua.Reject {
		m.result.Verdict = lua.Drain
		m.result.Reason = reason
	}
	if m.event == model.OnNodeHealth {
		return 0
	}
	return m.pushDone(m.ask(lua.Query{Kind: lua.DrainNode, Name: reason}))
}

// resumeOwnNode is purser.resume().
func (m *machine) resumeOwnNode(*glua.LState) int {
	m.requireEvent("purser.resume", model.OnNodeHealth, model.OnJobSetup, model.OnJobCleanup)
	return m.pushDone(m.ask(lua.Query{Kind: lua.ResumeNode}))
}

// checkReason returns the argument at a position, which must be a text that is not blank.
func (m *machine) checkReason(function string, position int) string {
	reason := lua.Message(m.CheckString(position))
	if reason == "" {
		m.RaiseError("%s needs a reason", function)
	}
	return reason
}
