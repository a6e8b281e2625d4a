package server

import (
	"context"
	"errors"
	"time"

	"purser/core/dispatch"
	"purser/core/model"
	"purser/core/state"
)

const (
	archiveBatch = 2000
	expiryPeriod = time.Hour
)

func (s *server) keepHouse(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var absence dispatch.Absence
	var lastExpiry time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := errors.Join(s.archive(), s.account(), s.deleteDeserted())
		if lost := absence.Tick(s.store.View().State, s.agents.seen); len(lost) > 0 {
			err = errors.Join(err, s.giveUp(lost))
		}
		if time.Since(lastExpiry) > expiryPeriod {
			lastExpiry = time.Now()
			keep := model.Or(model.DefaultHistoryDuration, s.store.View().Server.HistoryDuration)
			err = errors.Join(err, s.history.Expire(model.At(lastExpiry).Plus(-keep)), s.forgetFaded())
		}
		if err != nil && ctx.Err() == nil {
			s.log.Error("housekeeping failed", "error", err)
		}
	}
}

func (s *server) forgetFaded() (err error) {
	if view := s.store.View(); view.Meters.Len() > 0 {
		_, err = s.commit(nil, state.Command{Decay: &state.Decay{HalfLife: view.HalfLife}})
	}
	return err
}

// archive lets the state forget finished jobs, once job_end has seen them and the history has them on disk.
func (s *server) archive() error {
	for {
		view := s.store.View()
		through := view.Ended
		if len(s.policy.Load().For(model.OnJobEnd)) > 0 {
			through = view.Digested
		}
		var jobs []*model.Job
		for number := view.Archived + 1; number <= through && len(jobs) < archiveBatch; number++ {
			jobs = append(jobs, view.Jobs.Get(view.Finished.Get(number)))
		}
		if len(jobs) == 0 {
			return nil
		}
		if err := s.history.Add(view.Archived+1, jobs, s.store.Blob); err != nil {
			return err
		}
		if _, err := s.commit(nil, state.Command{Archive: &state.Archive{Through: view.Archived + int64(len(jobs))}}); err != nil {
			return err
		}
		for _, job := range jobs {
			s.announceEnd(job)
		}
		if len(jobs) < archiveBatch {
			return nil
		}
	}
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
