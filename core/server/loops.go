package server

import (
	"context"
	"errors"
	"time"

	"purser/core/dispatch"
	"purser/core/state"
)

const (
	expiryPeriod = time.Hour
)

func (s *server) keepHouse(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var absence dispatch.Absence
	var lastDecay time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := s.deleteDeserted()
		if lost := absence.Tick(s.store.View().State, s.agents.seen); len(lost) > 0 {
			err = errors.Join(err, s.giveUp(lost))
		}
		if time.Since(lastDecay) > expiryPeriod {
			lastDecay, err = time.Now(), errors.Join(err, s.forgetFaded())
		}
		if err != nil && ctx.Err() == nil {
			s.log.Error("housekeeping failed", "error", err)
		}
	}
}

// workOffBacklog commits one Tick after another while the state has work left from an earlier command.
func (s *server) workOffBacklog(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.wakeBacklog:
			// The commit wakes this loop again if work is left. After a failure, the scheduler's timer does.
			_, _ = s.commit(nil, state.Command{Tick: &state.Tick{}})
		}
	}
}

func (s *server) forgetFaded() (err error) {
	if view := s.store.View(); view.Meters.Len() > 0 {
		_, err = s.commit(nil, state.Command{Decay: &state.Decay{HalfLife: view.HalfLife}})
	}
	return err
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
