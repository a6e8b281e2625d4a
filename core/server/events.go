package server

import (
	"cmp"
	"context"
	"slices"
	"time"

	"purser/core/admit/hooks"
	"purser/core/model"
	"purser/core/state"
	"purser/core/store"
	"purser/core/system"
	"purser/lua"
)

const (
	// hookSlice is how long hooks may be called one after another before what they have decided is committed.
	hookSlice = 100 * time.Millisecond
	// failureDelay is the seconds for which a job is postponed when a before_run that must not be skipped fails.
	failureDelay = 30
	// longestBackoff is the most seconds to which a postponement is stretched.
	longestBackoff = 3600
)

func desk(advisor hooks.Advisor, view *store.View) *hooks.Desk {
	return &hooks.Desk{Outside: advisor.Outside, State: view.State, Now: model.At(time.Now())}
}

// beforeRun puts a plan's starts to the hooks, and the jobs for which it would preempt. It cuts the plan short where the rest may no longer hold.
func (s *server) beforeRun(view *store.View, commands []state.Command) []state.Command {
	advisor, began := s.advisor(), time.Now()
	if len(advisor.Hooks.For(model.OnBeforeRun)) == 0 {
		return commands
	}
	since := cmp.Or(s.planning.postponingSince, began)
	s.planning.postponingSince = time.Time{}
	for i, command := range commands {
		start := command.Start
		if command.Preempt != nil {
			start = &state.Start{Job: command.Preempt.For, Placements: command.Preempt.Placements}
		} else if start == nil {
			continue
		}
		d := desk(advisor, view)
		if postpone := askToStart(advisor, d, start); postpone != nil {
			// Jobs that came back before the scheduler had got past them all would starve those behind.
			s.planning.postponingSince, postpone.Seconds = since, max(postpone.Seconds, min(int64(time.Since(since).Seconds()), longestBackoff))
			return append(commands[:i], state.Command{Postpone: postpone})
		}
		if command.Start != nil {
			commands[i].Txn = d.Txn
		}
		if len(d.Txn.Writes) > 0 || d.SawLoad || time.Since(began) > hookSlice {
			return commands[:i+1]
		}
	}
	return commands
}

// askToStart is nil if no hook objects.
func askToStart(advisor hooks.Advisor, d *hooks.Desk, start *state.Start) *state.Postpone {
	job := lua.JobOf(d.State.Find(start.Job))
	for _, placement := range start.Placements {
		if !slices.Contains(job.Nodes, placement.Node) {
			job.Nodes = append(job.Nodes, placement.Node)
		}
	}
	for _, number := range advisor.Hooks.For(model.OnBeforeRun) {
		handler, result := advisor.Hooks.Handlers[number], advisor.Call(d, lua.Call{Handler: number, Job: &job, Nodes: d.Nodes(job.Nodes)}, d.Answer)
		if result.Error != "" && handler.Strict {
			result.Verdict, result.Reason, result.Seconds = lua.Postpone, result.Error, failureDelay
		}
		if result.Verdict == lua.Postpone {
			return &state.Postpone{Job: start.Job, Seconds: result.Seconds, Why: model.Step{By: handler.Place, Text: result.Reason}}
		}
	}
	return nil
}

// digest calls job_end for each finished job, in order. What it writes to the store is committed with the count of the jobs that it has seen.
func (s *server) digest(ctx context.Context) {
	const maxWrites = 200
	for ctx.Err() == nil {
		advisor, view := s.advisor(), s.store.View()
		if len(advisor.Hooks.For(model.OnJobEnd)) == 0 || view.Digested == view.Ended {
			select {
			case <-s.wakeDigest:
			case <-ctx.Done():
			}
			continue
		}
		d, through, began := desk(advisor, view), view.Digested, time.Now()
		for through < view.Ended && time.Since(began) < hookSlice && len(d.Txn.Writes) < maxWrites {
			through++
			if through <= s.policy.Load().unwatched {
				continue
			}
			for _, job := range lua.EndsOf(view.Jobs.Get(view.Finished.Get(through))) {
				for _, number := range advisor.Hooks.For(model.OnJobEnd) {
					advisor.Call(d, lua.Call{Handler: number, Job: &job}, d.Answer)
				}
			}
		}
		command := state.Command{Digest: &state.Digest{Through: through}, Txn: d.Blind()}
		_, err := s.commit(nil, command)
		if model.HasCode(err, model.TooLarge) {
			command.Txn = state.Txn{}
			_, _ = s.commit(nil, command) // The jobs must not stay for ever for want of room in the store.
		}
		if err != nil && ctx.Err() == nil {
			s.log.Error("what job_end wrote is lost, or will be written again", "error", err)
			system.Pause(ctx, time.Second)
		}
	}
}
