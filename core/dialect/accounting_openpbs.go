package dialect

import (
	"cmp"
	"iter"

	"purser/core/model"
	"purser/core/model/resource"
)

// openPBSAccountingIDs gives an array one record if the entry is about all of its members.
func openPBSAccountingIDs(e *model.AccountingEntry) iter.Seq[model.JobID] {
	job := e.Job
	if e.Members != "" && e.Members != job.Array.FormatIndices(job.Array.Members) {
		return memberIDs(e)
	}
	return func(yield func(model.JobID) bool) { yield(job.ID) }
}

func openPBSAccountingText(t *Table, e *model.AccountingEntry, server string) string {
	switch e.Kind {
	case model.JobQueued, model.JobStarted:
		return string(openPBSJobRecord(t, e, server)) + " "
	case model.JobEnded, model.JobRequeued:
		return string(openPBSJobRecord(t, e, server))
	case model.JobDeleted:
		return requestorText(e)
	case model.JobAborted:
		return string(appendEncoded(nil, e.Job.Comment.String(), specialInSentences))
	case model.JobAltered:
		return string(openPBSAlterRecord(e))
	}
	return ""
}

// openPBSJobRecord describes a job in full.
func openPBSJobRecord(t *Table, e *model.AccountingEntry, server string) record {
	job := entryStatus(e, server)
	d := job.Detail
	r := newJobRecord(&job, cmp.Or(d.Project, DefaultProject))
	if d.Started != 0 {
		r.addTime("start", d.Started)
		r.add("exec_host", t.ExecHost(d))
		r.add("exec_vnode", jobExecVnode(d))
	}
	r.addRequest(t, e, d)
	switch {
	case e.Kind == model.JobStarted:
		r.addResources("resource_assigned", resource.Catalog{}.Amounts(e.Job.Spec.Request.Total()))
	case job.State == model.Finished:
		r.addNumber("session", int64(job.Session))
		r.addTime("end", d.Ended)
		r.add("Exit_status", t.JobExitStatus(&job))
		r.addResources("resources_used", t.ResourcesUsed(&job))
		r.addNumber("run_count", int64(d.Runs))
		r.addResources("tags", d.Tags)
		r.addPrice(e)
	}
	return r
}

// openPBSAlterRecord has the new value of each attribute that was altered.
func openPBSAlterRecord(e *model.AccountingEntry) record {
	const unset = "UNSET"
	var r record
	for _, change := range e.Changes {
		if e.Job.Spec.Resources.Has(change.Field) {
			change.Field = "Resource_List." + change.Field
		}
		r.addKey(change.Field)
		switch change.To {
		case "":
			r = append(r, unset...)
		case unset:
			// Encoding its first letter tells this value from the word for no value.
			r = appendEncoded(r, change.To, unset[:1])
		default:
			r = appendEncoded(r, change.To, specialInValues)
		}
	}
	return r
}
