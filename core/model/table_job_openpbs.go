package model

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"purser/core/resource"
)

// DefaultProject is how OpenPBS shows that there is none.
const DefaultProject = "_pbs_project_default"

func openPBSJobTable() Table[JobStatus] {
	type J = JobStatus
	type rows = []attribute[J]
	shared := torqueJobTable().only
	ofArray := func(name string, text func(*ArrayStatus) string) attribute[J] {
		return derived(name, func(j *J) string { return textIf(j.Array != nil, text(cmp.Or(j.Array, &ArrayStatus{}))) })
	}
	return Table[J]{rows: slices.Concat(
		shared("Job_Name Job_Owner"),
		rows{derivedResources("resources_used", func(j *J) resource.List { return j.Used(OpenPBS) }), derived("job_state", func(j *J) string { return j.Letter(OpenPBS) })},
		shared("queue server Account_Name Checkpoint ctime depend Error_Path"),
		rows{derived("exec_host", func(j *J) string { return j.Detail.ExecHost(OpenPBS) }), derived("exec_vnode", func(j *J) string { return j.Detail.ExecVnode() })},
		shared("Execution_Time group_list Hold_Types interactive Join_Path Keep_Files Mail_Points Mail_Users mtime Output_Path Priority qtime"),
		rows{derived("Remove_Files", func(j *J) string { return j.Detail.Discard })},
		shared("Rerunable"),
		rows{derivedResources("Resource_List", func(j *J) resource.List { return j.Detail.ResourceList(OpenPBS) })},
		rows{{torque: "stime", show: func(j *J) []Field { return momentField(j.began()) }}},
		shared("comp_time session_id Shell_Path_List"),
		rows{derived("sandbox", func(j *J) string { return textIf(j.Detail.PrivateDir, "PRIVATE") })},
		shared("stagein stageout"),
		rows{derived("substate", (*J).substate).numeric()},
		shared("Variable_List euser egroup queue_type"),
		rows{derived("comment", func(j *J) string { return j.Remark(OpenPBS) })},
		shared("warnings etime"),
		rows{derived("umask", func(j *J) string {
			return textIf(j.Detail.Umask != nil, strconv.FormatInt(int64(Or(0, j.Detail.Umask)), 8))
		}).numeric()},
		shared("start_count"),
		rows{derived("Exit_status", func(j *J) string { return j.ExitStatus(OpenPBS) }).numeric()},
		shared("submit_args"),
		rows{
			derived("executable", func(j *J) string { return j.Detail.commandWords("Executable", 0, 1) }),
			derived("argument_list", func(j *J) string { return j.Detail.commandWords("Argument", 1, len(j.Detail.Args)) }),
			derived("history_timestamp", func(j *J) string { return textIf(j.Detail.Ended != 0, int64(j.Detail.Ended/1000)) }).numeric(),
			ofArray("array", func(*ArrayStatus) string { return "True" }),
			derived("array_id", func(j *J) string { return textIf(j.ID.IsMember(), ArrayID(j.ID.Seq).On(j.Detail.Server)) }),
		},
		shared("job_array_id"),
		rows{
			ofArray("array_state_count", func(a *ArrayStatus) string {
				return fmt.Sprintf("Queued:%d Running:%d Exiting:0 Expired:%d", a.Waiting, a.Running, a.Ended)
			}),
			derived("array_indices_submitted", func(j *J) string { return strings.Split(j.Detail.Array, "%")[0] }),
			ofArray("array_indices_remaining", func(a *ArrayStatus) string { return cmp.Or(a.Remaining, "-") }),
		},
		shared("estimated"),
		rows{derived("project", func(j *J) string { return cmp.Or(j.Detail.Project, DefaultProject) })},
		shared("submit_host"),
		rows{ofArray("max_run_subjobs", func(a *ArrayStatus) string { return textIf(a.SlotLimit != nil, Or(0, a.SlotLimit)) }).numeric()},
		shared("tags"),
	)}
}

// Letter is the job's state in a dialect.
func (j *JobStatus) Letter(dialect Dialect) string {
	switch array := Or(ArrayStatus{}, j.Array); {
	case dialect != OpenPBS:
	case j.State == Finished && j.InLiveArray:
		return "X"
	case j.State == Finished:
		return "F"
	case j.State == Held && j.Array != nil:
		return "H"
	case array.Began != 0:
		return "B"
	case array.Held:
		return "H"
	case j.OverSlotLimit:
		return "Q"
	}
	return j.State.Letter()
}

