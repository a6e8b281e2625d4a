package simulation

// counter names a kind of fault or of outcome, whose occurrences are counted.
type counter string

const (
	lostMessage          counter = "message lost"
	lateMessage          counter = "message late"
	repeatedReport       counter = "report repeated or stale"
	repeatedDesiredState counter = "desired state repeated or stale"
	repeatedRequest      counter = "request repeated"
	fullMessage          counter = "launch left out of a full message"
	partition            counter = "partition"
	oneWayPartition      counter = "one-way partition"
	longAbsence          counter = "long absence of a node"
	deletedNode          counter = "node deleted while it was cut off"

	headCrash           counter = "head crashed"
	headPause           counter = "head paused"
	headIsolation       counter = "head cut off from the others"
	needlessElection    counter = "sound leader deposed"
	slowLog             counter = "log slow"
	lostProposal        counter = "proposal lost"
	overwrittenProposal counter = "proposal overwritten by the next leader"
	unheardCommit       counter = "commit that its proposer never heard of"
	clockForward        counter = "clock jumped forward"
	clockBack           counter = "clock jumped back"

	agentCrash        counter = "agent crashed"
	agentPause        counter = "agent paused"
	supervisorCrash   counter = "supervisor crashed"
	reboot            counter = "node rebooted"
	failedWrite       counter = "disk write failed"
	lostWrite         counter = "unsynced write lost"
	revivedRecord     counter = "removed record came back"
	failedSpawn       counter = "supervisor could not be started"
	unkillableProcess counter = "process outlived KILL"

	crashAfterProposal     counter = "crash after a proposal"
	crashAfterCommit       counter = "crash after a commit"
	crashAfterDesiredState counter = "crash after sending a desired state"
	crashBeforeRecord      counter = "crash before a start is recorded"
	crashAfterRecord       counter = "crash after a start is recorded"
	crashAfterAssignment   counter = "crash after the supervisor is told"
	crashBeforeScript      counter = "crash before the script begins"
	crashAfterScript       counter = "crash after the script begins"
	crashAfterEnd          counter = "crash after an end is recorded"
	crashAfterReport       counter = "crash after sending a report"
)

var allFaults = []counter{
	lostMessage,
	lateMessage,
	repeatedReport,
	repeatedDesiredState,
	repeatedRequest,
	fullMessage,
	partition,
	oneWayPartition,
	longAbsence,
	deletedNode,
	headCrash,
	headPause,
	headIsolation,
	needlessElection,
	slowLog,
	lostProposal,
	overwrittenProposal,
	unheardCommit,
	clockForward,
	clockBack,
	agentCrash,
	agentPause,
	supervisorCrash,
	reboot,
	failedWrite,
	lostWrite,
	revivedRecord,
	failedSpawn,
	unkillableProcess,
	crashAfterProposal,
	crashAfterCommit,
	crashAfterDesiredState,
	crashBeforeRecord,
	crashAfterRecord,
	crashAfterAssignment,
	crashBeforeScript,
	crashAfterScript,
	crashAfterEnd,
	crashAfterReport,
}

// faultPlan says which faults one seed has, and for how long. Each seed has only some, so that no fault is always
// hidden by another.
type faultPlan struct {
	enabled map[counter]bool
	until   millis
}

func (w *world) faultsActive() bool { return w.now < w.faults.until }

// planFaults chooses the seed's faults, and schedules those that come at a random time.
func (w *world) planFaults() {
	w.faults = faultPlan{enabled: map[counter]bool{}, until: w.between(30*second, minute)}
	percent := oneOf(w, 30, 60, 90)
	for _, fault := range allFaults {
		w.faults.enabled[fault] = w.IntN(100) < percent
	}
	for range 5 + w.IntN(30) {
		w.after(w.between(second, w.faults.until-1), nil, func() {
			inject := oneOf(w, w.injectHeadFault, w.injectNodeFault, w.injectNodeFault)
			inject()
		})
	}
}

// maybeFault decides whether a fault happens here and now, with a chance of one in oneIn, and counts it if so.
func (w *world) maybeFault(fault counter, oneIn int, who string) bool {
	happens := w.faultsActive() && w.oneIn(oneIn) && w.faults.enabled[fault]
	if happens {
		w.count(fault, who)
	}
	return happens
}

