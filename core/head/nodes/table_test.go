package nodes

import (
	"errors"
	"fmt"
	"testing"

	"purser/core/head/nodes/reconcile"
	"purser/core/protocol"
)

// connect adds a connection from a host, and records one report from it.
func connect(t *testing.T, table *Table, host string, number uint64) *agent {
	t.Helper()
	a := &agent{session: &protocol.Session{Peer: protocol.Peer{Host: host}}, number: number, disconnect: func() {}}
	if err := table.add(a); err != nil {
		t.Fatal(err)
	}
	table.record(a, reconcile.NodeStatus{Connected: true, Up: true, LastReport: 1})
	return a
}

func noneEnrolled(string) bool { return false }

func TestADeletedHostLeavesNothingInTheTable(t *testing.T) {
	table := NewTable(func() {})
	for i := range 100 {
		a := connect(t, table, fmt.Sprint("node", i), uint64(i))
		table.markSuspect(a.session.Host)
		table.Liveness()
		table.remove(a)
	}
	table.Liveness()
	table.prune(noneEnrolled)
	if len(table.hosts)+len(table.suspects)+len(table.up) != 0 {
		t.Errorf("%d hosts, %d suspects and %d nodes that are up are left",
			len(table.hosts), len(table.suspects), len(table.up))
	}
}

func TestAnEnrolledHostThatIsAwayKeepsItsLastReport(t *testing.T) {
	table := NewTable(func() {})
	table.remove(connect(t, table, "node", 2))
	table.prune(func(string) bool { return true })
	if status := table.Status("node"); status.LastReport != 1 || status.Connected || status.Up {
		t.Errorf("the status is %+v", status)
	}
	late := &agent{session: &protocol.Session{Peer: protocol.Peer{Host: "node"}}, number: 1}
	if err := table.add(late); !errors.Is(err, errReplaced) {
		t.Errorf("an older connection got %v", err)
	}
}

func TestADeletedHostStaysUntilItsLastConnectionEnds(t *testing.T) {
	table := NewTable(func() {})
	replaced := connect(t, table, "node", 1)
	table.remove(connect(t, table, "node", 2))
	table.prune(noneEnrolled)
	if err := table.inOrder(replaced, func() error { return nil }); !errors.Is(err, errReplaced) {
		t.Errorf("a report on the replaced connection got %v", err)
	}
	table.remove(replaced)
	table.prune(noneEnrolled)
	if len(table.hosts) != 0 {
		t.Errorf("%d hosts are left", len(table.hosts))
	}
}

func TestLivenessDoesNotChangeDuringAPass(t *testing.T) {
	changes := 0
	table := NewTable(func() { changes++ })
	a := connect(t, table, "node", 1)
	before := table.Liveness()
	table.remove(a)
	after := table.Liveness()
	if !before.Up("node") || after.Up("node") || before.Revision == after.Revision || changes != 2 {
		t.Errorf("the node was up %v and then %v, after %d changes", before.Up("node"), after.Up("node"), changes)
	}
}
