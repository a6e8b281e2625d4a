package admit

import (
	"cmp"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/state"
)

// Rehearse tells what would become of a submission.
func (g Gate) Rehearse(who Asker, s *api.Submission) (api.Rehearsal, error) {
	t, _, err := g.receive(who, s)
	if err != nil {
		return api.Rehearsal{}, err
	}
	return g.rehearse(t, s.Queue), nil
}

func (g Gate) rehearse(t ticket, queue string) api.Rehearsal {
	g.Dry = true
	t, err := g.enter(t, cmp.Or(queue, g.State.Server.DefaultQueue))
	r := api.Rehearsal{Verdict: api.Accepted, Queue: t.spec.Queue, Steps: t.trace, Log: t.log, Writes: t.txn.Writes}
	switch {
	case model.HasCode(err, model.Rejected):
		r.Verdict, r.Reason, r.Writes = api.Rejected, err.Error(), nil
	case err != nil:
		r.Verdict, r.Reason, r.Writes = api.Refused, err.Error(), nil
	case t.holds != 0:
		r.Verdict, r.Reason = api.Held, strings.TrimPrefix(t.comment, state.HeldBecause)
	}
	return r
}

// Replay submits a past job again as it was, at its time. differs is false if the hooks treat it
// as they did then, and judged if today's settings would refuse it whatever they did.
func (g Gate) Replay(job *model.Job, owner model.Person) (r api.Replayed, judged, differs bool) {
	spec := job.Spec.Restored()
	again := &model.Job{ID: job.ID, Spec: &spec, Phase: model.Pending, Created: job.Created}
	if job.Array != nil {
		again.Array, _ = model.ParseArray(job.Array.Text) // It was read once before.
	}
	t := newTicket(Asker{Person: owner}, again)
	g.Now, t.replayed = job.Created, true
	// One that was not routed at once had something to keep it.
	t.held = !slices.ContainsFunc(job.Trace, func(step model.Step) bool { return step.Admitting && !step.Hook })
	r = api.Replayed{ID: job.ID, Owner: spec.Owner, Submitted: job.Created, Rehearsal: g.rehearse(t, spec.Queue),
		Then: slices.DeleteFunc(slices.Clone(job.Trace), func(step model.Step) bool { return !step.Admitting })}
	if r.Verdict == api.Refused && g.withoutHooks().rehearse(t, spec.Queue).Verdict == api.Refused {
		return r, false, false
	}
	return r, true, r.Verdict == api.Rejected || r.Verdict == api.Refused || !slices.Equal(effects(r.Then), effects(r.Steps))
}

// effects is what some hooks did, whichever files they were in. The environment that is
// replayed is the one that they left, so what they did to that cannot be compared.
func effects(steps []model.Step) (all []string) {
	for _, step := range steps {
		if step.Hook && step.Text != "" {
			all = append(all, step.Text)
		}
		for _, change := range step.Changes {
			if !strings.HasPrefix(change.Field, "env.") {
				all = append(all, change.Field+"="+change.To)
			}
		}
	}
	slices.Sort(all)
	return all
}
