package dialect

import (
	"iter"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/model/resource"
)

// execGPUs lists the GPUs of a job's run as TORQUE does, such as node01-gpu/0+node01-gpu/1.
func execGPUs(j *api.JobStatus) string {
	var gpus []string
	for _, part := range j.Detail.NodeResources {
		for gpu := range part.GPUs.All() {
			gpus = append(gpus, part.Node+"-gpu/"+strconv.Itoa(gpu))
		}
	}
	return strings.Join(gpus, "+")
}

// openPBSExecHost lists where each chunk of a job runs, such as node01/0*8+node02/0*8. The number after the slash
// counts the job's earlier chunks on that node.
func openPBSExecHost(d *api.JobDetail) string {
	var parts []string
	earlier := map[string]int{}
	for node, amounts := range placedChunks(d) {
		cores := textIf(amounts.Cores != 1, "*"+decimal(amounts.Cores))
		parts = append(parts, node+"/"+strconv.Itoa(earlier[node])+cores)
		earlier[node]++
	}
	return strings.Join(parts, "+")
}

// execVnode lists reserved nodes as OpenPBS does, such as (node01:ncpus=8)+(node02:ncpus=8).
func execVnode(nodes []api.NodeReservation) string {
	parts := make([]string, len(nodes))
	for i, node := range nodes {
		parts[i] = "(" + node.Node + ":ncpus=" + decimal(node.Amounts.Cores) + ")"
	}
	return strings.Join(parts, "+")
}

// jobExecVnode lists what each chunk of a job has and where, such as (node01:ncpus=4:mem=1024kb).
func jobExecVnode(d *api.JobDetail) string {
	var parts []string
	for node, amounts := range placedChunks(d) {
		mem := textIf(amounts.Mem > 0, ":mem="+kilobytes(amounts.Mem))
		gpus := textIf(amounts.GPUs > 0, ":ngpus="+decimal(amounts.GPUs))
		parts = append(parts, "("+node+":ncpus="+decimal(amounts.Cores)+mem+gpus+")")
	}
	return strings.Join(parts, "+")
}

// kilobytes formats a size in kb, rounding up.
func kilobytes(bytes int64) string { return decimal((bytes+1023)>>10) + "kb" }

// placedChunks iterates over the node and the amounts of each chunk of a job's run.
func placedChunks(d *api.JobDetail) iter.Seq2[string, resource.Bundle] {
	return func(yield func(string, resource.Bundle) bool) {
		for _, part := range d.NodeResources {
			if part.Chunks == nil && !yield(part.Node, part.Amounts) {
				return
			}
			for _, copies := range part.Chunks {
				for range copies.Count {
					if !yield(part.Node, d.Request.Chunks[copies.Chunk].Each) {
						return
					}
				}
			}
		}
	}
}
