package query

import (
	"slices"

	"purser/core/api"
	"purser/core/model"
	"purser/core/state"
)

// Cluster is a view of the state, together with which nodes are up.
type Cluster struct {
	*state.State
	Up  func(node string) bool
	Now model.Time
}

// summarize describes one node in brief.
func (c Cluster) summarize(node *model.Node) api.NodeSummary {
	use := c.Ledger.Node(node.Name)
	summary := api.NodeSummary{
		Name:      node.Name,
		Condition: api.Free,
		Cores:     node.Capacity().Cores,
		Used:      use.Assigned.Cores,
	}
	switch {
	case !c.Up(node.Name):
		summary.Condition = api.Down
	case node.Offline:
		summary.Condition = api.Offline
	case use.IsFull(node.Capacity()):
		summary.Condition = api.Full
	case summary.Used > 0:
		summary.Condition = api.Busy
	}
	return summary
}

// NodePage returns the page of nodes that a query asks for.
func (c Cluster) NodePage(wanted api.NodeQuery) (nodes []*model.Node, err error) {
	for _, condition := range wanted.Conditions {
		if !slices.Contains(api.Conditions(), condition) {
			return nil, model.Errorf(model.BadValue, "condition: %.50q is not one of %s", condition, api.Conditions())
		}
	}
	for _, name := range wanted.Names {
		if c.Nodes.Get(name) == nil {
			return nil, c.UnknownNodeError(name)
		}
	}
	for name, node := range c.Nodes.From(wanted.After) {
		if name == wanted.After || len(wanted.Names) > 0 && !slices.Contains(wanted.Names, name) ||
			len(wanted.Conditions) > 0 && !slices.Contains(wanted.Conditions, c.summarize(node).Condition) {
			continue
		}
		nodes = append(nodes, node)
		if len(nodes) == wanted.Limit {
			break
		}
	}
	return nodes, nil
}

// NodeSummaries describes every node in brief.
func (c Cluster) NodeSummaries() []api.NodeSummary {
	summaries := make([]api.NodeSummary, 0, c.Nodes.Len())
	for node := range c.Nodes.Values() {
		summaries = append(summaries, c.summarize(node))
	}
	return summaries
}

func jobCounts(c model.Counts) api.JobCounts {
	return api.JobCounts{
		Queued:  c[model.Queued],
		Held:    c[model.Held],
		Waiting: c[model.Waiting],
		Running: c[model.Running],
		Exiting: c[model.Exiting],
	}
}

// Overview sums up the cluster's jobs, nodes and queues.
func (c Cluster) Overview() api.Overview {
	total := c.Ledger.Total()
	o := api.Overview{
		Name:       c.Server.Name,
		Now:        c.Now,
		Scheduling: c.Server.Scheduling,
		Jobs:       jobCounts(c.TotalCounts()),
		Assigned:   total.Assigned,
		Fenced:     total.Fenced,
		Queues:     []api.QueueSummary{},
		Nodes:      api.NodeCounts{},
	}
	for _, condition := range api.Conditions() {
		o.Nodes[condition] = 0
	}
	for node := range c.Nodes.Values() {
		condition := c.summarize(node).Condition
		capacity := node.Capacity()
		o.Nodes[condition]++
		o.Capacity = o.Capacity.Plus(capacity, 1)
		if condition != api.Down && condition != api.Offline {
			o.Usable = o.Usable.Plus(capacity, 1)
		}
	}
	for name, queue := range c.Queues.All() {
		o.Queues = append(o.Queues, api.QueueSummary{
			Name:     name,
			Enabled:  queue.Enabled,
			Started:  queue.Started,
			Reserved: queue.Reserved,
			Jobs:     jobCounts(c.Counts(name)),
			Cores:    c.Ledger.Queue(name).Assigned.Cores,
		})
	}
	return o
}
