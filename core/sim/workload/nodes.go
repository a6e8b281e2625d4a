package workload

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/sim"
	"purser/core/store/history"
)

// nodeHistories holds the runs of each node, by name. The nodes' sizes are inferred from them.
type nodeHistories map[string]*nodeHistory

// nodeHistory is what accounting records show of one node.
type nodeHistory struct {
	runs []nodeRun
	// properties are those that the jobs which ran on the node asked for.
	properties []string
}

// nodeRun is the time that a run spent on a node, and what it held there. It may have been suspended for some of
// that time.
type nodeRun struct {
	model.Window
	held      usageChange
	suspended model.Time
}

// peakOnly is the time of a usageChange that counts toward a node's peak by itself, and is not added to other
// usage.
const peakOnly = -1

// usageChange is the start of a run or, with negative amounts, its end.
type usageChange struct {
	at                model.Time
	cores, mem, ngpus int64
}

// allocationOf returns what a run held on each of its nodes, as far as exec_host and exec_vnode say.
func allocationOf(fields map[string]string) (perNode []model.NodeReservation) {
	if fields["exec_host"] == "" {
		return nil
	}
	parts := history.ReadExecHost(fields["exec_host"])
	chunks := strings.Split(fields["exec_vnode"], ")+(")
	indexByName := map[string]int{}
	for i, part := range parts {
		part.Amounts.Cores = min(max(part.Amounts.Cores, 1), sim.MaxCores)
		if len(chunks) == len(parts) {
			part.Amounts = part.Amounts.Max(amountsOf(chunks[i]))
		}
		name := strings.ToLower(part.Node)
		if _, seen := indexByName[name]; !seen {
			indexByName[name] = len(perNode)
			perNode = append(perNode, model.NodeReservation{Node: strings.Clone(name)})
		}
		node := &perNode[indexByName[name]]
		node.Amounts = node.Amounts.Plus(part.Amounts, 1)
	}
	return perNode
}

// amountsOf adds up one chunk of exec_vnode, which may span several vnodes of its host.
func amountsOf(chunk string) (amounts resource.Bundle) {
	for _, field := range strings.FieldsFunc(chunk, func(r rune) bool { return strings.ContainsRune("():+", r) }) {
		name, text, _ := strings.Cut(field, "=")
		if name == resource.Cores || name == resource.Mem || name == resource.GPUs {
			value, _ := resource.Catalog{}.Parse(name, text) // What cannot be read counts as nothing.
			amounts = amounts.With(name, amounts.Get(name)+value.Amount)
		}
	}
	return amounts
}

// add records a run on each of its nodes. What the request has beyond the recorded allocation is divided among the
// nodes in proportion to their cores, because TORQUE's exec_host shows no memory, and only one core for ncpus=4.
func (s nodeHistories) add(
	run model.Window, suspended model.Time, granted []model.NodeReservation, request *resource.Request,
) {
	var known resource.Bundle
	for _, part := range granted {
		known = known.Plus(part.Amounts, 1)
	}
	rest := resource.Bundle{}.Max(request.Total().Plus(known, -1))
	for _, part := range granted {
		// share is n * part's cores / known cores, rounded up, and computed so that it does not overflow.
		share := func(n int64) int64 {
			return n/known.Cores*part.Amounts.Cores + (n%known.Cores*part.Amounts.Cores+known.Cores-1)/known.Cores
		}
		held := usageChange{
			at:    run.Start + 1, // The extra millisecond sorts a start after the ends in the same second.
			cores: part.Amounts.Cores + share(rest.Cores),
			mem:   part.Amounts.Mem + share(rest.Mem),
			ngpus: part.Amounts.GPUs + share(rest.GPUs),
		}
		if s[part.Node] == nil {
			s[part.Node] = &nodeHistory{}
		}
		node := s[part.Node]
		node.runs = append(node.runs, nodeRun{Window: run, held: held, suspended: suspended})
		node.addProperties(request, granted)
	}
}

// addProperties gives the node each label of a request, except those that name hosts.
func (n *nodeHistory) addProperties(request *resource.Request, granted []model.NodeReservation) {
	for _, chunk := range request.Chunks {
		for _, label := range chunk.Labels {
			isNamed := func(part model.NodeReservation) bool { return model.SameHost(part.Node, label) }
			isHost := strings.Contains(label, "|") || slices.ContainsFunc(granted, isNamed)
			if !isHost && !slices.Contains(n.properties, label) {
				n.properties = append(n.properties, label)
			}
		}
	}
}

// usageChanges returns the starts and ends of the node's runs, in order of time. A run that fits within another's
// suspension may have borrowed that one's cores, so its cores are not added to those of other runs.
func (n *nodeHistory) usageChanges() (changes []usageChange) {
	const rounding = 1000 // Records have whole seconds.
	slices.SortFunc(n.runs, func(a, b nodeRun) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End))
	})
	var lenders []nodeRun
	for _, run := range n.runs {
		lenders = slices.DeleteFunc(lenders, func(l nodeRun) bool { return l.End <= run.Start })
		held := run.held
		if run.Start == run.End {
			// A run that began and ended in one second is not known to have overlapped any other.
			held.at = peakOnly
			changes = append(changes, held)
			continue
		}
		fitsInSuspension := func(l nodeRun) bool {
			return run.End <= l.End && run.End-run.Start <= l.suspended+rounding
		}
		if slices.ContainsFunc(lenders, fitsInSuspension) {
			changes = append(changes, usageChange{at: peakOnly, cores: held.cores})
			held.cores = 0
		}
		released := usageChange{at: run.End, cores: -held.cores, mem: -held.mem, ngpus: -held.ngpus}
		changes = append(changes, held, released)
		if run.suspended > rounding {
			lenders = append(lenders, run)
		}
	}
	slices.SortFunc(changes, func(a, b usageChange) int { return cmp.Compare(a.at, b.at) })
	return changes
}

// peak returns the most of each resource that was in use on the node at once.
func (n *nodeHistory) peak() (most model.Hardware) {
	var inUse usageChange
	for _, change := range n.usageChanges() {
		next := inUse
		next.cores += change.cores
		next.mem += change.mem
		next.ngpus += change.ngpus
		most.Cores = max(most.Cores, next.cores)
		most.Mem = max(most.Mem, next.mem)
		most.GPUs = max(most.GPUs, next.ngpus)
		if change.at != peakOnly {
			inUse = next
		}
	}
	most.Cores = min(most.Cores, sim.MaxCores)
	return most
}

// inferNodes returns the nodes, each as large as its peak usage. Jobs seldom fill a node's memory, so nodes with equal
// cores and GPUs all get the memory of the largest among them.
func (s nodeHistories) inferNodes() (nodes []model.Node) {
	type kind struct{ cores, gpus int64 }
	memory := map[kind]int64{}
	for _, name := range slices.Sorted(maps.Keys(s)) {
		peak := s[name].peak()
		key := kind{peak.Cores, peak.GPUs}
		memory[key] = max(memory[key], peak.Mem)
		properties := slices.Sorted(slices.Values(s[name].properties))
		nodes = append(nodes, model.Node{Name: name, Hardware: peak, Properties: properties})
	}
	for i := range nodes {
		hardware := &nodes[i].Hardware
		hardware.Mem = memory[kind{hardware.Cores, hardware.GPUs}]
	}
	return nodes
}
