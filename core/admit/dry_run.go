package admit

import (
	"cmp"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/model"
)

// dryRun admits a candidate to a queue, or else to the default one, and describes the result.
func (a Admitter) dryRun(c candidate, queue string) (candidate, api.DryRunResult) {
	a.Dry = true
	c, err := a.admitToQueue(c, cmp.Or(queue, a.State.Server.DefaultQueue))
	result := api.DryRunResult{Verdict: api.Accepted, Queue: c.spec.Queue, Steps: api.NewTrace(c.trace), Log: c.log}
	if err != nil {
		result.Verdict = api.Refused
		if model.HasCode(err, model.Rejected) {
			result.Verdict = api.Rejected
		}
		result.Reason = err.Error()
		return c, result
	}
	result.Writes = api.NewStoreWrites(c.txn.Writes)
	if c.holds != 0 {
		result.Verdict = api.Held
		result.Reason = c.comment.Text
	}
	return c, result
}

// Replay makes a dry run of a past job, as it was submitted and at the time of its submission.
//
// judged is false if today's settings would refuse the job whatever the hooks did. differs is true if the hooks treat
// the job differently than they did then.
func (a Admitter) Replay(job *model.Job, owner model.Identity) (r api.ReplayedJob, judged, differs bool) {
	spec := job.Spec.Unaltered()
	submitted := &model.Job{ID: job.ID, Spec: &spec}
	submitted.Phase = model.PhasePending
	submitted.Created = job.Created
	if job.Array != nil {
		submitted.Array, _ = model.ParseArray(job.Array.Text) // It was parsed when the job was submitted.
	}
	c := newCandidate(Requester{Identity: owner}, submitted)
	c.replayed = true
	// If the job was not routed when it was submitted, something such as a hold kept it back.
	isRouting := func(entry model.TraceEntry) bool { return entry.Admitting && !entry.Hook }
	c.held = !slices.ContainsFunc(job.Trace, isRouting)
	a.Now = job.Created
	r = api.ReplayedJob{
		ID:        job.ID,
		Owner:     spec.Owner,
		Submitted: job.Created,
		Then:      slices.DeleteFunc(api.NewTrace(job.Trace), func(e api.TraceEntry) bool { return !e.Admitting }),
	}
	_, r.DryRunResult = a.dryRun(c, spec.Queue)
	if r.Verdict == api.Refused {
		if _, plain := a.withoutHooks().dryRun(c, spec.Queue); plain.Verdict == api.Refused {
			return r, false, false
		}
	}
	if r.Verdict == api.Rejected || r.Verdict == api.Refused {
		return r, true, true
	}
	return r, true, !slices.Equal(hookEffects(r.Then), hookEffects(r.Steps))
}

// hookEffects lists what some hooks did, in a form that does not depend on which files they were in. It leaves out
// changes to variables, because a replay starts from the environment that the hooks had already changed.
func hookEffects(trace []api.TraceEntry) (effects []string) {
	for _, entry := range trace {
		if entry.Hook && entry.Text != "" {
			effects = append(effects, entry.Text)
		}
		for _, change := range entry.Changes {
			if !strings.HasPrefix(change.Field, "env.") {
				effects = append(effects, change.Field+"="+change.To)
			}
		}
	}
	slices.Sort(effects)
	return effects
}
