package model

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"purser/core/resource"
)

// VnodeTable is the attributes of a node as OpenPBS's pbsnodes shows them.
func VnodeTable() Table[NodeStatus] {
	type N = NodeStatus
	return Table[N]{rows: slices.Concat([]attribute[N]{
		derived("Mom", func(n *N) string { return n.Name }),
		derived("ntype", func(*N) string { return "PBS" }),
		derived("state", func(n *N) string { return n.State(OpenPBS) }),
		derived("pcpus", func(n *N) string { return textIf(n.Hardware.Cores > 0, n.Hardware.Cores) }).numeric(),
		{torque: "jobs", show: (*N).slotList},
		derivedResources("resources_available", (*N).offered),
		derivedResources("resources_assigned", func(n *N) resource.List {
			assigned := n.Assigned.With(resource.Number(resource.Cores, resource.Long, n.Assigned.Get(resource.Cores).Amount))
			return byName(assigned.With(resource.Value{Name: resource.Mem, Text: Kilobytes(n.Assigned.Get(resource.Mem).Amount)}))
		}),
	}, NodeTable().only("queue note resv suspended fenced reboot"), []attribute[N]{
		derived("sharing", func(n *N) string {
			return cmp.Or(map[Sharing]string{SingleJob: "force_excl", SingleUser: string(SingleUser)}[n.Sharing], "default_shared")
		}),
	})}
}

// State is the node's condition in a dialect.
func (n *NodeStatus) State(dialect Dialect) string {
	state := strings.Join(n.States(), ",")
	if dialect == OpenPBS && !n.Exclusive {
		return strings.Replace(state, "job-exclusive", "job-busy", 1)
	}
	return state
}

// LiveJobs leaves out those that are fenced.
func (n *NodeStatus) LiveJobs() []NodeJob {
	return slices.DeleteFunc(slices.Clone(n.Jobs), func(job NodeJob) bool { return job.Fenced })
}

func (n *NodeStatus) slotList() []Field {
	field := Field{Type: ListField}
	var slots []string
	for _, job := range n.LiveJobs() {
		field.Raw = append(field.Raw, job.ID.On(n.Server))
		for slot := range job.Slots.All() {
			slots = append(slots, job.ID.On(n.Server)+"/"+strconv.Itoa(slot))
		}
	}
	if field.Items = []string{strings.Join(slots, ", ")}; slots == nil {
		return nil
	}
	return []Field{field}
}

// offered shows properties as booleans, which is how select= asks for them.
func (n *NodeStatus) offered() resource.List {
	host, _, _ := strings.Cut(n.Name, ".")
	list := resource.List{{Name: "arch", Text: "linux"}, {Name: resource.Host, Text: host}, {Name: resource.Vnode, Text: n.Name}}
	for _, value := range slices.Concat(resource.Catalog{}.Amounts(n.Capacity().With(resource.Swap, 0)), n.Available) {
		list = list.With(value)
	}
	for _, property := range n.Properties {
		if !list.Has(property) {
			list = list.With(resource.Value{Name: property, Text: "True"})
		}
	}
	return byName(list)
}
