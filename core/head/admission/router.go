package admission

import (
	"context"
	"time"

	"purser/core/admit"
	"purser/core/platform/syncx"
	"purser/core/store/raftlog"
)

// routeRetry is how often jobs that stay in a routing queue are tried while nothing is committed.
const routeRetry = 5 * time.Second

// WakeRouter makes the router look at the routing queues again. It never blocks.
func (s *Service) WakeRouter() { s.wakeRouter.Notify() }

// RunRouter moves jobs from routing queues to their destinations, until ctx ends.
func (s *Service) RunRouter(ctx context.Context) {
	var retry <-chan time.Time
	for {
		select {
		case <-s.wakeRouter:
		case <-retry:
		case <-ctx.Done():
			return
		}
		view := s.Store.View()
		if !admit.HasJobsToRoute(view.State) {
			continue
		}
		// A job may stay only because a look-up or a hook's worker has failed. No commit tells when those are back.
		retry = time.After(routeRetry)
		began := time.Now()
		if err := s.route(view); err != nil && ctx.Err() == nil {
			s.Log.Error("jobs cannot be routed", "error", err)
		}
		// Jobs that stay are tried after every commit, which must not keep the hooks busy.
		if view == s.Store.View() {
			syncx.Sleep(ctx, 10*time.Since(began))
		}
	}
}

// route tries the first job of each shape, and commits the moves.
func (s *Service) route(view *raftlog.View) error {
	commands, blobs := s.Admitter(view).RouteWaitingJobs(s.OwnerOf)
	if len(commands) == 0 {
		return nil
	}
	_, err := s.Store.Commit(blobs, commands...)
	return err
}
