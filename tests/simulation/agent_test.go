package simulation

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"purser/agent/runs"
	"purser/core/model"
	"purser/core/protocol"
)

const (
	heartbeat          = 10 * second
	maxRedialDelay     = 500
	refusedRedialDelay = 5 * second
)

// agent is one life of a node's daemon. The real runs.Manager handles its runs, and the agent is that manager's
// runs.Host. Only the loops that dial and report, which are in agent/connection.go, are imitated.
type agent struct {
	*world
	*actor
	node    *node
	key     model.Hash
	manager *runs.Manager
	// conn is nil while the agent dials.
	conn            *connection
	redialDelay     millis
	reportDue       notifier
	fromSupervisors pipe
	// sentReports and sentStates are kept for the network, which may repeat them.
	sentReports []protocol.NodeReport
	sentStates  []protocol.DesiredState
}

func (n *node) startAgent() {
	a := &agent{world: n.world, node: n, key: n.key}
	a.actor = &actor{name: n.name, crash: a.kill}
	a.reportDue = notifier{by: a.actor, work: func() { a.sendReport(false) }}
	n.agent = a
	n.tracef(n.name, "starts an agent")
	var records []runs.Record
	for _, f := range n.disk.files {
		records = append(records, f.read())
	}
	a.manager = runs.NewManager(a, slog.New(slog.DiscardHandler), n.bootID(), n.disk.position, records)
	a.after(a.between(0, 10), a.actor, a.dial)
}

// kill crashes the agent. Another starts after a while.
func (a *agent) kill() {
	a.count(agentCrash, a.name)
	a.dead = true
	if a.conn != nil {
		a.conn.agent.close()
	}
	for _, s := range a.node.supervisors {
		s.request(s.detach)
	}
	a.after(a.outage(), nil, func() {
		if a.node.agent == a && !a.node.off {
			a.node.startAgent()
		}
	})
}

func (a *agent) dial() {
	// The heads are tried in any order, so one that has been deposed is as good as the leader.
	for _, i := range a.Perm(len(a.heads)) {
		if c := a.connect(a, a.heads[i]); c != nil {
			a.conn = c
			a.sendHeartbeats(c)
			return
		}
	}
	a.redial(0)
}

// redial closes the connection, if there is one, and dials again after a pause and a growing delay.
func (a *agent) redial(pause millis) {
	if a.conn != nil {
		a.tracef(a.name, "ends connection %d", a.conn.number)
		a.conn.agent.close()
	}
	a.conn = nil
	a.redialDelay = min(2*a.redialDelay+10, maxRedialDelay)
	a.after(pause+a.between(a.redialDelay/2, a.redialDelay), a.actor, a.dial)
}

func (a *agent) sendHeartbeats(c *connection) {
	if a.conn == c {
		a.after(heartbeat, a.actor, func() { a.sendHeartbeats(c) })
		a.sendReport(true)
	}
}

func (a *agent) sendReport(isHeartbeat bool) {
	if a.conn == nil {
		return
	}
	report := protocol.NodeReport{Boot: a.node.bootID(), Hardware: a.node.hardware}
	report.Runs, report.HealthError = a.manager.Status()
	if isHeartbeat {
		// These figures are unknown or alarming. No job has asked to depend on them, so they must keep none waiting.
		report.Telemetry = &model.Telemetry{
			At:     model.At(a.Now()),
			Load:   oneOf(a.world, nil, new(99.0)),
			Memory: oneOf(a.world, nil, &model.Memory{Total: 1 << 30}),
		}
	}
	a.conn.sendReport(report)
	a.mayCrash(a.actor, crashAfterReport)
}

func (a *agent) receive(desired protocol.DesiredState) {
	a.tracef(a.name, "receives %v", desiredText(desired))
	if err := a.manager.Reconcile(desired); err != nil {
		a.count(refusedDesiredState, a.name)
		a.redial(refusedRedialDelay)
		return
	}
	a.redialDelay = 0
}

// The methods below implement runs.Host.

func (a *agent) Now() time.Time { return time.UnixMilli(int64(epoch + a.now + a.node.skew)) }

func (a *agent) Go(f func()) { a.startCoroutine(a.actor, f) }

func (a *agent) Configure(protocol.DesiredState) {}

func (a *agent) Observe(report protocol.RunReport) { a.tracef(a.name, "observes %v", runText(report)) }

