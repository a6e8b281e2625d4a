package state_test

import (
	"fmt"
	"testing"

	"purser/core/model"
	"purser/core/state"
	"purser/tests/statetest"
)

// TestBansHoldUnderRandomCommands sets and lifts bans between the commands of TestInvariantsHoldUnderRandomCommands. It
// takes only some of the seeds, because each one is slow.
func TestBansHoldUnderRandomCommands(t *testing.T) {
	for seed := range max(*statetest.Seeds/8, 2) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			f := newFuzzer(t, seed)
			for range 120 {
				if f.oneIn(10) {
					f.apply(&state.SetBan{User: "ann", By: "root@head", Lift: f.state.Bans.Of("ann") != nil})
				}
				f.step()
				f.checkBanHolds()
			}
			f.checkNothingLeaks()
		})
	}
}

// checkBanHolds checks that the waiting jobs of a banned user have the hold of a ban, and that no other job has it.
func (f *fuzzer) checkBanHolds() {
	for job := range f.state.Jobs.Values() {
		want := f.state.Bans.Of(job.Spec.Owner) != nil && job.Phase == model.PhasePending
		if held := job.AllHolds()&model.BanHold != 0; held != want || want && job.Startable() > 0 {
			f.Fatalf("job %s has the holds %s, and the bans are %v", job.ID, job.AllHolds(), f.state.Bans.List)
		}
	}
}
