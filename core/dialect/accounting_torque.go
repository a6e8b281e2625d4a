package dialect

import (
	"iter"
	"unicode"

	"purser/core/model"
	"purser/core/model/resource"
)

// torqueAccountingIDs gives every member of an array a record of its own.
func torqueAccountingIDs(e *model.AccountingEntry) iter.Seq[model.JobID] {
	return func(yield func(model.JobID) bool) {
		job := e.Job
		switch {
		case unicode.IsLower(rune(e.Kind[0])):
			// TORQUE has none of the records with a small letter.
		case e.Kind == model.JobQueued && job.Array != nil:
			for position := range job.Array.Pending.All() {
				if !yield(model.JobID{Seq: job.ID.Seq, Index: job.Array.Index(position)}) {
					return
				}
			}
		case e.Members != "":
			memberIDs(e)(yield)
		default:
			yield(job.ID)
		}
	}
}

func torqueAccountingText(t *Table, e *model.AccountingEntry, server string) string {
	switch e.Kind {
	case model.JobQueued:
		var r record
		r.add("queue", e.Job.Spec.Queue)
		return string(r)
	case model.JobStarted:
		return string(torqueJobRecord(t, e, server)) + " "
	case model.JobEnded:
		return string(torqueJobRecord(t, e, server))
	case model.JobRequeued:
		// TORQUE's record is empty. A site that charges needs to see whose run it was, and what it cost.
		if e.ShowsPrice {
			return string(torqueJobRecord(t, e, server))
		}
	case model.JobDeleted:
		return requestorText(e)
	}
	return ""
}

// torqueJobRecord describes a job in full.
func torqueJobRecord(t *Table, e *model.AccountingEntry, server string) record {
	job := entryStatus(e, server)
	d := job.Detail
	r := newJobRecord(&job, d.Project)
	if d.Started != 0 {
		r.addNumber("start_count", int64(d.Runs))
		r.addTime("start", d.Started)
		r.add("owner", job.Owner+"@"+d.SubmitHost)
		r.add("exec_host", t.ExecHost(d))
		r.add("exec_gpus", execGPUs(&job))
	}
	r.addRequest(t, e, d)
	if job.State != model.Finished {
		return r
	}
	used := t.ResourcesUsed(&job)
	if used.Has(resource.CPUTime) {
		// Here alone, TORQUE gives the CPU time in seconds.
		used = used.With(resource.Value{Name: resource.CPUTime, Text: decimal(used.Get(resource.CPUTime).Amount)})
	}
	r.addNumber("session", int64(job.Session))
	r.addNumber("total_execution_slots", job.Cores)
	r.addNumber("unique_node_count", job.Nodes)
	r.addTime("end", d.Ended)
	r.add("Exit_status", t.JobExitStatus(&job))
	r.addResources("resources_used", used)
	r.addResources("tags", d.Tags)
	r.addPrice(e)
	return r
}