func (a *agent) RequestReport(urgency runs.Urgency) {
	switch urgency {
	case runs.AtOnce:
		a.notify(&a.reportDue)
	case runs.Soon:
		a.after(a.between(0, 100), a.actor, func() { a.notify(&a.reportDue) })
	case runs.AtHeartbeat:
	}
}

func (a *agent) CreateRecord(record runs.Record) error {
	if err := a.node.createRecord(record); err != nil {
		return err
	}
	a.mayCrashNode(a.node, a.actor, crashAfterRecord)
	return nil
}

func (a *agent) AppendRecord(run model.RunID, fields runs.Record) error {
	return a.node.appendRecord(run, fields)
}

func (a *agent) ReadRecord(run model.RunID) (runs.Record, error) { return a.node.readRecord(run) }

func (a *agent) RemoveRun(run model.RunID) error { return a.node.removeRecord(run) }

func (a *agent) SavePosition(position protocol.LogPosition) error {
	return a.node.savePosition(position)
}

func (a *agent) Prepare(
	run protocol.DesiredRun, _ protocol.DesiredState, record *runs.Record,
) (runs.Supervisor, error) {
	a.checkNoStray(a.node, run.Run)
	a.mayCrashNode(a.node, a.actor, crashBeforeRecord)
	a.sleep(a.between(0, 10))
	if a.maybeFault(failedSpawn, 12, a.name) {
		return nil, errors.New("cannot start a supervisor")
	}
	s := a.node.startSupervisor(run.Run)
	record.Supervisor = s.socket
	conn := a.dialSupervisor(s)
	conn.launch = run.Launch
	return conn, nil
}

func (a *agent) Attach(record runs.Record) (runs.Supervisor, error) {
	a.sleep(a.between(0, 10))
	i := slices.IndexFunc(a.node.supervisors, func(s *supervisor) bool { return s.socket == record.Supervisor })
	if i < 0 {
		return nil, fmt.Errorf("nothing listens on %s", record.Supervisor)
	}
	conn := a.dialSupervisor(a.node.supervisors[i])
	conn.attach()
	return conn, nil
}

func (a *agent) CleanUpOrphan(record runs.Record, sameBoot bool) ([]string, error) {
	a.sleep(a.between(0, 300))
	if sameBoot {
		a.node.killProcesses(record.Run)
	}
	return nil, nil
}

// supervisorConn is an agent's connection to a supervisor. It implements runs.Supervisor.
type supervisorConn struct {
	agent      *agent
	supervisor *supervisor
	// launch is what Start sends.
	launch *protocol.Launch
	// reports have arrived and have not been read. ended is set when the supervisor has gone.
	reports []protocol.RunReport
	ended   bool
	reader  waiter
}

func (a *agent) dialSupervisor(s *supervisor) *supervisorConn {
	s.dialled = &supervisorConn{agent: a, supervisor: s}
	return s.dialled
}

func (c *supervisorConn) attach() { c.supervisor.request(func() { c.supervisor.attach(c) }) }

// deliver carries something from the supervisor's end of the connection to the agent's, and wakes Receive.
func (c *supervisorConn) deliver(arrive func()) {
	a := c.agent
	if a.dead {
		return
	}
	a.send(&a.fromSupervisors, a.between(0, 2), a.actor, func() {
		arrive()
		a.wakeWaiter(&c.reader)
	})
}

func (c *supervisorConn) Start() error {
	a := c.agent
	a.sleep(a.between(0, 2))
	if c.supervisor.dead {
		return io.ErrClosedPipe
	}
	c.supervisor.request(func() { c.supervisor.assign(c.launch) })
	c.attach()
	a.mayCrashNode(a.node, a.actor, crashAfterAssignment)
	return nil
}

func (c *supervisorConn) Control(control protocol.RunControl) {
	c.supervisor.request(func() { c.supervisor.setControl(control) })
}

func (c *supervisorConn) Receive() (protocol.RunReport, error) {
	for len(c.reports) == 0 {
		if c.ended {
			return protocol.RunReport{}, io.EOF
		}
		c.agent.wait(&c.reader)
	}
	report := c.reports[0]
	c.reports = c.reports[1:]
	return report, nil
}

// Release is the same as Close, because a simulated supervisor is never used for a second run.
func (c *supervisorConn) Release() { c.Close() }

func (c *supervisorConn) Close() { c.supervisor.request(c.supervisor.detach) }
