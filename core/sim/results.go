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

// Result is the outcome of one replay.
type Result struct {
	Name         string
	Nodes, Cores int64
	// Jobs has an entry for each plain job and array member, in the order of the workload.
	Jobs []JobResult
	// Load has a sample for each time that the load changed.
	Load        []Sample
	Preemptions int
	// Notes say where hooks did not work as they would on a real head.
	Notes []string
}

// JobResult is what happened to a job, or to one member of an array.
type JobResult struct {
	Job *Job
	Run *Run
	// NotRunReason says why the job did not run to its end. It is empty if the job did, and only then are the times
	// set.
	NotRunReason string
	Queue        string
	Cores        int64
	// Since is when the job began to wait. Start is when its last run began, and End is when that run ended.
	Since, Start, End model.Time
	// Ran is how long the job ran. It is less than Run.Length if the policy gave the job too little walltime.
	Ran model.Time
	// Begun is true if the job was already running when the replay began.
	Begun bool
}

// ID returns the job's id as the input has it, with the index filled in for a member of an array.
func (r *JobResult) ID() string {
	return strings.Replace(r.Job.ID, "[]", "["+strconv.Itoa(r.Run.Index)+"]", 1)
}

// Wait returns how long the job waited, including time spent suspended or in runs that were requeued.
func (r *JobResult) Wait() model.Time { return r.End - r.Since - r.Ran }

// Slowdown returns the bounded slowdown: the time from submission to end, divided by the run time. A run counts as
// at least ten seconds, so that very short jobs do not outweigh all others.
func (r *JobResult) Slowdown() float64 {
	const minRunMillis = 10_000
	return max(1, float64(r.End-r.Since)/float64(max(r.Ran, minRunMillis)))
}

// countsInFigures reports whether the job both started and ended in the replay, so that the policy decided its
// wait.
func (r *JobResult) countsInFigures() bool { return r.End != 0 && !r.Begun }

// isPending reports whether the job has no outcome yet.
func (r *JobResult) isPending() bool { return r.End == 0 && r.NotRunReason == "" }

// Sample is the number of busy cores and of waiting jobs, from its time until the next sample.
type Sample struct {
	At            model.Time
	Busy, Waiting int64
}

// recorder collects the results of a replay as it goes.
type recorder struct {
	jobResults []JobResult
	// firstResult maps the index of a job in the workload to its first entry in jobResults.
	firstResult []int
	// bySeq maps a job's sequence number in the state to its index in the workload.
	bySeq       map[int64]int
	load        []Sample
	preemptions int
	// writeErr is the last error with which a hook's writes were refused.
	writeErr error
}

func newRecorder(w *Workload) recorder {
	rec := recorder{jobResults: make([]JobResult, 0, w.Size()), bySeq: map[int64]int{}}
	for i := range w.Jobs {
		job := &w.Jobs[i]
		rec.firstResult = append(rec.firstResult, len(rec.jobResults))
		for k := range job.Runs {
			rec.jobResults = append(rec.jobResults, JobResult{Job: job, Run: &job.Runs[k]})
		}
	}
	return rec
}

// resultsOf returns the results of the workload's job at index: one for a plain job, or one for each member.
func (rec *recorder) resultsOf(index int) []JobResult {
	first := rec.firstResult[index]
	return rec.jobResults[first : first+len(rec.jobResults[first].Job.Runs)]
}

// resultOf returns the result of a submitted job or array member.
func (rec *recorder) resultOf(id model.JobID) *JobResult {
	results := rec.resultsOf(rec.bySeq[id.Seq])
	byIndex := func(r JobResult, index int) int { return cmp.Compare(r.Run.Index, index) }
	member, _ := slices.BinarySearchFunc(results, id.Index, byIndex)
	return &results[member]
}

