// Package hooks calls a site's Lua hooks on the head, and answers their queries from a snapshot of the state.
//
// It has the calls for the scheduler's events, before_run and job_end. The admit and periodic hooks change jobs, so
// package admit calls those, through the same Runner and Context.
package hooks

import (
	"maps"

	"purser/core/model"
	"purser/core/state"
	"purser/lua"
)

// Runner calls one set of hooks.
type Runner struct {
	// Hooks is nil at a site that has none.
	Hooks *lua.Hooks
	Lookups
	// Dry keeps the calls out of the log and the statistics.
	Dry bool
	// Round is raised to make the hooks look at the nodes again, although no node has changed.
	Round uint32
	// Shared, if set, lets the jobs of one round share equal results about nodes.
	Shared *SharedResults
}

// NewContext returns a context for the calls that lead to one command.
func (r Runner) NewContext(s *state.State, now model.Time) *Context {
	return &Context{Lookups: r.Lookups, State: s, Now: now}
}

// Call calls one handler, whose queries host answers. If the handler fails, what it wrote to the store is dropped,
// and so are its drains.
func (r Runner) Call(c *Context, call lua.Call, host lua.Host) lua.Result {
	call.Now = c.Now
	call.Server = c.State.Server.Name
	call.Catalog = c.State.Catalog
	c.handler = r.Hooks.Handlers[call.Handler]
	before := c.Txn.Writes
	drainsBefore := maps.Clone(c.drains)
	run := r.Hooks.Call
	if r.Dry {
		run = r.Hooks.Try
	}
	result := run(call, host)
	if result.Error != "" {
		c.Txn.Writes = before
		c.drains = drainsBefore
	}
	return result
}
