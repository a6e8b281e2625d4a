package members

import (
	"context"

	"purser/core/model"
	"purser/core/state"
)

// raiseFormat moves the cluster to the latest format once every head is up and knows it. The caller holds m.mu, so no
// older head can join between the check and the commit.
func (m *Manager) raiseFormat() error {
	view := m.Store.View()
	if view.FormatLevel() >= state.LatestFormat || !allKnowLatestFormat(view.Heads, m.Peers.statusOf) {
		return nil
	}
	// A status can be some seconds old, and the level cannot be lowered again, so each head is asked once more.
	for _, head := range view.Heads {
		if head.ID != m.Store.ID && m.Peers.exchangeStatus(context.Background(), head.ID) != nil {
			return nil
		}
	}
	if !allKnowLatestFormat(view.Heads, m.Peers.statusOf) {
		return nil
	}
	if err := m.Store.RaiseFormat(); err != nil {
		return err
	}
	m.Log.Info("format level raised", "from", view.FormatLevel(), "to", state.LatestFormat)
	return nil
}

// allKnowLatestFormat tells whether every head is up and says that it knows the latest format. A head that is down does
// not count, because it may come back with another release.
func allKnowLatestFormat(heads []model.Head, statusOf func(id string) ReceivedStatus) bool {
	for _, head := range heads {
		status := statusOf(head.ID)
		if !status.IsUp() || status.Health.Format < state.LatestFormat {
			return false
		}
	}
	return true
}

// checkFormat refuses a joining head that could not apply the log. A head of the first release reports no format.
func checkFormat(name string, reported, level int) error {
	known := max(reported, state.OldestFormat)
	if known >= level {
		return nil
	}
	return model.Errorf(model.Unsupported,
		"the cluster uses format %d, and the release on %s knows only format %d; upgrade it before it joins",
		level, name, known)
}
