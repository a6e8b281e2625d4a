package failures

import (
	"slices"

	"purser/core/model"
)

// maxRunNodes is the most nodes that a failed run may have and still say something about one of them.
const maxRunNodes = 16

// run is what is remembered of one run of a job.
type run struct {
	job   model.JobID
	spec  *model.Spec
	nodes []string
	// ended is when the run was last seen, if it was still running then.
	submitted, started, ended model.Time
}

func newRun(job *model.Job, now model.Time) *run {
	return &run{
		job:       job.ID,
		spec:      job.Spec,
		nodes:     model.NodeNamesOf(job.NodeResources),
		submitted: job.Created,
		started:   job.Started,
		ended:     now,
	}
}

// hasScriptOf reports whether two runs had the same script, or for qsub -- PROGRAM, the same program.
func (r *run) hasScriptOf(other *run) bool {
	program := func(spec *model.Spec) []string { return spec.Args[:min(len(spec.Args), 1)] }
	return r.spec.Script == other.spec.Script &&
		(!r.spec.Command || slices.Equal(program(r.spec), program(other.spec)))
}

// failedJob returns the record that lets the run's job be retried.
func (r *run) failedJob() model.FailedJob {
	job := model.FailedJob{ID: r.job, Owner: r.spec.Owner, Nodes: r.nodes, Ended: r.ended, NoRerun: r.spec.NoRerun}
	if !job.NoRerun {
		job.Script = r.spec.Script
		job.Environment = r.spec.Environment
	}
	return job
}

// result is what the end of a run says about its nodes.
type result int

const (
	noEvidence result = iota
	failedQuickly
	ranWell
)

// classify judges a run by the outcome that its first node reports. job is as it was before that report.
func classify(c Cluster, job *model.Job, outcome model.Outcome) result {
	// The head already has an outcome if it has ended the run itself, or if another of its nodes has.
	wasInterrupted := job.Deleted || job.Outcome != nil || job.Signals.Sent > 0
	// A missing directory or shell, or an abort by the prologue, is as typical of a broken node as an exit status.
	endedByItself := slices.Contains([]model.Cause{model.Exited, model.BadShell, model.BadLaunch}, outcome.Cause)
	if wasInterrupted || !endedByItself || job.Spec.Interactive {
		return noEvidence
	}
	// The node's own measure is better, because the head learns of an end late if it was down.
	seconds := job.Elapsed(c.Now)
	if outcome.Usage != nil {
		seconds = outcome.Usage.WallMillis / 1000
	}
	isQuick := seconds < c.quickSeconds()
	switch {
	case outcome.Succeeded() || !isQuick && outcome.Cause == model.Exited:
		return ranWell
	case isQuick && len(job.NodeResources) <= maxRunNodes:
		return failedQuickly
	}
	return noEvidence
}
