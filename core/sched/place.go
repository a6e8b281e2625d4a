package sched

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"

	"purser/core/config"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

// room is how many pieces of a chunk the node can take out of free.
func (o *offer) room(chunk *resource.Chunk, free resource.Bundle) int64 {
	if _, lacks := o.Lacks(chunk); lacks || o.clash != nil {
		return 0
	} else if o.unmeasured {
		return math.MaxInt32
	}
	times, _ := chunk.Each.FitsIn(free)
	return times
}

func (o *offer) takesAny(request *resource.Request) bool {
	for i := range request.Chunks {
		if o.room(&request.Chunks[i], o.free) > 0 {
			return true
		}
	}
	return false
}

// groups is a node's values of the resource in place=group=.
func (n *node) groups(name string) []string {
	if name == resource.Host {
		return []string{n.Name}
	}
	value := n.Available.Get(name)
	return strings.FieldsFunc(value.Text, func(r rune) bool { return r == ',' && value.Type == resource.StringArray })
}

// offers lists the nodes that could take some piece of a job. The next call overwrites the list.
func (c *cluster) offers(q *query) []offer {
	request, least, offers := &q.spec.Request, leastOf(&q.spec.Request), c.offered[:0]
	for n := range c.candidates(q) {
		if !n.mayHave(q, least) {
			continue
		}
		if _, why := c.bar(n, q); why == "" {
			if o := n.offer(q); o.takesAny(request) {
				offers = append(offers, o)
			}
		}
	}
	slices.SortFunc(offers, func(a, b offer) int { return a.index - b.index })
	c.offered = offers
	return offers
}

func (c *cluster) candidates(q *query) iter.Seq[*node] {
	if q.Start <= c.Now {
		return c.vacant(q)
	}
	return func(yield func(*node) bool) {
		kept := c.keptNodes(q)
		for i := len(c.nodes) - 1; i >= 0; i-- {
			// Nothing is promised on the nodes that interactive jobs would get.
			if n := &c.nodes[i]; kept > 0 && q.Start > c.soon() && !n.batch && n.away == "" {
				kept--
			} else if !yield(n) {
				return
			}
		}
	}
}

// place finds nodes for a whole job, or returns nil. first, if set, is an order that beats the usual one.
func (c *cluster) place(q *query, first func(a, b offer) int) []state.Placement {
	missed := c.missesLike(q)
	if missed == nil {
		return c.search(q, first)
	}
	wanted := askOf(q)
	if missed.ruleOut(&wanted) {
		return nil
	}
	placements := c.search(q, first)
	if placements == nil {
		*missed = append(*missed, wanted)
	}
	return placements
}

func (c *cluster) search(q *query, first func(a, b offer) int) []state.Placement {
	request, offers, order := &q.spec.Request, c.offers(q), c.preference(q)
	if usual := order; first != nil {
		order = func(a, b offer) int { return cmp.Or(first(a, b), usual(a, b)) }
	}
	if len(offers) > 1 && request.Pieces() == 1 {
		offers = []offer{slices.MinFunc(offers, order)}
	}
	slices.SortStableFunc(offers, order)
	if request.Group != "" {
		return arrangeInSet(request, offers, func(n *node) []string { return n.groups(request.Group) })
	}
	if sets := c.nodeSets(q); sets != nil {
		if placements := arrangeInSet(request, offers, sets); placements != nil || !c.maySpan(q, sets) {
			return placements
		}
	}
	return arrange(request, offers)
}

// preference orders offers by node_order. Equal ones stay in the order of their names.
func (c *cluster) preference(q *query) func(a, b offer) int {
	var order func(a, b offer) int
	switch request := &q.spec.Request; {
	case !known(q.Start):
		// The nodes that are nearest to empty, which then stay so.
		order = func(a, b offer) int {
			return cmp.Or(cmp.Compare(a.class, b.class), cmp.Compare(a.taken.Cores, b.taken.Cores))
		}
	case q.Start > c.soon():
		// The nodes that are busy anyway, which leaves the idle ones for backfill.
		order = func(a, b offer) int { return cmp.Or(cmp.Compare(a.class, b.class), cmp.Compare(a.idle(), b.idle())) }
	case c.Policy.NodeOrder == config.FirstFit:
		order = func(offer, offer) int { return 0 }
	case c.Policy.NodeOrder == config.Spread:
		order = func(a, b offer) int {
			return cmp.Or(cmp.Compare(a.class, b.class), cmp.Compare(b.free.Cores, a.free.Cores))
		}
	default:
		order = bestFit(request)
	}
	if usual := order; q.sight != 0 && c.State.Reservations.Len() > 0 {
		// A job with no walltime may last into any reservation, and so takes reserved nodes last.
		order = func(a, b offer) int {
			return cmp.Or(model.TrueFirst(len(a.series) == 0, len(b.series) == 0), usual(a, b))
		}
	}
	if usual := order; q.advice != nil && len(q.advice.Scores) > 0 {
		order = func(a, b offer) int {
			return cmp.Or(cmp.Compare(q.advice.Scores[b.Name], q.advice.Scores[a.Name]), usual(a, b))
		}
	}
	return func(a, b offer) int {
		return cmp.Or(model.TrueFirst(b.suspect, a.suspect), model.TrueFirst(a.invited, b.invited), order(a, b))
	}
}

// idle is the cores that have no job, even after this pass.
func (n *node) idle() int64 {
	idle := n.capacity.Cores - n.taken.Cores
	for i := range n.planned {
		if n.planned[i].Start <= n.now {
			idle -= n.planned[i].amounts.Cores
		}
	}
	return idle
}

// bestFit takes plain nodes before special ones, and then the fullest. A job that
// no one node can hold takes the emptiest instead, so that it lies on few.
func bestFit(request *resource.Request) func(a, b offer) int {
	var whole int64
	if request.Arrangement == resource.Free {
		whole = request.Total().Cores
	}
	waste := func(o offer) int64 {
		if o.free.Cores >= whole {
			return o.free.Cores
		}
		return math.MaxInt64 - o.free.Cores
	}
	return func(a, b offer) int {
		return cmp.Or(cmp.Compare(a.class, b.class), cmp.Compare(waste(a), waste(b)), cmp.Compare(a.free.Mem, b.free.Mem))
	}
}

// plots adds up placements by node, in their order.
func (c *cluster) plots(request *resource.Request, placements []state.Placement) (plots []model.Plot) {
	index := map[string]int{}
	for _, p := range placements {
		if _, seen := index[p.Node]; !seen {
			index[p.Node], plots = len(plots), append(plots, model.Plot{Node: p.Node})
		}
		plot := &plots[index[p.Node]]
		if plot.Amounts = plot.Amounts.Plus(request.Chunks[p.Chunk].Each, p.Count); request.AllCores {
			plot.Amounts.Cores = max(plot.Amounts.Cores, c.node(p.Node).capacity.Cores)
		}
	}
	return plots
}

// holds tells whether earlier placements of a job would still do.
func (c *cluster) holds(q *query, placements []state.Placement) bool {
	offers := map[string]offer{}
	for _, p := range placements {
		o, seen := offers[p.Node]
		if n := c.node(p.Node); n == nil {
			return false
		} else if _, why := c.bar(n, q); why != "" || n.suspect {
			return false
		} else if !seen {
			o = n.offer(q)
		}
		chunk := &q.spec.Request.Chunks[p.Chunk]
		if o.room(chunk, o.free) < p.Count {
			return false
		}
		o.free = o.free.Plus(chunk.Each, -p.Count)
		offers[p.Node] = o
	}
	return true
}
