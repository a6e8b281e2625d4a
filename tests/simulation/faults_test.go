package simulation

// happening is a kind of fault or of outcome.
type happening string

const (
	lostMessage     happening = "message lost"
	lateMessage     happening = "message late"
	repeatedReport  happening = "report repeated or stale"
	repeatedOrders  happening = "orders repeated or stale"
	repeatedRequest happening = "request repeated"
	fullMessage     happening = "launch left out of full orders"
	partition       happening = "partition"
	oneWayPartition happening = "one-way partition"
	longAbsence     happening = "long absence of a node"
	deletedNode     happening = "node deleted while it was cut off"

	headCrash           happening = "head crashed"
	headPause           happening = "head paused"
	headIsolation       happening = "head cut off from the others"
	needlessElection    happening = "sound leader deposed"
	slowLog             happening = "log slow"
	lostProposal        happening = "proposal lost"
	overwrittenProposal happening = "proposal overwritten by the next leader"
	unheardCommit       happening = "commit that its proposer never heard of"
	clockForward        happening = "clock jumped forward"
	clockBack           happening = "clock jumped back"

	agentCrash        happening = "agent crashed"
	agentPause        happening = "agent paused"
	supervisorCrash   happening = "supervisor crashed"
	reboot            happening = "node rebooted"
	failedWrite       happening = "disk write failed"
	lostWrite         happening = "unsynced write lost"
	revivedRecord     happening = "removed record came back"
	failedSpawn       happening = "supervisor could not be started"
	unkillableProcess happening = "process outlived KILL"

	crashAfterProposal   happening = "crash after a proposal"
	crashAfterCommit     happening = "crash after a commit"
	crashAfterOrders     happening = "crash after sending orders"
	crashBeforeRecord    happening = "crash before a start is recorded"
	crashAfterRecord     happening = "crash after a start is recorded"
	crashAfterAssignment happening = "crash after the supervisor is told"
	crashBeforeScript    happening = "crash before the script begins"
	crashAfterScript     happening = "crash after the script begins"
	crashAfterEnd        happening = "crash after an end is recorded"
	crashAfterReport     happening = "crash after sending a report"
)

var faults = []happening{
	lostMessage, lateMessage, repeatedReport, repeatedOrders, repeatedRequest, fullMessage, partition, oneWayPartition, longAbsence, deletedNode,
	headCrash, headPause, headIsolation, needlessElection, slowLog, lostProposal, overwrittenProposal, unheardCommit, clockForward, clockBack,
	agentCrash, agentPause, supervisorCrash, reboot, failedWrite, lostWrite, revivedRecord, failedSpawn, unkillableProcess,
	crashAfterProposal, crashAfterCommit, crashAfterOrders, crashBeforeRecord, crashAfterRecord, crashAfterAssignment,
	crashBeforeScript, crashAfterScript, crashAfterEnd, crashAfterReport,
}

// weather is the faults of one seed. Each seed has only some, so that none is always hidden by another.
type weather struct {
	allows map[happening]bool
	until  millis
}

func (w *world) isStormy() bool { return w.now < w.weather.until }

func (w *world) brewStorm() {
	w.weather = weather{map[happening]bool{}, w.between(30*second, minute)}
	share := oneOf(w, 30, 60, 90)
	for _, fault := range faults {
		w.weather.allows[fault] = w.IntN(100) < share
	}
	for range 5 + w.IntN(30) {
		w.after(w.between(second, w.weather.until-1), nil, func() { oneOf(w, w.harmHead, w.harmNode, w.harmNode)() })
	}
}

// strikes decides whether a fault happens here and now.
func (w *world) strikes(fault happening, oneIn int, who string) bool {
	struck := w.isStormy() && w.oneIn(oneIn) && w.weather.allows[fault]
	if struck {
		w.count(fault, who)
	}
	return struck
}

// mayCrash aims at moments that are too short for a crash at a random time to hit. The crash is the next step.
func (w *world) mayCrash(victim *actor, moment happening) {
	if w.strikes(moment, 120, victim.name) {
		w.after(0, victim, victim.crash)
	}
}

func (w *world) mayCrashNode(n *node, victim *actor, moment happening) {
	if w.strikes(moment, 25, victim.name) {
		w.after(0, victim, oneOf(w, victim.crash, victim.crash, func() { n.powerCut(w.outage()) }))
	}
}

// outage is often short enough for the new life of a process to meet what the last left in flight.
func (w *world) outage() millis { return w.between(5, oneOf(w, 100, second, 8*second)) }

func (w *world) harmHead() {
	h := oneOf(w, w.heads...)
	if r := w.consensus.reign; r != nil && !w.oneIn(3) {
		h = r.head
	}
	fault := oneOf(w, headCrash, headPause, headIsolation, needlessElection, slowLog, slowLog, clockForward, clockBack)
	if !w.weather.allows[fault] || h.dead || len(w.heads) == 1 && (fault == headIsolation || fault == needlessElection) {
		return
	}
	switch until := w.now + w.between(100, 12*second); fault {
	case headCrash:
		h.kill()
		return
	case headPause:
		h.pause(until)
	case headIsolation:
		h.isolatedUntil = until
	case needlessElection:
		if h.reign == nil {
			return
		}
		w.depose(h.reign)
	case slowLog:
		h.slowDiskUntil = until
	case clockForward:
		h.skew += w.jump()
	case clockBack:
		h.skew -= w.jump()
	}
	w.count(fault, h.name)
}

func (w *world) jump() millis { return w.between(1, oneOf(w, 5*second, 5*minute, 48*60*minute)) }

func (w *world) harmNode() {
	n := oneOf(w, w.nodes...)
	fault := oneOf(w, partition, oneWayPartition, longAbsence, deletedNode, agentCrash, agentPause, supervisorCrash, reboot, failedWrite, clockForward, clockBack)
	if !w.weather.allows[fault] || n.agent.dead {
		return
	}
	switch length := w.between(100, 12*second); fault {
	case partition, oneWayPartition:
		up := w.oneIn(2)
		spared := w.IntN(2 * len(w.heads))
		for i, h := range w.heads {
			if i != spared || len(w.heads) == 1 {
				n.cut(h, up || fault == partition, !up || fault == partition, length)
			}
		}
	case longAbsence:
		w.banish(n)
	case deletedNode:
		for _, h := range w.heads {
			n.cut(h, true, true, second+length/2)
		}
		w.deleteNode(n)
	case agentPause:
		n.agent.pausedUntil = w.now + length
	case clockForward:
		n.skew += w.jump()
	case clockBack:
		n.skew -= w.jump()
	default:
		w.damage(n, fault, length)
		return
	}
	w.count(fault, n.name)
}

// damage does the faults that count themselves.
func (w *world) damage(n *node, fault happening, length millis) {
	switch {
	case fault == agentCrash:
		n.agent.kill()
	case fault == reboot:
		n.powerCut(w.outage())
	case fault == failedWrite:
		n.disk.failingUntil = w.now + length
	case len(n.supervisors) > 0:
		oneOf(w, n.supervisors...).crash()
	}
}

// banish keeps a node away for longer than node_fail_requeue. Meanwhile the admin may give it up for good.
func (w *world) banish(n *node) {
	length := headSilence + millis(*w.consensus.truth.Server.NodeFailRequeue)*second + w.between(second, 10*second)
	if w.oneIn(4) {
		n.powerCut(length)
		return
	}
	for _, h := range w.heads {
		n.cut(h, true, true, length)
	}
	if w.oneIn(3) {
		w.after(w.between(second, length), nil, func() { w.deleteNode(n) })
	}
}
