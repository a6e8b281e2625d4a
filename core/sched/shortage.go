package sched

import (
	"fmt"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
)

// This file puts into words why the nodes cannot take a job.

// refusal is one reason why a node takes no piece of a chunk.
type refusal struct {
	// cause is as in model.Rejection. If it names a resource of which the node has too little, why is empty.
	cause, why string
	// wanted is how much of that resource one piece needs.
	wanted int64
	// note says where the figure for the resource comes from, unless that is the ledger.
	note string
	// reservedLater is true if the node has enough free now, but not until the job would end.
	reservedLater bool
}

// freeButReserved describes a resource that a node refuses only because of a later reservation.
const freeButReserved = "free now, but needed for other work before the job would end"

// refusalGroup is the nodes that refuse for one reason, and how much each of them has free.
type refusalGroup struct {
	refusal
	nodes []string
	free  []int64
}

// chunkSurvey is how the nodes answer one chunk by itself.
type chunkSurvey struct {
	chunk *resource.Chunk
	// host is the node that the chunk names, if it names one.
	host string
	// room is how many pieces they could take.
	room   int64
	groups []refusalGroup
}

// surveyChunk asks every node about a chunk. It records each node's first refusal or, if all is set, every one.
func (c *cluster) surveyChunk(q *query, chunk *resource.Chunk, all bool) *chunkSurvey {
	s := &chunkSurvey{chunk: chunk}
	if i := slices.IndexFunc(chunk.Labels, func(label string) bool { return c.State.FindNode(label) != nil }); i >= 0 {
		s.host = chunk.Labels[i]
	}
	for i := range c.nodes {
		n := &c.nodes[i]
		cause, why := c.whyIneligible(n, q)
		if what, lacks := n.MissingRequirement(chunk); lacks && cause != "queue" {
			cause = "feature"
			why = s.describeLack(q.spec, what)
		}
		if why != "" {
			s.add(refusal{cause: cause, why: why}, n, 0)
			continue
		}
		o := n.offer(q)
		room := o.room(chunk, o.free)
		arrangement := q.spec.Request.Arrangement
		switch {
		case room == 0:
			s.addFullNode(q, &o, all)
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

// isHostList reports whether a chunk's label stands for the whole of -l hostlist.
func isHostList(spec *model.Spec, label string) bool {
	return label == strings.ReplaceAll(spec.Resources.Get(resource.HostList).Text, "+", "|")
}

// isListedHost reports whether a chunk's label names one host of -l hostlist.
func isListedHost(spec *model.Spec, label string) bool {
	return slices.Contains(strings.Split(spec.Resources.Get(resource.HostList).Text, "+"), label)
}

// describeLabel puts a label, which may offer a choice of names, into words.
func describeLabel(label string) string { return strings.ReplaceAll(label, "|", " or ") }

// otherHost is why a chunk that names a node does not go on any other.
const otherHost = "not the requested node"

// describeLack describes a node that lacks a label or a resource value.
func (s *chunkSurvey) describeLack(spec *model.Spec, what string) string {
	if isHostList(spec, what) {
		return "not in the hostlist"
	}
	if what == s.host {
		return otherHost
	}
	return "without " + describeLabel(what)
}

func (s *chunkSurvey) add(r refusal, n *node, free int64) {
	i := slices.IndexFunc(s.groups, func(g refusalGroup) bool { return g.refusal == r })
	if i < 0 {
		i = len(s.groups)
		s.groups = append(s.groups, refusalGroup{refusal: r})
	}
	g := &s.groups[i]
	g.nodes = append(g.nodes, n.Name)
	g.free = append(g.free, max(free, 0))
}

// addFullNode records why an eligible node has no room for a piece.
func (s *chunkSurvey) addFullNode(q *query, o *offer, all bool) {
	if o.conflict != nil {
		s.add(conflictRefusal(q, o), o.node, 0)
		if !all || o.conflict.exclusive {
			return
		}
	}
	freeAtStart := o.offer(q.firstInstant()).free
	for name, wanted := range s.chunk.Each.All() {
		free := o.free.Get(name)
		if free >= wanted {
			continue
		}
		r := refusal{cause: name, wanted: wanted}
		i := slices.IndexFunc(o.readings, func(r reading) bool { return r.name == name })
		switch {
		case i >= 0 && !o.readings[i].known:
			r.why = "no measurement of " + name
		case i >= 0 && o.readings[i].free < wanted:
			r.note = " as measured on the node"
			free = o.readings[i].free
		case name == resource.Mem && o.capacity.Mem == 0:
			r.why = "memory size unknown"
		case freeAtStart.Get(name) >= wanted && !q.forReservation:
			r.reservedLater = true
		case freeAtStart.Get(name) > max(free, 0):
			r.note = " once later reservations are counted"
		}
		s.add(r, o.node, free)
		if !all {
			return
		}
	}
}

// conflictRefusal says why a job may not share a node with the offer's conflicting claim.
func conflictRefusal(q *query, o *offer) refusal {
	c := o.conflict
	switch {
	case c.reservation != nil:
		return refusal{cause: "reservation", why: "reserved by reservation " + c.reservation.ID}
	case c.Start > o.now:
		return refusal{cause: "reservation", why: "reserved for job " + c.job.String()}
	case o.sharing == model.SingleJob:
		return refusal{cause: "sharing", why: "in use, and not shared between jobs"}
	case c.exclusive:
		return refusal{cause: "sharing", why: "allocated to an exclusive job"}
	case q.spec.Request.Exclusive:
		return refusal{cause: "sharing", why: "in use, but the job needs whole nodes"}
	}
	return refusal{cause: "sharing", why: "in use by another user, and not shared between users"}
}

// firstShortChunk returns the survey of the first chunk that does not fit even by itself, or nil.
func (c *cluster) firstShortChunk(q *query) *chunkSurvey {
	for i := range q.spec.Request.Chunks {
		if s := c.surveyChunk(q, &q.spec.Request.Chunks[i], false); s.room < s.chunk.Count {
			return s
		}
	}
	return nil
}

// describeShortage sums up in one line why the nodes cannot take a job.
func (c *cluster) describeShortage(q *query) string {
	if len(c.nodes) == 0 {
		return "the cluster has no nodes"
	}
	if s := c.firstShortChunk(q); s != nil {
		if missing := c.describeMissing(q.spec, s.chunk); missing != "" {
			return missing
		}
		return c.describeShortChunk(q, s) + c.suggestProcs(q, s)
	}
	if text := c.describeTotalShortage(q); text != "" {
		return text
	}
	request := &q.spec.Request
	sets := c.nodeSets(q)
	switch {
	case request.Group != "":
		return fmt.Sprintf("%s needs nodes that all have the same %s, but no such set of nodes has room for it",
			q.subject(), request.Group)
	case sets != nil && !c.maySpanSets(q, sets):
		return q.subject() + " must fit in one node set (node_sets, node_group_key), but no set has room for it"
	case request.NodeLimit > 0:
		nodes := model.Plural(request.NodeLimit, "node")
		return "the requested cores do not fit on the " + nodes + " that resources_max.nodect allows"
	}
	return fmt.Sprintf("each chunk fits by itself, but they do not all fit together with place=%s", request.Arrangement)
}

// subject returns what a message calls the thing that needs nodes.
func (q *query) subject() string {
	if q.forReservation {
		return "the reservation"
	}
	return "the job"
}

// describeTotalShortage names a resource of which all eligible nodes together have too little. It is empty if there
// is none.
func (c *cluster) describeTotalShortage(q *query) string {
	total := q.spec.Request.Total()
	var free resource.Bundle
	for i := range c.nodes {
		n := &c.nodes[i]
		if n.unmeasured {
			return ""
		}
		if !c.isEligible(n, q) {
			continue
		}
		// Each sum stops at what the job needs, so that it cannot overflow.
		offered := n.offer(q).free
		for name, need := range total.All() {
			free = free.With(name, min(free.Get(name)+max(offered.Get(name), 0), need))
		}
	}
	need := total.Plus(q.spec.Request.ServerResources, -1)
	times, name := need.FitsIn(free)
	if times >= 1 {
		return ""
	}
	return fmt.Sprintf("%s needs %s in total, but the nodes have only %s%s", q.subject(),
		c.formatAmount(name, need.Get(name)), c.formatAmount(name, free.Get(name)), c.freeSuffix())
}

// describeShortChunk says what a chunk needs, how much room there is, and why the other nodes refuse it.
func (c *cluster) describeShortChunk(q *query, s *chunkSurvey) string {
	var needs []string
	for name, amount := range s.chunk.Each.All() {
		needs = append(needs, c.formatAmount(name, amount))
	}
	for _, want := range s.chunk.Constraints {
		needs = append(needs, want.String())
	}
	var hosts string
	for _, label := range s.chunk.Labels {
		switch {
		case label == s.host:
		case isHostList(q.spec, label):
			hosts = " from its hostlist"
		default:
			needs = append(needs, describeLabel(label))
		}
	}
	if s.host != "" {
		hosts = ""
	}
	need, room := s.describe(q.spec.Request.Arrangement, strings.Join(needs, ":"))
	text := fmt.Sprintf("%s needs %s%s, but %s", q.subject(), need, hosts, room)
	switch {
	case q.forReservation:
		text += " at that time"
	case !c.isIdleView:
		text += " now"
	}
	const maxGroups = 8
	var groups []string
	for _, g := range s.groups[:min(len(s.groups), maxGroups)] {
		if g.why != otherHost {
			groups = append(groups, nameOrCount(g.nodes)+": "+c.describeGroup(g))
		}
	}
	if len(groups) == 0 {
		return text
	}
	return text + " (" + strings.Join(groups, "; ") + ")"
}

// describe words how many pieces a chunk needs, and how many the nodes can take. each is what one piece needs.
func (s *chunkSurvey) describe(arrangement resource.Arrangement, each string) (need, room string) {
	count := s.chunk.Count
	switch {
	case count == 1 && s.host != "":
		return each + " on " + s.host, "that node cannot provide it"
	case s.host != "":
		need = describePieces(count, each) + " on " + s.host
		return need, fmt.Sprintf("that node can take only %d", s.room)
	case count == 1:
		need = each + " on one node"
	case arrangement == resource.Scatter:
		need = fmt.Sprintf("%d nodes with %s each", count, each)
		room = "only " + model.Plural(s.room, "node") + " can provide that"
	case arrangement == resource.Pack:
		need = describePieces(count, each) + " on one node"
		room = fmt.Sprintf("no node has room for more than %d", s.room)
	default:
		need = describePieces(count, each)
		room = fmt.Sprintf("the nodes have room for only %d", s.room)
	}
	if s.room == 0 {
		room = "no node can provide that"
	}
	return need, room
}

// describePieces words several pieces of a chunk. Pieces of one core are called cores, since procs= names no chunks.
func describePieces(count int64, each string) string {
	const oneCore = resource.Cores + "=1"
	if each == oneCore {
		return fmt.Sprintf("%d cores", count)
	}
	if others, found := strings.CutPrefix(each, oneCore+":"); found {
		return fmt.Sprintf("%d cores (each with %s)", count, others)
	}
	return fmt.Sprintf("%d chunks of %s", count, each)
}

// suggestProcs returns advice for a job that wants more cores on one node than any has, if several together have
// enough. Otherwise it returns "".
func (c *cluster) suggestProcs(q *query, s *chunkSurvey) string {
	isOnePiece := len(q.spec.Request.Chunks) == 1 && s.chunk.Count == 1
	isPicky := len(s.chunk.Labels)+len(s.chunk.Constraints) > 0
	if !c.isIdleView || q.forReservation || !isOnePiece || isPicky || c.describeTotalShortage(q) != "" {
		return ""
	}
	isShortOfCores := func(g refusalGroup) bool { return g.cause == resource.Cores }
	isShortOfOther := func(g refusalGroup) bool { return g.wanted > 0 && !isShortOfCores(g) }
	if !slices.ContainsFunc(s.groups, isShortOfCores) || slices.ContainsFunc(s.groups, isShortOfOther) {
		return ""
	}
	return fmt.Sprintf("; for %d cores on any nodes, write procs=%[1]d instead", s.chunk.Each.Cores)
}

// nameOrCount names a few nodes, and only counts many.
func nameOrCount(nodes []string) string {
	const maxNamed = 8
	if len(nodes) > maxNamed {
		return model.Plural(len(nodes), "node")
	}
	return model.NameRanges(nodes)
}

// describeGroup says why some nodes refuse, in words that follow their names and a colon.
func (c *cluster) describeGroup(g refusalGroup) string {
	if g.cause == "hook" {
		return "excluded by a hook: " + g.why
	}
	if g.why != "" {
		return g.why
	}
	if g.reservedLater {
		return g.cause + " " + freeButReserved
	}
	most := slices.Max(g.free)
	amount := c.formatAmount(g.cause, most) + c.freeSuffix() + g.note
	switch {
	case most == 0:
		return "no " + g.cause + c.freeSuffix() + g.note
	case most == slices.Min(g.free):
		return "only " + amount
	}
	return "at most " + amount
}

// formatAmount returns text such as "mem=4gb".
func (c *cluster) formatAmount(name string, amount int64) string {
	return name + "=" + c.State.Catalog.Definition(name).Type.Format(amount)
}

// freeSuffix follows an amount that nodes have. In an idle view that is their capacity, and not what is free.
func (c *cluster) freeSuffix() string {
	if c.isIdleView {
		return ""
	}
	return " free"
}

// rejections lists every reason why any node refuses any chunk.
func (c *cluster) rejections(q *query) (rejections []model.Rejection) {
	const maxChunks = 16
	chunks := q.spec.Request.Chunks
	for i := range min(len(chunks), maxChunks) {
		for _, g := range c.surveyChunk(q, &chunks[i], true).groups {
			for _, r := range c.rejectionsOf(g) {
				isSame := func(old model.Rejection) bool {
					return old.Text == r.Text && slices.Equal(old.Nodes, r.Nodes)
				}
				if !slices.ContainsFunc(rejections, isSame) {
					rejections = append(rejections, r)
				}
			}
		}
	}
	return rejections
}

// rejectionsOf turns a group into rejections. Nodes that are short of a resource get one for each amount that they have
// free, the largest first.
func (c *cluster) rejectionsOf(g refusalGroup) (rejections []model.Rejection) {
	format := c.State.Catalog.Definition(g.cause).Type.Format
	if g.why != "" && g.wanted == 0 {
		return []model.Rejection{{Nodes: g.nodes, Cause: g.cause, Text: g.why}}
	}
	if g.why != "" {
		r := model.Rejection{Nodes: g.nodes, Cause: g.cause, Wanted: format(g.wanted), Available: "unknown"}
		r.Text = fmt.Sprintf("%s: wanted %s, available unknown", g.cause, r.Wanted)
		return []model.Rejection{r}
	}
	// If there are more amounts than this, the nodes with less share the last rejection.
	const maxAmounts = 4
	amounts := slices.Compact(slices.Sorted(slices.Values(g.free)))
	slices.Reverse(amounts)
	for i, amount := range amounts[:min(len(amounts), maxAmounts)] {
		r := model.Rejection{Cause: g.cause, Wanted: format(g.wanted), Available: format(amount)}
		orLess := i == maxAmounts-1 && len(amounts) > maxAmounts
		for j, name := range g.nodes {
			if g.free[j] == amount || orLess && g.free[j] < amount {
				r.Nodes = append(r.Nodes, name)
			}
		}
		r.Text = fmt.Sprintf("%s: wanted %s, available %s%s", g.cause, r.Wanted, r.Available, g.note)
		if g.reservedLater {
			r.Text = fmt.Sprintf("%s: wanted %s, %s", g.cause, r.Wanted, freeButReserved)
		} else if orLess {
			r.Text += ", or less"
		}
		rejections = append(rejections, r)
	}
	return rejections
}
