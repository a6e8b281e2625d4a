package sched

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
)

// This file keeps a job within one set of nodes, for place=group=, node_group_key and node_sets.

// setsOf names the sets that a node is in.
type setsOf func(*node) []string

// groupValues returns the node's values of a resource by which nodes are grouped.
func (n *node) groupValues(name string) []string {
	if name == resource.Host {
		return []string{n.Name}
	}
	value := n.Available.Get(name)
	return strings.FieldsFunc(value.Text, func(r rune) bool { return r == ',' && value.Type == resource.StringArray })
}

// arrangeInSet puts a request in the set with the fewest free cores that can hold it, or returns nil.
func arrangeInSet(request *resource.Request, offers []offer, sets setsOf) []state.Placement {
	members := map[string][]offer{}
	cores := map[string]int64{}
	for _, o := range offers {
		for _, name := range sets(o.node) {
			members[name] = append(members[name], o)
			cores[name] += o.free.Cores
		}
	}
	smallestFirst := func(a, b string) int { return cmp.Or(cmp.Compare(cores[a], cores[b]), cmp.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(members), smallestFirst) {
		if placements := arrange(request, members[name]); placements != nil {
			return placements
		}
	}
	return nil
}

// nodeSets returns the sets that the site wants a job to stay within, or nil if there are none. They come from the
// queue's node_group_key, or else the server's, or else the policy's node_sets.
func (c *cluster) nodeSets(q *query) setsOf {
	var keys []string
	if model.WithDefault(false, c.State.Server.NodeGroups) {
		keys = model.WithDefault(model.Queue{}, c.State.Queues.Get(q.spec.Queue)).NodeGroupKeys
		if keys == nil {
			keys = c.State.Server.NodeGroupKeys
		}
	}
	if len(keys)+len(c.Policy.NodeSets) == 0 || q.spec.Request.Pieces() == 1 || q.hosts != nil || c.reservation != nil {
		return nil
	}
	return func(n *node) (sets []string) {
		for _, key := range keys {
			for _, value := range n.groupValues(key) {
				sets = append(sets, key+"="+value)
			}
		}
		for _, property := range c.Policy.NodeSets {
			if keys == nil && n.Has(property) {
				sets = append(sets, property)
			}
		}
		// The nodes that are in no set make up one together.
		if sets == nil {
			return []string{""}
		}
		return sets
	}
}

// maySpanSets reports whether a job for which no set has room may take nodes from several. Where the policy is to wait
// for a set, it may only if it is too large for every set even when they are empty.
func (c *cluster) maySpanSets(q *query, sets setsOf) bool {
	if c.Policy.NodeSetPolicy != config.WaitForSet {
		return c.Policy.NodeSetPolicy == config.PreferSet
	}
	shape := q.spec.RequestShape
	if tooLarge, cached := c.exceedsEverySet[shape]; cached && shape != "" {
		return tooLarge
	}
	var empty []offer
	for i := range c.nodes {
		// A node that is down or offline counts, because it will be back.
		if cause, _ := c.whyIneligible(&c.nodes[i], q); cause != "queue" {
			empty = append(empty, offer{node: &c.nodes[i], free: c.nodes[i].capacity})
		}
	}
	c.exceedsEverySet[shape] = arrangeInSet(&q.spec.Request, empty, sets) == nil
	return c.exceedsEverySet[shape]
}
