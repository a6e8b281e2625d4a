package simulation

import (
	"fmt"
	"iter"
	"slices"

	"purser/core/ledger"
	"purser/core/link"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

// check names something that must always hold. The first five are the design's promises.
type check string

const (
	ghostJob         check = "ghost job"
	doubleBooking    check = "double booking"
	phantomSwap      check = "phantom swap"
	halfAnAllocation check = "half an allocation"
	turnedNegative   check = "turned negative"

	jobLost       check = "job lost"
	jobDoubled    check = "job doubled"
	begunTwice    check = "begun twice"
	begunTooSoon  check = "begun too soon"
	wronglyKilled check = "wrongly killed"
	badAccounting check = "bad accounting"
	headsDisagree check = "heads disagree"
	neverFinishes check = "never finishes"
	panicked      check = "panic"
)

type violation struct {
	check  check
	detail string
}

func (w *world) fail(broken check, format string, args ...any) {
	panic(&violation{broken, fmt.Sprintf(format, args...)})
}

// holder is one run on one node.
type holder struct {
	run  model.RunID
	node string
}

// checkProcesses compares what really runs with the committed ledger, and with the machines.
func (w *world) checkProcesses() {
	var running int64
	var counted []model.RunID
	for _, n := range w.nodes {
		if len(n.processes) == 0 {
			continue
		}
		free, use := capacityOf(n.hardware), w.consensus.truth.Ledger.Node(n.name)
		for i, p := range n.processes {
			for _, other := range n.processes[:i] {
				w.checkNeighbours(n, p, other)
			}
			// The admin who deletes a node vouches for what was fenced on it.
			if w.witness.strays[holder{p.run, n.name}] {
				continue
			}
			w.checkHeld(n, p, use)
			free.mem -= p.share.Amounts.Mem
			if wanted := w.witness.demands[p.run.Job.Seq].licences; wanted > 0 && !slices.Contains(counted, p.run) {
				running, counted = running+wanted, append(counted, p.run)
			}
		}
		if free.isNegative() {
			w.fail(doubleBooking, "the processes on %s have been promised more memory than it has", n.name)
		}
	}
	if running > licences {
		w.fail(doubleBooking, "the runs %v use %d of %d licences", counted, running, licences)
	}
}

func (w *world) checkHeld(n *node, p *process, use ledger.NodeUse) {
	switch holding, held := use.Find(p.run); {
	case !held:
		w.fail(ghostJob, "run %s has processes on %s, and the ledger has given its share back", p.run, n.name)
	case !slices.Equal(holding.Share.Slots, p.share.Slots) || !slices.Equal(holding.Share.GPUs, p.share.GPUs):
		w.fail(ghostJob, "run %s has %+v, and the ledger says %+v", p.run, p.share, *holding.Share)
	case holding.Lent && !p.frozen:
		w.fail(doubleBooking, "run %s is running on %s, and the ledger has lent its cores", p.run, n.name)
	}
}

func (w *world) checkNeighbours(n *node, a, b *process) {
	if overlap(a.share.GPUs, b.share.GPUs) || !a.frozen && !b.frozen && overlap(a.share.Slots, b.share.Slots) {
		w.fail(doubleBooking, "the runs %s and %s have processes on the same core or GPU of %s", a.run, b.run, n.name)
	}
	if demands := w.witness.demands; !a.frozen && !b.frozen && (demands[a.run.Job.Seq].exclusive || demands[b.run.Job.Seq].exclusive) &&
		!w.witness.strays[holder{a.run, n.name}] && !w.witness.strays[holder{b.run, n.name}] {
		w.fail(doubleBooking, "the runs %s and %s share %s, which one of them was to have alone", a.run, b.run, n.name)
	}
}

func overlap(a, b resource.Set) bool {
	for _, x := range a {
		for _, y := range b {
			if x.Low <= y.High && y.Low <= x.High {
				return true
			}
		}
	}
	return false
}

// checkNoStray is for a node that takes on a run. One whose stray cannot be killed may go on with its other cores.
func (w *world) checkNoStray(n *node, run model.RunID) {
	for _, p := range n.processes {
		if w.witness.strays[holder{p.run, n.name}] && !p.stuck && !w.witness.strays[holder{run, n.name}] {
			w.fail(ghostJob, "%s takes run %s before the stray %s has been killed", n.name, run, p.run)
		}
	}
}

// checkWish relies on this, that a run which the head has once given up never comes back.
func (w *world) checkWish(n *node, run model.RunID, wish link.Wish) {
	if holding, held := w.consensus.truth.Ledger.Node(n.name).Find(run); wish.Stop && held && holding.Status.Live() {
		w.fail(wronglyKilled, "run %s is told to stop on %s, and is %s in the ledger", run, n.name, holding.Status)
	} else if wish.Stop && !held && w.witness.strays[holder{run, n.name}] {
		w.count(strayKilled, n.name)
	}
}

// checkBooks adds up the allocations, and holds them against the machines and against every total.
func (w *world) checkBooks() {
	truth := w.consensus.truth
	var total amounts
	for _, n := range w.nodes {
		taken := w.checkNodeBooks(n)
		w.checkTotals(n.name, truth.Ledger.Node(n.name).Totals, taken)
		total = total.plus(taken, 1)
	}
	w.checkTotals("the server", truth.Ledger.Total(), total)
	var tokens int64
	for a := range truth.Ledger.Allocations() {
		tokens += w.witness.demands[a.Run.Job.Seq].licences
	}
	if tokens > licences {
		w.fail(doubleBooking, "%d of %d licences have been granted", tokens, licences)
	} else if counted := truth.Ledger.Total().Taken().Get(licence); counted != tokens {
		w.fail(turnedNegative, "the server counts %d licences, and its allocations have %d", counted, tokens)
	}
	for meter := range truth.Meters.Values() {
		if meter.Cores < 0 || meter.CoreMillis < 0 {
			w.fail(turnedNegative, "fair share has the meter %+v", meter)
		}
	}
	if findings := truth.Audit(); len(findings) > 0 {
		w.fail(turnedNegative, "the audit finds %q", findings)
	}
}

func (w *world) checkNodeBooks(n *node) (taken amounts) {
	var slots, gpus resource.Set
	for h := range holdingsOf(w.consensus.truth, n.name) {
		if taken = taken.plus(h.amounts(), 1); overlap(gpus, h.share.GPUs) || !h.lent && overlap(slots, h.share.Slots) {
			w.fail(doubleBooking, "run %s has been granted a core or GPU of %s that another has", h.Run, n.name)
		}
		if gpus = append(gpus, h.share.GPUs...); !h.lent {
			slots = append(slots, h.share.Slots...)
		}
	}
	if capacityOf(n.hardware).plus(taken, -1).isNegative() {
		w.fail(doubleBooking, "%s has %+v, and %+v has been granted", n.name, capacityOf(n.hardware), taken)
	}
	return taken
}

func (w *world) checkTotals(owner string, totals ledger.Totals, taken amounts) {
	assigned, fenced := amountsOf(model.Share{Amounts: totals.Assigned}), amountsOf(model.Share{Amounts: totals.Fenced})
	if assigned.isNegative() || fenced.isNegative() || assigned.plus(fenced, 1) != taken {
		w.fail(turnedNegative, "%s has the totals %+v, and its allocations add up to %+v", owner, totals, taken)
	}
}

// holding is read from an allocation, and not from what the ledger derives.
type holding struct {
	*ledger.Allocation
	share model.Share
	lent  bool
}

func holdingsOf(s *state.State, node string) iter.Seq[holding] {
	return func(yield func(holding) bool) {
		for a := range s.Ledger.Allocations() {
			for i, share := range a.Shares {
				if share.Node == node && !a.Clean.Has(i) && !yield(holding{a, share, a.Lent.Has(i)}) {
					return
				}
			}
		}
	}
}

func (h holding) amounts() amounts {
	held := amountsOf(h.share)
	if h.lent {
		held.cores = 0
	}
	return held
}
