package simulation

import (
	"fmt"
	"slices"

	"purser/core/ledger"
	"purser/core/link"
	"purser/core/model"
	"purser/core/state"
)

// witness remembers what has really happened to each job.
type witness struct {
	// demands is by the jobs' numbers.
	demands map[int64]demand
	// prepared has the shares for which a supervisor has been ready.
	prepared map[holder]model.Share
	// strays were fenced on a node when it was deleted.
	strays map[holder]bool
	// begun has the last run of each job whose script started, and runsBegun all of them.
	begun     map[model.JobID]model.RunID
	runsBegun map[model.RunID]bool
	succeeded map[model.JobID]bool
	// open is the runs that accounting has seen start and not end, and entered the last entry that it has seen.
	open    map[model.RunID]bool
	started map[model.RunID]bool
	entered int64
	// live is the jobs that have been submitted and have not ended. ended is the number of the last that has.
	live  []model.JobID
	ended int64
}

func newWitness() witness {
	return witness{demands: map[int64]demand{}, prepared: map[holder]model.Share{}, strays: map[holder]bool{}, begun: map[model.JobID]model.RunID{},
		runsBegun: map[model.RunID]bool{}, succeeded: map[model.JobID]bool{}, open: map[model.RunID]bool{}, started: map[model.RunID]bool{}}
}

func (w *world) applyAndCheck(c state.Command) state.Result {
	truth := w.consensus.truth
	var fenced []holder
	for _, name := range model.Or(state.Configure{}, c.Configure).DeleteNodes {
		for h := range holdingsOf(truth, name) {
			fenced = append(fenced, holder{h.Run, name})
		}
	}
	_, repeated := truth.Receipt(c.Key)
	result := truth.Apply(c)
	if result.Err != nil {
		w.note("log", "refuses: %v", result.Err)
		return result
	}
	for _, stray := range fenced {
		w.witness.strays[stray] = true
	}
	if c.Submit != nil {
		w.checkSubmitted(c.Submit, *result.Job)
	}
	if !repeated {
		w.countCommand(c, result)
	}
	w.checkEntries()
	w.checkEnds()
	return result
}

func (w *world) checkSubmitted(c *state.Submit, id model.JobID) {
	switch s := w.submissionOf(c.Spec); {
	case s.id == nil:
		s.id, w.witness.demands[id.Seq], w.witness.live = &id, s.demand, append(w.witness.live, id)
		w.count(jobSubmitted, "log")
	case *s.id != id:
		w.fail(jobDoubled, "one qsub has made the jobs %s and %s", *s.id, id)
	}
}

func (w *world) checkAcknowledgement(s *submission, result state.Result) {
	if result.Err != nil {
		w.fail(jobLost, "the sound submission %s is refused: %v", s.Name, result.Err)
	} else if s.id == nil || *s.id != *result.Job {
		w.fail(jobLost, "%s is acknowledged as job %s, and the log has it as %v", s.Name, result.Job, s.id)
	}
}

// checkEntries wants one start for each run, then one end or one requeue, each at the very command that causes it.
func (w *world) checkEntries() {
	truth, seen := w.consensus.truth, &w.witness
	for _, e := range truth.Entries.From(seen.entered + 1) {
		if e.Job == nil {
			continue
		}
		switch run := e.Job.Run(); e.Kind {
		case model.JobStarted:
			if seen.started[run] {
				w.fail(badAccounting, "run %s has a second start", run)
			}
			seen.started[run], seen.open[run] = true, true
			w.checkGrant(e.Job)
		case model.JobEnded, model.JobRequeued:
			if !seen.open[run] {
				w.fail(badAccounting, "run %s has the entry %s, and no start that is open", run, e.Kind)
			}
			delete(seen.open, run)
			w.countRunEnd(e)
		case model.JobResumed:
			w.count(resumed, "log")
		}
	}
	seen.entered = truth.Entered
	running := 0
	for a := range truth.Ledger.Allocations() {
		if a.Status != ledger.Fenced {
			if running++; !seen.open[a.Run] {
				w.fail(badAccounting, "run %s is %s, and has no start that is open", a.Run, a.Status)
			}
		}
	}
	if running != len(seen.open) {
		w.fail(badAccounting, "%d runs have allocations, and %v have starts that are open", running, seen.open)
	}
}

