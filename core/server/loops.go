package server

import (
	"context"
	"errors"
	"slices"
	"time"

	"purser/core/ledger"
	"purser/core/model"
	"purser/core/sched"
	"purser/core/state"
	"purser/core/store"
	"purser/core/system"
)

const (
	patientFailures = 100
	archiveBatch    = 2000
	expiryPeriod    = time.Hour
	// massLoss is how many nodes, if they are also most of the busy ones, point to the head's own network.
	massLoss = 4
)

// schedule plans after every commit, every node that comes up and every timer.
func (s *server) schedule(ctx context.Context) {
	var scheduler sched.Scheduler
	failures := 0
	for ctx.Err() == nil {
		presence := s.agents.presence()
		view, now := s.store.View(), model.At(time.Now())
		var commands []state.Command
		var due <-chan time.Time
		if next := view.NextTimer(); next > now {
			// A minute at most, because the wall clock may be set while the timer runs.
			due = time.After(time.Duration(min(next-now, 60_000)) * time.Millisecond)
		} else if next != 0 {
			commands = append(commands, state.Command{Tick: &state.Tick{}})
		}
		for _, start := range scheduler.Plan(view.State, presence) {
			commands = append(commands, state.Command{Start: &start})
		}
		if len(commands) > 0 {
			// A refusal is routine when the state has moved on, but must not become a busy loop.
			if err := s.propose(commands); err == nil {
				failures = 0
			} else if failures++; failures >= patientFailures && ctx.Err() == nil {
				s.log.Error("plans are not being applied", "error", err)
				system.Pause(ctx, time.Second)
			}
			continue
		}
		select {
		case <-s.wakeScheduler:
		case <-due:
		case <-ctx.Done():
		}
	}
}

// propose fails only if nothing came of a plan.
func (s *server) propose(commands []state.Command) error {
	results, err := s.store.Commit(nil, commands...)
	if err != nil || slices.ContainsFunc(results, func(r state.Result) bool { return r.Err == nil }) {
		return err
	}
	return results[0].Err
}

func (s *server) keepHouse(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var absence absence
	var lastExpiry time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := errors.Join(s.archive(), s.deleteDeserted())
		if lost := absence.tick(s.store.View(), s.agents); len(lost) > 0 {
			err = errors.Join(err, s.giveUp(lost))
		}
		if time.Since(lastExpiry) > expiryPeriod {
			lastExpiry = time.Now()
			keep := model.Or(model.DefaultHistoryDuration, s.store.View().Server.HistoryDuration)
			err = errors.Join(err, s.history.Expire(model.At(lastExpiry).Plus(-keep)))
		}
		if err != nil && ctx.Err() == nil {
			s.log.Error("housekeeping failed", "error", err)
		}
	}
}

// archive lets the state forget finished jobs, once the history has them on disk.
func (s *server) archive() error {
	for view := s.store.View(); view.Archived < view.Ended; view = s.store.View() {
		var jobs []*model.Job
		for id := range view.Finished.Values() {
			if jobs = append(jobs, view.Jobs.Get(id)); len(jobs) == archiveBatch {
				break
			}
		}
		if err := s.history.Add(view.Archived+1, jobs, s.store.Blob); err != nil {
			return err
		}
		if _, err := s.commit(nil, state.Command{Archive: &state.Archive{Through: view.Archived + int64(len(jobs))}}); err != nil || len(jobs) < archiveBatch {
			return err
		}
	}
	return nil
}

// absence counts the seconds for which each node with jobs has been away. It
// starts afresh with the head, which cannot know what happened while it was down.
type absence struct {
	seconds map[string]int64
}

func (a *absence) tick(view *store.View, agents *agents) (lost []string) {
	away := map[string]int64{}
	for name := range view.Nodes.All() {
		for _, holding := range view.Ledger.Node(name).Holdings {
			if holding.Status != ledger.Fenced && !agents.seen(name).connected {
				away[name] = a.seconds[name]
				break
			}
		}
	}
	a.seconds = away
	limit := model.Or(model.DefaultNodeFailRequeue, view.Server.NodeFailRequeue)
	if limit == 0 || len(away) >= massLoss && 2*len(away) > view.Ledger.NodeCounts().Busy {
		return nil
	}
	for name := range away {
		if away[name]++; away[name] > limit {
			lost = append(lost, name)
		}
	}
	return lost
}

func (s *server) giveUp(nodes []string) error {
	var commands []state.Command
	for _, name := range nodes {
		s.log.Warn("node lost; its jobs are requeued or ended", "node", name)
		commands = append(commands, state.Command{Lose: &state.Lose{Node: name}})
	}
	_, err := s.store.Commit(nil, commands...)
	return err
}
