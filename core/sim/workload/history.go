package workload

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/sim"
)

// ReadHistory gives the jobs that have ended since a time, as they were submitted.
func ReadHistory(c *api.Client, catalog resource.Catalog, since model.Time) (*sim.Workload, error) {
	jobs, err := listJobs(c, api.JobQuery{Finished: api.AllFinished, Since: since, Members: true, Arrays: true})
	if err != nil {
		return nil, err
	}
	w := &sim.Workload{}
	// An array is listed before its members.
	for len(jobs) > 0 {
		whole, runs := jobs[0], jobs[:1]
		if jobs = jobs[1:]; whole.Array != nil {
			count := 0
			for count < len(jobs) && jobs[count].ID.Seq == whole.ID.Seq {
				count++
			}
			runs, jobs = jobs[:count], jobs[count:]
		}
		addPast(w, catalog, whole, runs)
	}
	w.Sort()
	return w, nil
}

func addPast(w *sim.Workload, catalog resource.Catalog, whole *model.JobStatus, runs []*model.JobStatus) {
	d := whole.Detail
	job := sim.Job{ID: whole.ID.String(), Submitted: cmp.Or(d.Eligible, d.Created), Request: submitted(catalog, whole)}
	for _, run := range runs {
		switch past := run.Detail; {
		case run.State != model.Finished:
			w.Dropped.Add(run.ID.String(), "has not ended")
		case past.Started == 0:
			w.Dropped.Add(run.ID.String(), "ended without starting")
		default:
			length := model.Or(model.Usage{WallMillis: int64(past.Ended - past.Started - past.Outcome.Paused)}, past.Outcome.Usage).WallMillis
			code, _ := past.Outcome.TorqueStatus(true)
			job.Submitted = min(job.Submitted, past.Started)
			job.Runs = append(job.Runs, sim.Run{Index: run.ID.Index, Length: within(model.Time(length), run.Walltime), Code: code, Waited: past.Started - job.Submitted})
		}
	}
	if len(job.Runs) > 0 {
		job.Array = arrayOf(whole, job.Runs)
		w.Jobs = append(w.Jobs, job)
	}
}

// arrayOf names the members that are to be replayed. It is empty for a plain job.
func arrayOf(whole *model.JobStatus, runs []sim.Run) string {
	if whole.Array == nil {
		return ""
	}
	var spans []resource.Span
	for _, run := range runs {
		spans = append(spans, resource.One(run.Index)...)
	}
	text := resource.NewSet(spans).String()
	if limit := whole.Array.SlotLimit; limit != nil {
		text += "%" + strconv.Itoa(*limit)
	}
	return text
}

func requestOf(job *model.JobStatus) sim.Request {
	d := job.Detail
	return sim.Request{User: job.Owner, Group: d.Group, Host: d.SubmitHost, Name: d.Name, Queue: d.Queue, Account: d.Account, Project: d.Project,
		Priority: d.Priority, NoRerun: d.NoRerun, Exclusive: d.Exclusive, Interactive: d.Interactive, Environment: d.Environment}
}

// submitted undoes what hooks and routing queues did, so that they can do it again or otherwise. What people altered stays.
func submitted(catalog resource.Catalog, job *model.JobStatus) sim.Request {
	r, altered := requestOf(job), map[string]bool{}
	r.Resources = textsOf(job.Detail.Resources)
	for _, step := range slices.Backward(job.Detail.Trace) {
		if rest, routed := strings.CutPrefix(step.Text, "routed from "); routed && !step.Hook && !altered["queue"] {
			r.Queue, _, _ = strings.Cut(rest, " ")
		}
		for _, change := range step.Changes {
			if altered[change.Field] = altered[change.Field] || !step.Hook; !altered[change.Field] {
				undo(&r, change)
			}
		}
	}
	r.Resources = slices.DeleteFunc(r.Resources, func(item model.ResourceText) bool {
		d, unknown := catalog.Lookup(item.Name)
		return unknown != nil || d.Restricted() || item.Value == ""
	})
	return r
}

func undo(r *sim.Request, change model.Difference) {
	texts := map[string]*string{"name": &r.Name, "queue": &r.Queue, "account": &r.Account, "project": &r.Project}
	i := slices.IndexFunc(r.Resources, func(item model.ResourceText) bool { return item.Name == change.Field })
	switch {
	case texts[change.Field] != nil:
		*texts[change.Field] = change.From
	case change.Field == "priority":
		r.Priority, _ = strconv.Atoi(change.From)
	case change.Field == "rerunnable":
		r.NoRerun = change.From == "false"
	case change.Field == "exclusive":
		r.Exclusive = change.From == "true"
	case i >= 0:
		r.Resources[i].Value = change.From
	default:
		r.Resources = append(r.Resources, model.ResourceText{Name: change.Field, Value: change.From})
	}
}
