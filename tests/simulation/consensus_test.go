package simulation

import (
	"encoding/json"
	"slices"

	"purser/core/state"
)

// consensus stands for Raft, of which it has the guarantees and none of the messages.
type consensus struct {
	log  []*entry
	term uint64
	// reign is the only one whose proposals can commit. It is nil during an election.
	reign *reign
	// undecided is what the last leader had proposed when it fell. The next may commit any prefix.
	undecided []*entry
	// truth applies each entry at the moment of its commit, which no head does.
	truth *state.State
}

type entry struct {
	term uint64
	data []byte
	// after and results are what every head must make of the entry.
	after   *state.State
	results []state.Result
	// proposer alone is told, and only if it still reigns.
	proposer *reign
	tell     func(results []state.Result, committed bool)
}

func (e *entry) commands() (commands []state.Command) {
	must(0, json.Unmarshal(e.data, &commands))
	return commands
}

func (h *head) encode(term uint64, commands ...state.Command) *entry {
	for i := range commands {
		commands[i].At = h.clock()
	}
	return &entry{term: term, data: must(json.Marshal(commands))}
}

func (w *world) commit(e *entry) {
	c := &w.consensus
	c.log = append(c.log, e)
	w.note("log", "%d/%d %s", e.term, len(c.log), e.data)
	for _, command := range e.commands() {
		e.results = append(e.results, w.applyAndCheck(command))
	}
	e.after = c.truth.Clone()
	w.checkBooks()
}

// propose tells nothing to a leader that has fallen, whose callers die when it finds that out.
func (r *reign) propose(tell func(results []state.Result, committed bool), commands ...state.Command) {
	e := r.head.encode(r.term, commands...)
	e.proposer, e.tell = r, tell
	if r.strikes(lostProposal, 40, r.name) {
		r.after(r.between(1, 50), r.actor, func() { tell(nil, false) })
		return
	}
	r.proposed = append(r.proposed, e)
	delay := r.between(1, 8)
	if r.now < r.head.slowDiskUntil {
		delay = r.between(300, 4*second)
	} else if r.strikes(slowLog, 12, r.name) {
		delay = r.between(20, second)
	}
	r.send(&r.replication, delay, nil, r.replicate)
	r.mayCrash(r.head.actor, crashAfterProposal)
}

func (r *reign) replicate() {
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
	if r.strikes(clockForward, 60, r.name) {
		r.head.skew += r.jump()
	}
}

// confirm goes on once a majority has said that the head still leads. It does not wait for the log.
func (r *reign) confirm(then func()) {
	r.after(r.between(0, 3), r.actor, func() {
		if r.leads() {
			r.after(r.between(0, 3), r.actor, then)
		}
	})
}

func (r *reign) leads() bool {
	return r.consensus.reign == r && !r.dead && r.head.isReachable() && r.hasQuorum()
}

// isReachable lets a lone head be paused, because no other could take its place.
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

// depose leaves the leader believing, for a while, that nothing has happened.
func (w *world) depose(r *reign) {
	if c := &w.consensus; c.reign == r {
		c.reign, c.undecided = nil, slices.Clone(r.proposed)
		w.note(r.name, "is deposed")
		w.after(w.between(0, oneOf(w, second, 20*second)), r.actor, r.stepDown)
	}
}

// keepConsensus is what Raft's timers do.
func (w *world) keepConsensus() {
	c := &w.consensus
	if c.reign != nil && !c.reign.leads() {
		w.depose(c.reign)
	}
	if candidate := oneOf(w, w.heads...); c.reign == nil && w.hasQuorum() && candidate.isReachable() && candidate.awake(w.now) {
		w.elect(candidate)
	}
	for _, h := range w.heads {
		if follows := c.reign != nil && c.reign.head != h; follows && h.isReachable() && w.oneIn(2) {
			h.catchUp(len(c.log) - w.IntN(3))
		}
	}
}

func (w *world) elect(h *head) {
	c := &w.consensus
	if h.reign != nil {
		h.reign.stepDown()
	}
	kept := w.IntN(len(c.undecided) + 1)
	for i, e := range c.undecided {
		if i < kept {
			w.count(unheardCommit, h.name)
			w.commit(e)
		} else {
			w.count(overwrittenProposal, h.name)
		}
	}
	// Raft's own empty entry, which the state machine never sees.
	c.term, c.undecided = c.term+1, nil
	c.log = append(c.log, nil)
	h.catchUp(len(c.log))
	h.checkAgreement()
	h.reign = newReign(h, c.term)
	c.reign = h.reign
	w.count(election, h.name)
	h.reign.begin()
}
