package server

import (
	"cmp"
	"context"
	"time"

	"purser/core/model"
	"purser/core/state"
	"purser/core/store"
	"purser/core/system"
)

const (
	// hookSlice is how long hooks may be called one after another before what they have decided is committed.
	hookSlice = 100 * time.Millisecond
	// longestBackoff is the most seconds to which a postponement is stretched.
	longestBackoff = 3600
)

// beforeRun bounds the time for which hooks hold up a plan.
func (s *server) beforeRun(view *store.View, commands []state.Command) []state.Command {
	began := time.Now()
	since := cmp.Or(s.planning.postponingSince, began)
	s.planning.postponingSince = time.Time{}
	commands = s.advisor().BeforeRun(view.State, model.At(began), commands, func() bool { return time.Since(began) > hookSlice })
	if n := len(commands); n > 0 && commands[n-1].Postpone != nil {
		// Jobs that came back before the scheduler had got past them all would starve those behind.
		postpone := commands[n-1].Postpone
		s.planning.postponingSince, postpone.Seconds = since, max(postpone.Seconds, min(int64(time.Since(since).Seconds()), longestBackoff))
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
		d, through, began := advisor.Desk(view.State, model.At(time.Now())), view.Digested, time.Now()
		for through < view.Ended && time.Since(began) < hookSlice && len(d.Txn.Writes) < maxWrites {
			if through++; through > s.policy.Load().unwatched {
				advisor.JobEnd(d, through)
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
