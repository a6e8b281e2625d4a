package ledger

import (
	"fmt"
	"maps"
	"slices"
)

// Audit recomputes every total from the allocations, the slow and obvious way. It describes each difference, and
// each slot or GPU that is granted twice.
func (l *Ledger) Audit() []string {
	var findings []string
	report := func(format string, args ...any) { findings = append(findings, fmt.Sprintf(format, args...)) }

	var total Totals
	queues := map[string]Totals{}
	nodes := map[string][]NodeAllocation{}
	for a := range l.Allocations() {
		out := a.Outstanding()
		for index := range a.unreleased() {
			onNode := a.onNode(index)
			name := onNode.Resources.Node
			for _, other := range nodes[name] {
				if onNode.overlaps(other) {
					report("run %s overlaps run %s on %s", a.Run, other.Run, name)
				}
			}
			nodes[name] = append(nodes[name], onNode)
		}
		total = total.plus(a.Status, out, 1)
		queues[a.Queue] = queues[a.Queue].plus(a.Status, out, 1)
	}
	compare := func(what string, cached, recomputed Totals) {
		if !cached.Assigned.Equal(recomputed.Assigned) || !cached.Fenced.Equal(recomputed.Fenced) {
			report("%s has the totals %v, but its allocations add up to %v", what, cached, recomputed)
		}
	}
	compare("the server", l.total, total)
	for name, cached := range l.queues.All() {
		compare("queue "+name, cached, queues[name])
	}
	if l.queues.Len() != len(queues) {
		report("%d queues have totals, but %d have allocations", l.queues.Len(), len(queues))
	}
	var counts NodeCounts
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		cached := l.Node(name)
		use := sumNodeUse(nodes[name])
		compare("node "+name, cached.Totals, use.Totals)
		same := func(a, b NodeAllocation) bool {
			return a.Run == b.Run && a.Index == b.Index && a.Status == b.Status && a.Lent == b.Lent
		}
		if !slices.EqualFunc(cached.Allocations, use.Allocations, same) || !slices.Equal(cached.Slots, use.Slots) ||
			!slices.Equal(cached.GPUs, use.GPUs) {
			report("the usage recorded for node %s does not match the allocations", name)
		}
		counts = counts.plus(use, 1)
	}
	if counts != l.counts || len(nodes) != l.nodes.Len() {
		report("the nodes are counted as %+v, but the allocations give %+v", l.counts, counts)
	}
	return findings
}

// overlaps reports whether two parts of one node have anything that only one of them may have.
func (a NodeAllocation) overlaps(other NodeAllocation) bool {
	if len(a.Resources.GPUs.Intersect(other.Resources.GPUs)) > 0 {
		return true
	}
	if a.Lent || other.Lent {
		return false
	}
	return a.Exclusive || other.Exclusive || len(a.Resources.Slots.Intersect(other.Resources.Slots)) > 0
}
