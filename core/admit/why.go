package admit

import (
	"cmp"
	"slices"
	"time"

	"purser/core/admit/hooks"
	"purser/core/api"
	"purser/core/model"
	"purser/core/sched"
)

// Why explains a job, whose owner is who.
func (g Gate) Why(in sched.Inputs, job *model.Job, who model.Person) model.Explanation {
	g.Dry = true
	explainer := sched.NewExplainer(in)
	why := explainer.Why(job)
	if len(why.Obstacles) == 0 {
		return why
	}
	if g.State.Queues.Get(job.Spec.Queue).Route {
		if _, _, err := g.Reroute(job, who); err != nil {
			why.Obstacles = append(why.Obstacles, model.Reason{Kind: model.Routing, Text: err.Error()})
		}
		return why
	}
	// The members that have not started can only change together.
	if g.State.Jobs.Get(job.ID) == nil {
		job = g.State.Jobs.Get(model.ArrayID(job.ID.Seq))
	}
	t := ticketOf(job, Asker{Person: who}, who)
	g.advise(&why, adviser{Gate: g, in: in, explainer: explainer, job: job, ticket: t, current: job.Spec.Resources})
	return why
}

// WhyNew explains a job that has not been submitted, even if it would be refused.
func (g Gate) WhyNew(in sched.Inputs, who Asker, s *api.Submission) (model.Explanation, error) {
	g.Dry = true
	t, submit, err := g.receive(who, s)
	if err != nil {
		return model.Explanation{}, err
	}
	queue := cmp.Or(s.Queue, g.State.Server.DefaultQueue)
	job := &model.Job{ID: model.PlainID(g.State.NextJob), Phase: model.Pending, Holds: submit.Holds, Place: model.Place{Seq: g.State.NextJob}}
	if s.NotBefore > in.Now {
		job.WaitUntil = s.NotBefore
	}
	for _, dependency := range submit.Depends {
		if parent := g.State.Find(dependency.Parent); parent != nil {
			if met, _ := dependency.Judge(parent.Progress()); !met {
				job.Depends = append(job.Depends, dependency)
			}
		}
	}
	var why model.Explanation
	current, explainer := t.spec.Given, sched.NewExplainer(in)
	if admitted, err := g.enter(t, queue); err == nil {
		trial := *job
		trial.Spec, trial.Holds = &admitted.spec, job.Holds|admitted.holds
		explainer = g.supposing(in, &trial)
		why, current = explainer.Why(&trial), trial.Spec.Resources
	} else if !slices.Contains(policyRefusals, model.AsError(err).Code) {
		return why, err
	} else {
		why.Obstacles, why.Estimate.Unknown = []model.Reason{{Kind: model.Refused, Text: err.Error()}}, "it would be refused"
	}
	// Changes are tried on the queue that was asked for, which may route them elsewhere.
	t.spec.Queue, job.Spec = queue, &t.spec
	g.advise(&why, adviser{Gate: g, in: in, explainer: explainer, job: job, ticket: t, current: current})
	return why, nil
}

// policyRefusals are explained. Any other refusal is a mistake in the question.
var policyRefusals = []model.Code{model.OverLimit, model.Forbidden, model.QueueDisabled, model.QueueFull, model.UserQueueFull, model.ResourceQuota, model.RouteOnly, model.NoRoute, model.Rejected}

func (g Gate) advise(why *model.Explanation, a adviser) {
	if !g.NoSuggestions && why.Obstacles[0].Kind != model.AboutToStart && !a.job.Dependent() && a.job.WaitUntil == 0 && g.State.Server.Scheduling {
		a.deadline = time.Now().Add(suggestionTime)
		why.Suggestions = a.suggest()
	}
}

// supposing asks the scheduler's hooks about a job that is not in the state as it is here.
func (g Gate) supposing(in sched.Inputs, job *model.Job) *sched.Explainer {
	var counsel *sched.Counsel
	if in.Advice != nil {
		counsels, _ := g.Advise(in, []*model.Job{job}, hooks.SchedulerEvents...)
		counsel = &counsels[0]
	}
	return sched.Supposing(in, job, counsel)
}
