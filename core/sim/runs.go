package sim

import (
	"cmp"
	"container/heap"
	"slices"

	"purser/core/model"
	"purser/core/state"
	"purser/core/state/ledger"
)

// runEnd is the time at which a run will end, unless it is preempted first.
type runEnd struct {
	at  model.Time
	run model.RunID
	// suspensions is how often the run had been suspended when the time was computed.
	suspensions int
}

// runEndHeap implements heap.Interface, with the earliest end first.
type runEndHeap []runEnd

func (e runEndHeap) Len() int { return len(e) }

func (e runEndHeap) Swap(i, j int) { e[i], e[j] = e[j], e[i] }

func (e *runEndHeap) Push(x any) { *e = append(*e, x.(runEnd)) }

func (e runEndHeap) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(e[i].at, e[j].at), e[i].run.Compare(e[j].run)) < 0
}

func (e *runEndHeap) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

// runLength returns how long a job runs: its length in the workload, or its walltime if that is shorter.
func (h *head) runLength(job *model.Job) model.Time {
	length := h.resultOf(job.ID).Run.Length
	if walltime := job.Spec.Walltime(); walltime > 0 {
		return min(length, model.Time(0).Plus(walltime))
	}
	return length
}

// trackStarts reads the new accounting entries, schedules an end for each run that has started or resumed, and
// counts preemptions. It reports whether it released a job that was waiting for another to begin.
func (h *head) trackStarts() (begun bool) {
	if h.state.Entries.Len() == 0 {
		return false
	}
	entries := slices.Collect(h.state.Entries.Values())
	h.commitUnchecked(state.Command{Op: &state.AccountingWritten{Through: h.state.LastEntry}})
	for _, entry := range entries {
		job := entry.Job
		switch entry.Kind {
		case model.JobStarted, model.JobResumed:
			at := max(job.Started+job.Suspension.SuspendedMillis+h.runLength(job), h.now)
			heap.Push(&h.ends, runEnd{at: at, run: job.Run(), suspensions: job.Suspension.Count})
			if h.workload.Now != 0 && h.state.AwaitsScriptStart(job.Run()) {
				h.commitUnchecked(state.Command{Op: &state.ScriptStarted{Run: job.Run()}})
				begun = true
			}
		case model.JobSuspended, model.JobRequeued:
			h.preemptions++
		}
	}
	return begun
}

// nextEnd returns the time at which the next run ends, or zero if nothing runs. On the way it discards the entries of
// runs that have been stopped or suspended since they were added.
func (h *head) nextEnd() model.Time {
	for len(h.ends) > 0 {
		first := h.ends[0]
		job := h.state.Jobs.Get(first.run.Job)
		isRunning := job != nil && job.State() == model.Running
		if isRunning && job.Run() == first.run && job.Suspension.Count == first.suspensions {
			return first.at
		}
		heap.Pop(&h.ends)
	}
	return 0
}

// endRuns reports the end of every run that is due to end.
func (h *head) endRuns() {
	for h.isDue(h.nextEnd()) {
		due := heap.Pop(&h.ends).(runEnd)
		job := h.state.Jobs.Get(due.run.Job)
		run := h.resultOf(job.ID).Run
		length := h.runLength(job)
		outcome := model.Outcome{Cause: model.Exited, Code: run.Code, Usage: &model.Usage{WallMillis: int64(length)}}
		// A job that failed just as its walltime ran out is taken to have been killed for that.
		if length < run.Length || run.Code != 0 && length == model.Time(0).Plus(job.Spec.Walltime()) {
			outcome.Cause = model.OverWalltime
		}
		h.reportEnd(job, outcome)
	}
}

// reportEnd reports the end of a run from each of its nodes. The first node's report decides the outcome and
// carries the usage.
func (h *head) reportEnd(job *model.Job, outcome model.Outcome) {
	for _, part := range job.NodeResources {
		h.commitUnchecked(state.Command{Op: &state.End{Node: part.Node, Run: job.Run(), Outcome: outcome}})
		outcome.Usage = nil
	}
	h.lastActivity = max(h.lastActivity, h.now)
}

// stopAndFreezeRuns does what the agents would do, at once: it ends the runs that the head is stopping, and
// confirms that suspended ones are frozen.
func (h *head) stopAndFreezeRuns() {
	for _, a := range slices.Collect(h.state.Ledger.Allocations()) {
		job := h.state.Jobs.Get(a.Run.Job)
		switch a.Status {
		case ledger.Releasing:
			usage := &model.Usage{WallMillis: job.Elapsed(h.now) * 1000}
			h.reportEnd(job, model.Outcome{Cause: model.Stopped, Usage: usage})
		case ledger.Suspended:
			for _, part := range a.Nodes {
				frozen := &state.Frozen{Node: part.Node, Run: a.Run, Count: job.Suspension.Count}
				h.commitUnchecked(state.Command{Op: frozen})
			}
		}
	}
}
