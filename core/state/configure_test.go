package state

import (
	"fmt"
	"slices"
	"testing"

	"purser/core/model"
	"purser/core/model/resource"
)

func TestDeletedQueuesAndNodesLeaveNothingBehind(t *testing.T) {
	f := newFixture(t, LatestFormat)
	for i := range 300 {
		queue := fmt.Sprint("queue", i)
		node := fmt.Sprint("host", i)
		f.must(&Enrol{Name: node, OnHead: true})
		f.must(&RegisterNode{Node: node, Boot: "x", Hardware: model.Hardware{Cores: 2}})
		reserved := i%3 == 0
		if reserved {
			queue = f.reserveNow(node)
		} else {
			f.must(&Configure{Read: f.Revisions, Queues: []*model.Queue{{Name: queue, Enabled: true, Started: true}}})
		}

		// One job ends, and one is lost with its node. Its fenced allocation outlives the queue.
		var jobs [2]model.JobID
		for j := range jobs {
			submit := f.newSubmit("ann", 1)
			submit.Spec.Queue = queue
			submit.Spec.Shape = queue
			jobs[j] = *f.must(submit).Job
			f.must(&Start{Job: jobs[j], Placements: []Placement{{Node: node, Count: 1}}})
		}
		f.must(&End{Node: node, Run: f.Jobs.Get(jobs[0]).Run(), Outcome: model.Outcome{Cause: model.Exited}})
		f.must(&NodeLost{Node: node})
		f.delete(jobs[1])

		if reserved {
			f.must(&Unreserve{ID: queue, Operator: true})
		} else {
			f.must(&Configure{Read: f.Revisions, DeleteQueues: []string{queue}})
		}
		f.must(&Configure{Read: f.Revisions, DeleteNodes: []string{node}})
		f.must(&Archive{Through: f.Ended})
	}
	// The audit finds any totals that the ledger keeps for a node or a queue with no allocations.
	f.audit()

	// Fair share usage is meant to outlive a queue, and goes once it has decayed.
	f.must(&SetHalfLife{})
	for name, left := range map[string]int{
		"queues besides batch":    f.Queues.Len() - 1,
		"nodes besides the first": f.Nodes.Len() - 1,
		"hosts besides the first": f.Hosts.Len() - 1,
		"reservations":            f.Reservations.Len(),
		"jobs":                    f.Jobs.Len(),
		"allocations":             len(slices.Collect(f.Ledger.Allocations())),
		"counts by queue":         f.counts.Len(),
		"scopes of limits":        f.scopeUsages.Len(),
		"startable jobs":          f.ready.Len(),
		"shapes":                  f.shapes.byName.Len() + f.shapes.byNumber.Len(),
		"interned specs":          len(f.specs),
		"meters":                  f.Meters.Len(),
	} {
		if left != 0 {
			t.Errorf("%d %s are left", left, name)
		}
	}
}

// reserveNow makes an open reservation of two cores on a node, and returns its queue.
func (f *fixture) reserveNow(node string) string {
	f.t.Helper()
	r := &model.Reservation{
		Owner:   "ann",
		Request: &resource.Request{},
		Nodes:   []model.NodeReservation{{Node: node, Amounts: resource.Bundle{Cores: 2}}},
		Windows: []model.Window{{Start: f.clock, End: f.clock.Plus(3600)}},
	}
	return f.must(&Reserve{Settings: f.Revisions.Settings, Reservation: r}).Reservation
}