func (j *JobStatus) substate() string {
	switch d := j.Detail; {
	case j.State == Finished && (d.Deleted || d.Outcome.Cause == Stopped):
		return "91"
	case j.State == Finished && (d.Outcome.Succeeded() || d.Outcome.Cause == DependencyFailed):
		return "92"
	case j.State == Finished:
		return "93"
	case len(d.Depends)+d.Awaits > 0:
		return "22"
	case j.State == Running && j.Array == nil && j.Session == 0:
		return "41"
	}
	return map[string]string{"Q": "10", "H": "20", "W": "30", "R": "42", "S": "43", "E": "51", "B": "70"}[j.Letter(OpenPBS)]
}

// Remark is the job's comment in a dialect.
func (j *JobStatus) Remark(dialect Dialect) string {
	d := j.Detail
	if dialect != OpenPBS || j.began() == 0 {
		return d.Remark()
	}
	at := j.began().Clock().Format("Mon Jan 02 at 15:04")
	text := "Job run at " + at + " on " + d.ExecVnode()
	if j.Array != nil {
		text = "Job Array Began at " + at
	}
	switch {
	case j.State != Finished:
	case d.Outcome.Cause == OverWalltime:
		text += " and exceeded resource walltime"
	default:
		text += " and " + map[string]string{"91": "terminated", "92": "finished", "93": "failed"}[j.substate()]
	}
	return strings.TrimSuffix(text+"; "+d.Remark(), "; ")
}

func (j *JobStatus) began() Time { return cmp.Or(j.Detail.Started, Or(ArrayStatus{}, j.Array).Began) }

// Used is resources_used in a dialect.
func (j *JobStatus) Used(dialect Dialect) resource.List {
	used := j.used()
	if dialect != OpenPBS {
		return used
	} else if u := j.Usage; u != nil {
		used = append(used, resource.Number("cpupercent", resource.Long, 100*u.CPUMillis/max(u.WallMillis, 1000)), resource.Number(resource.Cores, resource.Long, j.Cores))
	}
	return byName(used)
}

func byName(list resource.List) resource.List {
	return slices.SortedFunc(slices.Values(list), func(a, b resource.Value) int { return strings.Compare(a.Name, b.Name) })
}

// ResourceList is the job's whole request in a dialect.
func (d *JobDetail) ResourceList(dialect Dialect) resource.List {
	if dialect != OpenPBS {
		return d.Request.ShownInTorque(d.Resources)
	}
	return byName(d.Request.ShownInOpenPBS(d.Resources))
}

// amountsText gives such as :ncpus=4:mem=1gb.
func amountsText(amounts resource.Bundle, size func(int64) string) string {
	return ":ncpus=" + decimal(amounts.Cores) + textIf(amounts.Mem > 0, ":mem="+size(amounts.Mem)) + textIf(amounts.GPUs > 0, ":ngpus="+decimal(amounts.GPUs))
}

// Kilobytes rounds up.
func Kilobytes(bytes int64) string { return decimal((bytes+1023)>>10) + "kb" }

// pieces iterates over the node and the amounts of each piece of the run.
func (d *JobDetail) pieces() iter.Seq2[string, resource.Bundle] {
	return func(yield func(string, resource.Bundle) bool) {
		for _, share := range d.Shares {
			if share.Pieces == nil && !yield(share.Node, share.Amounts) {
				return
			}
			for _, pieces := range share.Pieces {
				for range pieces.Count {
					if !yield(share.Node, d.Request.Chunks[pieces.Chunk].Each) {
						return
					}
				}
			}
		}
	}
}

// ExecHost is where the job runs, in a dialect.
func (d *JobDetail) ExecHost(dialect Dialect) string {
	if dialect != OpenPBS {
		return ExecHost(d.Shares)
	}
	var parts []string
	earlier := map[string]int{}
	for node, amounts := range d.pieces() {
		parts = append(parts, node+"/"+strconv.Itoa(earlier[node])+textIf(amounts.Cores != 1, "*"+decimal(amounts.Cores)))
		earlier[node]++
	}
	return strings.Join(parts, "+")
}

// ExecVnode is what each chunk has, and where.
func (d *JobDetail) ExecVnode() string {
	var parts []string
	for node, amounts := range d.pieces() {
		parts = append(parts, "("+node+amountsText(amounts, Kilobytes)+")")
	}
	return strings.Join(parts, "+")
}

// commandWords wraps some words of a job's command as OpenPBS stores them.
func (d *JobDetail) commandWords(tag string, from, to int) string {
	if !d.Command || len(d.Args) == 0 {
		return ""
	}
	var text strings.Builder
	for _, word := range d.Args[from:to] {
		text.WriteString("<jsdl-hpcpa:" + tag + ">")
		_ = xml.EscapeText(&text, []byte(word)) // A Builder does not fail.
		text.WriteString("</jsdl-hpcpa:" + tag + ">")
	}
	return text.String()
}
