package workload

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"purser/core/history"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/sim"
)

// survey works out the nodes from the jobs that ran on them.
type survey map[string]*sighted

type sighted struct {
	steps      []step
	properties []string
}

// instantly is the time of a run that began and ended in one second, and so is not known to have met any other.
const instantly = -1

// step is a start or, with negative amounts, an end.
type step struct {
	at                model.Time
	cores, mem, ngpus int64
}

// grantOf is what a run had of each node, as far as its record says.
func grantOf(fields map[string]string) (plots []model.Plot) {
	if fields["exec_host"] == "" {
		return nil
	}
	parts, chunks := history.ReadExecHost(fields["exec_host"]), strings.Split(fields["exec_vnode"], ")+(")
	places := map[string]int{}
	for i, part := range parts {
		if part.Amounts.Cores = min(max(part.Amounts.Cores, 1), sim.MaxCores); len(chunks) == len(parts) {
			part.Amounts = part.Amounts.Max(amountsOf(chunks[i]))
		}
		name := strings.ToLower(part.Node)
		if _, seen := places[name]; !seen {
			places[name], plots = len(plots), append(plots, model.Plot{Node: strings.Clone(name)})
		}
		plots[places[name]].Amounts = plots[places[name]].Amounts.Plus(part.Amounts, 1)
	}
	return plots
}

// amountsOf adds up a chunk of exec_vnode, which may lie on several vnodes of its host.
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

// add shares out by cores what the request has beyond the grant: TORQUE names no memory there, and one core for ncpus=4.
func (s survey) add(run model.Window, granted []model.Plot, request *resource.Request) {
	var known resource.Bundle
	for _, plot := range granted {
		known = known.Plus(plot.Amounts, 1)
	}
	rest := resource.Bundle{}.Max(request.Total().Plus(known, -1))
	for _, plot := range granted {
		share := func(n int64) int64 {
			return n/known.Cores*plot.Amounts.Cores + (n%known.Cores*plot.Amounts.Cores+known.Cores-1)/known.Cores
		}
		// Within a second, ends come before starts.
		has := step{run.Start + 1, plot.Amounts.Cores + share(rest.Cores), plot.Amounts.Mem + share(rest.Mem), plot.Amounts.GPUs + share(rest.GPUs)}
		if s[plot.Node] == nil {
			s[plot.Node] = &sighted{}
		}
		node := s[plot.Node]
		if run.Start == run.End {
			node.steps = append(node.steps, step{instantly, has.cores, has.mem, has.ngpus})
		} else {
			node.steps = append(node.steps, has, step{run.End, -has.cores, -has.mem, -has.ngpus})
		}
		for _, chunk := range request.Chunks {
			for _, label := range chunk.Labels {
				isHost := strings.Contains(label, "|") || slices.ContainsFunc(granted, func(p model.Plot) bool { return model.SameHost(p.Node, label) })
				if !isHost && !slices.Contains(node.properties, label) {
					node.properties = append(node.properties, label)
				}
			}
		}
	}
}

// peak is the most of each resource that the node has held at once.
func (n *sighted) peak() (most model.Hardware) {
	slices.SortFunc(n.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	var level step
	for _, s := range n.steps {
		held := step{0, level.cores + s.cores, level.mem + s.mem, level.ngpus + s.ngpus}
		if most.Cores, most.Mem, most.GPUs = max(most.Cores, held.cores), max(most.Mem, held.mem), max(most.GPUs, held.ngpus); s.at != instantly {
			level = held
		}
	}
	most.Cores = min(most.Cores, sim.MaxCores)
	return most
}

// nodes gives those that have equal cores and GPUs the memory of the largest, because jobs seldom fill it.
func (s survey) nodes() (nodes []model.Node) {
	memory := map[[2]int64]int64{}
	for _, name := range slices.Sorted(maps.Keys(s)) {
		h := s[name].peak()
		memory[[2]int64{h.Cores, h.GPUs}] = max(memory[[2]int64{h.Cores, h.GPUs}], h.Mem)
		nodes = append(nodes, model.Node{Name: name, Hardware: h, Properties: slices.Sorted(slices.Values(s[name].properties))})
	}
	for i := range nodes {
		h := &nodes[i].Hardware
		h.Mem = memory[[2]int64{h.Cores, h.GPUs}]
	}
	return nodes
}
