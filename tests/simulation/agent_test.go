package simulation

import (
	"fmt"

	"purser/agent/books"
	"purser/core/link"
	"purser/core/model"
)

const (
	heartbeat     = 10 * second
	maxRedial     = 500
	refusedRedial = 5 * second
)

// agent is one life of a node's daemon, around real Books. It follows agent.go, connection.go and runs.go.
type agent struct {
	*world
	*actor
	node  *node
	key   model.Hash
	books *books.Books
	// conn is nil while the agent dials.
	conn    *connection
	redial  millis
	changed wake
	// wishes has the latest for each run, and following the supervisors that are there to be told.
	wishes          map[model.RunID]link.Wish
	following       map[model.RunID]*supervisor
	fromSupervisors pipe
	// reported and ordered are kept for the network, which repeats them.
	reported []link.Report
	ordered  []link.Orders
}

func (n *node) startAgent() {
	a := &agent{world: n.world, node: n, key: n.key, books: books.New(n.disk.stamp), wishes: map[model.RunID]link.Wish{}, following: map[model.RunID]*supervisor{}}
	a.actor = &actor{name: n.name, crash: a.kill}
	a.changed = wake{by: a.actor, work: func() { a.report(false) }}
	n.agent = a
	n.note(n.name, "starts an agent")
	for _, f := range n.disk.files {
		r := f.read()
		a.books.Recover(link.RunReport{Run: r.run, Session: r.session, Frozen: r.frozen}, r.share, r.stamp)
		a.after(a.between(0, 10), a.actor, func() { a.resume(r) })
	}
	a.after(a.between(0, 10), a.actor, a.dial)
}

func (a *agent) kill() {
	a.count(agentCrash, a.name)
	if a.dead = true; a.conn != nil {
		a.conn.agent.close()
	}
	for _, s := range a.node.supervisors {
		s.ask(s.detach)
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
			a.beat(c)
			return
		}
	}
	a.disconnect(0)
}

func (a *agent) disconnect(pause millis) {
	if a.conn != nil {
		a.note(a.name, "ends connection %d", a.conn.number)
		a.conn.agent.close()
	}
	a.conn, a.redial = nil, min(2*a.redial+10, maxRedial)
	a.after(pause+a.between(a.redial/2, a.redial), a.actor, a.dial)
}

func (a *agent) beat(c *connection) {
	if a.conn == c {
		a.after(heartbeat, a.actor, func() { a.beat(c) })
		a.report(true)
	}
}

func (a *agent) report(beat bool) {
	if a.conn == nil {
		return
	}
	n := a.node
	report := link.Report{Boot: fmt.Sprint("boot", n.boot), Hardware: n.hardware, Runs: a.books.Runs()}
	if beat {
		// Figures that are unknown or alarming, on which no job has asked to depend.
		report.Telemetry = &model.Telemetry{At: epoch + a.now + n.skew, Load: oneOf(a.world, nil, new(99.0)), Memory: oneOf(a.world, nil, &model.Memory{Total: 1 << 30})}
	}
	a.conn.sendReport(report)
	a.mayCrash(a.actor, crashAfterReport)
}

func (a *agent) obey(orders link.Orders) {
	before := a.books.Stamp()
	steps, err := a.books.Obey(orders)
	a.note(a.name, "is ordered %v", ordersText(orders))
	if err != nil {
		a.count(refusedOrders, a.name)
		a.disconnect(refusedRedial)
		return
	}
	a.redial = 0
	if now := orders.Stamp; (now.Epoch != before.Epoch || now.Term != before.Term) && a.node.writable() {
		a.node.disk.stamp = now
	}
	for _, order := range steps.Launch {
		a.wishes[order.Run] = order.Wish
		a.checkNoStray(a.node, order.Run)
		a.after(a.between(0, 10), a.actor, func() { a.launch(order, orders.Stamp) })
	}
	for _, order := range steps.Tell {
		a.wishes[order.Run] = order.Wish
		a.tell(order.Run)
	}
	for _, run := range steps.Forget {
		delete(a.wishes, run)
		a.node.forgetRecord(run)
	}
	if steps.Report {
		a.raise(&a.changed)
	}
	if len(steps.Launch) > 0 {
		a.mayCrashNode(a.node, a.actor, crashBeforeRecord)
	}
}

func (a *agent) launch(order link.Order, stamp link.Stamp) {
	if a.strikes(failedSpawn, 12, a.name) {
		a.end(order.Run, model.Outcome{Cause: model.Postponed, Detail: "cannot start a supervisor"})
		return
	}
	s := a.spawn(order.Run)
	r := record{run: order.Run, share: order.Launch.Share(), stamp: stamp, boot: a.node.boot, supervisor: s}
	if !a.node.createRecord(r) {
		s.exit()
		a.end(order.Run, model.Outcome{Cause: model.NodeFault, Detail: "cannot record a start"})
		return
	}
	a.after(a.between(0, 2), a.actor, func() {
		s.ask(func() { s.assign(order.Launch) })
		a.follow(s)
		a.mayCrashNode(a.node, a.actor, crashAfterAssignment)
	})
	a.mayCrashNode(a.node, a.actor, crashAfterRecord)
}

func (a *agent) resume(r record) {
	if r.outcome != nil || r.boot != a.node.boot {
		a.settle(r.run)
		return
	}
	a.follow(r.supervisor)
}

// follow hears from a supervisor until its run has ended or it has gone.
func (a *agent) follow(s *supervisor) {
	if s.dead {
		a.settle(s.run)
		return
	}
	a.following[s.run] = s
	s.ask(func() { s.attach(a) })
	a.tell(s.run)
}

func (a *agent) tell(run model.RunID) {
	wish, wished := a.wishes[run]
	if s := a.following[run]; s != nil && wished {
		s.ask(func() { s.want(wish) })
	}
}

func (a *agent) hear(report link.RunReport) {
	if report.Outcome != nil {
		delete(a.following, report.Run)
	}
	a.observe(report)
}

func (a *agent) loseSupervisor(s *supervisor) {
	if a.following[s.run] == s {
		delete(a.following, s.run)
		a.settle(s.run)
	}
}

func (a *agent) settle(run model.RunID) {
	r := a.node.file(run).read()
	if r.outcome != nil {
		a.end(run, *r.outcome)
		return
	}
	outcome := books.Orphan(r.boot != a.node.boot, r.begun)
	a.after(a.between(0, 300), a.actor, func() {
		a.node.bury(run)
		a.node.addToRecord(run, func(r *record) { r.outcome = &outcome })
		a.end(run, outcome)
	})
}

func (a *agent) end(run model.RunID, outcome model.Outcome) {
	a.observe(link.RunReport{Run: run, Session: outcome.Session, Outcome: &outcome})
}

func (a *agent) observe(report link.RunReport) {
	a.note(a.name, "observes %v", runText(report))
	if urgency := a.books.Observe(report); urgency == books.AtOnce {
		a.raise(&a.changed)
	} else if urgency == books.Soon {
		a.after(a.between(0, 100), a.actor, func() { a.raise(&a.changed) })
	}
}
