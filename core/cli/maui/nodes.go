package maui

import (
	"fmt"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
)

// dedicated returns the resources of a node that are allocated to jobs.
func dedicated(node *api.NodeStatus) resource.Bundle {
	var used resource.Bundle
	for _, value := range node.Assigned {
		used = used.With(value.Name, value.Amount)
	}
	return used
}

// utilized returns the resources that a node reports as being in use. Its load stands for the cores.
func utilized(node *api.NodeStatus) resource.Bundle {
	t := telemetry(node)
	memory := model.WithDefault(api.Memory{}, t.Memory)
	used := resource.Bundle{
		Cores: min(int64(model.WithDefault(0, t.Load)+0.5), node.Capacity().Cores),
		Mem:   int64(memory.Total - min(memory.Available, memory.Total)),
	}
	return used.With(resource.Swap, int64(memory.SwapTotal-min(memory.SwapFree, memory.SwapTotal)))
}

// telemetry returns a node's latest measurements. They are empty while the node is not connected.
func telemetry(node *api.NodeStatus) api.Telemetry {
	if !node.Connected || node.Telemetry == nil {
		return api.Telemetry{}
	}
	return *node.Telemetry
}

// nodeState returns Maui's name for the state of a node.
func nodeState(node *api.NodeStatus) string {
	hasJobs := dedicated(node).Cores > 0
	switch {
	case !node.Up:
		return "Down"
	case node.Offline && hasJobs:
		return "Draining"
	case node.Offline:
		return "Drained"
	case node.Full:
		return "Busy"
	case hasJobs:
		return "Running"
	}
	return "Idle"
}

func formatLoad(node *api.NodeStatus, decimals int) string {
	if load := telemetry(node).Load; load != nil {
		return fmt.Sprintf("%.*f", decimals, *load)
	}
	return none
}

// formatClasses lists the queues whose jobs may use a node, each with the node's free and total cores. Maui calls a
// queue a class.
func (v *clusterView) formatClasses(node *api.NodeStatus, queues []api.QueueStatus, separator string) string {
	var items []string
	cores := node.Capacity().Cores
	for _, queue := range queues {
		mayUseNode := node.Queue == queue.Name || node.Queue == "" && !v.queueHasNodes[queue.Name]
		if queue.Route || queue.Reserved || !mayUseNode {
			continue
		}
		var free int64
		if queue.Started {
			free = max(cores-dedicated(node).Cores, 0)
		}
		items = append(items, fmt.Sprintf("%s%s%d:%d", queue.Name, separator, free, cores))
	}
	return formatList(items)
}
