package sched

import (
	"cmp"
	"maps"
	"slices"

	"purser/core/config"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

// setsOf names the sets that a node is in.
type setsOf func(*node) []string

// arrangeInSet takes the set with the fewest free cores that will do, or returns nil.
func arrangeInSet(request *resource.Request, offers []offer, sets setsOf) []state.Placement {
	members, cores := map[string][]offer{}, map[string]int64{}
	for _, o := range offers {
		for _, name := range sets(o.node) {
			members[name], cores[name] = append(members[name], o), cores[name]+o.free.Cores
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(members), func(a, b string) int { return cmp.Or(cmp.Compare(cores[a], cores[b]), cmp.Compare(a, b)) }) {
		if placements := arrange(request, members[name]); placements != nil {
			return placements
		}
	}
	return nil
}

// nodeSets follows node_group_key, of the queue or else of the server, and then node_sets. It is nil if the job is kept to none.
func (c *cluster) nodeSets(q *query) setsOf {
	var keys []string
	if model.Or(false, c.State.Server.NodeGroups) {
		if keys = model.Or(model.Queue{}, c.State.Queues.Get(q.spec.Queue)).NodeGroupKeys; keys == nil {
			keys = c.State.Server.NodeGroupKeys
		}
	}
	if len(keys)+len(c.Policy.NodeSets) == 0 || q.spec.Request.Pieces() == 1 || q.hosts != nil || c.within != nil {
		return nil
	}
	return func(n *node) (sets []string) {
		for _, key := range keys {
			for _, value := range n.groups(key) {
				sets = append(sets, key+"="+value)
			}
		}
		for _, property := range c.Policy.NodeSets {
			if keys == nil && n.Has(property) {
				sets = append(sets, property)
			}
		}
		// The nodes that are in no set make one together.
		if sets == nil {
			return []string{""}
		}
		return sets
	}
}

// maySpan tells whether a job that no set has room for may take nodes of several.
func (c *cluster) maySpan(q *query, sets setsOf) bool {
	if c.Policy.NodeSetPolicy != config.WaitForSet {
		return c.Policy.NodeSetPolicy == config.PreferSet
	}
	outgrown, judged := c.outgrown[q.spec.Form]
	if !judged || q.spec.Form == "" {
		var empty []offer
		for i := range c.nodes {
			// A node that is away will be back.
			if cause, _ := c.bar(&c.nodes[i], q); cause != "queue" {
				empty = append(empty, offer{node: &c.nodes[i], free: c.nodes[i].capacity})
			}
		}
		outgrown = arrangeInSet(&q.spec.Request, empty, sets) == nil
		c.outgrown[q.spec.Form] = outgrown
	}
	return outgrown
}
