package runs

import (
	"slices"
	"testing"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/protocol"
)

func runID(seq int64) model.RunID { return model.RunID{Job: model.PlainID(seq), Number: 1} }

// launchOn returns the launch of a run on one core.
func launchOn(seq int64, slot int) protocol.DesiredRun {
	launch := &protocol.Launch{Spec: &protocol.Job{}, NodeResources: []model.NodeResources{{Slots: resource.One(slot)}}}
	return protocol.DesiredRun{Run: runID(seq), Launch: launch}
}

func desiredAt(index uint64, runs ...protocol.DesiredRun) protocol.DesiredState {
	return protocol.DesiredState{Position: protocol.LogPosition{Index: index}, Runs: runs}
}

func reconcile(t *testing.T, tracker *Tracker, index uint64, runs ...protocol.DesiredRun) Actions {
	t.Helper()
	actions, err := tracker.Reconcile(desiredAt(index, runs...))
	if err != nil {
		t.Fatal(err)
	}
	return actions
}

func TestRunIsLaunchedOnceAndKeptUntilItsEndIsCommitted(t *testing.T) {
	tracker := NewTracker(protocol.LogPosition{})
	first := reconcile(t, tracker, 1, launchOn(1, 0))
	again := reconcile(t, tracker, 1, launchOn(1, 0))
	if len(first.Launch) != 1 || len(again.Launch) != 0 {
		t.Fatal(first, again)
	}
	tracker.Update(protocol.RunReport{Run: runID(1), Outcome: &model.Outcome{Cause: model.Exited}})
	actions := reconcile(t, tracker, 2, launchOn(1, 0))
	if len(actions.Launch)+len(actions.Forget) != 0 || len(tracker.Runs()) != 1 {
		t.Fatal(actions)
	}
	actions = reconcile(t, tracker, 3)
	if !slices.Equal(actions.Forget, []model.RunID{runID(1)}) || len(tracker.Runs()) != 0 {
		t.Fatal(actions)
	}
}

func TestOnlyANewerStateMakesAStray(t *testing.T) {
	tracker := NewTracker(protocol.LogPosition{})
	tracker.Recover(protocol.RunReport{Run: runID(1)}, model.NodeResources{}, protocol.LogPosition{Index: 5})
	for _, position := range []protocol.LogPosition{{Index: 4}, {Cluster: "other", Index: 9}} {
		actions, err := tracker.Reconcile(protocol.DesiredState{Position: position})
		if err == nil || len(actions.Update) > 0 {
			t.Fatal(position, actions)
		}
	}
	actions := reconcile(t, tracker, 6)
	if len(actions.Update) != 1 || !actions.Update[0].Kill || len(actions.Forget) > 0 {
		t.Fatal(actions)
	}
}

func TestStateAsOldAsALaunchNeitherKillsNorForgetsIt(t *testing.T) {
	tracker := NewTracker(protocol.LogPosition{})
	tracker.Recover(protocol.RunReport{Run: runID(1)}, model.NodeResources{}, protocol.LogPosition{Index: 5})
	reconcile(t, tracker, 5, launchOn(2, 0))
	tracker.Update(protocol.RunReport{Run: runID(2), Outcome: &model.Outcome{Cause: model.Exited}})
	if actions := reconcile(t, tracker, 5); len(actions.Update)+len(actions.Forget) > 0 {
		t.Fatal(actions)
	}
}

func TestTakenSlotIsRefused(t *testing.T) {
	tracker := NewTracker(protocol.LogPosition{})
	actions := reconcile(t, tracker, 1, launchOn(1, 0), launchOn(2, 0), launchOn(3, 1))
	refused := tracker.Runs()[1]
	if len(actions.Launch) != 2 || !actions.Report || refused.Outcome.Cause != model.Postponed {
		t.Fatal(actions, refused)
	}
}

func TestStopOfAnUnknownRunIsConfirmed(t *testing.T) {
	tracker := NewTracker(protocol.LogPosition{})
	stop := protocol.DesiredRun{Run: runID(1), RunControl: protocol.RunControl{Stop: true}}
	actions := reconcile(t, tracker, 1, stop)
	if !actions.Report || tracker.Runs()[0].Outcome.Cause != model.Stopped {
		t.Fatal(actions)
	}
}
