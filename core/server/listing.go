package server

import (
	"bufio"
	"cmp"
	"encoding/json"
	"iter"
	"net/http"
	"slices"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/sched"
	"purser/core/state"
	"purser/core/store"
)

// listing answers one GET /v1/jobs from one view, and blocks no write.
type listing struct {
	*server
	view      *store.View
	who       caller
	query     api.JobQuery
	now       model.Time
	explainer *sched.Explainer
	out       *json.Encoder
}

func (s *server) newListing(who caller, view *store.View, query api.JobQuery) *listing {
	return &listing{server: s, view: view, who: who, query: query, now: model.At(time.Now()), explainer: sched.NewExplainer(s.inputs(view))}
}

func (s *server) listJobs(who caller, w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Content-Type", "application/jsonl")
	view, buffer := s.store.View(), bufio.NewWriterSize(w, 32<<10)
	l := s.newListing(who, view, api.ParseJobQuery(r.URL.Query()))
	l.out = json.NewEncoder(buffer)
	targets := l.query.Targets
	if len(targets) == 0 {
		targets = []string{""}
	}
	for _, target := range targets {
		if err := l.listTarget(target); err != nil {
			_ = l.out.Encode(api.JobLine{Error: model.AsError(err), Target: target})
		}
	}
	// These fail only if the client has gone.
	_ = l.out.Encode(api.JobLine{End: true, BatchNodes: view.Ledger.NodeCounts().Batch})
	_ = buffer.Flush()
	return nil
}

func (l *listing) listTarget(target string) error {
	if target == "" || target[0] < '0' || target[0] > '9' {
		return l.listQueue(target)
	}
	ref, err := model.ParseJobRef(target)
	if err != nil {
		return err
	}
	job, err := l.findFor(l.who, l.view, ref)
	if err != nil {
		return err
	}
	return l.listJob(job)
}

// listQueue lists every queue if name is empty.
func (l *listing) listQueue(name string) error {
	if name != "" && l.view.Queues.Get(name) == nil {
		return model.Errorf(model.UnknownQueue, "there is no queue %q", name)
	}
	wanted := func(job *model.Job) bool {
		return !job.ID.IsMember() && (name == "" || job.Spec.Queue == name) && l.who.maySee(l.view, job) &&
			(job.Phase != model.Done || job.Ended > keptSince(l.view, job.Spec.Queue, l.now))
	}
	oldest := keptSince(l.view, "", l.now)
	for queue := range l.view.Queues.Values() {
		oldest = min(oldest, keptSince(l.view, queue.Name, l.now))
	}
	var jobs []*model.Job
	for job, err := range l.history.Recent(oldest, l.view.Archived) {
		if err != nil {
			return err
		} else if wanted(job) {
			jobs = append(jobs, job)
		}
	}
	for job := range l.view.Jobs.Values() {
		if wanted(job) {
			jobs = append(jobs, job)
		}
	}
	slices.SortFunc(jobs, func(a, b *model.Job) int { return a.ID.Compare(b.ID) })
	for _, job := range jobs {
		if err := l.listJob(job); err != nil {
			return err
		}
	}
	return nil
}

// keptSince is the time before which a queue's finished jobs are no longer listed.
func keptSince(view *store.View, queue string, now model.Time) model.Time {
	return now.Plus(-model.Or(model.DefaultKeepCompleted, model.Or(model.Queue{}, view.Queues.Get(queue)).KeepCompleted, view.Server.KeepCompleted))
}