func (w *world) checkGrant(job *model.Job) {
	wanted, a := w.submissionOf(job.Spec).demand, w.consensus.truth.Ledger.Allocation(job.Run())
	if !wanted.isMetBy(a.Shares) || a.Tokens.Get(licence) != wanted.licences || a.Exclusive != wanted.exclusive {
		w.fail(halfAnAllocation, "job %s asked for %q, and is granted %+v", job.ID, wanted.text, *a)
	}
	w.countGrant(job, wanted)
}

// checkEnds wants each job to stay in the state until it has ended, and to end for a cause that is true.
func (w *world) checkEnds() {
	truth, seen := w.consensus.truth, &w.witness
	for _, id := range truth.Finished.From(seen.ended + 1) {
		job := truth.Jobs.Get(id)
		if seen.live = slices.DeleteFunc(seen.live, func(other model.JobID) bool { return other == id }); !w.isTrueEnd(job) {
			w.fail(jobLost, "job %s ends with %+v, which is not what happened to it", id, *job.Outcome)
		}
		w.count(endedBy(job.Outcome.Cause), "log")
	}
	seen.ended = truth.Ended
	for _, id := range seen.live {
		if truth.Jobs.Get(id) == nil {
			w.fail(jobLost, "job %s has left the state, and has not ended", id)
		}
	}
}

func (w *world) isTrueEnd(job *model.Job) bool {
	const maxLosses = 5
	s := w.submissionOf(job.Spec)
	_, begun := w.witness.begun[job.ID]
	switch job.Outcome.Cause {
	case model.Exited:
		return job.Array != nil && w.isTrueProgress(job) || begun && (w.witness.succeeded[job.ID] || !job.Outcome.Succeeded())
	case model.OverWalltime:
		return begun
	case model.Stopped:
		return s.deleted || job.Deleted && slices.Contains(w.config.Scheduler.PreemptOrder, model.ByDeleting)
	case model.Lost:
		return s.NoRerun || job.Losses >= maxLosses
	case model.DependencyFailed:
		return len(s.Depends) > 0
	}
	return false
}

func (w *world) isTrueProgress(array *model.Job) bool {
	succeeded := 0
	for position := range array.Array.Members.All() {
		if w.witness.succeeded[model.JobID{Seq: array.ID.Seq, Index: array.Array.Index(position)}] {
			succeeded++
		}
	}
	return array.Array.Progress.Succeeded <= succeeded
}

// checkBeginning is for the moment at which a script starts.
func (w *world) checkBeginning(run model.RunID, launch *link.Launch) {
	s, seen := w.submissionOf(launch.Spec), &w.witness
	if earlier, again := seen.begun[run.Job]; seen.runsBegun[run] {
		w.fail(begunTwice, "run %s begins for a second time", run)
	} else if again && s.NoRerun {
		w.fail(begunTwice, "job %s was sent with -r n, and begins as %s after %s", run.Job, run, earlier)
	} else if again {
		w.count(rerun, "log")
	}
	seen.begun[run.Job], seen.runsBegun[run] = run, true
	var ready []model.Share
	for _, n := range w.nodes {
		if share, prepared := seen.prepared[holder{run, n.name}]; prepared {
			ready = append(ready, share)
		}
	}
	if !s.demand.isMetBy(ready) {
		w.fail(halfAnAllocation, "run %s asked for %q, and begins with %+v", run, s.demand.text, ready)
	}
	for _, d := range s.Depends {
		_, parentBegun := seen.begun[d.Job.ID]
		if !d.Job.ID.IsArray() && (d.On == model.AfterOK && !seen.succeeded[d.Job.ID] || d.On == model.AfterStart && !parentBegun) {
			w.fail(begunTooSoon, "run %s begins, and %s:%s has not come true", run, d.On, d.Job.ID)
		}
		w.count(dependentBegun, "log")
	}
}

// leftovers describes the first thing that is still to be done or cleared away. It is empty if there is none.
func (w *world) leftovers() string {
	truth := w.consensus.truth
	if w.workload.unanswered > 0 {
		return "a request has no answer"
	}
	for job := range truth.Jobs.Values() {
		if job.Phase != model.Done {
			return fmt.Sprintf("job %s is %s", job.ID, job.State())
		}
	}
	for a := range truth.Ledger.Allocations() {
		return fmt.Sprintf("run %s is %s", a.Run, a.Status)
	}
	for _, n := range w.nodes {
		if r := w.consensus.reign; r == nil || !r.seen(n.name).Up || n.agent.dead {
			return n.name + " is not up"
		} else if len(n.processes)+len(n.supervisors)+len(n.agent.books.Runs()) > 0 {
			return n.name + " has a process, a supervisor or a run on its books"
		}
	}
	return ""
}
