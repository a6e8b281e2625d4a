package admit

import (
	"cmp"
	"slices"

	"purser/core/admit/hooks"
	"purser/core/api"
	"purser/core/model"
	"purser/core/sched"
	"purser/core/state"
)

// policyRefusals are the refusals that WhyNew explains. Any other is a mistake in the submission, and is an error.
var policyRefusals = []model.Code{
	model.OverLimit,
	model.OverBudget,
	model.Forbidden,
	model.QueueDisabled,
	model.QueueFull,
	model.UserQueueFull,
	model.ResourceQuota,
	model.RouteOnly,
	model.NoRoute,
	model.Rejected,
}

// Why explains what keeps a job from starting, and suggests changes with which it would start.
func (a Admitter) Why(in sched.Inputs, job *model.Job, owner model.Identity) model.Explanation {
	a.Dry = true
	explainer := sched.NewExplainer(in)
	why := explainer.Why(job)
	if len(why.Obstacles) == 0 {
		return why
	}
	if a.State.Queues.Get(job.Spec.Queue).Route {
		if _, _, err := a.Reroute(job, owner); err != nil {
			why.Obstacles = append(why.Obstacles, model.Reason{Kind: model.Routing, Text: err.Error()})
		}
		return why
	}
	// The members that have not started can only change together.
	if a.State.Jobs.Get(job.ID) == nil {
		job = a.State.Jobs.Get(model.ArrayID(job.ID.Seq))
	}
	c := candidateFor(job, Requester{Identity: owner}, owner)
	s := suggester{Admitter: a, in: in, explainer: explainer, job: job, candidate: c, current: job.Spec.Resources}
	s.addSuggestions(&why)
	return why
}

// WhyNew explains a job that has not been submitted, even if the site's policy would refuse it.
func (a Admitter) WhyNew(in sched.Inputs, who Requester, submission *api.Submission) (model.Explanation, error) {
	a.Dry = true
	c, submit, err := a.prepare(who, submission)
	if err != nil {
		return model.Explanation{}, err
	}
	// Changes are tried on the queue that was asked for, which may route them elsewhere.
	c.spec.Queue = cmp.Or(submission.Queue, a.State.Server.DefaultQueue)
	job := a.provisionalJob(submit)
	job.Spec = &c.spec
	if submission.NotBefore > in.Now {
		job.WaitUntil = submission.NotBefore
	}
	s := suggester{Admitter: a, in: in, job: job, candidate: c}
	var why model.Explanation
	admitted, err := a.admitToQueue(c, c.spec.Queue)
	switch {
	case err == nil:
		trial := *job
		trial.Spec = &admitted.spec
		trial.Holds |= admitted.holds
		s.explainer = a.explainerWith(in, &trial)
		s.current = trial.Spec.Resources
		why = s.explainer.Why(&trial)
	case slices.Contains(policyRefusals, model.AsError(err).Code):
		s.explainer = sched.NewExplainer(in)
		s.current = c.spec.Explicit
		why.Obstacles = []model.Reason{{Kind: model.Refused, Text: err.Error()}}
		why.Estimate.Unknown = "the job would be refused"
		if model.HasCode(err, model.OverBudget) {
			why.Quote = new(a.quote(&admitted.spec))
		}
	default:
		return model.Explanation{}, err
	}
	s.addSuggestions(&why)
	return why, nil
}

// provisionalJob returns the job that a command would create, with its holds and unmet dependencies but no Spec.
func (a Admitter) provisionalJob(submit *state.Submit) *model.Job {
	job := &model.Job{ID: model.PlainID(a.State.NextJob)}
	job.Phase = model.PhasePending
	job.Holds = submit.Holds
	job.Position.Seq = a.State.NextJob
	for _, dependency := range submit.Depends {
		parent := a.State.Find(dependency.Parent)
		if parent == nil {
			continue
		}
		if met, _ := dependency.Judge(parent.Progress()); !met {
			job.Depends = append(job.Depends, dependency)
		}
	}
	return job
}

// explainerWith returns an explainer for a state that has the job as it is given here. The scheduler's hooks have not
// seen that job, so it calls them.
func (a Admitter) explainerWith(in sched.Inputs, job *model.Job) *sched.Explainer {
	if in.HookResults == nil {
		return sched.NewTrialExplainer(in, job, nil)
	}
	results, _ := a.Evaluate(in, []*model.Job{job}, hooks.SchedulerEvents...)
	return sched.NewTrialExplainer(in, job, &results[0])
}
