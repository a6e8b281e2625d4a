package query

import (
	"slices"

	"purser/core/api"
	"purser/core/model"
	"purser/core/state"
)

// Cluster is a view, and which of its nodes are up.
type Cluster struct {
	*state.State
	Up  func(node string) bool
	Now model.Time
}

// Tile describes a node.
func (c Cluster) Tile(node *model.Node) api.NodeTile {
	use := c.Ledger.Node(node.Name)
	tile := api.NodeTile{Name: node.Name, Condition: api.Free, Cores: node.Capacity().Cores, Used: use.Assigned.Cores}
	switch {
	case !c.Up(node.Name):
		tile.Condition = api.Down
	case node.Offline:
		tile.Condition = api.Offline
	case use.IsFull(node.Capacity()):
		tile.Condition = api.Full
	case tile.Used > 0:
		tile.Condition = api.Busy
	}
	return tile
}

// Choose gives a page of nodes.
func (c Cluster) Choose(wanted api.NodeQuery) (nodes []*model.Node, err error) {
	for _, condition := range wanted.Conditions {
		if !slices.Contains(api.Conditions(), condition) {
			return nil, model.Errorf(model.BadValue, "condition: %.50q is not one of %s", condition, api.Conditions())
		}
	}
	for _, name := range wanted.Names {
		if c.Nodes.Get(name) == nil {
			return nil, model.Errorf(model.UnknownNode, "there is no node %q", name)
		}
	}
	for name, node := range c.Nodes.From(wanted.After) {
		if name == wanted.After || len(wanted.Names) > 0 && !slices.Contains(wanted.Names, name) ||
			len(wanted.Conditions) > 0 && !slices.Contains(wanted.Conditions, c.Tile(node).Condition) {
			continue
		} else if nodes = append(nodes, node); len(nodes) == wanted.Limit {
			break
		}
	}
	return nodes, nil
}

// Map describes them all.
func (c Cluster) Map() []api.NodeTile {
	tiles := make([]api.NodeTile, 0, c.Nodes.Len())
	for node := range c.Nodes.Values() {
		tiles = append(tiles, c.Tile(node))
	}
	return tiles
}

func jobCounts(c model.Counts) api.JobCounts {
	return api.JobCounts{Queued: c[model.Queued], Held: c[model.Held], Waiting: c[model.Waiting], Running: c[model.Running], Exiting: c[model.Exiting]}
}

// Overview sums it up.
func (c Cluster) Overview() api.Overview {
	total := c.Ledger.Total()
	o := api.Overview{Name: c.Server.Name, Now: c.Now, Scheduling: c.Server.Scheduling, Jobs: jobCounts(c.TotalCounts()), Assigned: total.Assigned, Fenced: total.Fenced,
		Queues: []api.QueueBrief{}, Nodes: api.NodeCounts{}}
	for _, condition := range api.Conditions() {
		o.Nodes[condition] = 0
	}
	for node := range c.Nodes.Values() {
		condition, capacity := c.Tile(node).Condition, node.Capacity()
		o.Nodes[condition]++
		if o.Capacity = o.Capacity.Plus(capacity, 1); condition != api.Down && condition != api.Offline {
			o.Usable = o.Usable.Plus(capacity, 1)
		}
	}
	for name, queue := range c.Queues.All() {
		o.Queues = append(o.Queues, api.QueueBrief{Name: name, Enabled: queue.Enabled, Started: queue.Started, Reserved: queue.Reserved, Jobs: jobCounts(c.Counts(name)), Cores: c.Ledger.Queue(name).Assigned.Cores})
	}
	return o
}
