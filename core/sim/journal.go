package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"purser/core/model"
	"purser/core/sched"
	"purser/core/state"
)

// Result is what came of a Trial.
type Result struct {
	Name         string
	Nodes, Cores int64
	// Fates has one for each run of the workload, in its order.
	Fates []Fate
	// Load has a sample for each change.
	Load        []Sample
	Preemptions int
	// Notes say where hooks have not worked as they would on a head.
	Notes []string
}

// Fate is what became of a job, or of a member of an array.
type Fate struct {
	Job *Job
	Run *Run
	// Lost is why it did not run to its end, if it did not. Only then are the times unset.
	Lost  string
	Queue string
	Cores int64
	// Since is when it joined the line, and Start when its last run began.
	Since, Start, End model.Time
	// Ran is less than the run's length if the policy gave it too little walltime.
	Ran model.Time
	// Begun is true of one that was running before the replay.
	Begun bool
}

// ID is as in the input.
func (f *Fate) ID() string {
	return strings.Replace(f.Job.ID, "[]", "["+strconv.Itoa(f.Run.Index)+"]", 1)
}

// Wait includes the time that it was suspended, and the runs that it lost.
func (f *Fate) Wait() model.Time { return f.End - f.Since - f.Ran }

// Slowdown is bounded: a run counts as at least ten seconds, lest the shortest outweigh all others.
func (f *Fate) Slowdown() float64 {
	const leastRun = 10_000
	return max(1, float64(f.End-f.Since)/float64(max(f.Ran, leastRun)))
}

// counts is true of a job whose wait the policy has decided.
func (f *Fate) counts() bool { return f.End != 0 && !f.Begun }

func (f *Fate) isOpen() bool { return f.End == 0 && f.Lost == "" }

// Sample holds from its time until the next.
type Sample struct {
	At            model.Time
	Busy, Waiting int64
}

// journal is what has happened so far.
type journal struct {
	fates []Fate
	// firsts has the first fate of each job, and bySeq the job that has each number.
	firsts      []int
	bySeq       map[int64]int
	load        []Sample
	preemptions int
	lostWrite   error
}

func newJournal(w *Workload) journal {
	j := journal{fates: make([]Fate, 0, w.Size()), bySeq: map[int64]int{}}
	for i := range w.Jobs {
		job := &w.Jobs[i]
		j.firsts = append(j.firsts, len(j.fates))
		for k := range job.Runs {
			j.fates = append(j.fates, Fate{Job: job, Run: &job.Runs[k]})
		}
	}
	return j
}

func (j *journal) fatesOf(index int) []Fate {
	first := j.firsts[index]
	return j.fates[first : first+len(j.fates[first].Job.Runs)]
}

func (j *journal) fateOf(id model.JobID) *Fate {
	fates := j.fatesOf(j.bySeq[id.Seq])
	member, _ := slices.BinarySearchFunc(fates, id.Index, func(f Fate, index int) int { return cmp.Compare(f.Run.Index, index) })
	return &fates[member]
}

func (j *journal) sample(now model.Time, s *state.State) {
	counts := s.TotalCounts()
	next := Sample{now, keptCores(s), int64(counts.Total() - counts[model.Running] - counts[model.Exiting])}
	if n := len(j.load); n == 0 || j.load[n-1].Busy != next.Busy || j.load[n-1].Waiting != next.Waiting {
		j.load = append(j.load, next)
	}
}

// keptCores is the cores that running jobs keep from others.
func keptCores(s *state.State) (cores int64) {
	for meter := range s.Meters.Values() {
		cores += meter.Cores
	}
	return cores
}

func (h *head) count() {
	if h.Progress != nil {
		h.Progress.Add(1)
	}
}

// loseAll is for the runs of a job that have no fate yet.
func (h *head) loseAll(index int, why string) {
	for fates, i := h.fatesOf(index), 0; i < len(fates); i++ {
		if fates[i].isOpen() {
			fates[i].Lost = why
			h.count()
		}
	}
}

// conclude takes a finished job.
func (h *head) conclude(job *model.Job) {
	ended := "ended early: " + cmp.Or(job.Comment, string(job.Outcome.Cause))
	if job.Array != nil {
		h.loseAll(h.bySeq[job.ID.Seq], ended)
		return
	}
	fate := h.fateOf(job.ID)
	if h.count(); job.Started == 0 || job.Deleted {
		fate.Lost = ended
		return
	}
	fate.Queue, fate.Cores = job.Spec.Queue, job.Spec.Kept(job.Shares).Amounts.Cores
	fate.Since, fate.Start, fate.End, fate.Ran = job.Created, job.Started, job.Ended, h.lengthOf(job)
	// What its owner made it wait for is not the policy's doing.
	if fate.Job.Admitted != nil {
		fate.Since = cmp.Or(job.Eligible, job.Created)
	}
}

func (h *head) result() *Result {
	explainer := sched.NewExplainer(h.inputs())
	// Members before their array, which stands for those that have no record.
	for _, job := range slices.Backward(slices.Collect(h.state.Jobs.Values())) {
		why := "never started: " + job.Comment
		if reason := explainer.Explain(job); reason != nil {
			why = strings.TrimSuffix("never started: "+reason.Text+"; "+job.Comment, "; ")
		}
		if job.Phase != model.Pending {
			why = "never resumed: " + job.Comment
		}
		if job.Array == nil {
			h.fateOf(job.ID).Lost = why
		} else {
			h.loseAll(h.bySeq[job.ID.Seq], why)
		}
	}
	r := &Result{Name: h.Name, Nodes: int64(len(h.Site.Nodes)), Fates: h.fates, Load: h.load, Preemptions: h.preemptions, Notes: h.hookNotes()}
	for i := range h.Site.Nodes {
		r.Cores += h.Site.Nodes[i].Capacity().Cores
	}
	return r
}

func (h *head) hookNotes() []string {
	notes := []string{}
	for _, stats := range h.advisor.Hooks.Stats() {
		if stats.Event.OnNodes() {
			notes = append(notes, fmt.Sprintf("%s (%s) runs on nodes, and was not called", stats.Event, stats.Place))
		} else if stats.Errors > 0 {
			notes = append(notes, fmt.Sprintf("%s failed %s, last with %s", stats.Event, model.Plural(stats.Errors, "time"), stats.LastError))
		}
	}
	if n := h.advisor.Hooks.Withheld(); n > 0 {
		notes = append(notes, fmt.Sprintf("hooks asked for %s; none was run", model.Plural(n, "command")))
	}
	if h.lostWrite != nil {
		notes = append(notes, "some of what hooks wrote was lost: "+h.lostWrite.Error())
	}
	return notes
}
