package server

import (
	"bufio"
	"cmp"
	"io"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/goccy/go-json"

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
	answer    io.Writer
}

func (s *server) newListing(who caller, view *store.View, query api.JobQuery) *listing {
	explainer := sched.NewExplainer(s.inputsFor(who, view))
	return &listing{server: s, view: view, who: who, query: query, now: model.At(time.Now()), explainer: explainer}
}

func (s *server) listJobs(who caller, r api.Request) error {
	w := r.Answer
	parameters, err := api.ParseJobQuery(cmp.Or(string(r.Content), r.URL.RawQuery))
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/jsonl")
	view, buffer := s.store.View(), bufio.NewWriterSize(w, api.AnswerPart)
	l := s.newListing(who, view, parameters)
	l.out, l.answer = json.NewEncoder(buffer), w
	targets := l.query.Targets
	if len(targets) == 0 {
		targets = []string{""}
	}
	for _, target := range targets {
		if who.connected.Err() != nil {
			return nil // Without its end, the list is asked for again.
		} else if err := l.listTarget(target); err != nil {
			_ = l.out.Encode(api.JobLine{Error: model.AsError(err), Target: target})
		}
	}
	if who.connected.Err() != nil {
		return nil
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
	ref, members, err := model.ParseMembers(target)
	if err != nil {
		return err
	}
	job, err := l.findFor(l.who, l.view, ref)
	if err != nil {
		return err
	} else if members != nil {
		return l.listMembers(job, func(index int) bool { _, is := members.Position(index); return is })
	}
	return l.listJob(job)
}

// listQueue lists every queue if name is empty.
func (l *listing) listQueue(name string) error {
	if name != "" && l.view.Queues.Get(name) == nil {
		return model.Errorf(model.UnknownQueue, "there is no queue %q", name)
	}
	list := func(job *model.Job) error {
		kept := l.query.Finished == api.AllFinished || l.query.Finished == api.RecentFinished && job.Ended > keptSince(l.view, job.Spec.Queue, l.now)
		if job.ID.IsMember() || name != "" && job.Spec.Queue != name || !l.who.maySee(l.view, job) || job.Phase == model.Done && !kept {
			return nil
		}
		return l.listJob(job)
	}
	seesAll := l.who.seesAll(l.view)
	live, stop := iter.Pull(l.view.Jobs.Where(func(spec *model.Spec) bool {
		return (seesAll || spec.Owner == l.who.user) && (name == "" || spec.Queue == name) && (len(l.query.Users) == 0 || slices.Contains(l.query.Users, spec.Owner))
	}))
	defer stop()
	next, more := live()
	listBefore := func(seq int64) (err error) {
		for ; err == nil && more && next.ID.Seq < seq; next, more = live() {
			err = list(next)
		}
		return err
	}
	for from := int64(0); from >= 0; {
		var page []*model.Job
		var err error
		if page, from, err = l.archived(from); err != nil {
			return err
		}
		// Any write lets other listings have a turn, and a page may have nothing to list.
		if len(page) > 0 {
			if _, err := l.answer.Write(nil); err != nil {
				return err
			}
		}
		for _, job := range page {
			if err := cmp.Or(listBefore(job.ID.Seq), list(job)); err != nil {
				return err
			}
		}
	}
	return listBefore(math.MaxInt64)
}

// archived gives some of the jobs in the history that may be wanted, in order, and where the next begin, or -1.
func (l *listing) archived(from int64) (page []*model.Job, next int64, err error) {
	const pageSize = 1000
	var jobs iter.Seq2[*model.Job, error]
	switch users := l.query.Users; {
	case l.query.Finished == api.NoFinished:
		return nil, -1, nil
	case l.query.Finished != api.AllFinished:
		oldest := keptSince(l.view, "", l.now)
		for queue := range l.view.Queues.Values() {
			oldest = min(oldest, keptSince(l.view, queue.Name, l.now))
		}
		jobs = l.history.Recent(oldest, l.view.Archived)
	case !l.who.seesAll(l.view):
		jobs = l.history.OwnedBy(l.who.user, from, l.query.Since, l.view.Archived, pageSize)
	case len(users) == 1:
		jobs = l.history.OwnedBy(users[0], from, l.query.Since, l.view.Archived, pageSize)
	default:
		jobs = l.history.Page(from, l.query.Since, l.view.Archived, pageSize)
	}
	for job, err := range jobs {
		if page = append(page, job); err != nil {
			return nil, -1, err
		}
	}
	slices.SortFunc(page, func(a, b *model.Job) int { return a.ID.Compare(b.ID) })
	if l.query.Finished != api.AllFinished || len(page) < pageSize {
		return page, -1, nil
	}
	return page, page[len(page)-1].ID.Seq + 1, nil
}

// keptSince is the time before which a queue's finished jobs are no longer listed.
func keptSince(view *store.View, queue string, now model.Time) model.Time {
	return now.Plus(-model.Or(model.DefaultKeepCompleted, model.Or(model.Queue{}, view.Queues.Get(queue)).KeepCompleted, view.Server.KeepCompleted))
}

func (l *listing) listJob(job *model.Job) error {
	if len(l.query.Users) > 0 && !slices.Contains(l.query.Users, job.Spec.Owner) || job.Phase == model.Done && job.Ended < l.query.Since {
		return nil
	}
	if job.Array == nil || !l.query.Members {
		return l.write(job)
	} else if l.query.Arrays {
		if err := l.write(job); err != nil {
			return err
		}
	}
	return l.listMembers(job, func(int) bool { return true })
}

func (l *listing) listMembers(job *model.Job, wanted func(index int) bool) error {
	archived, stop := iter.Pull2(l.history.Members(job.ID.Seq))
	defer stop()
	past, err, _ := archived()
	next := job.Array.Next()
	// like is the member on the last line, if that waits and has no estimate. The next with its holds has its detail.
	var like *model.Job
	for position := range job.Array.Members.All() {
		if err := l.who.connected.Err(); err != nil {
			return err
		}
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
		if err != nil {
			return err
		}
		if member == nil || !wanted(id.Index) || l.leavesOut(member) {
			continue
		}
		if l.query.Lean && l.query.Detail && job.Array.Pending.Has(position) {
			like, err = l.writeWaiting(member, like)
		} else {
			like, err = nil, l.write(member)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writeWaiting spares a member its own detail if it is like the one before. It returns the member if the next may be.
func (l *listing) writeWaiting(member, like *model.Job) (*model.Job, error) {
	if like != nil && like.Holds == member.Holds {
		return like, l.out.Encode(api.JobLine{Job: new(l.summary(member)), SameDetail: true})
	}
	status, err := l.status(member)
	if err != nil {
		return nil, err
	}
	if l.explainer.IsBooked(member.ID) {
		member = nil
	}
	return member, l.out.Encode(api.JobLine{Job: &status})
}

// leavesOut is true of a job that has no nodes and no kept place, if only those that do are wanted.
func (l *listing) leavesOut(job *model.Job) bool {
	if !l.query.Placed {
		return false
	}
	return job.Phase == model.Done || job.Phase == model.Pending && !l.explainer.HasPlace(job.ID)
}

func (l *listing) write(job *model.Job) error {
	if l.leavesOut(job) {
		return l.who.connected.Err()
	}
	status, err := l.status(job)
	if err != nil {
		return err
	}
	return l.out.Encode(api.JobLine{Job: &status})
}

func (l *listing) status(job *model.Job) (status model.JobStatus, err error) {
	status = l.summary(job)
	if l.query.Detail {
		status.Detail, err = l.detail(job)
	}
	return status, err
}

// summary is a job's status without its detail.
func (l *listing) summary(job *model.Job) (status model.JobStatus) {
	if status = job.Status(l.now); len(job.Shares) > 0 && job.Phase != model.Done {
		status.Session, status.Usage = l.agents.seen.Run(job.Shares[0].Node, job.Run()).Session, l.agents.seen.Usage(job)
	}
	if job.ID.IsMember() {
		array := l.view.Jobs.Get(model.ArrayID(job.ID.Seq))
		status.InLiveArray = array != nil && array.Phase != model.Done
	}
	return status
}

func (l *listing) detail(job *model.Job) (*model.JobDetail, error) {
	d := job.Detail(l.view.Server.Name)
	d.Resources, d.Trace = nil, visibleSteps(l.who, l.view.State, job.Trace)
	d.Reason, d.Standing, d.Routing = l.explainer.Explain(job), l.explainer.Standing(job), model.Or(model.Queue{}, l.view.Queues.Get(job.Spec.Queue)).Route
	for _, value := range job.Spec.Resources {
		if l.who.operator || !l.view.Catalog.Definition(value.Name).Hidden() {
			d.Resources = append(d.Resources, l.shown(value))
		}
	}
	if !l.who.operator {
		d.Request = l.view.Catalog.VisibleRequest(d.Request)
	}
	if l.query.Lean {
		d.Trace = nil
	}
	if l.query.Lean || !l.who.owns(job) && !l.who.manager {
		// These can hold what -v and -F were given.
		d.SubmitArgs, d.Args = "", nil
		return d, nil
	}
	environment, err := l.environment(job.ID, job.Spec.Environment)
	d.Environment = job.Spec.WithOrigin(environment, d.Server)
	return d, err
}

// shown leaves out the hidden resources inside a value, unless an operator asks.
func (l *listing) shown(value resource.Value) resource.Value {
	if l.who.operator {
		return value
	}
	return l.view.Catalog.WithoutHidden(value)
}

// visibleSteps leaves out the changes to hidden resources, unless an operator asks.
func visibleSteps(who caller, s *state.State, steps []model.Step) []model.Step {
	if who.operator || !slices.ContainsFunc(s.Catalog, resource.Definition.Hidden) {
		return steps
	}
	steps = slices.Clone(steps)
	for i := range steps {
		steps[i].Changes = slices.DeleteFunc(slices.Clone(steps[i].Changes), func(d model.Difference) bool { return s.Catalog.Definition(d.Field).Hidden() })
		for j := range steps[i].Changes {
			change := &steps[i].Changes[j]
			change.From = s.Catalog.WithoutHidden(resource.Value{Name: change.Field, Text: change.From}).Text
			change.To = s.Catalog.WithoutHidden(resource.Value{Name: change.Field, Text: change.To}).Text
		}
	}
	return steps
}
