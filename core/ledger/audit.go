package ledger

import (
	"fmt"
	"maps"
	"slices"

	"purser/core/resource"
)

// Audit recomputes every total from the allocations, the slow and obvious way,
// and describes each difference and each slot or GPU that is granted twice.
func (l *Ledger) Audit() []string {
	var findings []string
	var total Totals
	queues, nodes := map[string]Totals{}, map[string]NodeUse{}
	for a := range l.Allocations() {
		out := a.Tokens
		for index := range a.held() {
			share := a.Shares[index]
			out = out.Plus(share.Amounts.With(resource.NodeCount, 1), 1)
			use := nodes[share.Node]
			if len(use.Slots.Intersect(share.Slots))+len(use.GPUs.Intersect(share.GPUs)) > 0 {
				findings = append(findings, fmt.Sprintf("run %s overlaps another on %s", a.Run, share.Node))
			}
			if use.Exclusive || a.Exclusive && len(use.Holdings) > 0 {
				findings = append(findings, fmt.Sprintf("run %s shares %s with an exclusive run", a.Run, share.Node))
			}
			use.Holdings = append(use.Holdings, Holding{Run: a.Run, Index: index, Status: a.Status})
			use.Totals, use.Exclusive = use.plus(a.Status, share.Amounts, 1), use.Exclusive || a.Exclusive
			use.Slots, use.GPUs = use.Slots.Union(share.Slots), use.GPUs.Union(share.GPUs)
			nodes[share.Node] = use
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
	busy := 0
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		cached, use := l.Node(name), nodes[name]
		compare("node "+name, cached.Totals, use.Totals)
		same := func(a, b Holding) bool { return a.Run == b.Run && a.Index == b.Index && a.Status == b.Status }
		if !slices.EqualFunc(cached.Holdings, use.Holdings, same) || !slices.Equal(cached.Slots, use.Slots) || !slices.Equal(cached.GPUs, use.GPUs) {
			findings = append(findings, fmt.Sprintf("the holdings of node %s differ from the allocations", name))
		}
		busy += int(min(use.Assigned.Cores, 1))
	}
	if busy != l.busyNodes || len(nodes) != l.nodes.Len() {
		findings = append(findings, fmt.Sprintf("%d nodes are counted as busy, but the allocations lie on %d", l.busyNodes, busy))
	}
	return findings
}
