package server

import (
	"context"
	"fmt"

	"purser/core/model"
)

// pulse passes through the scheduler and the loop that commits.
func (s *server) pulse(ctx context.Context) string {
	s.planning.probe.Pass(ctx)
	s.store.Probe.Pass(ctx)
	view, up, offline := s.store.View(), 0, 0
	for name, node := range view.Nodes.All() {
		if node.Offline {
			offline++
		} else if s.agents.isUp(name) {
			up++
		}
	}
	jobs := view.TotalCounts()
	running := jobs[model.Running] + jobs[model.Exiting]
	return fmt.Sprintf("Jobs: %d running, %d waiting. Nodes: %d up, %d down, %d offline.", running, jobs.Total()-running, up, view.Nodes.Len()-up-offline, offline)
}
