package state

import (
	"testing"

	"purser/core/model"
)

func TestJobWhoseProcessIsStuckCountsAsBegun(t *testing.T) {
	f := newFixture(t, LatestFormat)
	parent := f.submit()
	f.start(parent)
	f.must(&AbortRun{
		Run:     f.Jobs.Get(parent).Run(),
		Outcome: model.Outcome{Cause: model.Exited, Session: 42},
		Fence:   true,
	})
	child := f.Jobs.Get(f.submit(model.Dependency{On: model.AfterStart, Parent: parent}))
	if child.Startable() == 0 {
		t.Fatalf("the child is %s, and waits for %v", child.State(), child.Depends)
	}
}
