package sim

import (
	"cmp"
	"container/heap"
	"slices"

	"purser/core/ledger"
	"purser/core/model"
	"purser/core/state"
)

// end is when a run will stop, unless it is preempted first.
type end struct {
	at  model.Time
	run model.RunID
	// pauses is how often the run had been suspended.
	pauses int
}

// ends is a heap.
type ends []end

func (e ends) Len() int      { return len(e) }
func (e ends) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e *ends) Push(x any)   { *e = append(*e, x.(end)) }

func (e ends) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(e[i].at, e[j].at), e[i].run.Compare(e[j].run)) < 0
}

func (e *ends) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

// lengthOf is how long a job runs under the walltime that it has been given.
func (h *head) lengthOf(job *model.Job) model.Time {
	length := h.fateOf(job.ID).Run.Length
	if walltime := job.Spec.Walltime(); walltime > 0 {
		return min(length, model.Time(0).Plus(walltime))
	}
	return length
}

// followRuns learns of starts and resumptions from the entries for accounting. It tells whether a job was waiting to hear of one.
func (h *head) followRuns() (begun bool) {
	if h.state.Entries.Len() == 0 {
		return false
	}
	entries := slices.Collect(h.state.Entries.Values())
	h.tell(state.Command{Account: &state.Account{Through: h.state.Entered}})
	for _, entry := range entries {
		switch job := entry.Job; entry.Kind {
		case model.JobStarted, model.JobResumed:
			at := max(job.Started+job.Pause.Before+h.lengthOf(job), h.now)
			heap.Push(&h.ends, end{at, job.Run(), job.Pause.Count})
			if h.workload.Now != 0 && h.state.AwaitsBegin(job.Run()) {
				h.tell(state.Command{Begin: &state.Begin{Run: job.Run()}})
				begun = true
			}
		case model.JobSuspended, model.JobRequeued:
			h.preemptions++
		}
	}
	return begun
}

// nextEnd is zero if nothing runs.
func (h *head) nextEnd() model.Time {
	for ; len(h.ends) > 0; heap.Pop(&h.ends) {
		first := h.ends[0]
		if job := h.state.Jobs.Get(first.run.Job); job != nil && job.State() == model.Running && job.Run() == first.run && job.Pause.Count == first.pauses {
			return first.at
		}
	}
	return 0
}

func (h *head) endRuns() {
	for h.isDue(h.nextEnd()) {
		job := h.state.Jobs.Get(heap.Pop(&h.ends).(end).run.Job)
		run, length := h.fateOf(job.ID).Run, h.lengthOf(job)
		outcome := model.Outcome{Cause: model.Exited, Code: run.Code, Usage: &model.Usage{WallMillis: int64(length)}}
		if length < run.Length || run.Code != 0 && length == model.Time(0).Plus(job.Spec.Walltime()) {
			outcome.Cause = model.OverWalltime
		}
		h.release(job, outcome)
	}
}

// release has the other nodes report after the first, whose word decides how the run ended.
func (h *head) release(job *model.Job, outcome model.Outcome) {
	for _, share := range job.Shares {
		h.tell(state.Command{End: &state.End{Node: share.Node, Run: job.Run(), Outcome: outcome}})
		outcome.Usage = nil
	}
	h.lastHope = max(h.lastHope, h.now)
}

// obey freezes and stops at once the runs that the head wants frozen or stopped.
func (h *head) obey() {
	for _, a := range slices.Collect(h.state.Ledger.Allocations()) {
		switch job := h.state.Jobs.Get(a.Run.Job); a.Status {
		case ledger.Releasing:
			h.release(job, model.Outcome{Cause: model.Stopped, Usage: &model.Usage{WallMillis: job.Elapsed(h.now) * 1000}})
		case ledger.Suspended:
			for _, share := range a.Shares {
				h.tell(state.Command{Frozen: &state.Frozen{Node: share.Node, Run: a.Run, Count: job.Pause.Count}})
			}
		}
	}
}