func (l *listing) listJob(job *model.Job) error {
	if len(l.query.Users) > 0 && !slices.Contains(l.query.Users, job.Spec.Owner) {
		return nil
	}
	if job.Array == nil || !l.query.Members {
		return l.write(job)
	}
	archived, stop := iter.Pull2(l.history.Members(job.ID.Seq))
	defer stop()
	past, err, _ := archived()
	next := job.Array.Next()
	for position := range job.Array.Members.All() {
		id := model.JobID{Seq: job.ID.Seq, Index: job.Array.Index(position)}
		for past != nil && past.ID.Index < id.Index {
			past, err, _ = archived()
		}
		member := job.Member(position, next)
		if member == nil {
			member = l.view.Jobs.Get(id)
		}
		if member == nil && past != nil && past.ID == id {
			member = past
		}
		if member != nil && err == nil {
			err = l.write(member)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *listing) write(job *model.Job) error {
	status, err := l.status(job)
	if err != nil {
		return err
	}
	return l.out.Encode(api.JobLine{Job: &status})
}

func (l *listing) status(job *model.Job) (status model.JobStatus, err error) {
	spec, total := job.Spec, job.Spec.Request.Total()
	status = model.JobStatus{
		ID: job.ID, Name: job.Name(), Owner: spec.Owner, Queue: spec.Queue, State: job.State(),
		Nodes: spec.Request.MostNodes(), Cores: total.Cores, Mem: max(total.Mem, spec.Resources.Get(resource.Mem).Amount), Walltime: spec.Walltime(),
		Waited: cmp.Or(job.Started, job.Ended, l.now).SecondsSince(job.Created),
	}
	if len(job.Shares) > 0 {
		status.Nodes, status.Cores = int64(len(job.Shares)), 0
		for _, share := range job.Shares {
			status.Cores += share.Amounts.Cores
		}
		switch {
		case job.Phase != model.Done:
			status.Session, status.Usage, status.Elapsed = l.agents.run(job.Shares[0].Node, job.Run()).Session, l.agents.usage(job), new(job.Elapsed(l.now))
		case job.Outcome.Usage != nil:
			status.Session, status.Usage, status.Elapsed = job.Outcome.Session, job.Outcome.Usage, new(job.Outcome.Usage.WallMillis/1000)
		default:
			status.Elapsed = new(job.Elapsed(job.Ended))
		}
	}
	if l.query.Detail {
		status.Detail, err = l.detail(job)
	}
	return status, err
}

func (l *listing) detail(job *model.Job) (*model.JobDetail, error) {
	d := &model.JobDetail{
		Options: job.Spec.Options, Server: l.view.Server.Name, SubmitHost: job.Spec.SubmitHost,
		Holds: job.Holds, Depends: job.Depends, Awaits: job.Awaits,
		Created: job.Created, Modified: job.Modified, Eligible: job.Eligible, Started: job.Started, Ended: job.Ended,
		Runs: job.Runs, Shares: job.Shares, Outcome: job.Outcome, Comment: job.Comment, Reason: l.explainer.Explain(job),
		Tags: job.Spec.Tags, Trace: visibleSteps(l.who, l.view.State, job.Trace),
		Standing: l.explainer.Standing(job), Request: job.Spec.Request, Routing: model.Or(model.Queue{}, l.view.Queues.Get(job.Spec.Queue)).Route,
	}
	for _, value := range job.Spec.Resources {
		if l.who.operator || !l.view.Catalog.Definition(value.Name).Hidden() {
			d.Resources = append(d.Resources, value)
		} else {
			d.Request = d.Request.Without(value.Name)
		}
	}
	if job.Dependent() {
		d.Holds = d.Holds&^model.LimitHold | model.SystemHold
	}
	if job.Array != nil {
		d.Array = job.Array.Text
	}
	if !l.who.owns(job) && !l.who.manager {
		// These can hold what -v and -F were given.
		d.SubmitArgs, d.Args = "", nil
		return d, nil
	}
	environment, err := l.environment(job.Spec.Environment)
	d.Environment = job.Spec.WithOrigin(environment, d.Server)
	return d, err
}

// visibleSteps leaves out the changes to hidden resources, unless an operator asks.
func visibleSteps(who caller, s *state.State, steps []model.Step) []model.Step {
	if who.operator || !slices.ContainsFunc(s.Catalog, resource.Definition.Hidden) {
		return steps
	}
	steps = slices.Clone(steps)
	for i := range steps {
		steps[i].Changes = slices.DeleteFunc(slices.Clone(steps[i].Changes), func(d model.Difference) bool { return s.Catalog.Definition(d.Field).Hidden() })
	}
	return steps
}
