package simulation

import (
	"fmt"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/protocol"
)

// The kernel drops a silent link after these times.
const (
	nodeSilence = 5 * second
	headSilence = 10 * second
)

// route is the way between one node and one head. Each direction is cut until some time.
type route struct{ upCutUntil, downCutUntil millis }

// connection is a model of a TLS connection: messages arrive in order, and the first loss ends it. Nothing orders
// one connection against another.
type connection struct {
	*world
	// number rises with each handshake of the node.
	number int
	key    model.Hash
	node   *node
	owner  *agent
	leader *leadership
	// session is nil until the head has seen the end of the handshake.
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

// connect dials a head. It returns nil if the handshake fails, or if the head does not believe that it leads.
func (w *world) connect(a *agent, h *head) *connection {
	n := a.node
	route := &n.routes[slices.Index(w.heads, h)]
	isCut := w.now < max(route.upCutUntil, route.downCutUntil)
	if h.leadership == nil || !h.leadership.ready || !h.awake(w.now) || isCut {
		return nil
	}
	n.handshakes++
	c := &connection{world: w, number: n.handshakes, key: a.key, node: n, owner: a, leader: h.leadership}
	c.agent = socket{
		world:    w,
		owner:    a.actor,
		peer:     &c.head,
		cutUntil: &route.upCutUntil,
		silence:  nodeSilence,
		onClose:  func() { a.redial(0) },
	}
	c.head = socket{
		world:    w,
		owner:    h.leadership.actor,
		peer:     &c.agent,
		cutUntil: &route.downCutUntil,
		silence:  headSilence,
		onClose: func() {
			if c.session != nil {
				c.session.hangUp()
			}
		},
	}
	isOver := func(old *connection) bool { return old.agent.closed && old.head.closed }
	n.connections = append(slices.DeleteFunc(n.connections, isOver), c)
	w.tracef(a.name, "makes connection %d, to %s", c.number, c.leader.name)
	c.agent.transmit(func() { c.leader.accept(c) })
	return c
}

// latency returns how long one message takes.
func (w *world) latency(sender string) millis {
	if w.maybeFault(lateMessage, 25, sender) {
		return w.between(50, oneOf(w, 500, 4*second))
	}
	return w.between(0, 3)
}

// transmit calls deliver at the other end, unless the message is lost.
func (s *socket) transmit(deliver func()) {
	if !s.broken && s.maybeFault(lostMessage, 60, s.owner.name) {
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

// fail closes the socket, and tells its owner that the connection is over.
func (s *socket) fail() {
	if !s.closed {
		s.close()
		s.onClose()
	}
}

// close closes this end. What has been sent still arrives, even if the process has died.
func (s *socket) close() {
	if !s.closed {
		s.closed = true
		s.transmit(s.peer.fail)
	}
}

// cut holds back the messages to a head (up), from it (down) or both, for some time. It ends the connections whose
// timeouts are shorter than that.
func (n *node) cut(h *head, up, down bool, length millis) {
	route := &n.routes[slices.Index(n.heads, h)]
	until := n.now + length
	if up {
		route.upCutUntil = max(route.upCutUntil, until)
	}
	if down {
		route.downCutUntil = max(route.downCutUntil, until)
	}
	for _, c := range n.connections {
		for _, end := range []*socket{&c.agent, &c.head} {
			if c.leader.head == h && length > end.silence {
				n.after(end.silence, end.owner, func() {
					end.broken = true
					end.fail()
				})
			}
		}
	}
}

// sendReport sends a report. It may then repeat an earlier one of the same agent, which is worse than TLS could do.
func (c *connection) sendReport(report protocol.NodeReport) {
	a := c.owner
	a.sentReports = append(a.sentReports, report)
	c.agent.transmit(func() { c.session.receive(report) })
	if c.maybeFault(repeatedReport, 8, a.name) {
		earlier := recent(c.world, a.sentReports)
		c.agent.transmit(func() { c.session.receive(earlier) })
	}
}

// sendDesiredState sends a desired state. It may then repeat one that any head has sent to the same agent, even one
// that was lost.
func (c *connection) sendDesiredState(desired protocol.DesiredState) {
	a := c.owner
	a.sentStates = append(a.sentStates, desired)
	c.head.transmit(func() { a.receive(desired) })
	if c.maybeFault(repeatedDesiredState, 8, c.leader.name) {
		earlier := recent(c.world, a.sentStates)
		c.head.transmit(func() { a.receive(earlier) })
	}
}

// recent picks one of the last few elements.
func recent[T any](w *world, messages []T) T {
	return oneOf(w, messages[max(len(messages)-oneOf(w, 2, 4, 20), 0):]...)
}

// reportText and desiredText are worded only if they are traced.
type (
	reportText  protocol.NodeReport
	desiredText protocol.DesiredState
)

func (r reportText) String() string {
	var runs []string
	for _, run := range r.Runs {
		runs = append(runs, runText(run).String())
	}
	return fmt.Sprintf("%s [%s]", r.Boot, strings.Join(runs, ", "))
}

type runText protocol.RunReport

func (r runText) String() string {
	cause := model.WithDefault(model.Outcome{}, r.Outcome).Cause
	return r.Run.String() + flagsText(map[string]bool{
		"ready":                         r.Port != 0,
		"begun":                         r.Session != 0,
		fmt.Sprint("frozen=", r.Frozen): r.Frozen != 0,
		"stuck":                         r.UnkillableOutcome != nil,
		"script-ended":                  r.ScriptEnded,
		"ended=" + string(cause):        r.Outcome != nil,
	})
}

func (d desiredText) String() string {
	var runs []string
	for _, run := range d.Runs {
		flags := flagsText(map[string]bool{
			"launch":                          run.Launch != nil,
			"stop":                            run.Stop,
			"kill":                            run.Kill,
			fmt.Sprint("freeze=", run.Freeze): run.Freeze != 0,
			"peers":                           run.Peers != nil,
			"others":                          run.SisterUsage != nil,
		})
		runs = append(runs, run.Run.String()+flags)
	}
	return fmt.Sprintf("%d/%d [%s]", d.Position.Term, d.Position.Index, strings.Join(runs, ", "))
}

// flagsText lists the flags that are set, in order, each after a space.
func flagsText(flags map[string]bool) string {
	var set []string
	for word, on := range flags {
		if on {
			set = append(set, " "+word)
		}
	}
	slices.Sort(set)
	return strings.Join(set, "")
}
