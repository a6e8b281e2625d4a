package dispatch

import (
	"slices"

	"purser/core/ledger"
	"purser/core/model"
	"purser/core/state"
)

// massLoss is how many nodes, if they are also most of the busy ones, point to the head's own network.
const massLoss = 4

// Absence counts the seconds for which each node with jobs has been away. It
// starts afresh with each leader, which cannot know what happened before. After a
// restore it leaves out the nodes that have yet to report, which may be waiting for an admin.
type Absence struct {
	seconds map[string]int64
}

// Tick counts one second, and gives the nodes that are now to be given up.
func (a *Absence) Tick(view *state.State, seen Sightings) (lost []string) {
	away := map[string]int64{}
	for name, use := range view.Ledger.Uses() {
		if !seen(name).Connected && slices.ContainsFunc(use.Holdings, func(h ledger.Holding) bool { return h.Status != ledger.Fenced }) &&
			view.Nodes.Get(name) != nil && !view.Unreconciled(name) {
			away[name] = a.seconds[name]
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
	slices.Sort(lost)
	return lost
}
