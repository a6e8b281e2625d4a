package simulation

import (
	"slices"

	"purser/core/platform/json"

	"purser/core/state"
)

// consensus is a model of Raft. It has Raft's guarantees, and none of its messages.
type consensus struct {
	// log has the committed entries. Raft's own empty entries are nil.
	log  []*entry
	term uint64
	// leader is the only one whose proposals can commit. It is nil during an election.
	leader *leadership
	// uncommitted is what the last leader had proposed when it was deposed. The next may commit any prefix of that.
	uncommitted []*entry
	// committed applies each entry at the moment of its commit, which no head does. The checks read it.
	committed *state.State
}

// entry is one entry of the log, with its commands encoded as they are on disk.
type entry struct {
	term uint64
	data []byte
	// after and results are what every head must get by applying the entry.
	after   *state.State
	results []state.Result
	// proposer has done called with the results, if it still leads when it applies the entry.
	proposer *leadership
	done     func(results []state.Result, committed bool)
}

func (e *entry) commands() (commands []state.Command) {
	mustSucceed(json.Unmarshal(e.data, &commands))
	return commands
}

// encode returns a log entry with commands, which it stamps with the head's time.
func (h *head) encode(term uint64, commands ...state.Command) *entry {
	for i := range commands {
		commands[i].At = h.clock()
	}
	return &entry{term: term, data: must(json.Marshal(commands))}
}

// commit adds an entry to the log, applies it to the committed state, and checks the result.
func (w *world) commit(e *entry) {
	c := &w.consensus
	c.log = append(c.log, e)
	w.tracef("log", "%d/%d %s", e.term, len(c.log), e.data)
	for _, command := range e.commands() {
		e.results = append(e.results, w.applyAndCheck(command))
	}
	e.after = c.committed.Clone()
	w.checkLedger()
}

// propose sends commands to the log, and calls done with their results. A leader that has been deposed never gets
// the call, because all its work ends when it finds that out.
func (r *leadership) propose(done func(results []state.Result, committed bool), commands ...state.Command) {
	e := r.head.encode(r.term, commands...)
	e.proposer = r
	e.done = done
	if r.maybeFault(lostProposal, 40, r.name) {
		r.after(r.between(1, 50), r.actor, func() { done(nil, false) })
		return
	}
	r.proposed = append(r.proposed, e)
	delay := r.between(1, 8)
	if r.now < r.head.slowDiskUntil {
		delay = r.between(300, 4*second)
	} else if r.maybeFault(slowLog, 12, r.name) {
		delay = r.between(20, second)
	}
	r.send(&r.replication, delay, nil, r.replicate)
	r.mayCrash(r.head.actor, crashAfterProposal)
}

// replicate commits the oldest proposal, if the head still leads.
func (r *leadership) replicate() {
	if !r.leads() {
		// Raft never commits an entry and skips an earlier one.
		r.depose(r)
		return
	}
	e := r.proposed[0]
	r.proposed = r.proposed[1:]
	r.commit(e)
	index := len(r.consensus.log)
	r.after(r.between(0, 2), r.head.actor, func() { r.head.catchUp(index) })
	r.mayCrash(r.head.actor, crashAfterCommit)
	if r.maybeFault(clockForward, 60, r.name) {
		r.head.skew += r.clockJump()
	}
}

// confirmLead calls then once a majority has said that the head still leads. It does not wait for the log.
func (r *leadership) confirmLead(then func()) {
	r.after(r.between(0, 3), r.actor, func() {
		if r.leads() {
			r.after(r.between(0, 3), r.actor, then)
		}
	})
}

// leads reports whether the head really leads, whatever it believes.
func (r *leadership) leads() bool {
	return r.consensus.leader == r && !r.dead && r.head.isReachable() && r.hasQuorum()
}

// isReachable reports whether a head counts towards a quorum. A lone head does even while it is paused, because no
// other could take its place.
func (h *head) isReachable() bool {
	return !h.dead && (len(h.heads) == 1 || h.awake(h.now) && h.isolatedUntil <= h.now)
}

func (w *world) hasQuorum() bool {
	reachable := 0
	for _, h := range w.heads {
		if h.isReachable() {
			reachable++
		}
	}
	return 2*reachable > len(w.heads)
}

// depose ends a leadership. The leader goes on believing for a while that nothing has happened.
func (w *world) depose(r *leadership) {
	c := &w.consensus
	if c.leader != r {
		return
	}
	c.leader = nil
	c.uncommitted = slices.Clone(r.proposed)
	w.tracef(r.name, "is deposed")
	w.after(w.between(0, oneOf(w, second, 20*second)), r.actor, r.stepDown)
}

// tickRaft does what Raft's timers do: it deposes a leader without a quorum, holds elections, and updates followers.
func (w *world) tickRaft() {
	c := &w.consensus
	if c.leader != nil && !c.leader.leads() {
		w.depose(c.leader)
	}
	candidate := oneOf(w, w.heads...)
	if c.leader == nil && w.hasQuorum() && candidate.isReachable() && candidate.awake(w.now) {
		w.elect(candidate)
	}
	for _, h := range w.heads {
		isFollower := c.leader != nil && c.leader.head != h
		if isFollower && h.isReachable() && w.oneIn(2) {
			h.catchUp(len(c.log) - w.IntN(3))
		}
	}
}

// elect makes a head the leader of a new term.
func (w *world) elect(h *head) {
	c := &w.consensus
	if h.leadership != nil {
		h.leadership.stepDown()
	}
	surviving := w.IntN(len(c.uncommitted) + 1)
	for i, e := range c.uncommitted {
		if i < surviving {
			w.count(unheardCommit, h.name)
			w.commit(e)
		} else {
			w.count(overwrittenProposal, h.name)
		}
	}
	c.term++
	c.uncommitted = nil
	c.log = append(c.log, nil) // A new leader commits an empty entry, which the state machine never sees.
	h.catchUp(len(c.log))
	h.checkAgreement()
	h.leadership = newLeadership(h, c.term)
	c.leader = h.leadership
	w.count(election, h.name)
	h.leadership.start()
}
