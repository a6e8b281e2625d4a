package ledger

import (
	"fmt"
	"maps"
	"slices"
)

// Audit recomputes every total from the allocations, the slow and obvious way,
// and describes each difference and each slot or GPU that is granted twice.
func (l *Ledger) Audit() []string {
	var findings []string
	var total Totals
	queues, nodes := map[string]Totals{}, map[string][]Holding{}
	for a := range l.Allocations() {
		out := a.Out()
		for index := range a.held() {
			h := a.holding(index)
			for _, other := range nodes[h.Share.Node] {
				if h.clashes(other) {
					findings = append(findings, fmt.Sprintf("run %s overlaps run %s on %s", a.Run, other.Run, h.Share.Node))
				}
			}
			nodes[h.Share.Node] = append(nodes[h.Share.Node], h)
		}
		total, queues[a.Queue] = total.plus(a.Status, out, 1), queues[a.Queue].plus(a.Status, out, 1)
	}
	compare := func(what string, cached, recomputed Totals) {
		if !cached.Assigned.Equal(recomputed.Assigned) || !cached.Fenced.Equal(recomputed.Fenced) {
			findings = append(findings, fmt.Sprintf("%s has the totals %v, but its allocations add up to %v", what, cached, recomputed))
		}
	}
	compare("the server", l.total, total)
	for name, cached := range l.queues.All() {
		compare("queue "+name, cached, queues[name])
	}
	var counts NodeCounts
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		cached, use := l.Node(name), sum(nodes[name])
		compare("node "+name, cached.Totals, use.Totals)
		same := func(a, b Holding) bool {
			return a.Run == b.Run && a.Index == b.Index && a.Status == b.Status && a.Lent == b.Lent
		}
		if !slices.EqualFunc(cached.Holdings, use.Holdings, same) || !slices.Equal(cached.Slots, use.Slots) || !slices.Equal(cached.GPUs, use.GPUs) {
			findings = append(findings, fmt.Sprintf("the holdings of node %s differ from the allocations", name))
		}
		counts = counts.plus(use, 1)
	}
	if counts != l.counts || len(nodes) != l.nodes.Len() {
		findings = append(findings, fmt.Sprintf("the nodes are counted as %+v, but the allocations give %+v", l.counts, counts))
	}
	return findings
}

func (h Holding) clashes(other Holding) bool {
	return len(h.Share.GPUs.Intersect(other.Share.GPUs)) > 0 ||
		!h.Lent && !other.Lent && (h.Exclusive || other.Exclusive || len(h.Share.Slots.Intersect(other.Share.Slots)) > 0)
}
