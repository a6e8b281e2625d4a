package hooks

import (
	"slices"

	"purser/core/model"
	"purser/core/state"
	"purser/lua"
)

// failureDelay is the seconds for which a job is postponed when a before_run that must not be skipped fails.
const failureDelay = 30

// Desk is for the calls of one command.
func (a Advisor) Desk(s *state.State, now model.Time) *Desk {
	return &Desk{Outside: a.Outside, State: s, Now: now}
}

// BeforeRun puts a plan's starts to the hooks, and the jobs for which it would preempt. It cuts the plan
// short where the rest may no longer hold, or when late says so. A postponement is then its last command.
func (a Advisor) BeforeRun(s *state.State, now model.Time, commands []state.Command, late func() bool) []state.Command {
	if len(a.Hooks.For(model.OnBeforeRun)) == 0 {
		return commands
	}
	for i, command := range commands {
		start := command.Start
		if command.Preempt != nil {
			start = &state.Start{Job: command.Preempt.For, Placements: command.Preempt.Placements}
		} else if start == nil {
			continue
		}
		d := a.Desk(s, now)
		if postpone := a.askToStart(d, start); postpone != nil {
			return append(commands[:i], state.Command{Postpone: postpone})
		}
		if command.Start != nil {
			commands[i].Txn = d.Txn
		}
		if len(d.Txn.Writes) > 0 || d.SawLoad || late() {
			return commands[:i+1]
		}
	}
	return commands
}

// askToStart is nil if no hook objects.
func (a Advisor) askToStart(d *Desk, start *state.Start) *state.Postpone {
	job := lua.JobOf(d.State.Find(start.Job))
	for _, placement := range start.Placements {
		if !slices.Contains(job.Nodes, placement.Node) {
			job.Nodes = append(job.Nodes, placement.Node)
		}
	}
	for _, number := range a.Hooks.For(model.OnBeforeRun) {
		handler, result := a.Hooks.Handlers[number], a.Call(d, lua.Call{Handler: number, Job: &job, Nodes: d.Nodes(job.Nodes)}, d.Answer)
		if result.Error != "" && handler.Strict {
			result.Verdict, result.Reason, result.Seconds = lua.Postpone, result.Error, failureDelay
		}
		if result.Verdict == lua.Postpone {
			return &state.Postpone{Job: start.Job, Seconds: result.Seconds, Why: model.Step{By: handler.Place, Text: result.Reason}}
		}
	}
	return nil
}

// JobEnd shows job_end the finished job that has a number.
func (a Advisor) JobEnd(d *Desk, finished int64) {
	for _, job := range lua.EndsOf(d.State.Jobs.Get(d.State.Finished.Get(finished))) {
		for _, number := range a.Hooks.For(model.OnJobEnd) {
			a.Call(d, lua.Call{Handler: number, Job: &job}, d.Answer)
		}
	}
}
