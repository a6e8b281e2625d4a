package dialect

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
)

// DefaultProject is what OpenPBS shows as the project of a job that has none.
const DefaultProject = "_pbs_project_default"

// openPBSJobOrder names the attributes of a job, in the order in which OpenPBS shows them.
const openPBSJobOrder = `Job_Name Job_Owner resources_used job_state queue server Account_Name Checkpoint ctime depend
	Error_Path exec_host exec_vnode Execution_Time group_list Hold_Types interactive Join_Path Keep_Files Mail_Points
	Mail_Users mtime Output_Path Priority qtime Remove_Files Rerunable Resource_List stime obittime session_id
	Shell_Path_List sandbox stagein stageout substate Variable_List euser egroup queue_type comment warnings etime umask
	run_count eligible_time Exit_status Submit_arguments executable argument_list history_timestamp array array_id
	array_index array_state_count array_indices_submitted array_indices_remaining estimated project Submit_Host
	max_run_subjobs tags`

// openPBSJobAttributes defines the attributes that TORQUE lacks or shows differently, and takes the rest from TORQUE.
func openPBSJobAttributes(t *Table) Attributes[api.JobStatus] {
	type J = api.JobStatus
	shared := torqueJobAttributes(t)
	own := []attribute[J]{
		shared.row("comp_time").renamed("obittime"),
		shared.row("start_count").renamed("run_count"),
		shared.row("exit_status").renamed("Exit_status").numeric(),
		shared.row("submit_args").renamed("Submit_arguments"),
		shared.row("job_array_id").renamed("array_index"),
		shared.row("submit_host").renamed("Submit_Host"),
		shared.row("resources_used").
			means("The job's usage so far: `cpupercent`, `cput`, `mem`, `ncpus`, `vmem` and `walltime`."),
		shared.row("exec_host").
			means("The node and the cores of each chunk, such as `n1/0*2+n2/0*2`."),
		shared.row("comment").
			means("Why the job waits. After its start: when and where it ran, and how it ended."),

		derived("exec_vnode", func(j *J) string { return jobExecVnode(j.Detail) }).
			means("The node and the resources of each chunk, such as `(n1:ncpus=2)+(n2:ncpus=2)`."),
		derived("Remove_Files", func(j *J) string { return j.Detail.Discard }).
			means("The output files that are removed if the job succeeds (`qsub -R`)."),
		{
			name:    "stime",
			show:    func(j *J) []Field { return timeField(startTime(j)) },
			meaning: "When the job started. For an array, when its first subjob did.",
		},
		derived("sandbox", func(j *J) string { return textIf(j.Detail.PrivateDir, "PRIVATE") }).
			means("`PRIVATE` if the job runs in a directory of its own (`qsub -W sandbox=`)."),
		derived("substate", substate).numeric().
			means("A number that refines the job's state."),
		derived("umask", func(j *J) string {
			return textIf(j.Detail.Umask != nil, strconv.FormatInt(int64(model.WithDefault(0, j.Detail.Umask)), 8))
		}).numeric().
			means("The umask from `qsub -W umask=`, in octal."),
		derived("executable", func(j *J) string { return commandWords(j.Detail, "Executable", 0, 1) }).
			means("The program of a job that was submitted as `qsub -- COMMAND`, in XML tags."),
		derived("argument_list", func(j *J) string {
			return commandWords(j.Detail, "Argument", 1, len(j.Detail.Args))
		}).
			means("The arguments of `executable`, in XML tags."),
		derived("history_timestamp", func(j *J) string {
			return textIf(j.Detail.Ended != 0, int64(j.Detail.Ended/1000))
		}).numeric().
			means("When the job finished, in seconds since 1970."),
		derived("eligible_time", eligibleTime).
			means("How much of a waiting job's wait counts, if the server has `eligible_time_enable`."),
		derived("project", func(j *J) string { return cmp.Or(j.Detail.Project, DefaultProject) }).
			means("The job's project (`qsub -P`), or `_pbs_project_default`."),

		derived("array_id", func(j *J) string {
			return textIf(j.ID.IsMember(), model.ArrayID(j.ID.Seq).On(j.Detail.Server))
		}).
			means("The id of a subjob's array."),
		derived("array_indices_submitted", func(j *J) string { return strings.Split(j.Detail.Array, "%")[0] }).
			means("The array's indices, as they were requested."),
		arrayAttribute("array", func(*api.ArrayStatus) string { return "True" }).
			means("`True` for an array as a whole."),
		arrayAttribute("array_state_count", func(a *api.ArrayStatus) string {
			return fmt.Sprintf("Queued:%d Running:%d Exiting:0 Expired:%d", a.Waiting, a.Running, a.Ended)
		}).
			means("How many of an array's subjobs are queued, running and finished (`Expired`)."),
		arrayAttribute("array_indices_remaining", func(a *api.ArrayStatus) string { return cmp.Or(a.Remaining, "-") }).
			means("The indices of the subjobs that have not started, or `-`."),
		arrayAttribute("max_run_subjobs", func(a *api.ArrayStatus) string {
			return textIf(a.SlotLimit != nil, model.WithDefault(0, a.SlotLimit))
		}).numeric().
			means("The most subjobs of the array that may run at once."),
	}
	// Of two rows with one name, the first is used.
	all := Attributes[J]{rows: slices.Concat(own, shared.rows)}
	return Attributes[J]{rows: all.rowsNamed(openPBSJobOrder)}
}

