package server

import (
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
)

func desk(advisor hooks.Advisor, view *store.View) *hooks.Desk {
	return &hooks.Desk{Outside: advisor.Outside, State: view.State, Now: model.At(time.Now())}
}

// beforeRun puts a plan's starts to the hooks. It cuts the plan short where the rest may no longer hold.
func (s *server) beforeRun(view *store.View, commands []state.Command) []state.Command {
	advisor, began := s.advisor(), time.Now()
	handlers := advisor.Hooks.For(model.OnBeforeRun)
	for i := range commands {
		start := commands[i].Start
		if start == nil || len(handlers) == 0 {
			continue
		}
		d, job := desk(advisor, view), lua.JobOf(view.Find(start.Job))
		for _, placement := range start.Placements {
			if !slices.Contains(job.Nodes, placement.Node) {
				job.Nodes = append(job.Nodes, placement.Node)
			}
		}
		for _, number := range handlers {
			handler, result := advisor.Hooks.Handlers[number], advisor.Call(d, lua.Call{Handler: number, Job: &job, Nodes: d.Nodes(job.Nodes)}, d.Answer)
			if result.Error != "" && handler.Strict {
				result.Verdict, result.Reason, result.Seconds = lua.Postpone, result.Error, failureDelay
			}
			if result.Verdict == lua.Postpone {
				postpone := &state.Postpone{Job: start.Job, Seconds: result.Seconds, Why: model.Step{By: handler.Place, Text: result.Reason}}
				return append(commands[:i], state.Command{Postpone: postpone})
			}
		}
		if commands[i].Txn = d.Txn; len(d.Txn.Writes) > 0 || time.Since(began) > hookSlice {
			return commands[:i+1]
		}
	}
	return commands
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
			job := lua.JobOf(view.Jobs.Get(view.Finished.Get(through)))
			for _, number := range advisor.Hooks.For(model.OnJobEnd) {
				if job.Count > 0 && through > s.policy.Load().unwatched {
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
