package books

import (
	"slices"
	"testing"

	"purser/core/link"
	"purser/core/model"
	"purser/core/resource"
)

func runID(seq int64) model.RunID { return model.RunID{Job: model.PlainID(seq), Number: 1} }

func launch(seq int64, slot int) link.Order {
	return link.Order{Run: runID(seq), Launch: &link.Launch{Shares: []model.Share{{Slots: resource.One(slot)}}}}
}

func obey(t *testing.T, b *Books, index uint64, runs ...link.Order) Steps {
	t.Helper()
	steps, err := b.Obey(link.Orders{Stamp: link.Stamp{Index: index}, Runs: runs})
	if err != nil {
		t.Fatal(err)
	}
	return steps
}

func TestRunIsLaunchedOnceAndKeptUntilItsEndIsCommitted(t *testing.T) {
	b := New(link.Stamp{})
	if first, again := obey(t, b, 1, launch(1, 0)), obey(t, b, 1, launch(1, 0)); len(first.Launch) != 1 || len(again.Launch) != 0 {
		t.Fatal(first, again)
	}
	b.Observe(link.RunReport{Run: runID(1), Outcome: &model.Outcome{Cause: model.Exited}})
	if steps := obey(t, b, 2, launch(1, 0)); len(steps.Launch)+len(steps.Forget) != 0 || len(b.Runs()) != 1 {
		t.Fatal(steps)
	}
	if steps := obey(t, b, 3); !slices.Equal(steps.Forget, []model.RunID{runID(1)}) || len(b.Runs()) != 0 {
		t.Fatal(steps)
	}
}

func TestOnlyNewerOrdersMakeAStray(t *testing.T) {
	b := New(link.Stamp{})
	b.Recover(link.RunReport{Run: runID(1)}, model.Share{}, link.Stamp{Index: 5})
	for _, stamp := range []link.Stamp{{Index: 4}, {Cluster: "other", Index: 9}} {
		if steps, err := b.Obey(link.Orders{Stamp: stamp}); err == nil || len(steps.Tell) > 0 {
			t.Fatal(stamp, steps)
		}
	}
	if steps := obey(t, b, 6); len(steps.Tell) != 1 || !steps.Tell[0].Kill || len(steps.Forget) > 0 {
		t.Fatal(steps)
	}
}

func TestOrdersAsOldAsAStartNeitherKillNorForgetIt(t *testing.T) {
	b := New(link.Stamp{})
	b.Recover(link.RunReport{Run: runID(1)}, model.Share{}, link.Stamp{Index: 5})
	obey(t, b, 5, launch(2, 0))
	b.Observe(link.RunReport{Run: runID(2), Outcome: &model.Outcome{Cause: model.Exited}})
	if steps := obey(t, b, 5); len(steps.Tell)+len(steps.Forget) > 0 {
		t.Fatal(steps)
	}
}

func TestTakenSlotIsRefused(t *testing.T) {
	b := New(link.Stamp{})
	steps := obey(t, b, 1, launch(1, 0), launch(2, 0), launch(3, 1))
	if refused := b.Runs()[1]; len(steps.Launch) != 2 || !steps.Report || refused.Outcome.Cause != model.Postponed {
		t.Fatal(steps, refused)
	}
}

func TestStopOfAnUnknownRunIsConfirmed(t *testing.T) {
	b := New(link.Stamp{})
	if steps := obey(t, b, 1, link.Order{Run: runID(1), Wish: link.Wish{Stop: true}}); !steps.Report || b.Runs()[0].Outcome.Cause != model.Stopped {
		t.Fatal(steps)
	}
}