func eligibleTime(j *api.JobStatus) string {
	if j.Detail.Rank == nil || j.Detail.Rank.EligibleSeconds == nil {
		return ""
	}
	return resource.FormatDuration(*j.Detail.Rank.EligibleSeconds)
}

// arrayAttribute returns a read-only attribute that only arrays have.
func arrayAttribute(name string, text func(*api.ArrayStatus) string) attribute[api.JobStatus] {
	return derived(name, func(j *api.JobStatus) string {
		if j.Array == nil {
			return ""
		}
		return text(j.Array)
	})
}

// openPBSJobState adds three letters to TORQUE's: F for a finished job, X for a finished member of an array that goes
// on, and B for an array that has begun.
func openPBSJobState(j *api.JobStatus) string {
	array := model.WithDefault(api.ArrayStatus{}, j.Array)
	switch {
	case j.State == model.Finished && j.InLiveArray:
		return "X"
	case j.State == model.Finished:
		return "F"
	case j.State == model.Held && j.Array != nil:
		return "H"
	case array.Began != 0:
		return "B"
	case array.Held:
		return "H"
	case j.OverSlotLimit:
		return "Q"
	}
	return StateLetter(j.State)
}

// These are the substates of a finished job.
const (
	substateTerminated = "91"
	substateFinished   = "92"
	substateFailed     = "93"
)

// substate returns the number by which OpenPBS refines a job's state.
func substate(j *api.JobStatus) string {
	const awaitingDependency, starting = "22", "41"
	d := j.Detail
	switch {
	case j.State == model.Finished && (d.Deleted || d.Outcome.Cause == model.Stopped):
		return substateTerminated
	case j.State == model.Finished && (d.Outcome.Succeeded() || d.Outcome.Cause == model.DependencyFailed):
		return substateFinished
	case j.State == model.Finished:
		return substateFailed
	case len(d.Depends)+d.ExpectedParents > 0:
		return awaitingDependency
	case j.State == model.Running && j.Array == nil && j.Session == 0:
		return starting
	}
	byLetter := map[string]string{"Q": "10", "H": "20", "W": "30", "R": "42", "S": "43", "E": "51", "B": "70"}
	return byLetter[openPBSJobState(j)]
}

// openPBSJobComment begins the comment of a job that has started with when and where it ran, and how it ended.
func openPBSJobComment(j *api.JobStatus) string {
	d := j.Detail
	if startTime(j) == 0 {
		return d.FullComment()
	}
	at := startTime(j).Local().Format("Mon Jan 02 at 15:04")
	text := "Job run at " + at + " on " + jobExecVnode(d)
	if j.Array != nil {
		text = "Job Array Began at " + at
	}
	switch {
	case j.State != model.Finished:
	case d.Outcome.Cause == model.OverWalltime:
		text += " and exceeded resource walltime"
	case substate(j) == substateTerminated:
		text += " and terminated"
	case substate(j) == substateFinished:
		text += " and finished"
	default:
		text += " and failed"
	}
	return strings.TrimSuffix(text+"; "+d.FullComment(), "; ")
}

// startTime returns when a job, or the first member of an array, started. It is 0 before that.
func startTime(j *api.JobStatus) model.Time {
	return cmp.Or(j.Detail.Started, model.WithDefault(api.ArrayStatus{}, j.Array).Began)
}

func openPBSResourcesUsed(j *api.JobStatus) resource.List {
	used := measuredUsage(j)
	if u := j.Usage; u != nil {
		used = append(used,
			resource.Number("cpupercent", resource.Long, 100*u.CPUMillis/max(u.WallMillis, 1000)),
			resource.Number(resource.Cores, resource.Long, j.Cores),
		)
	}
	return sortedByName(used)
}

// sortedByName returns a sorted copy of a list.
func sortedByName(list resource.List) resource.List {
	byName := func(a, b resource.Value) int { return strings.Compare(a.Name, b.Name) }
	return slices.SortedFunc(slices.Values(list), byName)
}

// commandWords wraps the words of a job's command from one index up to another in XML tags, as OpenPBS stores them.
func commandWords(d *api.JobDetail, tag string, from, to int) string {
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
