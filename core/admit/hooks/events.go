package hooks

import (
	"slices"

	"purser/core/dialect"
	"purser/core/model"
	"purser/core/state"
	"purser/lua"
)

// failureDelay is the seconds for which a job is postponed when a before_run handler fails and is not skipped.
const failureDelay = 30

// BeforeRun calls the before_run hooks for each job that a plan would start, or preempt others for, and returns the
// commands to commit.
//
// It cuts the plan short where the rest may no longer hold: after a hook has written to the store or read the load,
// when a hook drains or resumes a node, and when a hook postpones a job, which is then the last command. It also stops
// once late returns true.
func (r Runner) BeforeRun(s *state.State, now model.Time, commands []state.Command, late func() bool) []state.Command {
	if len(r.Hooks.For(model.OnBeforeRun)) == 0 {
		return commands
	}
	for i, command := range commands {
		c := r.NewContext(s, now)
		var postpone *state.Postpone
		switch op := command.Op.(type) {
		case *state.Start:
			postpone = r.askToStart(c, op)
			commands[i].Txn = c.Txn
		case *state.Preempt:
			postpone = r.askToStart(c, &state.Start{Job: op.For, Placements: op.Placements})
		default:
			continue
		}
		instead := c.DrainCommands()
		if postpone != nil {
			instead = append(instead, state.Command{Op: postpone})
		}
		if len(instead) > 0 {
			return append(commands[:i], instead...)
		}
		if len(c.Txn.Writes) > 0 || c.SawLoad || late() {
			return commands[:i+1]
		}
	}
	return commands
}

// askToStart calls the before_run handlers for one start. It returns the first postponement, or nil if there is none.
func (r Runner) askToStart(c *Context, start *state.Start) *state.Postpone {
	job := c.JobOf(c.State.Find(start.Job))
	for _, placement := range start.Placements {
		if !slices.Contains(job.Nodes, placement.Node) {
			job.Nodes = append(job.Nodes, placement.Node)
		}
	}
	for _, number := range r.Hooks.For(model.OnBeforeRun) {
		handler := r.Hooks.Handlers[number]
		result := r.Call(c, lua.Call{Handler: number, Job: &job, Nodes: c.Nodes(job.Nodes)}, c.Answer)
		// A handler that could not check a group may have been about to refuse the job, so it is never skipped.
		if result.Error != "" && (handler.Strict || result.LookupFailed) {
			result.Verdict = lua.Postpone
			result.Reason = result.Error
			result.Seconds = failureDelay
		}
		if result.Verdict == lua.Postpone {
			return &state.Postpone{
				Job:     start.Job,
				Seconds: result.Seconds,
				Why:     model.TraceEntry{By: handler.Source, Text: result.Reason},
				Version: r.Hooks.VersionOf(number),
			}
		}
	}
	return nil
}

// EndPostponements returns a command for each job that was postponed by a hook which has since been changed or removed.
// It looks at every job.
func (r Runner) EndPostponements(s *state.State) (commands []state.Command) {
	var versions []string
	for _, number := range r.Hooks.For(model.OnBeforeRun) {
		versions = append(versions, r.Hooks.VersionOf(number))
	}
	for _, id := range s.PostponedByOtherHooks(versions) {
		commands = append(commands, state.Command{Op: &state.EndPostponement{Job: id}})
	}
	return commands
}

// JobEnd calls the job_end hooks for the job that has a number in the state's list of finished jobs.
func (r Runner) JobEnd(c *Context, finished int64) {
	stored := c.State.Jobs.Get(c.State.Finished.Get(finished))
	for _, job := range lua.EndsOf(stored, dialect.Of(r.Dialect)) {
		c.SetPrice(&job, stored)
		for _, number := range r.Hooks.For(model.OnJobEnd) {
			r.Call(c, lua.Call{Handler: number, Job: &job}, c.Answer)
		}
	}
}