// sample records the cluster's load, if it has changed since the last sample.
func (rec *recorder) sample(now model.Time, s *state.State) {
	counts := s.TotalCounts()
	waiting := counts.Total() - counts[model.Running] - counts[model.Exiting]
	next := Sample{At: now, Busy: busyCores(s), Waiting: int64(waiting)}
	if n := len(rec.load); n == 0 || rec.load[n-1].Busy != next.Busy || rec.load[n-1].Waiting != next.Waiting {
		rec.load = append(rec.load, next)
	}
}

// busyCores returns the number of cores that running jobs keep other jobs from using.
func busyCores(s *state.State) (cores int64) {
	for meter := range s.Meters.Values() {
		cores += meter.Cores
	}
	return cores
}

func (h *head) countProgress() {
	if h.Progress != nil {
		h.Progress.Add(1)
	}
}

// markNotRun records why the workload's job at index will not run. Members that have a result already keep it.
func (h *head) markNotRun(index int, why string) {
	results := h.resultsOf(index)
	for i := range results {
		if results[i].isPending() {
			results[i].NotRunReason = why
			h.countProgress()
		}
	}
}

// recordFinished records the result of a job that has finished.
func (h *head) recordFinished(job *model.Job) {
	ended := "ended early: " + cmp.Or(job.Comment.String(), string(job.Outcome.Cause))
	if job.Array != nil {
		h.markNotRun(h.bySeq[job.ID.Seq], ended)
		return
	}
	result := h.resultOf(job.ID)
	h.countProgress()
	if job.Started == 0 || job.Deleted {
		result.NotRunReason = ended
		return
	}
	result.Queue = job.Spec.Queue
	result.Cores = job.Spec.OccupiedTotals(job.NodeResources).Amounts.Cores
	result.Since = job.Created
	result.Start = job.Started
	result.End = job.Ended
	result.Ran = h.runLength(job)
	// For a live job, the time before it became eligible is its owner's doing and not the policy's.
	if result.Job.Admitted != nil {
		result.Since = cmp.Or(job.Eligible, job.Created)
	}
}

// result returns the outcome of the replay, with a reason for each job that is still in the queue.
func (h *head) result() *Result {
	explainer := sched.NewExplainer(h.inputs())
	// Going backward visits members before their array, whose reason then applies to the members that have no
	// record.
	for _, job := range slices.Backward(slices.Collect(h.state.Jobs.Values())) {
		why := "never started: " + job.Comment.String()
		if reason := explainer.Explain(job); reason != nil {
			why = strings.TrimSuffix("never started: "+reason.Text+"; "+job.Comment.String(), "; ")
		}
		if job.Phase != model.PhasePending {
			why = "never resumed: " + job.Comment.String()
		}
		if job.Array == nil {
			h.resultOf(job.ID).NotRunReason = why
		} else {
			h.markNotRun(h.bySeq[job.ID.Seq], why)
		}
	}
	r := &Result{
		Name:        h.Name,
		Nodes:       int64(len(h.Site.Nodes)),
		Jobs:        h.jobResults,
		Load:        h.load,
		Preemptions: h.preemptions,
		Notes:       h.hookNotes(),
	}
	for i := range h.Site.Nodes {
		r.Cores += h.Site.Nodes[i].Capacity().Cores
	}
	return r
}

// hookNotes describes the hooks that failed or could not be simulated.
func (h *head) hookNotes() []string {
	notes := []string{}
	for _, stats := range h.hookRunner.Hooks.Stats() {
		if stats.Event.OnNodes() {
			notes = append(notes, fmt.Sprintf("%s (%s) runs on nodes, and was not called", stats.Event, stats.Source))
		} else if stats.Errors > 0 {
			times := model.Plural(stats.Errors, "time")
			notes = append(notes, fmt.Sprintf("%s failed %s, last with %s", stats.Event, times, stats.LastError))
		}
	}
	if n := h.hookRunner.Hooks.Withheld(); n > 0 {
		notes = append(notes, fmt.Sprintf("hooks asked for %s; none was run", model.Plural(n, "command")))
	}
	if h.writeErr != nil {
		notes = append(notes, "some of what hooks wrote was lost: "+h.writeErr.Error())
	}
	return notes
}
