package head

import (
	"context"
	"fmt"

	"purser/core/model"
)

// serviceStatus returns the line that systemctl status shows. It first waits for the commit loop and, on the leader,
// for the scheduler, so that systemd's watchdog notices if either hangs.
func (h *head) serviceStatus(ctx context.Context) string {
	h.store.Probe.Ping(ctx)
	l := h.currentLeader()
	if l == nil {
		id, _ := h.store.Leader()
		if leading, known := h.peers.Find(id); known && id != h.store.ID {
			return "Following " + leading.Name + "."
		}
		return "Not leading: " + h.peers.Redirect().Why
	}
	l.scheduler.Ping(l.ctx)
	view := h.store.View()
	up := 0
	offline := 0
	for name, node := range view.Nodes.All() {
		if node.Offline {
			offline++
		} else if l.agents.IsUp(name) {
			up++
		}
	}
	jobs := view.TotalCounts()
	running := jobs[model.Running] + jobs[model.Exiting]
	return fmt.Sprintf("Jobs: %d running, %d waiting. Nodes: %d up, %d down, %d offline.",
		running, jobs.Total()-running, up, view.Nodes.Len()-up-offline, offline)
}
