package httpapi

import (
	"bufio"
	"cmp"
	"io"
	"iter"
	"math"
	"slices"

	"purser/core/api"
	"purser/core/api/serving"
	"purser/core/model"
	"purser/core/platform/json"
	"purser/core/store/raftlog"
)

// listing writes the response to one GET /v1/jobs. It reads one view, and blocks no write.
type listing struct {
	*jobDescriber
	query api.JobQuery
	// out writes lines to response, through a buffer.
	out      *json.Encoder
	response io.Writer
	// line and job are reused for each job that is written, which spares a long listing two allocations for each.
	line api.JobLine
	job  api.JobStatus
}

// listJobs writes one line for each job, and a last one that marks the end. A client that does not get that line asks
// again.
func (s *Server) listJobs(who caller, r serving.Request) error {
	jobQuery, err := api.ParseJobQuery(cmp.Or(string(r.Content), r.URL.RawQuery))
	if err != nil {
		return err
	}
	view := s.Store.View()
	jobQuery.Users, err = s.usersWithoutHosts(who, view, jobQuery.Users)
	if err != nil {
		return err
	}
	r.Writer.Header().Set("Content-Type", "application/jsonl")
	buf := bufio.NewWriterSize(r.Writer, serving.ResponsePart)
	l := &listing{
		jobDescriber: s.newJobDescriber(who, view),
		query:        jobQuery,
		out:          json.NewEncoder(buf),
		response:     r.Writer,
	}
	targets := jobQuery.Targets
	if len(targets) == 0 {
		targets = []string{""}
	}
	// The writes below fail only if the client has gone.
	for _, target := range targets {
		if who.ctx.Err() != nil {
			return nil
		}
		if err := l.listTarget(target); err != nil {
			_ = l.out.Encode(api.JobLine{Error: model.AsError(err), Target: target})
		}
	}
	if who.ctx.Err() != nil {
		return nil
	}
	_ = l.out.Encode(api.JobLine{End: true, BatchNodes: view.Ledger.NodeCounts().Batch})
	_ = buf.Flush()
	return nil
}

// listTarget lists a job, some members of an array, a queue or, if target is empty, every queue.
func (l *listing) listTarget(target string) error {
	if target == "" || target[0] < '0' || target[0] > '9' {
		return l.listQueue(target)
	}
	ref, indices, err := model.ParseMembers(target)
	if err != nil {
		return err
	}
	job, err := l.server.findVisibleJob(l.who, l.view, ref)
	if err != nil {
		return err
	}
	if indices == nil {
		return l.listJob(job)
	}
	return l.listMembers(job, func(index int) bool {
		_, wanted := indices.Position(index)
		return wanted
	})
}

// listQueue lists the jobs of a queue, or of every queue if name is empty. It merges the jobs in the state with those
// in the history, in the order of their ids.
func (l *listing) listQueue(name string) error {
	if name != "" && l.view.Queues.Get(name) == nil {
		return l.view.UnknownQueueError(name)
	}
	seesAll := l.who.seesAll(l.view)
	// A summary is written before the next job is read. The scheduler's explanations may keep the jobs that they see.
	where := l.view.Jobs.WhereNoCopy
	if l.query.Detail || l.query.Placed {
		where = l.view.Jobs.Where
	}
	nextLive, stop := iter.Pull(where(func(spec *model.Spec) bool {
		return (seesAll || spec.Owner == l.who.user) && (name == "" || spec.Queue == name) && l.wantsUser(spec.Owner)
	}))
	defer stop()
	live, more := nextLive()
	listLiveBefore := func(seq int64) error {
		for ; more && live.ID.Seq < seq; live, more = nextLive() {
			if err := l.listIfInQueue(live, name); err != nil {
				return err
			}
		}
		return nil
	}
	for from := int64(0); from >= 0; {
		page, next, err := l.historyPage(from)
		if err != nil {
			return err
		}
		from = next
		// Any write lets other listings have a turn, and a page may have nothing to list.
		if len(page) > 0 {
			if _, err := l.response.Write(nil); err != nil {
				return err
			}
		}
		for _, job := range page {
			if err := listLiveBefore(job.ID.Seq); err != nil {
				return err
			}
			if err := l.listIfInQueue(job, name); err != nil {
				return err
			}
		}
	}
	return listLiveBefore(math.MaxInt64)
}

// listIfInQueue lists a job if it belongs in the listing of a queue, or in that of every queue if name is empty.
func (l *listing) listIfInQueue(job *model.Job, name string) error {
	if job.ID.IsMember() || name != "" && job.Spec.Queue != name || !l.who.maySee(l.view, job) {
		return nil
	}
	if job.Phase == model.PhaseDone && !l.wantsFinished(job) {
		return nil
	}
	return l.listJob(job)
}

func (l *listing) wantsFinished(job *model.Job) bool {
	if l.query.Finished == api.RecentFinished {
		return job.Ended > keepCompletedCutoff(l.view, job.Spec.Queue, l.now)
	}
	return l.query.Finished == api.AllFinished
}

func (l *listing) wantsUser(owner string) bool {
	return len(l.query.Users) == 0 || slices.Contains(l.query.Users, owner)
}

