package dialect

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
)

// AccountingStyle is how accounting records are written.
type AccountingStyle struct {
	Server  string
	Dialect model.Dialect
}

// Lines iterates over an entry's records, each with its newline. An entry about an array may have a record for each
// member.
func (s AccountingStyle) Lines(e *model.AccountingEntry) iter.Seq[string] {
	return func(yield func(string) bool) {
		prefix := e.At.Local().Format("01/02/2006 15:04:05;") + string(e.Kind) + ";"
		if e.Reservation != nil {
			yield(prefix + e.Reservation.FullID(s.Server) + ";" + string(reservationRecord(e)) + "\n")
			return
		}
		table := Of(s.Dialect)
		text := table.accountingText(table, e, s.Server)
		for id := range table.accountingIDs(e) {
			if !yield(prefix + id.On(s.Server) + ";" + text + "\n") {
				return
			}
		}
	}
}

// memberIDs iterates over the members of an array that an entry names. Array.Describe wrote that list.
func memberIDs(e *model.AccountingEntry) iter.Seq[model.JobID] {
	return func(yield func(model.JobID) bool) {
		for part := range strings.SplitSeq(e.Members, ",") {
			span, _ := model.ParseArray(part) // Each part is one valid range.
			for position := range span.Members.All() {
				if !yield(model.JobID{Seq: e.Job.ID.Seq, Index: span.Index(position)}) {
					return
				}
			}
		}
	}
}

// record is the KEY=VALUE pairs of one line of an accounting file.
type record []byte

// newJobRecord begins a record that describes a job, with the fields that every dialect puts first.
func newJobRecord(job *api.JobStatus, project string) record {
	const usualLength = 700
	d := job.Detail
	r := make(record, 0, usualLength)
	r.add("user", job.Owner)
	r.add("group", d.Group)
	r.add("account", d.Account)
	r.add("project", project)
	r.add("jobname", job.Name)
	r.add("queue", job.Queue)
	r.addTime("ctime", d.Created)
	r.addTime("qtime", d.Created)
	r.addTime("etime", cmp.Or(d.Eligible, d.Started))
	r.add("array_indices", d.Array)
	return r
}

// entryStatus returns the status of an entry's job at the time of the entry, with its Detail.
func entryStatus(e *model.AccountingEntry, server string) api.JobStatus {
	job := api.NewJobStatus(e.Job, e.At)
	job.Detail = api.NewJobDetail(e.Job, server)
	return job
}

// requestorText returns the text of a record that only says who asked for something.
func requestorText(e *model.AccountingEntry) string {
	var r record
	r.add("requestor", e.By)
	return string(r)
}

// add adds a field, unless its value is empty.
func (r *record) add(key, value string) {
	if value == "" {
		return
	}
	r.addKey(key)
	*r = appendEncoded(*r, value, specialInValues)
}

func (r *record) addKey(key string) {
	if len(*r) > 0 {
		*r = append(*r, ' ')
	}
	*r = append(appendEncoded(*r, key, specialInKeys), '=')
}

func (r *record) addNumber(key string, n int64) { r.add(key, decimal(n)) }

// addTime adds a time as seconds since 1970.
func (r *record) addTime(key string, at model.Time) { r.addNumber(key, int64(at/1000)) }

// addResources adds a field PREFIX.NAME for each resource.
func (r *record) addResources(prefix string, values resource.List) {
	for _, value := range values {
		if value.Type == resource.Size && !strings.HasSuffix(value.Text, "kb") {
			value.Text = resource.FormatSize(value.Amount)
		}
		r.add(prefix+"."+value.Name, value.Text)
	}
}

// addRequest adds what a job asked for and, if it has whole nodes, what it keeps from other jobs.
func (r *record) addRequest(t *Table, e *model.AccountingEntry, d *api.JobDetail) {
	r.addResources("Resource_List", withGPUTotal(t.ResourceList(d), e.Job.Spec.Request.Total().GPUs))
	if slices.ContainsFunc(d.NodeResources, func(part api.NodeResources) bool { return part.WholeNode != nil }) {
		r.addKept(e.Job.Spec.OccupiedTotals(api.ModelNodeResources(d.NodeResources)))
	}
}

// addPrice adds the price of the run that an entry ends, if the site charges.
func (r *record) addPrice(e *model.AccountingEntry) {
	if e.ShowsPrice {
		r.add("price", e.Job.Price().String())
	}
}

// addKept adds resources_kept, which is what a job or a reservation keeps others from using.
func (r *record) addKept(kept model.JobTotals) {
	const prefix = "resources_kept."
	r.addNumber(prefix+resource.Cores, kept.Amounts.Cores)
	if kept.Amounts.Mem > 0 {
		r.add(prefix+resource.Mem, resource.FormatSize(kept.Amounts.Mem))
	}
	if kept.Amounts.GPUs > 0 {
		r.addNumber(prefix+resource.GPUs, kept.Amounts.GPUs)
	}
	r.addNumber(prefix+resource.NodeCount, kept.Amounts.Get(resource.NodeCount))
}
