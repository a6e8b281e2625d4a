package model

import "purser/core/model/resource"

// NodeShare is what a run or a reservation kept from others on one node. Reports divide its figures among its nodes in
// these proportions.
type NodeShare struct {
	Node string `json:"node"`
	// Cores and GPUs are means over the run's time.
	Cores float64 `json:"cores,omitempty"`
	GPUs  float64 `json:"gpus,omitempty"`
	// Hourly is the price of what was kept on the node, in credits for an hour.
	Hourly float64 `json:"hourly,omitempty"`
}

// NewNodeShare returns the share of a run that kept some amounts on a node for all its time.
func NewNodeShare(node string, kept resource.Bundle, rates Rates) NodeShare {
	return NodeShare{
		Node:   node,
		Cores:  float64(kept.Cores),
		GPUs:   float64(kept.GPUs),
		Hourly: rates.Hourly(kept.With(resource.NodeCount, 1)).Float(),
	}
}
