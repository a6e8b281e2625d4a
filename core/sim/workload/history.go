package workload

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/dialect"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/sim"
)

// ReadHistory returns the jobs that have ended since a given time, as they were submitted.
func ReadHistory(c *api.Client, catalog resource.Catalog, since model.Time) (*sim.Workload, error) {
	jobs, err := listJobs(c, api.JobQuery{Finished: api.AllFinished, Since: since, Members: true, Arrays: true})
	if err != nil {
		return nil, err
	}
	w := &sim.Workload{}
	// An array is listed before its members.
	for len(jobs) > 0 {
		parent := jobs[0]
		runs := jobs[:1]
		jobs = jobs[1:]
		if parent.Array != nil {
			count := 0
			for count < len(jobs) && jobs[count].ID.Seq == parent.ID.Seq {
				count++
			}
			runs = jobs[:count]
			jobs = jobs[count:]
		}
		addFinishedJob(w, catalog, parent, runs)
	}
	w.Sort()
	return w, nil
}

// addFinishedJob adds a job from the history to w. runs holds the members of an array, or else the job itself.
func addFinishedJob(w *sim.Workload, catalog resource.Catalog, parent *api.JobStatus, runs []*api.JobStatus) {
	d := parent.Detail
	job := sim.Job{
		ID:        parent.ID.String(),
		Submitted: cmp.Or(d.Eligible, d.Created),
		Request:   originalRequest(catalog, parent),
	}
	for _, run := range runs {
		past := run.Detail
		switch {
		case run.State != model.Finished:
			w.Dropped.Add(run.ID.String(), "has not ended")
		case past.Started == 0:
			w.Dropped.Add(run.ID.String(), "ended without starting")
		default:
			length := past.Ended - past.Started - past.Outcome.SuspendedMillis
			if usage := past.Outcome.Usage; usage != nil {
				length = model.Time(usage.WallMillis)
			}
			code, _ := dialect.Of(model.Torque).ExitStatus(past.Outcome.Model(), true)
			job.Submitted = min(job.Submitted, past.Started)
			job.Runs = append(job.Runs, sim.Run{
				Index:  run.ID.Index,
				Length: clampToWalltime(length, run.Walltime),
				Code:   code,
				Waited: past.Started - job.Submitted,
			})
		}
	}
	if len(job.Runs) > 0 {
		job.Array = arrayOf(parent, job.Runs)
		w.Jobs = append(w.Jobs, job)
	}
}

// arrayOf returns the range of the members that are to be replayed. It is empty for a plain job.
func arrayOf(parent *api.JobStatus, runs []sim.Run) string {
	if parent.Array == nil {
		return ""
	}
	var spans []resource.Span
	for _, run := range runs {
		spans = append(spans, resource.One(run.Index)...)
	}
	text := resource.NewSet(spans).String()
	if limit := parent.Array.SlotLimit; limit != nil {
		text += "%" + strconv.Itoa(*limit)
	}
	return text
}

// requestOf returns a job's current request, without its resources.
func requestOf(job *api.JobStatus) sim.Request {
	d := job.Detail
	return sim.Request{
		User:        job.Owner,
		Group:       d.Group,
		Host:        d.SubmitHost,
		Name:        d.Name,
		Queue:       d.Queue,
		Account:     d.Account,
		Project:     d.Project,
		Priority:    d.Priority,
		NoRerun:     d.NoRerun,
		Exclusive:   d.Exclusive,
		Interactive: d.Interactive,
		Environment: d.Environment,
	}
}

// originalRequest returns a job's request without the changes of hooks and routing queues, so that the replayed
// policy can make its own. Changes that people made are kept.
func originalRequest(catalog resource.Catalog, job *api.JobStatus) sim.Request {
	r := requestOf(job)
	altered := map[string]bool{}
	r.Resources = textsOf(job.Detail.Resources)
	for _, step := range slices.Backward(job.Detail.Trace) {
		if rest, routed := strings.CutPrefix(step.Text, "routed from "); routed && !step.Hook && !altered["queue"] {
			r.Queue, _, _ = strings.Cut(rest, " ")
		}
		for _, change := range step.Changes {
			altered[change.Field] = altered[change.Field] || !step.Hook
			if !altered[change.Field] {
				undo(&r, model.Difference(change))
			}
		}
	}
	r.Resources = slices.DeleteFunc(r.Resources, func(item model.ResourceText) bool {
		d, err := catalog.Lookup(item.Name)
		return err != nil || d.Restricted() || item.Value == ""
	})
	return r
}

// undo sets one field of a request back to its value before a change.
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
