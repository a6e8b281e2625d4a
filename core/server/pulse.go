package server

import (
	"context"
	"fmt"

	"purser/core/model"
)

// pulse passes through the loop that commits and, on the leader, the scheduler.
func (h *head) pulse(ctx context.Context) string {
	h.store.Probe.Pass(ctx)
	s := h.leading()
	if s == nil {
		id, _ := h.store.Leader()
		if leader, known := h.roster.find(id); known && id != h.store.ID {
			return "Following " + leader.Name + "."
		}
		return "Not leading: " + h.refer().Why
	}
	s.planning.probe.Pass(s.reigning)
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
