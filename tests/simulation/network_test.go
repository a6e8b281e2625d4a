package simulation

import (
	"fmt"
	"slices"
	"strings"

	"purser/core/link"
	"purser/core/model"
)

// The kernel drops a silent link after these times.
const (
	nodeSilence = 5 * second
	headSilence = 10 * second
)

// route is the way between one node and one head. Each direction is cut until some time.
type route struct{ upCutUntil, downCutUntil millis }

// connection is TLS: in order, and over at the first loss. Nothing orders one connection against another.
type connection struct {
	*world
	// number rises with each handshake of the node.
	number int
	key    model.Hash
	node   *node
	owner  *agent
	reign  *reign
	// session is nil until the head has heard the last of the handshake.
	session     *session
	agent, head socket
}

// socket is one end of a connection.
type socket struct {
	*world
	owner    *actor
	peer     *socket
	out      pipe
	cutUntil *millis
	silence  millis
	// broken is true once something that this end sent has been lost.
	closed, broken bool
	onClose        func()
}

// connect is nil if the handshake fails, or the head does not serve.
func (w *world) connect(a *agent, h *head) *connection {
	n := a.node
	way := &n.routes[slices.Index(w.heads, h)]
	if h.reign == nil || !h.reign.open || !h.awake(w.now) || w.now < max(way.upCutUntil, way.downCutUntil) {
		return nil
	}
	n.handshakes++
	c := &connection{world: w, number: n.handshakes, key: a.key, node: n, owner: a, reign: h.reign}
	c.agent = socket{world: w, owner: a.actor, peer: &c.head, cutUntil: &way.upCutUntil, silence: nodeSilence, onClose: func() { a.disconnect(0) }}
	c.head = socket{world: w, owner: h.reign.actor, peer: &c.agent, cutUntil: &way.downCutUntil, silence: headSilence, onClose: func() {
		if c.session != nil {
			c.session.hangUp()
		}
	}}
	n.connections = append(slices.DeleteFunc(n.connections, func(old *connection) bool { return old.agent.closed && old.head.closed }), c)
	w.note(a.name, "makes connection %d, to %s", c.number, c.reign.name)
	c.agent.transmit(func() { c.reign.accept(c) })
	return c
}

func (w *world) latency(sender string) millis {
	if w.strikes(lateMessage, 25, sender) {
		return w.between(50, oneOf(w, 500, 4*second))
	}
	return w.between(0, 3)
}

func (s *socket) transmit(deliver func()) {
	if !s.broken && s.strikes(lostMessage, 60, s.owner.name) {
		s.sever()
	}
	if s.broken {
		return
	}
	s.send(&s.out, max(*s.cutUntil-s.now, 0)+s.latency(s.owner.name), s.peer.owner, func() {
		if !s.peer.closed {
			deliver()
		}
	})
}

// sever loses all that the socket sends from now on. Each end finds out by itself.
func (s *socket) sever() {
	s.broken = true
	for _, end := range []*socket{s, s.peer} {
		s.after(s.between(1, end.silence), end.owner, end.fail)
	}
}

// fail tells the owner that the connection is over.
func (s *socket) fail() {
	if !s.closed {
		s.close()
		s.onClose()
	}
}

// close lets what has been sent arrive, even if the process has died.
func (s *socket) close() {
	if !s.closed {
		s.closed = true
		s.transmit(s.peer.fail)
	}
}

// cut holds messages back, and ends the connections that it outlasts.
func (n *node) cut(h *head, up, down bool, length millis) {
	way, until := &n.routes[slices.Index(n.heads, h)], n.now+length
	if up {
		way.upCutUntil = max(way.upCutUntil, until)
	}
	if down {
		way.downCutUntil = max(way.downCutUntil, until)
	}
	for _, c := range n.connections {
		for _, end := range []*socket{&c.agent, &c.head} {
			if c.reign.head == h && length > end.silence {
				n.after(end.silence, end.owner, func() {
					end.broken = true
					end.fail()
				})
			}
		}
	}
}

// sendReport may follow the report with an earlier one of the same process, which TLS would never do.
func (c *connection) sendReport(report link.Report) {
	a := c.owner
	a.reported = append(a.reported, report)
	c.agent.transmit(func() { c.session.receive(report) })
	if c.strikes(repeatedReport, 8, a.name) {
		earlier := recent(c.world, a.reported)
		c.agent.transmit(func() { c.session.receive(earlier) })
	}
}

// sendOrders does the same with orders that any head has sent to the process, even those that were lost.
func (c *connection) sendOrders(orders link.Orders) {
	a := c.owner
	a.ordered = append(a.ordered, orders)
	c.head.transmit(func() { a.obey(orders) })
	if c.strikes(repeatedOrders, 8, c.reign.name) {
		earlier := recent(c.world, a.ordered)
		c.head.transmit(func() { a.obey(earlier) })
	}
}

func recent[T any](w *world, messages []T) T {
	return oneOf(w, messages[max(len(messages)-oneOf(w, 2, 4, 20), 0):]...)
}

// reportText and ordersText are worded only if they are traced.
type (
	reportText link.Report
	ordersText link.Orders
)

func (r reportText) String() string {
	var runs []string
	for _, run := range r.Runs {
		runs = append(runs, runText(run).String())
	}
	return fmt.Sprintf("%s [%s]", r.Boot, strings.Join(runs, ", "))
}

type runText link.RunReport

func (r runText) String() string {
	return r.Run.String() + words(map[string]bool{"ready": r.Port != 0, "begun": r.Session != 0, fmt.Sprint("frozen=", r.Frozen): r.Frozen != 0,
		"stuck": r.Stuck != nil, "winding-up": r.WindingUp, "ended=" + string(model.Or(model.Outcome{}, r.Outcome).Cause): r.Outcome != nil})
}

func (o ordersText) String() string {
	var runs []string
	for _, order := range o.Runs {
		runs = append(runs, order.Run.String()+words(map[string]bool{"launch": order.Launch != nil, "stop": order.Stop, "kill": order.Kill,
			fmt.Sprint("freeze=", order.Freeze): order.Freeze != 0, "peers": order.Peers != nil, "others": order.Others != nil}))
	}
	return fmt.Sprintf("%d/%d [%s]", o.Stamp.Term, o.Stamp.Index, strings.Join(runs, ", "))
}

func words(flags map[string]bool) string {
	var set []string
	for word, on := range flags {
		if on {
			set = append(set, " "+word)
		}
	}
	slices.Sort(set)
	return strings.Join(set, "")
}
