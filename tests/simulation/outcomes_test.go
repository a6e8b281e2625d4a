package simulation

import (
	"purser/core/model"
	"purser/core/state"
)

const (
	oneHead             counter = "cluster of one head"
	threeHeads          counter = "cluster of three heads"
	election            counter = "election"
	restartFromSnapshot counter = "restart from a snapshot"
	deposedDesiredState counter = "desired state from a deposed leader"
	deposedPlan         counter = "plan of a deposed leader"
	refusedPlan         counter = "stale plan refused"
	refusedDesiredState counter = "older desired state refused"
	replacedConnection  counter = "connection replaced while the head still had it"
	answerFromReceipt   counter = "retry answered from its receipt"

	jobSubmitted       counter = "job submitted"
	runStarted         counter = "run started"
	rerun              counter = "script begun again after a requeue"
	dependentBegun     counter = "dependent job begun"
	forcedStart        counter = "qrun granted"
	refusedForcedStart counter = "qrun refused"
	coresLent          counter = "cores lent"
	resumed            counter = "run resumed"
	scriptEndedEarly   counter = "script ended before its sisters"
	nodeGivenUp        counter = "node given up"
	runFenced          counter = "run fenced"
	strayKilled        counter = "stray killed"
)

func waitedFor(kind model.ReasonKind) counter { return counter("reason given: " + kind) }

func endedBy(cause model.Cause) counter { return counter("job ended: " + cause) }

func requeuedBy(cause model.Cause) counter { return counter("job requeued: " + cause) }

func controlled(action state.Action) counter { return counter("control: " + action) }

func preemptedBy(method model.Preemption) counter { return counter("preemption: " + method) }

func startedWith(what string) counter { return counter("run started with: " + what) }

// allOutcomes must each occur in some seed, or the simulation has stopped testing something.
var allOutcomes = []counter{
	oneHead, threeHeads, election, restartFromSnapshot, deposedDesiredState, deposedPlan, refusedPlan,
	refusedDesiredState, replacedConnection, answerFromReceipt,

	jobSubmitted, runStarted, rerun, dependentBegun, forcedStart, refusedForcedStart, coresLent, resumed,
	scriptEndedEarly, nodeGivenUp, runFenced, strayKilled,

	startedWith("several nodes"), startedWith("memory"), startedWith("a GPU"), startedWith("licences"),
	startedWith("whole nodes"), startedWith("an index"), startedWith("-r n"),

	waitedFor(model.OnHold), waitedFor(model.OnDependency), waitedFor(model.OnTime), waitedFor(model.AtLimit),
	waitedFor(model.NoResources), waitedFor(model.Reserved), waitedFor(model.NodesDown), waitedFor(model.NeverFits),
	waitedFor(model.AboutToStart), waitedFor(model.NoBudget),

	runCharged, runFree, runUnfunded,

	endedBy(model.Exited), endedBy(model.Stopped), endedBy(model.OverWalltime), endedBy(model.Lost),
	endedBy(model.DependencyFailed),

	requeuedBy(model.Lost), requeuedBy(model.Postponed), requeuedBy(model.NodeFault), requeuedBy(model.Preempted),

	controlled(state.Delete), controlled(state.Purge), controlled(state.Hold), controlled(state.Release),
	controlled(state.Rerun), controlled(state.Evict), controlled(state.Suspend), controlled(state.Resume),

	preemptedBy(model.BySuspending), preemptedBy(model.ByRequeuing), preemptedBy(model.ByDeleting),
}

// countCommand counts the outcomes that a committed command shows.
func (w *world) countCommand(c state.Command, result state.Result) {
	countIfEffective := func(what counter) {
		if len(result.Nodes) > 0 {
			w.count(what, "log")
		}
	}
	switch op := c.Op.(type) {
	case *state.Control:
		if result.Refusals[0] == nil {
			w.count(controlled(op.Action), "log")
		}
	case *state.Preempt:
		for _, victim := range op.Victims {
			w.count(preemptedBy(victim.Method), "log")
		}
	case *state.Frozen:
		countIfEffective(coresLent)
	case *state.ScriptEnded:
		countIfEffective(scriptEndedEarly)
	case *state.NodeLost:
		countIfEffective(nodeGivenUp)
	}
}

// countGrant counts the start of a run, and what is special about it.
func (w *world) countGrant(job *model.Job, d demand) {
	w.count(runStarted, "log")
	features := map[string]bool{
		"several nodes": len(job.NodeResources) > 1,
		"memory":        d.each.mem > 0,
		"a GPU":         d.each.gpus > 0,
		"licences":      d.licences > 0,
		"whole nodes":   d.exclusive,
		"an index":      job.ID.IsMember(),
		"-r n":          job.Spec.NoRerun,
	}
	for what, has := range features {
		if has {
			w.counts[startedWith(what)]++ // This is not traced, because a map has no fixed order.
		}
	}
}

func (w *world) countRunEnd(e *model.AccountingEntry) {
	if e.Kind == model.JobRequeued {
		w.count(requeuedBy(e.Job.Outcome.Cause), "log")
	}
	if w.consensus.committed.Ledger.Allocation(e.Job.Run()) != nil {
		w.count(runFenced, "log")
	}
}
