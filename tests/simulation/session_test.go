package simulation

import (
	"cmp"

	"purser/core/dispatch"
	"purser/core/link"
	"purser/core/model"
	"purser/core/state"
)

// host is what a leader knows of a node outside the log.
type host struct {
	// session is nil while the node is not connected.
	session  *session
	sighting dispatch.Sighting
	// failed is when the node last put off a start.
	failed millis
	// newest is the number of the latest connection.
	newest int
	// absorbing is the session that is at work on a report.
	absorbing *session
}

// session is the head's side of a connection. It follows serveAgent, absorb and sendOrders in core/server.
type session struct {
	*reign
	host       *host
	conn       *connection
	inbox      []link.Report
	busy       bool
	confirming bool
	feed       *dispatch.Feed
	wakeOrders wake
}

func (r *reign) accept(c *connection) {
	s := &session{reign: r, host: r.hosts[c.node.name], conn: c}
	s.wakeOrders = wake{by: r.actor, work: s.sendOrders}
	if c.session = s; !s.isEnrolled() || c.number < s.host.newest {
		s.hangUp()
		return
	}
	if old := s.host.session; old != nil {
		r.count(replacedConnection, r.name)
		old.hangUp()
	}
	s.host.session, s.host.newest = s, c.number
	s.markStale()
}

func (s *session) isEnrolled() bool {
	return s.conn.key == model.Or(model.Host{}, s.head.view.Hosts.Get(s.conn.node.name)).Key
}

func (s *session) hangUp() {
	s.conn.head.close()
	s.inbox = nil
	if s.host.session == s {
		s.host.session = nil
		s.markStale()
	}
}

func (s *session) markStale() {
	sighting := s.host.sighting
	sighting.Connected, sighting.Up = false, false
	s.see(sighting)
}

func (s *session) see(sighting dispatch.Sighting) {
	if sighting.Up != s.host.sighting.Up {
		s.presence++
		s.raise(&s.wakeScheduler)
	}
	s.host.sighting = sighting
}

func (s *session) receive(report link.Report) {
	s.inbox = append(s.inbox, report)
	s.absorbNext()
}

func (s *session) absorbNext() {
	if s.busy || len(s.inbox) == 0 || s.host.absorbing != nil {
		return
	}
	report, name := s.inbox[0], s.conn.node.name
	s.inbox, s.busy, s.host.absorbing = s.inbox[1:], true, s
	must(0, dispatch.Check(report))
	if !s.isEnrolled() {
		s.finish(false)
		return
	}
	s.note(s.name, "absorbs %v from connection %d of %s", reportText(report), s.conn.number, name)
	news := s.seen.Absorb(s.head.view.State, name, report, s.head.clock())
	if news.Suspect {
		s.host.failed = s.now
	}
	s.commitThen(news.Commands, func() {
		if s.host.session == s {
			news.Sighting.Telemetry = cmp.Or(news.Sighting.Telemetry, s.host.sighting.Telemetry)
			s.see(news.Sighting)
		}
		s.wakeNodes(news.Wake)
		s.commitThen(s.seen.Beginnings(s.head.view.State, name), func() {
			s.startOrders(report)
			s.finish(true)
		})
	})
}

func (s *session) commitThen(commands []state.Command, then func()) {
	if len(commands) == 0 {
		then()
		return
	}
	s.propose(func(_ []state.Result, committed bool) {
		if committed {
			then()
		} else {
			s.finish(false)
		}
	}, commands...)
}

func (s *session) finish(absorbed bool) {
	if s.busy, s.host.absorbing = false, nil; !absorbed {
		s.inbox = nil
		s.hangUp()
	}
	if s.absorbNext(); s.host.session != nil {
		s.host.session.absorbNext()
	}
}

func (s *session) startOrders(first link.Report) {
	if s.confirming {
		return
	}
	s.confirming = true
	s.confirm(func() {
		s.feed = dispatch.NewFeed(s.conn.node.name, first)
		s.sendOrders()
	})
}

func (r *reign) wakeNodes(names []string) {
	for _, name := range names {
		if s := r.hosts[name].session; s != nil && s.feed != nil {
			r.raise(&s.wakeOrders)
		}
	}
}

func (s *session) sendOrders() {
	if s.conn.head.closed {
		return
	}
	view := s.head.view
	orders := s.feed.Orders(view.State, view.term, view.index, s.seen, func(model.RunID, *link.Launch) bool {
		full := s.strikes(fullMessage, 8, s.name)
		if full {
			s.raise(&s.wakeOrders)
		}
		return !full
	})
	if s.consensus.reign != s.reign {
		s.count(deposedOrders, s.name)
	}
	s.conn.sendOrders(orders)
	s.feed.Sent(orders)
	s.mayCrash(s.head.actor, crashAfterOrders)
}
