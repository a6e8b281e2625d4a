package dialect

import (
	"slices"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
)

// openPBSNodeAttributes lists the attributes of a node as OpenPBS's pbsnodes shows them.
func openPBSNodeAttributes() Attributes[api.NodeStatus] {
	type N = api.NodeStatus
	rows := []attribute[N]{
		derived("Mom", func(n *N) string { return n.Name }).
			means("The node's name."),
		derived("ntype", func(*N) string { return "PBS" }).
			means("Always `PBS`."),
		derived("state", openPBSNodeState).
			means("As in `torque`, except that a full node is `job-busy` unless one job has it exclusively."),
		derived("pcpus", func(n *N) string { return textIf(n.Hardware.Cores > 0, n.Hardware.Cores) }).numeric().
			means("How many cores the agent reports."),
		{name: "jobs", show: slotList, meaning: "Each core that is allocated, as `JOB/SLOT`."},
		derivedResources("resources_available", availableResources).
			means("All that the node offers. Each property appears as a resource that is `True`."),
		derivedResources("resources_assigned", assignedResources).
			means("How much of a resource is allocated to the node's jobs."),
	}
	rows = append(rows, NodeTable().rowsNamed("queue note resv suspended fenced reboot avoided")...)
	rows = append(rows, derived("sharing", openPBSSharing).
		means("Which jobs may share the node: `default_shared`, `singleuser` or `force_excl` (one job)."))
	return Attributes[N]{rows: rows}
}

// openPBSNodeState calls a full node job-busy, unless a job has it to itself.
func openPBSNodeState(n *api.NodeStatus) string {
	state := strings.Join(n.States(), ",")
	if n.Exclusive {
		return state
	}
	return strings.Replace(state, "job-exclusive", "job-busy", 1)
}

func openPBSSharing(n *api.NodeStatus) string {
	switch n.Sharing {
	case model.SingleJob:
		return "force_excl"
	case model.SingleUser:
		return string(model.SingleUser)
	}
	return "default_shared"
}

// openPBSNodeSetting turns TORQUE's np and gpus into resources_available.ncpus and resources_available.ngpus.
func openPBSNodeSetting(field Field) Field {
	switch field.Name {
	case "np":
		field.Resource = resource.Cores
	case "gpus":
		field.Resource = resource.GPUs
	default:
		return field
	}
	field.Name = "resources_available"
	return field
}

// assignedResources returns what a node's jobs have. It always includes cores and memory.
func assignedResources(n *api.NodeStatus) resource.List {
	cores := resource.Number(resource.Cores, resource.Long, n.Assigned.Get(resource.Cores).Amount)
	mem := resource.Value{Name: resource.Mem, Text: kilobytes(n.Assigned.Get(resource.Mem).Amount)}
	return sortedByName(n.Assigned.With(cores).With(mem))
}

// UnfencedJobs returns the jobs on a node, without those that are fenced.
func UnfencedJobs(n *api.NodeStatus) []api.NodeJob {
	return slices.DeleteFunc(slices.Clone(n.Jobs), func(job api.NodeJob) bool { return job.Fenced })
}

// slotList shows JOB/SLOT for each slot that is in use.
func slotList(n *api.NodeStatus) []Field {
	field := Field{Type: ListField}
	var slots []string
	for _, job := range UnfencedJobs(n) {
		field.Raw = append(field.Raw, job.ID.On(n.Server))
		for slot := range job.Slots.All() {
			slots = append(slots, job.ID.On(n.Server)+"/"+strconv.Itoa(slot))
		}
	}
	if slots == nil {
		return nil
	}
	field.Items = []string{strings.Join(slots, ", ")}
	return []Field{field}
}

// availableResources returns what a node offers. Its properties are booleans, which is how select= asks for them.
func availableResources(n *api.NodeStatus) resource.List {
	host, _, _ := strings.Cut(n.Name, ".")
	list := resource.List{
		{Name: "arch", Text: "linux"},
		{Name: resource.Host, Text: host},
		{Name: resource.Vnode, Text: n.Name},
	}
	for _, value := range slices.Concat(resource.Catalog{}.Amounts(n.Capacity().With(resource.Swap, 0)), n.Available) {
		list = list.With(value)
	}
	for _, property := range n.Properties {
		if !list.Has(property) {
			list = list.With(resource.Value{Name: property, Text: "True"})
		}
	}
	return sortedByName(list)
}
