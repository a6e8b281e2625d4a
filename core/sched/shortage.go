package sched

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/resource"
)

// refusal is one cause for which a node takes no piece of a chunk.
type refusal struct {
	// cause is as in model.Rejection. why is empty if it is a resource.
	cause, why string
	wanted     int64
	// note says where the figure for a resource comes from, unless that is the books.
	note string
}

// refusers is the nodes that refuse for one cause, and what each has.
type refusers struct {
	refusal
	nodes []string
	free  []int64
}

// survey is how the nodes answer one chunk by itself.
type survey struct {
	chunk  *resource.Chunk
	room   int64
	groups []refusers
}

// surveyChunk gives each node's first refusal, or all of them.
func (c *cluster) surveyChunk(q *query, chunk *resource.Chunk, all bool) *survey {
	s := &survey{chunk: chunk}
	for i := range c.nodes {
		n := &c.nodes[i]
		cause, why := c.bar(n, q)
		if what, lacks := n.Lacks(chunk); lacks && cause != "queue" {
			cause, why = "feature", lacking(q.spec, what)
		}
		if why != "" {
			s.add(refusal{cause: cause, why: why}, n, 0)
			continue
		}
		o := n.offer(q)
		switch room, arrangement := o.room(chunk, o.free), q.spec.Request.Arrangement; {
		case room == 0:
			s.addShort(q, &o, all)
		case arrangement == resource.Scatter:
			s.room++
		case arrangement == resource.Pack:
			s.room = max(s.room, room)
		default:
			s.room += room
		}
	}
	return s
}

// isHostList tells whether a label of a chunk stands for -l hostlist.
func isHostList(spec *model.Spec, label string) bool {
	return label == strings.ReplaceAll(spec.Resources.Get(resource.HostList).Text, "+", "|")
}

// isListedHost tells whether a label names one host of -l hostlist.
func isListedHost(spec *model.Spec, label string) bool {
	return slices.Contains(strings.Split(spec.Resources.Get(resource.HostList).Text, "+"), label)
}

// choiceOf words a label, which may offer several names.
func choiceOf(label string) string { return strings.ReplaceAll(label, "|", " or ") }

// lacking words what a node lacks.
func lacking(spec *model.Spec, what string) string {
	if isHostList(spec, what) {
		return "not in the hostlist"
	}
	if isListedHost(spec, what) {
		return "other than " + what
	}
	return "without " + choiceOf(what)
}

func (s *survey) add(r refusal, n *node, free int64) {
	i := slices.IndexFunc(s.groups, func(g refusers) bool { return g.refusal == r })
	if i < 0 {
		i, s.groups = len(s.groups), append(s.groups, refusers{refusal: r})
	}
	s.groups[i].nodes, s.groups[i].free = append(s.groups[i].nodes, n.Name), append(s.groups[i].free, max(free, 0))
}

func (s *survey) addShort(q *query, o *offer, all bool) {
	if o.clash != nil {
		if s.add(clashRefusal(q, o), o.node, 0); !all || o.clash.exclusive {
			return
		}
	}
	atOnce := o.offer(q.instant()).free
	for name, wanted := range s.chunk.Each.All() {
		r, free := refusal{cause: name, wanted: wanted}, o.free.Get(name)
		if free >= wanted {
			continue
		}
		i := slices.IndexFunc(o.readings, func(r reading) bool { return r.name == name })
		switch {
		case i >= 0 && !o.readings[i].known:
			r.why = "reporting no figure for " + name
		case i >= 0 && o.readings[i].free < wanted:
			r.note, free = " as measured", o.readings[i].free
		case name == resource.Mem && o.capacity.Mem == 0:
			r.why = "of unknown memory"
		case atOnce.Get(name) > max(free, 0):
			r.note = " for the whole walltime"
		}
		if s.add(r, o.node, free); !all {
			return
		}
	}
}

func clashRefusal(q *query, o *offer) refusal {
	switch c, request := o.clash, &q.spec.Request; {
	case c.reservation != nil:
		return refusal{cause: "reservation", why: "kept for reservation " + c.reservation.ID}
	case c.Start > o.now:
		return refusal{cause: "reservation", why: "kept for job " + c.job.String()}
	case o.sharing == model.SingleJob:
		return refusal{cause: "sharing", why: "in use, and limited to one job"}
	case c.exclusive:
		return refusal{cause: "sharing", why: "kept by an exclusive job"}
	case request.Exclusive:
		return refusal{cause: "sharing", why: "in use, and the job wants whole nodes"}
	}
	return refusal{cause: "sharing", why: "in use by another user, and limited to one"}
}

// shortChunk finds a chunk for which there is too little room even by itself.
func (c *cluster) shortChunk(q *query) *survey {
	for i := range q.spec.Request.Chunks {
		if s := c.surveyChunk(q, &q.spec.Request.Chunks[i], false); s.room < s.chunk.Count {
			return s
		}
	}
	return nil
}

func (c *cluster) shortTotal(q *query) string {
	var free resource.Bundle
	for i := range c.nodes {
		if n := &c.nodes[i]; n.unmeasured {
			return ""
		} else if _, why := c.bar(n, q); why == "" {
			// Only what the job asks for is added up, and no more of it than that, which cannot overflow.
			for name, need := range q.spec.Request.Total().All() {
				free = free.With(name, min(free.Get(name)+max(n.offer(q).free.Get(name), 0), need))
			}
		}
	}
	need := q.spec.Request.Total().Plus(q.spec.Request.Tokens, -1)
	if times, name := need.FitsIn(free); times < 1 {
		return fmt.Sprintf("needs %s in all, and the nodes have %s%s", c.amount(name, need.Get(name)), c.amount(name, free.Get(name)), c.freeWord())
	}
	return ""
}

