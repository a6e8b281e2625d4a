package hooks

import (
	"maps"
	"slices"

	"purser/core/model"
	"purser/core/state"
	"purser/lua"
)

// node returns a node as it will be once the hooks' drains are committed, or nil if there is no such node.
func (c *Context) node(name string) *model.Node {
	node := c.State.Nodes.Get(name)
	if op := c.drains[name]; op != nil && c.State.CheckHookDrain(op, node) == nil {
		return new(op.AppliedTo(*node))
	}
	return node
}

// setDrain answers a query that drains or resumes a node. A refusal is returned to the handler as a value.
func (c *Context) setDrain(q lua.Query) (answer lua.Answer) {
	// The handler is one of the nodes' only in purser hook test.
	drain := model.HookDrain{By: c.handler.Source, Reason: model.OneLine(q.Name), OnNode: c.handler.Event.OnNodes()}
	op := &state.SetHookDrain{Node: q.Subject, Drain: drain, Resume: q.Kind == lua.ResumeNode}
	err := c.State.CheckHookDrain(op, c.node(op.Node))
	switch {
	case model.HasCode(err, model.NoChange):
	case err != nil:
		return lua.Answer{Words: []string{err.Error()}}
	case c.drains[op.Node] != nil:
		// The hook has undone its own change.
		delete(c.drains, op.Node)
	case c.drains == nil:
		c.drains = map[string]*state.SetHookDrain{op.Node: op}
	default:
		c.drains[op.Node] = op
	}
	return lua.Answer{Nodes: c.Nodes([]string{op.Node})}
}

// DrainCommands returns a command for each node that hooks have drained or resumed, in the order of the nodes' names.
func (c *Context) DrainCommands() (commands []state.Command) {
	if len(c.drains) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(c.drains)) {
		commands = append(commands, c.drains[name].Command())
	}
	return commands
}