// historyPage returns some of the jobs in the history that may be wanted, in order. It also returns the job number at
// which the next page begins, or -1 after the last.
func (l *listing) historyPage(from int64) (page []*model.Job, next int64, err error) {
	const pageSize = 1000
	archive := l.server.History
	var jobs iter.Seq2[*model.Job, error]
	switch {
	case l.query.Finished == api.NoFinished:
		return nil, -1, nil
	case l.query.Finished != api.AllFinished:
		oldest := keepCompletedCutoff(l.view, "", l.now)
		for queue := range l.view.Queues.Values() {
			oldest = min(oldest, keepCompletedCutoff(l.view, queue.Name, l.now))
		}
		jobs = archive.Recent(oldest, l.view.Archived)
	case !l.who.seesAll(l.view):
		jobs = archive.OwnedBy(l.who.user, from, l.query.Since, l.view.Archived, pageSize)
	case len(l.query.Users) == 1:
		jobs = archive.OwnedBy(l.query.Users[0], from, l.query.Since, l.view.Archived, pageSize)
	default:
		jobs = archive.Page(from, l.query.Since, l.view.Archived, pageSize)
	}
	for job, err := range jobs {
		if err != nil {
			return nil, -1, err
		}
		page = append(page, job)
	}
	slices.SortFunc(page, func(a, b *model.Job) int { return a.ID.Compare(b.ID) })
	if l.query.Finished != api.AllFinished || len(page) < pageSize {
		return page, -1, nil
	}
	return page, page[len(page)-1].ID.Seq + 1, nil
}

// keepCompletedCutoff returns the time before which a queue's finished jobs are listed only on request.
func keepCompletedCutoff(view *raftlog.View, queue string, now model.Time) model.Time {
	ofQueue := model.WithDefault(model.Queue{}, view.Queues.Get(queue)).KeepCompleted
	return now.Plus(-model.WithDefault(model.DefaultKeepCompleted, ofQueue, view.Server.KeepCompleted))
}

// listJob lists a job, or for an array its members if those are wanted.
func (l *listing) listJob(job *model.Job) error {
	if !l.wantsUser(job.Spec.Owner) || job.Phase == model.PhaseDone && job.Ended < l.query.Since {
		return nil
	}
	if job.Array == nil || !l.query.Members {
		return l.write(job)
	}
	if l.query.Arrays {
		if err := l.write(job); err != nil {
			return err
		}
	}
	return l.listMembers(job, func(int) bool { return true })
}

// listMembers lists some members of an array. A member is pending in the array's record, has a record of its own in
// the state, or is in the history.
func (l *listing) listMembers(array *model.Job, wanted func(index int) bool) error {
	nextArchived, stop := iter.Pull2(l.server.History.Members(array.ID.Seq))
	defer stop()
	archived, err, _ := nextArchived()
	nextToStart := array.Array.Startable()
	// previous is the member on the last line, if the next one may share its detail.
	var previous *model.Job
	for position := range array.Array.Members.All() {
		if err := l.who.ctx.Err(); err != nil {
			return err
		}
		id := model.JobID{Seq: array.ID.Seq, Index: array.Array.Index(position)}
		for archived != nil && archived.ID.Index < id.Index {
			archived, err, _ = nextArchived()
		}
		if err != nil {
			return err
		}
		member := array.Member(position, nextToStart)
		if member == nil {
			member = l.view.Jobs.Get(id)
		}
		if member == nil && archived != nil && archived.ID == id {
			member = archived
		}
		if member == nil || !wanted(id.Index) || l.omitsUnplaced(member) {
			continue
		}
		if l.query.Lean && l.query.Detail && array.Array.Pending.Has(position) {
			previous, err = l.writePendingMember(member, previous)
		} else {
			previous = nil
			err = l.write(member)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writePendingMember writes a member without its detail if that is the same as the previous member's. It returns the
// member whose detail the next may share, which is none after one with a reservation.
func (l *listing) writePendingMember(member, previous *model.Job) (*model.Job, error) {
	if previous != nil && previous.Holds == member.Holds {
		return previous, l.out.Encode(api.JobLine{Job: new(l.summary(member)), SameDetail: true})
	}
	status, err := l.status(member)
	if err != nil {
		return nil, err
	}
	if l.explainer.IsReserved(member.ID) {
		member = nil
	}
	return member, l.out.Encode(api.JobLine{Job: &status})
}

// omitsUnplaced tells whether the query wants only jobs that have nodes or a planned start, and the job has neither.
func (l *listing) omitsUnplaced(job *model.Job) bool {
	if !l.query.Placed {
		return false
	}
	return job.Phase == model.PhaseDone || job.Phase == model.PhasePending && !l.explainer.HasPlannedStart(job.ID)
}

// write writes one job's line.
func (l *listing) write(job *model.Job) error {
	if l.omitsUnplaced(job) {
		// No write will notice that the client has gone.
		return l.who.ctx.Err()
	}
	var err error
	l.job, err = l.status(job)
	if err != nil {
		return err
	}
	l.line.Job = &l.job
	return l.out.Encode(&l.line)
}

func (l *listing) status(job *model.Job) (api.JobStatus, error) {
	if l.query.Detail {
		return l.detailed(job, l.query.Lean)
	}
	return l.summary(job), nil
}