func (c *cluster) amount(name string, n int64) string {
	return name + "=" + c.State.Catalog.Definition(name).Type.Format(n)
}

func (c *cluster) freeWord() string {
	if c.bare {
		return ""
	}
	return " free"
}

// describeShortage sums up in one line why the nodes cannot take a job.
func (c *cluster) describeShortage(q *query) string {
	request, s := &q.spec.Request, c.shortChunk(q)
	switch {
	case len(c.nodes) == 0:
		return "the cluster has no nodes"
	case s == nil && request.Group != "":
		return cmp.Or(c.shortTotal(q), "no set of nodes with one value of "+request.Group+" has room for all of it")
	case s == nil && c.nodeSets(q) != nil && !c.maySpan(q, c.nodeSets(q)):
		return cmp.Or(c.shortTotal(q), "no one set of nodes (node_sets, node_group_key) has room for all of it")
	case s == nil && request.NodeLimit > 0:
		return cmp.Or(c.shortTotal(q), "the cores do not fit on the "+model.Plural(request.NodeLimit, "node")+" that resources_max.nodect allows")
	case s == nil:
		return cmp.Or(c.shortTotal(q), fmt.Sprintf("each part of the request fits, but not all together with place=%s", request.Arrangement))
	}
	var each []string
	for name, n := range s.chunk.Each.All() {
		each = append(each, c.amount(name, n))
	}
	for _, want := range s.chunk.Wants {
		each = append(each, want.String())
	}
	var within string
	for _, label := range s.chunk.Labels {
		switch {
		case isListedHost(q.spec, label):
			within = " on " + label + " of its hostlist"
		case isHostList(q.spec, label):
			within = cmp.Or(within, " on the hosts of its hostlist")
		default:
			each = append(each, choiceOf(label))
		}
	}
	unit := "chunk"
	if request.Arrangement == resource.Scatter {
		unit = "node"
	}
	text := fmt.Sprintf("needs %s with %s%s, and there is room for %d",
		model.Plural(s.chunk.Count, unit), strings.Join(each, ":"), within, s.room)
	const maxCauses = 8
	for _, g := range s.groups[:min(len(s.groups), maxCauses)] {
		text += "; " + model.Plural(len(g.nodes), "node") + " " + c.describe(g)
	}
	return text
}

func (c *cluster) describe(g refusers) string {
	switch {
	case g.cause == "hook":
		return "refused by a hook: " + g.why
	case g.cause == "feature" || g.cause == "queue":
		return g.why
	case g.why != "":
		return fmt.Sprintf("%s (first: %s)", g.why, g.nodes[0])
	}
	best := slices.Index(g.free, slices.Max(g.free))
	return fmt.Sprintf("short of %s (best: %s with %s%s%s)", g.cause, g.nodes[best], c.amount(g.cause, g.free[best]), c.freeWord(), g.note)
}

// maxFigures bounds the lines about one resource. The nodes with less share the last.
const maxFigures = 4

// rejections lists every cause for which any node refuses any chunk.
func (c *cluster) rejections(q *query) (rejections []model.Rejection) {
	const maxChunks = 16
	for i := range q.spec.Request.Chunks[:min(len(q.spec.Request.Chunks), maxChunks)] {
		for _, g := range c.surveyChunk(q, &q.spec.Request.Chunks[i], true).groups {
			for _, r := range c.reject(g) {
				if !slices.ContainsFunc(rejections, func(old model.Rejection) bool { return old.Text == r.Text && slices.Equal(old.Nodes, r.Nodes) }) {
					rejections = append(rejections, r)
				}
			}
		}
	}
	return rejections
}

func (c *cluster) reject(g refusers) (rejections []model.Rejection) {
	format := c.State.Catalog.Definition(g.cause).Type.Format
	if g.why != "" && g.wanted == 0 {
		return []model.Rejection{{Nodes: g.nodes, Cause: g.cause, Text: g.why}}
	} else if g.why != "" {
		return []model.Rejection{{Nodes: g.nodes, Cause: g.cause, Wanted: format(g.wanted), Available: "unknown",
			Text: fmt.Sprintf("%s: wanted %s, available unknown", g.cause, format(g.wanted))}}
	}
	figures := slices.Compact(slices.Sorted(slices.Values(g.free)))
	slices.Reverse(figures)
	for i, figure := range figures[:min(len(figures), maxFigures)] {
		r, rest := model.Rejection{Cause: g.cause, Wanted: format(g.wanted), Available: format(figure)}, i == maxFigures-1 && len(figures) > maxFigures
		for j, name := range g.nodes {
			if g.free[j] == figure || rest && g.free[j] < figure {
				r.Nodes = append(r.Nodes, name)
			}
		}
		if r.Text = fmt.Sprintf("%s: wanted %s, available %s%s", g.cause, r.Wanted, r.Available, g.note); rest {
			r.Text += ", or less"
		}
		rejections = append(rejections, r)
	}
	return rejections
}
