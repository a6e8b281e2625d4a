package simulation

import (
	"fmt"
	"slices"

	"purser/core/model"
	"purser/core/protocol"
	"purser/core/state"
	"purser/core/state/ledger"
)

// oracle remembers what has really happened to each job, for the checks to compare the product's state with.
type oracle struct {
	// demands has what each job asked for, by its sequence number.
	demands map[int64]demand
	// prepared has the parts for which a supervisor has been ready.
	prepared map[runOnNode]model.NodeResources
	// strays has the runs that were fenced on a node when it was deleted.
	strays map[runOnNode]bool
	// begun has the last run of each job whose script has started, and runsBegun has all such runs.
	begun     map[model.JobID]model.RunID
	runsBegun map[model.RunID]bool
	// succeeded has the jobs whose script has exited with 0.
	succeeded map[model.JobID]bool
	// started has the runs with an accounting entry for their start, and open has those with none yet for their end.
	started, open map[model.RunID]bool
	// lastEntry is the number of the last accounting entry that has been checked.
	lastEntry int64
	// live has the jobs that have been submitted and have not ended.
	live []model.JobID
	// lastEnded is the number of the last end that has been checked.
	lastEnded int64
	// held and spent are what each account's runs hold and have cost, and holds is what each run was to hold.
	held, spent map[string]model.Credits
	holds       map[model.RunID]model.Credits
}

func newOracle() oracle {
	return oracle{
		demands:   map[int64]demand{},
		prepared:  map[runOnNode]model.NodeResources{},
		strays:    map[runOnNode]bool{},
		begun:     map[model.JobID]model.RunID{},
		runsBegun: map[model.RunID]bool{},
		succeeded: map[model.JobID]bool{},
		open:      map[model.RunID]bool{},
		held:      map[string]model.Credits{},
		spent:     map[string]model.Credits{},
		holds:     map[model.RunID]model.Credits{},
		started:   map[model.RunID]bool{},
	}
}

// applyAndCheck applies a command to the committed state, and compares its effects with what the oracle knows.
func (w *world) applyAndCheck(c state.Command) state.Result {
	committed := w.consensus.committed
	var fenced []runOnNode
	for _, name := range model.WithDefault(state.Configure{}, state.OpOf[state.Configure](c)).DeleteNodes {
		for h := range heldOn(committed, name) {
			fenced = append(fenced, runOnNode{h.Run, name})
		}
	}
	_, repeated := committed.Receipt(c.Key)
	result := committed.Apply(c)
	if result.Err != nil {
		w.tracef("log", "refuses: %v", result.Err)
		return result
	}
	for _, stray := range fenced {
		w.oracle.strays[stray] = true
	}
	if submit := state.OpOf[state.Submit](c); submit != nil {
		w.checkSubmitted(submit, *result.Job)
	}
	if !repeated {
		w.countCommand(c, result)
	}
	w.checkEntries()
	w.checkEnds()
	w.checkBudgets()
	return result
}

// checkSubmitted checks that a submission makes only one job, however often it is committed.
func (w *world) checkSubmitted(c *state.Submit, id model.JobID) {
	s := w.submissionOf(c.Spec)
	if s.id != nil {
		if *s.id != id {
			w.fail(jobDoubled, "one qsub has made the jobs %s and %s", *s.id, id)
		}
		return
	}
	s.id = &id
	w.oracle.demands[id.Seq] = s.demand
	w.oracle.live = append(w.oracle.live, id)
	w.count(jobSubmitted, "log")
}

// checkAcknowledgement checks that qsub is told the id of the job that it made.
func (w *world) checkAcknowledgement(s *submission, result state.Result) {
	if result.Err != nil {
		w.fail(jobLost, "the sound submission %s is refused: %v", s.Name, result.Err)
	} else if s.id == nil || *s.id != *result.Job {
		w.fail(jobLost, "%s is acknowledged as job %s, and the log has it as %v", s.Name, result.Job, s.id)
	}
}

// checkEntries checks the new accounting entries. Each run must have one start, and then one end or one requeue,
// each made by the very command that causes it.
func (w *world) checkEntries() {
	committed := w.consensus.committed
	seen := &w.oracle
	for _, e := range committed.Entries.From(seen.lastEntry + 1) {
		if e.Job == nil {
			continue
		}
		run := e.Job.Run()
		switch e.Kind {
		case model.JobStarted:
			if seen.started[run] {
				w.fail(badAccounting, "run %s has a second start", run)
			}
			seen.started[run] = true
			seen.open[run] = true
			w.checkGrant(e.Job)
			if w.hasBudgets() {
				w.noteStartedRun(e.Job)
			}
		case model.JobEnded, model.JobRequeued:
			if !seen.open[run] {
				w.fail(badAccounting, "run %s has the entry %s, and no start that is open", run, e.Kind)
			}
			delete(seen.open, run)
			w.countRunEnd(e)
			if w.hasBudgets() {
				w.noteEndedRun(e.Job)
			}
		case model.JobResumed:
			w.count(resumed, "log")
		}
	}
	seen.lastEntry = committed.LastEntry
	running := 0
	for a := range committed.Ledger.Allocations() {
		if a.Status != ledger.Fenced {
			running++
			if !seen.open[a.Run] {
				w.fail(badAccounting, "run %s is %s, and has no start that is open", a.Run, a.Status)
			}
		}
	}
	if running != len(seen.open) {
		w.fail(badAccounting, "%d runs have allocations, and %v have starts that are open", running, seen.open)
	}
}

