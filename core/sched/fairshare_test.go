package sched

import (
	"fmt"
	"testing"

	"purser/core/model"
)

func TestUsersTakeTurnsWhileALargeShareTreeIsCached(t *testing.T) {
	c := newTestCluster(t, 1)
	c.policy.Weights.FairShare = 1000
	submit := func(owner string) { c.submit(testJob{owner: owner, request: wholeNodes(1)}) }
	// runNext starts one job, ends it after some milliseconds, and returns its owner.
	runNext := func(millis model.Time) string {
		c.applyPlan(c.scheduler.Plan(c.inputs()))
		c.now += millis
		job := c.state.Jobs.Get(c.state.Ledger.Node("n0").Allocations[0].Run.Job)
		c.end(job.ID)
		return job.Spec.Owner
	}
	for i := range 600 {
		submit(fmt.Sprint("user", i))
		runNext(10)
	}
	for range 30 {
		submit("ann")
	}
	submit("bob")
	c.now = c.now.Plus(1)
	jobs := 0
	for runNext(100) == "ann" {
		jobs++
	}
	if jobs != 1 {
		t.Errorf("bob, who has used nothing, waited for %d jobs of a tenth of a second", jobs)
	}
}
