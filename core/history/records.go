package history

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"purser/core/model"
	"purser/core/resource"
)

// Style is how accounting records are written.
type Style struct {
	Server  string
	Dialect model.Dialect
}

// lines iterates over an entry's records, each with its newline.
func (s Style) lines(e *model.Entry) iter.Seq[string] {
	return func(yield func(string) bool) {
		stamp := e.At.Clock().Format("01/02/2006 15:04:05;") + string(e.Kind) + ";"
		if e.Reservation != nil {
			yield(stamp + e.Reservation.FullID(s.Server) + ";" + string(reservationRecord(e)) + "\n")
			return
		}
		isOpenPBS, job, text := s.Dialect == model.OpenPBS, e.Job, ";"+s.text(e)+"\n"
		switch {
		case !isOpenPBS && unicode.IsLower(rune(e.Kind[0])):
		case !isOpenPBS && e.Kind == model.JobQueued && job.Array != nil:
			for position := range job.Array.Pending.All() {
				if !yield(stamp + model.JobID{Seq: job.ID.Seq, Index: job.Array.Index(position)}.On(s.Server) + text) {
					return
				}
			}
		case e.Members != "" && (!isOpenPBS || e.Members != job.Array.Describe(job.Array.Members)):
			for index := range indices(e.Members) {
				if !yield(stamp + model.JobID{Seq: job.ID.Seq, Index: index}.On(s.Server) + text) {
					return
				}
			}
		default:
			yield(stamp + job.ID.On(s.Server) + text)
		}
	}
}

// indices reads what Array.Describe wrote.
func indices(members string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for part := range strings.SplitSeq(members, ",") {
			span, _ := model.ParseArray(part) // Each part is one range.
			for position := range span.Members.All() {
				if !yield(span.Index(position)) {
					return
				}
			}
		}
	}
}

// record is the text of one line.
type record []byte

// add leaves out an empty value.
func (r *record) add(key, value string) {
	if value == "" {
		return
	}
	r.addKey(key)
	*r = appendEncoded(*r, value, inValues)
}

func (r *record) addKey(key string) {
	if len(*r) > 0 {
		*r = append(*r, ' ')
	}
	*r = append(appendEncoded(*r, key, inKeys), '=')
}

// change adds the new value of something that was altered. OpenPBS has a word for none, which a value must not pass for.
func (r *record) change(key, value string) {
	const unset = "UNSET"
	r.addKey(key)
	switch value {
	case "":
		*r = append(*r, unset...)
	case unset:
		*r = appendEncoded(*r, value, unset[:1])
	default:
		*r = appendEncoded(*r, value, inValues)
	}
}

func (r *record) number(key string, n int64) { r.add(key, strconv.FormatInt(n, 10)) }

func (r *record) moment(key string, at model.Time) { r.number(key, int64(at/1000)) }

func (r *record) list(prefix string, values resource.List) {
	for _, value := range values {
		if value.Type == resource.Size && !strings.HasSuffix(value.Text, "kb") {
			value.Text = resource.FormatSize(value.Amount)
		}
		r.add(prefix+"."+value.Name, value.Text)
	}
}

// kept adds what a job or a reservation keeps from others.
func (r *record) kept(kept model.Tally) {
	const prefix = "resources_kept."
	r.number(prefix+resource.Cores, kept.Amounts.Cores)
	if kept.Amounts.Mem > 0 {
		r.add(prefix+resource.Mem, resource.FormatSize(kept.Amounts.Mem))
	}
	if kept.Amounts.GPUs > 0 {
		r.number(prefix+resource.GPUs, kept.Amounts.GPUs)
	}
	r.number(prefix+resource.NodeCount, kept.Amounts.Get(resource.NodeCount))
}

func (s Style) text(e *model.Entry) string {
	var r record
	switch isOpenPBS := s.Dialect == model.OpenPBS; {
	case e.Kind == model.JobDeleted:
		r.add("requestor", e.By)
	case e.Kind == model.JobAborted && isOpenPBS:
		return string(appendEncoded(nil, e.Job.Comment, inSentences))
	case e.Kind == model.JobAltered:
		for _, change := range e.Changes {
			if e.Job.Spec.Resources.Has(change.Field) {
				change.Field = "Resource_List." + change.Field
			}
			r.change(change.Field, change.To)
		}
	case e.Kind == model.JobQueued && !isOpenPBS:
		r.add("queue", e.Job.Spec.Queue)
	case e.Kind == model.JobEnded, e.Kind == model.JobRequeued && isOpenPBS:
		return string(s.describe(e))
	case e.Kind == model.JobQueued, e.Kind == model.JobStarted:
		return string(s.describe(e)) + " "
	}
	return string(r)
}

func (s Style) describe(e *model.Entry) record {
	const usualLength = 700
	job, isOpenPBS, r := e.Job.Status(e.At), s.Dialect == model.OpenPBS, make(record, 0, usualLength)
	d := e.Job.Detail(s.Server)
	if job.Detail = d; isOpenPBS {
		d.Project = cmp.Or(d.Project, model.DefaultProject)
	}
	for _, pair := range [][2]string{{"user", job.Owner}, {"group", d.Group}, {"account", d.Account}, {"project", d.Project}, {"jobname", job.Name}, {"queue", job.Queue}} {
		r.add(pair[0], pair[1])
	}
	r.moment("ctime", d.Created)
	r.moment("qtime", d.Created)
	r.moment("etime", cmp.Or(d.Eligible, d.Started))
	r.add("array_indices", d.Array)
	if d.Started != 0 && isOpenPBS {
		r.moment("start", d.Started)
		r.add("exec_host", d.ExecHost(s.Dialect))
		r.add("exec_vnode", d.ExecVnode())
	} else if d.Started != 0 {
		r.number("start_count", int64(d.Runs))
		r.moment("start", d.Started)
		r.add("owner", job.Owner+"@"+d.SubmitHost)
		r.add("exec_host", d.ExecHost(s.Dialect))
		r.add("exec_gpus", job.ExecGPUs())
	}
	r.list("Resource_List", d.ResourceList(s.Dialect))
	if slices.ContainsFunc(d.Shares, func(share model.Share) bool { return share.Kept != nil }) {
		r.kept(e.Job.Spec.Kept(d.Shares))
	}
	if e.Kind == model.JobStarted && isOpenPBS {
		r.list("resource_assigned", resource.Catalog{}.Amounts(e.Job.Spec.Request.Total()))
	} else if job.State == model.Finished {
		s.describeEnd(&r, &job)
	}
	return r
}

func (s Style) describeEnd(r *record, job *model.JobStatus) {
	used := job.Used(s.Dialect)
	if r.number("session", int64(job.Session)); s.Dialect != model.OpenPBS {
		r.number("total_execution_slots", job.Cores)
		r.number("unique_node_count", job.Nodes)
		if used.Has(resource.CPUTime) {
			used = used.With(resource.Value{Name: resource.CPUTime, Text: fmt.Sprint(used.Get(resource.CPUTime).Amount)})
		}
	}
	r.moment("end", job.Detail.Ended)
	r.add("Exit_status", job.ExitStatus(s.Dialect))
	if r.list("resources_used", used); s.Dialect == model.OpenPBS {
		r.number("run_count", int64(job.Detail.Runs))
	}
	r.list("tags", job.Detail.Tags)
}
