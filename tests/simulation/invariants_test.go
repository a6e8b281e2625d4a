package simulation

import (
	"fmt"
	"iter"
	"runtime/debug"
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/protocol"
	"purser/core/state"
	"purser/core/state/ledger"
)

// check names a way in which the product can break an invariant.
type check string

// These five are known failures of other batch systems, which the design promises to rule out.
const (
	// ghostJob means that a node has processes which the ledger does not account for.
	ghostJob check = "ghost job"
	// doubleBooking means that a core, a GPU, memory or a licence has been given to two runs.
	doubleBooking check = "double booking"
	// phantomSwap means that a job waits for a reason which is false, or for something that it never asked for.
	phantomSwap check = "phantom swap"
	// halfAnAllocation means that a run has other resources than it asked for.
	halfAnAllocation check = "half an allocation"
	// turnedNegative means that a total differs from the sum of its allocations, or that a job which can never run
	// keeps the scheduler busy.
	turnedNegative check = "turned negative"
)

const (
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

// violation is a failed check. It travels as a panic, up to simulate.
type violation struct {
	check  check
	detail string
}

// asViolation turns the value of any panic into a violation.
func asViolation(cause any) *violation {
	if broken, ok := cause.(*violation); ok {
		return broken
	}
	return &violation{panicked, fmt.Sprintf("%v\n%s", cause, debug.Stack())}
}

// fail ends the seed with a violation.
func (w *world) fail(broken check, format string, args ...any) {
	panic(&violation{broken, fmt.Sprintf(format, args...)})
}

// runOnNode is one run on one node.
type runOnNode struct {
	run  model.RunID
	node string
}

// checkProcesses compares what really runs with the committed ledger, and with the machines. It runs after every step.
func (w *world) checkProcesses() {
	var licencesInUse int64
	var licensed []model.RunID
	for _, n := range w.nodes {
		if len(n.processes) == 0 {
			continue
		}
		free := capacityOf(n.hardware)
		use := w.consensus.committed.Ledger.Node(n.name)
		for i, p := range n.processes {
			for _, other := range n.processes[:i] {
				w.checkNeighbours(n, p, other)
			}
			// The admin who deletes a node takes responsibility for what was fenced on it.
			if w.isStray(n, p.run) {
				continue
			}
			w.checkHeld(n, p, use)
			free.mem -= p.resources.Amounts.Mem
			if wanted := w.demandOf(p.run).licences; wanted > 0 && !slices.Contains(licensed, p.run) {
				licencesInUse += wanted
				licensed = append(licensed, p.run)
			}
		}
		if free.isNegative() {
			w.fail(doubleBooking, "the processes on %s have been promised more memory than it has", n.name)
		}
	}
	if licencesInUse > licences {
		w.fail(doubleBooking, "the runs %v use %d of %d licences", licensed, licencesInUse, licences)
	}
}

// isStray reports whether a run was fenced on a node when the admin deleted that.
func (w *world) isStray(n *node, run model.RunID) bool {
	return w.oracle.strays[runOnNode{run, n.name}]
}

func (w *world) demandOf(run model.RunID) demand { return w.oracle.demands[run.Job.Seq] }

// checkHeld checks that the ledger has a process's part allocated to its run.
func (w *world) checkHeld(n *node, p *process, use ledger.NodeUse) {
	holding, held := use.Find(p.run)
	switch {
	case !held:
		w.fail(ghostJob, "run %s has processes on %s, and the ledger has given its resources back", p.run, n.name)
	case !slices.Equal(holding.Resources.Slots, p.resources.Slots) ||
		!slices.Equal(holding.Resources.GPUs, p.resources.GPUs):
		w.fail(ghostJob, "run %s has %+v, and the ledger says %+v", p.run, p.resources, *holding.Resources)
	case holding.Lent && !p.frozen:
		w.fail(doubleBooking, "run %s is running on %s, and the ledger has lent its cores", p.run, n.name)
	}
}

// checkNeighbours checks that two runs may have processes on one node at the same time.
func (w *world) checkNeighbours(n *node, a, b *process) {
	bothRunning := !a.frozen && !b.frozen
	if overlap(a.resources.GPUs, b.resources.GPUs) || bothRunning && overlap(a.resources.Slots, b.resources.Slots) {
		w.fail(doubleBooking, "the runs %s and %s have processes on the same core or GPU of %s", a.run, b.run, n.name)
	}
	isExclusive := w.demandOf(a.run).exclusive || w.demandOf(b.run).exclusive
	if bothRunning && isExclusive && !w.isStray(n, a.run) && !w.isStray(n, b.run) {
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

// checkNoStray checks that a node launches a run only once its strays are dead. If a stray cannot be killed, the node
// may go on with its other cores.
func (w *world) checkNoStray(n *node, run model.RunID) {
	for _, p := range n.processes {
		if w.isStray(n, p.run) && !p.stuck && !w.isStray(n, run) {
			w.fail(ghostJob, "%s takes run %s before the stray %s has been killed", n.name, run, p.run)
		}
	}
}

// checkControl checks that a supervisor is told to stop only a run that the head has given up. The order may be old,
// but such a run never comes back.
func (w *world) checkControl(n *node, run model.RunID, control protocol.RunControl) {
	if !control.Stop {
		return
	}
	holding, held := w.consensus.committed.Ledger.Node(n.name).Find(run)
	if held && holding.Status.Live() {
		w.fail(wronglyKilled, "run %s is told to stop on %s, and is %s in the ledger", run, n.name, holding.Status)
	}
	if !held && w.isStray(n, run) {
		w.count(strayKilled, n.name)
	}
}

// checkLedger adds up the allocations, and compares the sums with the machines and with every total that the state
// keeps.
func (w *world) checkLedger() {
	committed := w.consensus.committed
	var total amounts
	for _, n := range w.nodes {
		taken := w.checkNodeAllocations(n)
		w.checkTotals(n.name, committed.Ledger.Node(n.name).Totals, taken)
		total = total.plus(taken, 1)
	}
	w.checkTotals("the server", committed.Ledger.Total(), total)
	var granted int64
	for a := range committed.Ledger.Allocations() {
		granted += w.oracle.demands[a.Run.Job.Seq].licences
	}
	if granted > licences {
		w.fail(doubleBooking, "%d of %d licences have been granted", granted, licences)
	}
	if counted := committed.Ledger.Total().Taken().Get(licence); counted != granted {
		w.fail(turnedNegative, "the server counts %d licences, and its allocations have %d", counted, granted)
	}
	for meter := range committed.Meters.Values() {
		if meter.Cores < 0 || meter.CoreMillis < 0 {
			w.fail(turnedNegative, "fair share has the meter %+v", meter)
		}
	}
	if findings := committed.Audit(); len(findings) > 0 {
		w.fail(turnedNegative, "the audit finds %q", findings)
	}
}

// checkNodeAllocations checks that a node's allocations fit on it without overlap, and returns their sum.
func (w *world) checkNodeAllocations(n *node) (taken amounts) {
	var slots, gpus resource.Set
	for h := range heldOn(w.consensus.committed, n.name) {
		taken = taken.plus(h.amounts(), 1)
		if overlap(gpus, h.resources.GPUs) || !h.lent && overlap(slots, h.resources.Slots) {
			w.fail(doubleBooking, "run %s has been granted a core or GPU of %s that another has", h.Run, n.name)
		}
		gpus = append(gpus, h.resources.GPUs...)
		if !h.lent {
			slots = append(slots, h.resources.Slots...)
		}
	}
	if capacityOf(n.hardware).plus(taken, -1).isNegative() {
		w.fail(doubleBooking, "%s has %+v, and %+v has been granted", n.name, capacityOf(n.hardware), taken)
	}
	return taken
}

func (w *world) checkTotals(owner string, totals ledger.Totals, taken amounts) {
	assigned := amountsOf(model.NodeResources{Amounts: totals.Assigned})
	fenced := amountsOf(model.NodeResources{Amounts: totals.Fenced})
	if assigned.isNegative() || fenced.isNegative() || assigned.plus(fenced, 1) != taken {
		w.fail(turnedNegative, "%s has the totals %+v, and its allocations add up to %+v", owner, totals, taken)
	}
}

// heldResources is a part that a run still holds. It is read from the allocation itself, and not from what the ledger
// derives.
type heldResources struct {
	*ledger.Allocation
	resources model.NodeResources
	lent      bool
}

// heldOn yields the parts that are held on a node.
func heldOn(s *state.State, node string) iter.Seq[heldResources] {
	return func(yield func(heldResources) bool) {
		for a := range s.Ledger.Allocations() {
			for i, part := range a.Nodes {
				if part.Node == node && !a.Released.Has(i) && !yield(heldResources{a, part, a.Lent.Has(i)}) {
					return
				}
			}
		}
	}
}

// amounts returns what the part takes from its node, which does not include cores that it has lent.
func (h heldResources) amounts() amounts {
	held := amountsOf(h.resources)
	if h.lent {
		held.cores = 0
	}
	return held
}
