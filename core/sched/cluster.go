package sched

import (
	"fmt"
	"slices"

	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

// node is a node with what is left of it.
type node struct {
	*model.Node
	free resource.Bundle
	// closed is why the node takes no job at all, or empty.
	closed      string
	busy, batch bool
	// unmeasured nodes have never reported, so nothing can be ruled out on them.
	unmeasured bool
}

const closedByExclusive = "kept by an exclusive job"

// cluster is the scheduler's working copy of what is free.
type cluster struct {
	state  *state.State
	nodes  []node
	byName map[string]*node
	server state.Pool
	queues map[string]*state.Pool
	// batchRoom is how many more nodes batch jobs may take, if some are kept for interactive ones.
	batchRoom int
	// empty is the same cluster with every node up and no job, made on first use.
	empty   *cluster
	isEmpty bool
}

func newCluster(s *state.State, presence Presence) *cluster {
	c := &cluster{state: s, nodes: make([]node, 0, s.Nodes.Len()), server: s.ServerPool(), queues: map[string]*state.Pool{}}
	var suspects []node
	for n := range s.Nodes.Values() {
		use := s.Ledger.Node(n.Name)
		view := node{Node: n, free: use.Free(n.Capacity()), busy: use.Shared, batch: use.Batch}
		switch {
		case !presence.Up(n.Name):
			view.closed = "down"
		case n.Offline:
			view.closed = "offline"
		case use.Exclusive:
			view.closed = closedByExclusive
		}
		if !use.Batch && (view.closed == "" || view.closed == closedByExclusive) {
			c.batchRoom++
		}
		if presence.Suspect != nil && presence.Suspect(n.Name) {
			suspects = append(suspects, view)
		} else {
			c.nodes = append(c.nodes, view)
		}
	}
	c.nodes, c.batchRoom = append(c.nodes, suspects...), c.batchRoom-int(model.Or(0, s.Server.InteractiveNodes))
	return c
}

func emptyCluster(s *state.State) *cluster {
	c := &cluster{state: s, isEmpty: true, server: state.Pool{Name: "the server", Policy: &s.Server.Policy}, queues: map[string]*state.Pool{}}
	for n := range s.Nodes.Values() {
		c.nodes = append(c.nodes, node{Node: n, free: n.Capacity(), unmeasured: n.Boot == ""})
	}
	return c
}

func (c *cluster) whenEmpty() *cluster {
	if c.empty == nil {
		c.empty = emptyCluster(c.state)
	}
	return c.empty
}

func (c *cluster) pools(queue string) [2]*state.Pool {
	if c.queues[queue] == nil {
		pool := c.state.QueuePool(queue)
		if c.isEmpty {
			pool.Taken, pool.Running = resource.Bundle{}, 0
		}
		c.queues[queue] = &pool
	}
	return [2]*state.Pool{c.queues[queue], &c.server}
}

// obstacle words a refusal only when someone asks, which most passes never do.
type obstacle func() model.Reason

func because(kind model.ReasonKind, format string, args ...any) obstacle {
	return func() model.Reason { return model.Reason{Kind: kind, Text: fmt.Sprintf(format, args...)} }
}

// fit is the one judgement of whether a job can start, for plans and explanations alike.
func (c *cluster) fit(spec *model.Spec) ([]state.Placement, obstacle) {
	if !c.state.Queues.Get(spec.Queue).Started {
		return nil, because(model.Paused, "queue %s is stopped", spec.Queue)
	}
	for _, pool := range c.pools(spec.Queue) {
		if limit := pool.Policy.MaxRunning; limit != nil && pool.Running >= *limit {
			return nil, because(model.AtLimit, "%s runs %d jobs, and its max_running is %d", pool.Name, pool.Running, *limit)
		}
	}
	request := &spec.Request
	if short := c.poolShortage(spec, request.Total().With(resource.NodeCount, request.FewestNodes())); short != nil {
		return nil, short
	}
	placements := c.place(request)
	if placements == nil {
		return nil, func() model.Reason { return model.Reason{Kind: model.NoRoom, Text: c.describeShortage(request)} }
	}
	if kept := model.Or(0, c.state.Server.InteractiveNodes); kept > 0 && !spec.Interactive && c.opens(placements) {
		if placements = c.batchFirst().place(request); placements == nil || c.opens(placements) {
			return nil, because(model.AtLimit, "%s kept for interactive jobs (interactive_nodes)", plural(kept, "node"))
		}
	}
	return placements, c.poolShortage(spec, c.need(request, placements))
}

// opens tells whether placements would give batch jobs more nodes than they may have.
func (c *cluster) opens(placements []state.Placement) bool {
	opened := map[string]bool{}
	for _, p := range placements {
		if !c.node(p.Node).batch {
			opened[p.Node] = true
		}
	}
	return len(opened) > max(c.batchRoom, 0)
}

func (c *cluster) batchFirst() *cluster {
	with := slices.DeleteFunc(slices.Clone(c.nodes), func(n node) bool { return !n.batch })
	return &cluster{nodes: append(with, slices.DeleteFunc(slices.Clone(c.nodes), func(n node) bool { return n.batch })...)}
}

func (c *cluster) poolShortage(spec *model.Spec, need resource.Bundle) obstacle {
	pools := c.pools(spec.Queue)
	for _, pool := range pools {
		if value, short := pool.Policy.Short(pool.Taken, need); short {
			format := value.Type.Format
			return because(model.NoRoom, "needs %s=%s, and %s has %s of %s free", value.Name, format(need.Get(value.Name)),
				pool.Name, format(max(value.Amount-pool.Taken.Get(value.Name), 0)), format(value.Amount))
		}
	}
	for _, want := range spec.Request.Wants {
		pool := pools[0]
		if !pool.Policy.Available.Has(want.Name) {
			pool = pools[1]
		}
		// As in OpenPBS, a number that neither sets is no limit.
		if offer := pool.Policy.Available.Get(want.Name); !want.SatisfiedBy(offer) && (offer.Name != "" || !want.Type.Numeric()) {
			return because(model.NoRoom, "needs %s, which %s does not offer", want, pool.Name)
		}
	}
	return nil
}

func (c *cluster) node(name string) *node {
	if c.byName == nil {
		c.byName = make(map[string]*node, len(c.nodes))
		for i := range c.nodes {
			c.byName[c.nodes[i].Name] = &c.nodes[i]
		}
	}
	return c.byName[name]
}

// need is what placed pieces take from the pools.
func (c *cluster) need(request *resource.Request, placements []state.Placement) resource.Bundle {
	need, nodes := request.Total(), map[string]bool{}
	if request.AllCores {
		need.Cores = 0
	}
	for _, p := range placements {
		if request.AllCores && !nodes[p.Node] {
			need.Cores += c.node(p.Node).free.Cores
		}
		nodes[p.Node] = true
	}
	return need.With(resource.NodeCount, int64(len(nodes)))
}

func (c *cluster) take(spec *model.Spec, placements []state.Placement) {
	need := c.need(&spec.Request, placements)
	for _, pool := range c.pools(spec.Queue) {
		pool.Taken = pool.Taken.Plus(need, 1)
		pool.Running++
	}
	for _, p := range placements {
		n := c.node(p.Node)
		n.free, n.busy = n.free.Plus(spec.Request.Chunks[p.Chunk].Each, -p.Count), true
		if !n.batch && !spec.Interactive {
			n.batch, c.batchRoom = true, c.batchRoom-1
		}
		if spec.Request.Exclusive {
			n.closed = closedByExclusive
		}
	}
}
