package dialect

import (
	"strings"

	"purser/core/model/resource"
)

// withGPUTotal changes the Resource_List of a record so that Open XDMoD finds the job's number of GPUs in it.
//
// XDMoD multiplies the first gpus= in nodes= by the count of the first part, which is right only if there is one part.
// If that gives nothing, it reads the total from gpus or ngpus. It never reads select=.
func withGPUTotal(list resource.List, total int64) resource.List {
	if total == 0 {
		return list
	}
	if nodes := list.Get(resource.Nodes); strings.Contains(nodes.Text, "+") {
		// The other spelling means the same, and XDMoD passes over it.
		nodes.Text = strings.ReplaceAll(nodes.Text, ":"+resource.TorqueGPUs+"=", ":"+resource.GPUs+"=")
		list = list.With(nodes)
	}
	return list.With(resource.Number(resource.GPUs, resource.Long, total))
}
