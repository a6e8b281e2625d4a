package sched

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/resource"
)

// kinds numbers the sorts of node that a cluster has.
type kinds struct {
	numbers map[string]int
	// hostLabels tells of some labels whether they name a node.
	hostLabels map[string]bool
}

func alike(a, b *node) bool {
	return a.capacity.Equal(b.capacity) && a.Capacity().Cores == b.Capacity().Cores && a.Queue == b.Queue && a.sharing == b.sharing && a.unmeasured == b.unmeasured &&
		slices.Equal(a.Properties, b.Properties) && slices.Equal(a.Available, b.Available)
}

func (k *kinds) kindOf(n *node) int {
	key := fmt.Sprintf("%v %d %q %q %t %q %#v", n.capacity, n.Capacity().Cores, n.Queue, n.sharing, n.unmeasured, n.Properties, n.Available)
	if k.numbers == nil {
		k.numbers = map[string]int{}
	}
	if _, known := k.numbers[key]; !known {
		k.numbers[key] = len(k.numbers)
	}
	return k.numbers[key]
}

func (c *cluster) namesHost(label string) bool {
	const most = 1000
	names, known := c.hostLabels[label]
	if !known {
		if c.hostLabels == nil || len(c.hostLabels) == most {
			c.hostLabels = map[string]bool{}
		}
		names = strings.Contains(label, "|") || slices.ContainsFunc(c.nodes, func(n node) bool { return model.SameHost(label, n.Name) })
		c.hostLabels[label] = names
	}
	return names
}

// vacancies spares a search for room now from looking at every node.
type vacancies struct {
	// empty has, by kind, the nodes that had nothing on their tracks when the pass began. odd has the others with idle cores.
	empty [][]*node
	odd   []*node
	// personal is true if what a job can have may depend on whose it is.
	personal bool
	misses   map[missClass]*misses
}

func (n *node) untouched() bool {
	return len(n.planned)+len(n.series)+len(n.readings) == 0 && n.load == nil && n.held == nil && !n.suspect
}

func (c *cluster) listVacancies() {
	c.empty, c.odd, c.personal = slices.Grow(c.empty[:0], len(c.numbers))[:len(c.numbers)], c.odd[:0], false
	for kind := range c.empty {
		c.empty[kind] = c.empty[kind][:0]
	}
	for _, list := range c.misses {
		*list = (*list)[:0]
	}
	for r := range c.State.Reservations.Values() {
		c.personal = c.personal || r.Guests != nil
	}
	for range c.State.Yielding() {
		c.personal = true
	}
	for i := range c.nodes {
		n := &c.nodes[i]
		if n.away != "" || n.taken.Cores >= n.capacity.Cores && !n.unmeasured {
			continue
		}
		if c.personal = c.personal || n.sharing == model.SingleUser || n.guarded && n.use.SingleUser; n.untouched() {
			c.empty[n.kind] = append(c.empty[n.kind], n)
		} else {
			c.odd = append(c.odd, n)
		}
	}
}

// claim adds to a node's track.
func (c *cluster) claim(n *node, part claim) {
	if n.untouched() {
		c.odd = append(c.odd, n)
	}
	if n.planned = append(n.planned, part); part.Start <= c.Now {
		n.begun, n.lastBegun = n.begun+part.amounts.Cores, max(n.lastBegun, part.turn)
	}
	c.personal = c.personal || part.spec.Request.SingleUser
}

// indifferent is true of a query to which the empty nodes of one kind are all the same.
func (c *cluster) indifferent(q *query) bool {
	if q.hosts != nil || q.advice != nil || q.spec.Request.Group != "" || c.nodeSets(q) != nil {
		return false
	}
	return !slices.ContainsFunc(q.spec.Request.Chunks, func(chunk resource.Chunk) bool { return slices.ContainsFunc(chunk.Labels, c.namesHost) })
}

// vacant iterates, in no order, over the nodes on which a job might start now. Of equal ones it gives only as many as the job can use.
func (c *cluster) vacant(q *query) iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for _, n := range c.odd {
			if !yield(n) {
				return
			}
		}
		most := int64(len(c.nodes))
		if c.indifferent(q) {
			most = q.spec.Request.Pieces()
		}
		for kind, nodes := range c.empty {
			for len(nodes) > 0 && !nodes[0].untouched() {
				nodes = nodes[1:]
			}
			c.empty[kind] = nodes
			for i, given := 0, int64(0); i < len(nodes) && given < most; i++ {
				if !nodes[i].untouched() {
					continue
				} else if given++; !yield(nodes[i]) {
					return
				}
			}
		}
	}
}
