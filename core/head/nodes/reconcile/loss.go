package reconcile

import (
	"slices"

	"purser/core/model"
	"purser/core/state"
	"purser/core/state/ledger"
)

// massLoss is how many absent nodes, if they are also most of the busy ones, point to a fault in the head's own
// network. No node is given up then.
const massLoss = 4

// LossDetector counts the seconds for which each node with jobs has been away. Each leader starts with a new one,
// because it cannot know what happened before. The zero value is ready to use.
type LossDetector struct {
	seconds map[string]int64
}

// Tick counts one second, and returns the nodes that have been away for longer than node_fail_requeue.
func (d *LossDetector) Tick(view *state.State, status StatusFunc) (lost []string) {
	isUnfenced := func(a ledger.NodeAllocation) bool { return a.Status != ledger.Fenced }
	away := map[string]int64{}
	for name, usage := range view.Ledger.Uses() {
		if status(name).Connected || !slices.ContainsFunc(usage.Allocations, isUnfenced) {
			continue
		}
		// A node that has not reported since a restore may be waiting for an admin.
		if view.Nodes.Get(name) != nil && !view.Unreconciled(name) {
			away[name] = d.seconds[name]
		}
	}
	d.seconds = away
	limit := model.WithDefault(model.DefaultNodeFailRequeue, view.Server.NodeFailRequeue)
	if limit == 0 || len(away) >= massLoss && 2*len(away) > view.Ledger.NodeCounts().Busy {
		return nil
	}
	for name := range away {
		away[name]++
		if away[name] > limit {
			lost = append(lost, name)
		}
	}
	slices.Sort(lost)
	return lost
}
