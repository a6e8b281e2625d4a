package simulation

import (
	"bytes"
	"slices"

	"purser/core/platform/json"

	"purser/core/model"
	"purser/core/state"
)

// epoch is what a correct clock shows when the simulation begins.
const epoch model.Time = 1_800_000_000_000

// head is a replica of the state machine, with its own clock and disk.
type head struct {
	*world
	*actor
	// skew is how far the head's clock is ahead.
	skew                         millis
	isolatedUntil, slowDiskUntil millis

	state *state.State
	// applied is the number of log entries that the head has applied, Raft's own included.
	applied int
	// view is the state after the last entry with commands. snapshot is the one that survives a crash.
	view, snapshot view
	// leadership is nil unless the head believes that it leads.
	leadership *leadership
}

// view is the state after one log entry.
type view struct {
	*state.State
	term, index uint64
}

func (h *head) clock() model.Time { return epoch + h.now + h.skew }

func dump(s *state.State) []byte { return must(json.Marshal(slices.Collect(s.Records()))) }

// start starts the head's process. That has only its last snapshot, and learns the rest from the log.
func (h *head) start() {
	h.actor = &actor{name: h.name, crash: h.kill}
	h.state = state.New()
	if h.snapshot.State != nil {
		h.state = saveAndLoad(h.snapshot.State)
		h.count(restartFromSnapshot, h.name)
	}
	h.view = view{h.state.Clone(), h.snapshot.term, h.snapshot.index}
	h.applied = int(h.snapshot.index)
}

// saveAndLoad takes a state through the encoding of a snapshot.
func saveAndLoad(s *state.State) *state.State {
	text := must(json.Marshal(slices.Collect(s.PackedRecords())))
	var records []state.Record
	mustSucceed(json.Unmarshal(text, &records))
	loader := state.NewLoader()
	for _, record := range records {
		mustSucceed(loader.Load(&record))
	}
	return loader.State()
}

// kill crashes the head. It starts again after a while.
func (h *head) kill() {
	if h.leadership != nil {
		h.depose(h.leadership)
		h.leadership.stepDown()
	}
	h.dead = true
	h.count(headCrash, h.name)
	h.after(h.outage(), nil, h.start)
}

func (h *head) pause(until millis) {
	h.pausedUntil = until
	if h.leadership != nil {
		h.leadership.pausedUntil = until
	}
}

// catchUp applies the log up to an index, and sometimes takes a snapshot.
func (h *head) catchUp(through int) {
	for h.applied < through {
		e := h.consensus.log[h.applied]
		h.applied++
		if e == nil {
			continue
		}
		var results []state.Result
		for _, command := range e.commands() {
			results = append(results, h.state.Apply(command))
		}
		h.view = view{h.state.Clone(), e.term, uint64(h.applied)}
		h.checkResults(e, results)
		if h.oneIn(15) {
			h.snapshot = h.view
		}
		if h.leadership != nil {
			h.leadership.onCommit(e, results)
		}
	}
}

// checkResults checks that the head has got the same results from an entry as the committed state did.
func (h *head) checkResults(e *entry, results []state.Result) {
	same := func(a, b state.Result) bool {
		return (a.Err == nil) == (b.Err == nil) &&
			model.WithDefault(model.JobID{}, a.Job) == model.WithDefault(model.JobID{}, b.Job) &&
			slices.Equal(a.Nodes, b.Nodes)
	}
	if !slices.EqualFunc(results, e.results, same) {
		h.fail(headsDisagree, "%s makes %+v of entry %d, and others %+v", h.name, results, h.applied, e.results)
	}
}

// checkAgreement checks that the head's whole state is the same as the committed state was at that index.
func (h *head) checkAgreement() {
	own := dump(h.view.State)
	others := dump(h.consensus.log[h.view.index-1].after)
	if !bytes.Equal(own, others) {
		h.fail(headsDisagree, "after entry %d, %s has\n%s\nand others\n%s", h.view.index, h.name, own, others)
	}
}
