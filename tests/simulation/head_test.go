package simulation

import (
	"bytes"
	"encoding/json"
	"slices"

	"purser/core/model"
	"purser/core/state"
)

// epoch is what a right clock shows when the world begins.
const epoch model.Time = 1_800_000_000_000

// head is a replica of the state machine, with its own clock and disk.
type head struct {
	*world
	*actor
	skew                         millis
	isolatedUntil, slowDiskUntil millis

	state *state.State
	// applied counts Raft's own entries too.
	applied        int
	view, snapshot view
	// reign is nil unless the head believes that it leads.
	reign *reign
}

// view is the state after one log entry.
type view struct {
	*state.State
	term, index uint64
}

func (h *head) clock() model.Time { return epoch + h.now + h.skew }

func dump(s *state.State) []byte { return must(json.Marshal(slices.Collect(s.Records()))) }

// start has only the last snapshot, and learns the rest from the log.
func (h *head) start() {
	h.actor = &actor{name: h.name, crash: h.kill}
	h.state = state.New()
	if h.snapshot.State != nil {
		var records []state.Record
		must(0, json.Unmarshal(must(json.Marshal(slices.Collect(h.snapshot.PackedRecords()))), &records))
		loader := state.NewLoader()
		for _, record := range records {
			must(0, loader.Load(&record))
		}
		h.state = loader.State()
		h.count(restartFromSnapshot, h.name)
	}
	h.view, h.applied = view{h.state.Clone(), h.snapshot.term, h.snapshot.index}, int(h.snapshot.index)
}

func (h *head) kill() {
	if h.reign != nil {
		h.depose(h.reign)
		h.reign.stepDown()
	}
	h.dead = true
	h.count(headCrash, h.name)
	h.after(h.outage(), nil, h.start)
}

func (h *head) pause(until millis) {
	if h.pausedUntil = until; h.reign != nil {
		h.reign.pausedUntil = until
	}
}

func (h *head) catchUp(through int) {
	for h.applied < through {
		e := h.consensus.log[h.applied]
		if h.applied++; e == nil {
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
		if h.reign != nil {
			h.reign.onCommit(e, results)
		}
	}
}

func (h *head) checkResults(e *entry, results []state.Result) {
	same := func(a, b state.Result) bool {
		return (a.Err == nil) == (b.Err == nil) && model.Or(model.JobID{}, a.Job) == model.Or(model.JobID{}, b.Job) && slices.Equal(a.Nodes, b.Nodes)
	}
	if !slices.EqualFunc(results, e.results, same) {
		h.fail(headsDisagree, "%s makes %+v of entry %d, and others %+v", h.name, results, h.applied, e.results)
	}
}

func (h *head) checkAgreement() {
	if own, others := dump(h.view.State), dump(h.consensus.log[h.view.index-1].after); !bytes.Equal(own, others) {
		h.fail(headsDisagree, "after entry %d, %s has\n%s\nand others\n%s", h.view.index, h.name, own, others)
	}
}
