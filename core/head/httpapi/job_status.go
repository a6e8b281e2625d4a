package httpapi

import (
	"slices"
	"time"

	"purser/core/api"
	"purser/core/head/httpapi/query"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/sched"
	"purser/core/state"
	"purser/core/store/raftlog"
)

// jobDescriber turns jobs of one view into the statuses that one caller may see.
type jobDescriber struct {
	server    *Server
	view      *raftlog.View
	who       caller
	now       model.Time
	explainer *sched.Explainer
}

func (s *Server) newJobDescriber(who caller, view *raftlog.View) *jobDescriber {
	explainer := sched.NewExplainer(s.schedulerInputs(who, view))
	return &jobDescriber{server: s, view: view, who: who, now: model.At(time.Now()), explainer: explainer}
}

// summary returns a job's status without its detail.
func (d *jobDescriber) summary(job *model.Job) api.JobStatus {
	status := api.NewJobStatus(job, d.now)
	if len(job.NodeResources) > 0 && job.Phase != model.PhaseDone {
		reported := d.server.Agents.Status
		status.Session = reported.Run(job.NodeResources[0].Node, job.Run()).Session
		status.Usage = api.NewUsage(reported.Usage(job))
	}
	if job.ID.IsMember() {
		array := d.view.Jobs.Get(model.ArrayID(job.ID.Seq))
		status.InLiveArray = array != nil && array.Phase != model.PhaseDone
	}
	return status
}

// detailed returns a job's status with its detail. A lean one lacks the trace, the arguments and the environment.
func (d *jobDescriber) detailed(job *model.Job, lean bool) (api.JobStatus, error) {
	status := d.summary(job)
	detail := api.NewJobDetail(job, d.view.Server.Name)
	status.Detail = detail
	detail.Trace = visibleTrace(d.who, d.view.State, detail.Trace)
	detail.Reason = d.reason(job)
	if waiting := d.server.Agents.Status.Waiting(job); waiting != "" && job.Phase != model.PhaseDone {
		detail.Comment = job.Comment.WithRemark("Waiting on " + waiting).String()
	}
	detail.Rank = api.NewQueueRank(d.explainer.Rank(job))
	detail.Routing = model.WithDefault(model.Queue{}, d.view.Queues.Get(job.Spec.Queue)).Route
	detail.Resources = nil
	for _, value := range job.Spec.Resources {
		if d.who.operator {
			detail.Resources = append(detail.Resources, value)
		} else if !d.view.Catalog.Definition(value.Name).Hidden() {
			detail.Resources = append(detail.Resources, d.view.Catalog.WithoutHidden(value))
		}
	}
	if !d.who.operator {
		detail.Request = d.view.Catalog.VisibleRequest(detail.Request)
	}
	if lean {
		detail.Trace = nil
	}
	if lean || !d.who.owns(job) && !d.who.manager {
		// These can hold what -v and -F were given, which is as private as the environment.
		detail.SubmitArgs = ""
		detail.Args = nil
		return status, nil
	}
	environment, err := d.server.Environment(job.ID, job.Spec.Environment)
	detail.Environment = job.Spec.WithOriginVariables(environment, detail.Server)
	return status, err
}

// reason says why a job waits, or returns nil if it does not.
func (d *jobDescriber) reason(job *model.Job) *model.Reason {
	reason := d.explainer.Explain(job)
	if reason != nil && reason.Kind == model.NoBudget && !d.server.maySeeBudgetOf(d.who, job) {
		return &waitsForBudget
	}
	return reason
}

// visibleTrace leaves out the changes to hidden resources, unless an operator asks.
func visibleTrace(who caller, s *state.State, steps []api.TraceEntry) []api.TraceEntry {
	if who.operator || !slices.ContainsFunc(s.Catalog, resource.Definition.Hidden) {
		return steps
	}
	isHidden := func(d api.Difference) bool { return s.Catalog.Definition(d.Field).Hidden() }
	steps = slices.Clone(steps)
	for i := range steps {
		steps[i].Changes = slices.DeleteFunc(slices.Clone(steps[i].Changes), isHidden)
		for j := range steps[i].Changes {
			change := &steps[i].Changes[j]
			change.From = s.Catalog.WithoutHidden(resource.Value{Name: change.Field, Text: change.From}).Text
			change.To = s.Catalog.WithoutHidden(resource.Value{Name: change.Field, Text: change.To}).Text
		}
	}
	return steps
}

// searchJobs finds one page of jobs, newest first.
func (s *Server) searchJobs(who caller, wanted api.Search) (api.JobPage, error) {
	view := s.Store.View()
	user, err := who.userFilter(view, wanted.User)
	if err != nil {
		return api.JobPage{}, err
	}
	wanted.User = user
	page, err := query.Search(view.State, s.History, wanted)
	if err != nil {
		return api.JobPage{}, err
	}
	resp := api.JobPage{Jobs: make([]api.FoundJob, len(page.Jobs)), Next: page.Next, Unfinished: page.Unfinished}
	describer := s.newJobDescriber(who, view)
	for i, job := range page.Jobs {
		status := describer.summary(job)
		status.State = query.ListedState(job)
		found := api.FoundJob{JobStatus: status, Created: job.Created, Outcome: api.NewOutcome(job.Outcome)}
		if len(job.NodeResources) > 0 {
			found.FirstNode = job.NodeResources[0].Node
		}
		if wanted.Reasons {
			found.Reason = describer.reason(job)
		}
		resp.Jobs[i] = found
	}
	return resp, nil
}