// mayCrash marks a moment that is too short for a crash at a random time to hit. If the victim crashes, that is the
// next step.
func (w *world) mayCrash(victim *actor, moment counter) {
	if w.maybeFault(moment, 120, victim.name) {
		w.after(0, victim, victim.crash)
	}
}

// mayCrashNode is like mayCrash for a process on a node, where the crash may also be a power cut.
func (w *world) mayCrashNode(n *node, victim *actor, moment counter) {
	if w.maybeFault(moment, 25, victim.name) {
		w.after(0, victim, oneOf(w, victim.crash, victim.crash, func() { n.powerCut(w.outage()) }))
	}
}

// outage returns how long a crashed process stays down. That is often short enough for the new process to meet what
// the old one left in flight.
func (w *world) outage() millis { return w.between(5, oneOf(w, 100, second, 8*second)) }

// injectHeadFault does a random fault to a head, which is most often the leader.
func (w *world) injectHeadFault() {
	h := oneOf(w, w.heads...)
	if r := w.consensus.leader; r != nil && !w.oneIn(3) {
		h = r.head
	}
	fault := oneOf(w, headCrash, headPause, headIsolation, needlessElection, slowLog, slowLog, clockForward, clockBack)
	needsOtherHeads := fault == headIsolation || fault == needlessElection
	if !w.faults.enabled[fault] || h.dead || needsOtherHeads && len(w.heads) == 1 {
		return
	}
	until := w.now + w.between(100, 12*second)
	switch fault {
	case headCrash:
		h.kill() // It counts itself.
		return
	case headPause:
		h.pause(until)
	case headIsolation:
		h.isolatedUntil = until
	case needlessElection:
		if h.leadership == nil {
			return
		}
		w.depose(h.leadership)
	case slowLog:
		h.slowDiskUntil = until
	case clockForward:
		h.skew += w.clockJump()
	case clockBack:
		h.skew -= w.clockJump()
	}
	w.count(fault, h.name)
}

// nodeFaults are the faults that injectNodeFault chooses from.
var nodeFaults = []counter{
	partition, oneWayPartition, longAbsence, deletedNode, agentCrash, agentPause, supervisorCrash, reboot, failedWrite,
	clockForward, clockBack,
}

func (w *world) clockJump() millis { return w.between(1, oneOf(w, 5*second, 5*minute, 48*60*minute)) }

// injectNodeFault does a random fault to a random node.
func (w *world) injectNodeFault() {
	n := oneOf(w, w.nodes...)
	fault := oneOf(w, nodeFaults...)
	if !w.faults.enabled[fault] || n.agent.dead {
		return
	}
	length := w.between(100, 12*second)
	switch fault {
	case partition, oneWayPartition:
		up := w.oneIn(2)
		// Half of the time, the node can still reach one of several heads.
		spared := w.IntN(2 * len(w.heads))
		for i, h := range w.heads {
			if i != spared || len(w.heads) == 1 {
				n.cut(h, up || fault == partition, !up || fault == partition, length)
			}
		}
	case longAbsence:
		w.isolateUntilLost(n)
	case deletedNode:
		for _, h := range w.heads {
			n.cut(h, true, true, second+length/2)
		}
		w.deleteNode(n)
	case agentPause:
		n.agent.pausedUntil = w.now + length
	case clockForward:
		n.skew += w.clockJump()
	case clockBack:
		n.skew -= w.clockJump()
	default:
		w.injectProcessOrDiskFault(n, fault, length)
		return
	}
	w.count(fault, n.name)
}

// injectProcessOrDiskFault does the faults that are counted where they take effect.
func (w *world) injectProcessOrDiskFault(n *node, fault counter, length millis) {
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

// isolateUntilLost keeps a node away for longer than node_fail_requeue. Meanwhile the admin may delete it.
func (w *world) isolateUntilLost(n *node) {
	length := headSilence + millis(*w.consensus.committed.Server.NodeFailRequeue)*second + w.between(second, 10*second)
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
