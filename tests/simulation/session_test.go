package simulation

import (
	"cmp"

	"purser/core/head/nodes/reconcile"
	"purser/core/model"
	"purser/core/protocol"
	"purser/core/state"
)

// nodeState is what a leader knows of a node outside the log.
type nodeState struct {
	// session is nil while the node is not connected.
	session *session
	status  reconcile.NodeStatus
	// failedAt is when the node last put off a start.
	failedAt millis
	// newestConnection is the number of the node's latest connection.
	newestConnection int
	// handling is the session that is handling a report, if one is. A node's reports are handled one at a time.
	handling *session
}

// session is the head's side of a connection. It imitates the node sessions of core/head.
type session struct {
	*leadership
	node *nodeState
	conn *connection
	// inbox has the reports that wait to be handled.
	inbox []protocol.NodeReport
	// confirming is set once the session has asked a majority to confirm the lead. sender is nil until it has.
	confirming bool
	sender     *reconcile.Sender
	sendDue    notifier
}

// accept starts a session for a connection, unless the node is not enrolled or has made a newer connection.
func (r *leadership) accept(c *connection) {
	s := &session{leadership: r, node: r.nodeStates[c.node.name], conn: c}
	s.sendDue = notifier{by: r.actor, work: s.sendDesiredState}
	c.session = s
	if !s.isEnrolled() || c.number < s.node.newestConnection {
		s.hangUp()
		return
	}
	if old := s.node.session; old != nil {
		r.count(replacedConnection, r.name)
		old.hangUp()
	}
	s.node.session = s
	s.node.newestConnection = c.number
	s.markDown()
}

func (s *session) isEnrolled() bool {
	return s.conn.key == model.WithDefault(model.Host{}, s.head.view.Hosts.Get(s.conn.node.name)).Key
}

func (s *session) hangUp() {
	s.conn.head.close()
	s.inbox = nil
	if s.node.session == s {
		s.node.session = nil
		s.markDown()
	}
}

func (s *session) markDown() {
	status := s.node.status
	status.Connected = false
	status.Up = false
	s.setStatus(status)
}

func (s *session) setStatus(status reconcile.NodeStatus) {
	if status.Up != s.node.status.Up {
		s.livenessRevision++
		s.notify(&s.schedulerDue)
	}
	s.node.status = status
}

func (s *session) receive(report protocol.NodeReport) {
	s.inbox = append(s.inbox, report)
	s.handleNextReport()
}

// handleNextReport commits what the oldest waiting report says, unless one of the node's is being handled.
func (s *session) handleNextReport() {
	if len(s.inbox) == 0 || s.node.handling != nil {
		return
	}
	report := s.inbox[0]
	s.inbox = s.inbox[1:]
	s.node.handling = s
	mustSucceed(reconcile.CheckReport(report))
	if !s.isEnrolled() {
		s.finishReport(false)
		return
	}
	name := s.conn.node.name
	s.tracef(s.name, "handles %v from connection %d of %s", reportText(report), s.conn.number, name)
	result := s.nodeStatus.HandleReport(s.head.view.State, name, report, s.head.clock())
	if result.Suspect {
		s.node.failedAt = s.now
	}
	s.commitThen(result.Commands, func() {
		if s.node.session == s {
			result.Status.Telemetry = cmp.Or(result.Status.Telemetry, s.node.status.Telemetry)
			s.setStatus(result.Status)
		}
		s.wakeNodes(result.Wake)
		s.commitThen(s.nodeStatus.ScriptStartedCommands(s.head.view.State, name), func() {
			s.startSending(report)
			s.finishReport(true)
		})
	})
}

// commitThen commits commands, if there are any, and then goes on. If the commit fails, so does the report.
func (s *session) commitThen(commands []state.Command, then func()) {
	if len(commands) == 0 {
		then()
		return
	}
	s.propose(func(_ []state.Result, committed bool) {
		if committed {
			then()
		} else {
			s.finishReport(false)
		}
	}, commands...)
}

// finishReport goes on to the node's next report. If this one could not be handled, it closes the connection.
func (s *session) finishReport(ok bool) {
	s.node.handling = nil
	if !ok {
		s.hangUp()
	}
	s.handleNextReport()
	if s.node.session != nil {
		s.node.session.handleNextReport()
	}
}

// startSending starts to send desired states, after the session's first report and once the lead is confirmed.
func (s *session) startSending(first protocol.NodeReport) {
	if s.confirming {
		return
	}
	s.confirming = true
	s.confirmLead(func() {
		s.sender = reconcile.NewSender(s.conn.node.name, first)
		s.sendDesiredState()
	})
}

func (r *leadership) wakeNodes(names []string) {
	for _, name := range names {
		if s := r.nodeStates[name].session; s != nil && s.sender != nil {
			r.notify(&s.sendDue)
		}
	}
}

func (s *session) sendDesiredState() {
	if s.conn.head.closed {
		return
	}
	view := s.head.view
	hasRoom := func(model.RunID, *protocol.Launch) bool {
		full := s.maybeFault(fullMessage, 8, s.name)
		if full {
			s.notify(&s.sendDue)
		}
		return !full
	}
	desired := s.sender.DesiredState(view.State, view.term, view.index, s.nodeStatus, hasRoom)
	if s.consensus.leader != s.leadership {
		s.count(deposedDesiredState, s.name)
	}
	s.conn.sendDesiredState(desired)
	s.sender.Sent(desired)
	s.mayCrash(s.head.actor, crashAfterDesiredState)
}
