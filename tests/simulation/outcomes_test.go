package simulation

import (
	"purser/core/model"
	"purser/core/state"
)

const (
	oneHead             happening = "cluster of one head"
	threeHeads          happening = "cluster of three heads"
	election            happening = "election"
	restartFromSnapshot happening = "restart from a snapshot"
	deposedOrders       happening = "orders from a deposed leader"
	deposedPlan         happening = "plan of a deposed leader"
	refusedPlan         happening = "stale plan refused"
	refusedOrders       happening = "older orders refused"
	replacedConnection  happening = "connection replaced while the head still had it"
	answerFromReceipt   happening = "retry answered from its receipt"

	jobSubmitted       happening = "job submitted"
	runStarted         happening = "run started"
	rerun              happening = "script begun again after a requeue"
	dependentBegun     happening = "dependent job begun"
	forcedStart        happening = "qrun granted"
	refusedForcedStart happening = "qrun refused"
	coresLent          happening = "cores lent"
	resumed            happening = "run resumed"
	woundUp            happening = "run wound up"
	nodeGivenUp        happening = "node given up"
	runFenced          happening = "run fenced"
	strayKilled        happening = "stray killed"
)

func waitedFor(kind model.ReasonKind) happening     { return happening("reason given: " + kind) }
func endedBy(cause model.Cause) happening           { return happening("job ended: " + cause) }
func requeuedBy(cause model.Cause) happening        { return happening("job requeued: " + cause) }
func controlled(action state.Action) happening      { return happening("control: " + action) }
func preemptedBy(method model.Preemption) happening { return happening("preemption: " + method) }
func startedWith(what string) happening             { return happening("run started with: " + what) }

// outcomes must each occur, or the simulation has stopped testing something.
var outcomes = []happening{
	oneHead, threeHeads, election, restartFromSnapshot, deposedOrders, deposedPlan, refusedPlan, refusedOrders, replacedConnection, answerFromReceipt,
	jobSubmitted, runStarted, rerun, dependentBegun, forcedStart, refusedForcedStart, coresLent, resumed, woundUp, nodeGivenUp, runFenced, strayKilled,
	startedWith("several nodes"), startedWith("memory"), startedWith("a GPU"), startedWith("licences"), startedWith("whole nodes"), startedWith("an index"), startedWith("-r n"),
	waitedFor(model.OnHold), waitedFor(model.OnDependency), waitedFor(model.OnTime), waitedFor(model.AtLimit), waitedFor(model.NoRoom),
	waitedFor(model.Reserved), waitedFor(model.NodesAway), waitedFor(model.NeverFits), waitedFor(model.AboutToStart),
	endedBy(model.Exited), endedBy(model.Stopped), endedBy(model.OverWalltime), endedBy(model.Lost), endedBy(model.DependencyFailed),
	requeuedBy(model.Lost), requeuedBy(model.Postponed), requeuedBy(model.NodeFault), requeuedBy(model.Preempted),
	controlled(state.Delete), controlled(state.Purge), controlled(state.Hold), controlled(state.Release), controlled(state.Rerun),
	controlled(state.Evict), controlled(state.Suspend), controlled(state.Resume),
	preemptedBy(model.BySuspending), preemptedBy(model.ByRequeuing), preemptedBy(model.ByDeleting),
}

func (w *world) countCommand(c state.Command, result state.Result) {
	switch {
	case c.Control != nil && result.Refusals[0] == nil:
		w.count(controlled(c.Control.Action), "log")
	case c.Preempt != nil:
		for _, victim := range c.Preempt.Victims {
			w.count(preemptedBy(victim.Method), "log")
		}
	case len(result.Nodes) == 0:
	case c.Frozen != nil:
		w.count(coresLent, "log")
	case c.WindUp != nil:
		w.count(woundUp, "log")
	case c.Lose != nil:
		w.count(nodeGivenUp, "log")
	}
}

func (w *world) countGrant(job *model.Job, d demand) {
	w.count(runStarted, "log")
	for what, has := range map[string]bool{"several nodes": len(job.Shares) > 1, "memory": d.each.mem > 0, "a GPU": d.each.gpus > 0,
		"licences": d.licences > 0, "whole nodes": d.exclusive, "an index": job.ID.IsMember(), "-r n": job.Spec.NoRerun} {
		if has {
			w.counts[startedWith(what)]++
		}
	}
}

func (w *world) countRunEnd(e *model.Entry) {
	if e.Kind == model.JobRequeued {
		w.count(requeuedBy(e.Job.Outcome.Cause), "log")
	}
	if w.consensus.truth.Ledger.Allocation(e.Job.Run()) != nil {
		w.count(runFenced, "log")
	}
}