// checkGrant checks that a run is allocated exactly what its job asked for.
func (w *world) checkGrant(job *model.Job) {
	wanted := w.submissionOf(job.Spec).demand
	a := w.consensus.committed.Ledger.Allocation(job.Run())
	hasLicences := a.ServerResources.Get(licence) == wanted.licences
	if !wanted.isMetBy(a.Nodes) || !hasLicences || a.Exclusive != wanted.exclusive {
		w.fail(halfAnAllocation, "job %s asked for %q, and is granted %+v", job.ID, wanted.text, *a)
	}
	w.countGrant(job, wanted)
}

// checkEnds checks that each job stays in the state until it has ended, and that it ends for a cause which is true.
func (w *world) checkEnds() {
	committed := w.consensus.committed
	seen := &w.oracle
	for _, id := range committed.Finished.From(seen.lastEnded + 1) {
		job := committed.Jobs.Get(id)
		seen.live = slices.DeleteFunc(seen.live, func(other model.JobID) bool { return other == id })
		if !w.isTrueEnd(job) {
			w.fail(jobLost, "job %s ends with %+v, which is not what happened to it", id, *job.Outcome)
		}
		w.count(endedBy(job.Outcome.Cause), "log")
	}
	seen.lastEnded = committed.Ended
	for _, id := range seen.live {
		if committed.Jobs.Get(id) == nil {
			w.fail(jobLost, "job %s has left the state, and has not ended", id)
		}
	}
}

func (w *world) isTrueEnd(job *model.Job) bool {
	const maxLosses = 5
	s := w.submissionOf(job.Spec)
	_, begun := w.oracle.begun[job.ID]
	switch job.Outcome.Cause {
	case model.Exited:
		return job.Array != nil && w.isTrueProgress(job) ||
			begun && (w.oracle.succeeded[job.ID] || !job.Outcome.Succeeded())
	case model.OverWalltime:
		return begun
	case model.Stopped:
		return s.deleted || job.Deleted && slices.Contains(w.config.Scheduler.PreemptOrder, model.ByDeleting)
	case model.Lost:
		return s.NoRerun || job.LostRuns >= maxLosses
	case model.DependencyFailed:
		return len(s.Depends) > 0
	}
	return false
}

// isTrueProgress reports whether an array counts no more successes than its members have had.
func (w *world) isTrueProgress(array *model.Job) bool {
	succeeded := 0
	for position := range array.Array.Members.All() {
		if w.oracle.succeeded[model.JobID{Seq: array.ID.Seq, Index: array.Array.Index(position)}] {
			succeeded++
		}
	}
	return array.Array.Progress.Succeeded <= succeeded
}

// checkScriptStart checks, as a script starts, that its run may start now and has all its nodes.
func (w *world) checkScriptStart(run model.RunID, launch *protocol.Launch) {
	s := w.workload.submissions[launch.Spec.Name]
	seen := &w.oracle
	earlier, isRerun := seen.begun[run.Job]
	switch {
	case seen.runsBegun[run]:
		w.fail(begunTwice, "run %s begins for a second time", run)
	case isRerun && s.NoRerun:
		w.fail(begunTwice, "job %s was sent with -r n, and begins as %s after %s", run.Job, run, earlier)
	case isRerun:
		w.count(rerun, "log")
	}
	seen.begun[run.Job] = run
	seen.runsBegun[run] = true
	var ready []model.NodeResources
	for _, n := range w.nodes {
		if part, prepared := seen.prepared[runOnNode{run, n.name}]; prepared {
			ready = append(ready, part)
		}
	}
	if !s.demand.isMetBy(ready) {
		w.fail(halfAnAllocation, "run %s asked for %q, and begins with %+v", run, s.demand.text, ready)
	}
	for _, d := range s.Depends {
		parent := d.Job.ID
		_, parentBegun := seen.begun[parent]
		isUnmet := d.On == model.AfterOK && !seen.succeeded[parent] || d.On == model.AfterStart && !parentBegun
		if isUnmet && !parent.IsArray() {
			w.fail(begunTooSoon, "run %s begins, and %s:%s has not come true", run, d.On, parent)
		}
		w.count(dependentBegun, "log")
	}
}

// unfinishedWork describes the first thing that is still to be done or cleaned up. It returns "" if there is none.
func (w *world) unfinishedWork() string {
	committed := w.consensus.committed
	if w.workload.unanswered > 0 {
		return "a request has no answer"
	}
	for job := range committed.Jobs.Values() {
		if job.Phase != model.PhaseDone {
			return fmt.Sprintf("job %s is %s", job.ID, job.State())
		}
	}
	for a := range committed.Ledger.Allocations() {
		return fmt.Sprintf("run %s is %s", a.Run, a.Status)
	}
	for _, n := range w.nodes {
		if r := w.consensus.leader; r == nil || !r.nodeStatus(n.name).Up || n.agent.dead {
			return n.name + " is not up"
		}
		reports, _ := n.agent.manager.Status()
		if len(n.processes)+len(n.supervisors)+len(reports) > 0 {
			return n.name + " has a process, a supervisor or a run to report"
		}
	}
	return ""
}
