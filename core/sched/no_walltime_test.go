package sched

import (
	"strings"
	"testing"

	"purser/core/config"
	"purser/core/model"
)

func TestAJobWithNoWalltimeIsAssumedToRunAsLongAgain(t *testing.T) {
	c := newTestCluster(t, 2)
	c.policy.Weights = config.Weights{}
	c.submitAndRun("batch", 1, 0)
	c.submitAndRun("batch", 2, hour)
	long := c.submitAndRun("batch", 1, 30*hour)
	c.runAfter(29 * hour)
	c.expect(long, model.Queued)
	if c.plan.Recheck == 0 {
		t.Error("nothing would wake the scheduler when the job comes to fit")
	}
	c.runAfter(hour)
	c.expect(long, model.Running)
}

func TestALongJobThatAReservationStopsDoesNotStopOneWithNoWalltime(t *testing.T) {
	c := newTestCluster(t, 1)
	c.policy.BackfillDepth = 0
	c.reserve(1, 48)
	long := c.submitAndRun("batch", 1, 49*hour)
	endless := c.submitAndRun("batch", 1, 0)
	c.expect(long, model.Queued)
	c.expect(endless, model.Running)
}

func TestAReservationMovesAwayFromAJobWithNoWalltime(t *testing.T) {
	c := newTestCluster(t, 2)
	id := c.reserve(1, 48)
	reserved := c.state.Reservations.Get(id).Nodes[0].Node
	first := c.submitAndRun("batch", 1, 0)
	second := c.submitAndRun("batch", 1, 0)
	if node := c.state.Jobs.Get(first).NodeResources[0].Node; node == reserved {
		t.Fatalf("the first job took %s, although another node was free", node)
	}
	c.runAfter(25 * hour)
	why := Degradation(c.inputs(), c.state.Reservations.Get(id))
	if !strings.Contains(why, "runs job "+second.String()) {
		t.Fatalf("the reservation is degraded by %q", why)
	}
	c.endAndRun(first)
	c.runAfter(moveIntervalSeconds)
	if r := c.state.Reservations.Get(id); r.Nodes[0].Node == reserved || Degradation(c.inputs(), r) != "" {
		t.Fatalf("the reservation is on %v", r.Nodes)
	}
}

func TestAJobThatLastsIntoAReservationKeepsItsCores(t *testing.T) {
	c := newTestCluster(t, 2)
	endless := c.submitAndRun("batch", 1, 0)
	id := c.reserve(2, 48)
	first := c.submitAndRun(id, 1, 60*50)
	second := c.submitAndRun(id, 1, 60)
	c.runAfter(48 * hour)
	c.expect(endless, model.Running)
	c.expect(first, model.Running)
	c.expect(second, model.Queued)
	if findings := c.state.Audit(); len(findings) > 0 {
		t.Fatal(findings)
	}
	c.endAndRun(endless)
	c.expect(second, model.Running)
}
