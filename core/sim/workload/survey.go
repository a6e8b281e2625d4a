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
	stays      []stay
	properties []string
}

// stay is a run's time on a node, for some of which it may have been suspended.
type stay struct {
	model.Window
	has    step
	paused model.Time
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
func (s survey) add(run model.Window, paused model.Time, granted []model.Plot, request *resource.Request) {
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
		node.stays = append(node.stays, stay{run, has, paused})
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

// steps counts by themselves the cores of a run that may have had those of a suspended one.
func (n *sighted) steps() (steps []step) {
	const rounding = 1000
	slices.SortFunc(n.stays, func(a, b stay) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End)) })
	var lenders []stay
	for _, run := range n.stays {
		lenders = slices.DeleteFunc(lenders, func(l stay) bool { return l.End <= run.Start })
		has := run.has
		if run.Start == run.End {
			steps = append(steps, step{instantly, has.cores, has.mem, has.ngpus})
			continue
		} else if slices.ContainsFunc(lenders, func(l stay) bool { return run.End <= l.End && run.End-run.Start <= l.paused+rounding }) {
			steps, has.cores = append(steps, step{at: instantly, cores: has.cores}), 0
		}
		if steps = append(steps, has, step{run.End, -has.cores, -has.mem, -has.ngpus}); run.paused > rounding {
			lenders = append(lenders, run)
		}
	}
	slices.SortFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	return steps
}

// peak is the most of each resource that the node has held at once.
func (n *sighted) peak() (most model.Hardware) {
	var level step
	for _, s := range n.steps() {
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
