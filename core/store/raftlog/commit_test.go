package raftlog

import (
	"testing"

	"purser/core/model"
	"purser/core/state"
)

// A request can wait in its queue while the level rises.
func TestARequestFromBeforeARiseKeepsItsFields(t *testing.T) {
	original := []state.Command{{Op: &state.Submit{Holds: model.HookHold}}}
	converted := []state.Command{{Op: &state.Submit{Holds: model.SystemHold}}}
	batch := []request{{entry: entry{Format: 2, Commands: converted, original: original}}}
	for level, want := range map[int]model.Holds{2: model.SystemHold, 3: model.HookHold} {
		merged := mergeRequests(batch, level, 1)
		if got := state.OpOf[state.Submit](merged.Commands[0]).Holds; merged.Format != level || got != want {
			t.Errorf("at level %d the entry has format %d and the holds %s", level, merged.Format, got)
		}
	}
}
