package dialect

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
)

// torqueJobAttributes lists the attributes of a job in TORQUE's order. It takes from t the values that differ between
// dialects, so that other dialects can use its rows.
func torqueJobAttributes(t *Table) Attributes[api.JobStatus] {
	type J = api.JobStatus
	return Attributes[J]{rows: []attribute[J]{
		derived("Job_Name", func(j *J) string { return j.Name }).
			means("The job's name, from `qsub -N` or else from the script's file name."),
		derived("Job_Owner", func(j *J) string { return j.Owner + "@" + j.Detail.SubmitHost }).
			means("Who submitted the job and where, as `USER@HOST`."),
		derivedResources("resources_used", t.ResourcesUsed).
			means("The job's usage so far, over all its nodes: `cput`, `mem`, `vmem` and `walltime`."),
		derived("job_state", t.JobState).
			means("The job's state, as one letter."),
		derived("queue", func(j *J) string { return j.Queue }).
			means("The queue that the job is in."),
		derived("server", func(j *J) string { return j.Detail.Server }).
			means("The server's name."),
		derived("Account_Name", func(j *J) string { return j.Detail.Account }).
			means("The account that is charged for the job (`qsub -A`)."),
		derived("Checkpoint", func(*J) string { return "u" }).
			means("Always `u`. Purser does not checkpoint jobs."),
		timeAttribute("ctime", func(d *api.JobDetail) model.Time { return d.Created }).
			means("When the job was submitted."),
		derived("depend", depend).
			means("The job's dependencies (`qsub -W depend=`)."),
		derived("Error_Path", func(j *J) string { return outputPath(j, model.Stderr) }).
			means("Where standard error goes, as `HOST:PATH` (`qsub -e`)."),
		derived("exec_host", func(j *J) string { return t.ExecHost(j.Detail) }).
			means("The job's nodes and their slots, such as `n1/0-1+n2/0-1`."),
		derived("exec_gpus", execGPUs).
			means("The job's GPUs, each with its node."),
		timeAttribute("Execution_Time", func(d *api.JobDetail) model.Time { return d.NotBefore }).
			means("The earliest time at which the job may start (`qsub -a`)."),
		derived("group_list", func(j *J) string { return textIf(j.Detail.GroupChosen, j.Detail.Group) }).
			means("The group that was chosen with `qsub -W group_list=`."),
		derived("Hold_Types", func(j *J) string { return j.Detail.Holds.String() }).
			means("The holds on the job: `u` (user), `o` (other), `s` (system), or `n` for none."),
		derived("interactive", func(j *J) string { return textIf(j.Detail.Interactive, "True") }).
			means("`True` for an interactive job (`qsub -I`)."),
		derived("Join_Path", func(j *J) string { return cmp.Or(j.Detail.Join, "n") }).
			means("`oe` sends both streams to the output file, `eo` to the error file, and `n` keeps them apart " +
				"(`qsub -j`)."),
		derived("Keep_Files", func(j *J) string { return cmp.Or(j.Detail.Keep, "n") }).
			means("The streams that are written to the home directory on the job's node (`qsub -k`), or `n`."),
		derived("Mail_Points", func(j *J) string { return cmp.Or(j.Detail.MailPoints, "a") }).
			means("The events for which mail is sent (`qsub -m`)."),
		derived("Mail_Users", func(j *J) string { return j.Detail.MailUsers }).
			means("Who gets the mail in place of the owner (`qsub -M`)."),
		timeAttribute("mtime", func(d *api.JobDetail) model.Time { return d.Modified }).
			means("When the job last changed."),
		derived("Output_Path", func(j *J) string { return outputPath(j, model.Stdout) }).
			means("Where standard output goes, as `HOST:PATH` (`qsub -o`)."),
		derived("Priority", func(j *J) string { return strconv.Itoa(j.Detail.Priority) }).numeric().
			means("The value of `qsub -p`. For the scheduler's priority, see `purser why`."),
		timeAttribute("qtime", func(d *api.JobDetail) model.Time { return d.Created }).
			means("The same as `ctime`."),
		derived("Rerunable", func(j *J) string { return resource.FormatBool(!j.Detail.NoRerun) }).
			means("Whether the job may be requeued and run again (`qsub -r`)."),
		derivedResources("Resource_List", func(j *J) resource.List { return t.ResourceList(j.Detail) }).
			means("The job's whole request, including what defaults and hooks added."),
		derived("session_id", func(j *J) string { return textIf(j.Session != 0, j.Session) }).numeric().
			means("The session id of the job's processes on its first node."),
		derived("Shell_Path_List", func(j *J) string { return j.Detail.Shell }).
			means("The shell that was chosen with `qsub -S`."),
		derived("stagein", func(j *J) string { return model.FormatStages(api.ModelStages(j.Detail.StageIn)) }).
			means("The files that are copied before the job starts (`qsub -W stagein=`)."),
		derived("stageout", func(j *J) string { return model.FormatStages(api.ModelStages(j.Detail.StageOut)) }).
			means("The files that are copied after the job ends (`qsub -W stageout=`)."),
		{
			name:    "Variable_List",
			show:    variableList,
			meaning: "The variables that `qsub` passed to the job. Only the owner and managers see them.",
		},
		derived("euser", func(j *J) string { return j.Owner }).
			means("The user that the job runs as. This is always its owner."),
		derived("egroup", func(j *J) string { return j.Detail.Group }).
			means("The group that the job runs as."),
		derived("queue_type", func(j *J) string { return cmp.Or(textIf(j.Detail.Routing, "R"), "E") }).
			means("`E` in an execution queue, and `R` in a routing queue."),
		derivedResources("estimated", estimated).
			means("When (`start_time`) and where (`exec_vnode`) a waiting job is expected to start."),
		derived("comment", t.JobComment).
			means("Why the job waits, or what last happened to it."),
		derived("warnings", func(j *J) string { return strings.Join(j.Detail.Warnings, "; ") }).
			means("The warnings from `qsub` and from hooks."),
		timeAttribute("etime", func(d *api.JobDetail) model.Time { return d.Eligible }).
			means("When the job first became eligible to start."),
		derived("exit_status", t.JobExitStatus).
			means("How the job ended. It appears only once the job has finished."),
		derived("submit_args", func(j *J) string { return j.Detail.SubmitArgs }).
			means("The arguments of `qsub`. Only the owner and managers see them."),
		derived("job_array_id", func(j *J) string { return textIf(j.ID.IsMember(), j.ID.Index) }).numeric().
			means("A subjob's index in its array."),
		derived("job_array_request", func(j *J) string { return j.Detail.Array }).
			means("The array's indices, as they were requested."),
		derived("umask", func(j *J) string {
			return textIf(j.Detail.Umask != nil, model.WithDefault(0, j.Detail.Umask))
		}).
			means("The umask from `qsub -W umask=`, as a decimal number."),
		timeAttribute("start_time", func(d *api.JobDetail) model.Time { return d.Started }).
			means("When the job started."),
		derived("Walltime.Remaining", remainingWalltime).
			means("The seconds of walltime that a running job has left."),
		derived("start_count", func(j *J) string { return textIf(j.Detail.Runs > 0, j.Detail.Runs) }).numeric().
			means("How many times the job has been started."),
		derived("fault_tolerant", func(*J) string { return "False" }).
			means("Always `False`. The loss of any node ends or requeues the job."),
		timeAttribute("comp_time", func(d *api.JobDetail) model.Time { return d.Ended }).
			means("When the job finished."),
		derived("total_runtime", totalRuntime).
			means("How many seconds a finished job ran for."),
		derived("submit_host", func(j *J) string { return j.Detail.SubmitHost }).
			means("The host on which the job was submitted."),
		derived("init_work_dir", func(j *J) string { return j.Detail.WorkDir }).
			means("The value of `PBS_O_WORKDIR`: where `qsub` ran, or the directory of its `-d` or `-w`."),
		derived("job_arguments", func(j *J) string { return strings.Join(j.Detail.Args, " ") }).
			means("The arguments of the job's script. Only the owner and managers see them."),
		derived("node_exclusive", func(j *J) string { return textIf(j.Detail.Exclusive, "True") }).
			means("`True` if the job requested whole nodes with `qsub -n`."),
		derived("x", func(j *J) string { return j.Detail.Extension }).
			means("The value of `qsub -W x=`."),
		derived("project", func(j *J) string { return j.Detail.Project }).
			means("The job's project (`qsub -P`)."),
		derivedResources("tags", func(j *J) resource.List { return j.Detail.Tags }).
			means("Labels that hooks gave the job, for accounting."),
	}}
}

// timeAttribute returns a read-only attribute that is one of a job's times.
func timeAttribute(name string, field func(*api.JobDetail) model.Time) attribute[api.JobStatus] {
	show := func(j *api.JobStatus) []Field { return timeField(field(j.Detail)) }
	return attribute[api.JobStatus]{name: name, show: show}
}

// timeField returns the field for a time, or none if the time is 0.
func timeField(at model.Time) []Field {
	if at == 0 {
		return nil
	}
	return []Field{{Items: []string{at.String()}, Type: TimeField, Raw: []string{decimal(int64(at / 1000))}}}
}

// remainingWalltime returns the seconds that a running job has left.
func remainingWalltime(j *api.JobStatus) string {
	if j.State != model.Running || j.Walltime <= 0 || j.Elapsed == nil {
		return ""
	}
	return decimal(j.Walltime - *j.Elapsed)
}

// measuredUsage returns the CPU time, memory and walltime that a job has used.
func measuredUsage(j *api.JobStatus) resource.List {
	var used resource.List
	if j.Usage != nil {
		used = resource.List{
			resource.Number(resource.CPUTime, resource.Duration, j.Usage.CPUMillis/1000),
			{Name: resource.Mem, Type: resource.Size, Amount: j.Usage.Mem, Text: decimal(j.Usage.Mem>>10) + "kb"},
			{Name: resource.VMem, Type: resource.Size, Amount: j.Usage.VMem, Text: decimal(j.Usage.VMem>>10) + "kb"},
		}
	}
	if j.Elapsed != nil {
		used = append(used, resource.Number(resource.Walltime, resource.Duration, *j.Elapsed))
	}
	return used
}

// estimated returns where and when a waiting job should start. It is empty while that is unknown.
func estimated(j *api.JobStatus) resource.List {
	e := model.WithDefault(api.QueueRank{}, j.Detail.Rank).Estimate
	if e.Start == 0 {
		return nil
	}
	return resource.List{{Name: "exec_vnode", Text: execVnode(e.Nodes)}, {Name: "start_time", Text: e.Start.String()}}
}

// depend lists a job's dependencies, as -W depend= takes them.
func depend(j *api.JobStatus) string {
	var parts []string
	if j.Detail.ExpectedParents > 0 {
		parts = append(parts, "on:"+strconv.Itoa(j.Detail.ExpectedParents))
	}
	for _, dependency := range j.Detail.Depends {
		parts = append(parts, dependency.Format(j.Detail.Server))
	}
	return strings.Join(parts, ",")
}

// outputPath returns the file of one of a job's streams, as HOST:PATH.
func outputPath(j *api.JobStatus, stream model.Stream) string {
	options := j.Detail.Model()
	paths := model.Paths{Options: &options, ID: j.ID, Server: j.Detail.Server, Owner: j.Owner, Home: "$HOME"}
	return j.Detail.SubmitHost + ":" + paths.Output(stream, func(string) bool { return false })
}

// variableList shows a job's environment, with a backslash before each comma and backslash in it.
func variableList(j *api.JobStatus) []Field {
	field := Field{Type: VariablesField, Raw: j.Detail.Environment.Entries()}
	for _, entry := range field.Raw {
		field.Items = append(field.Items, strings.ReplaceAll(strings.ReplaceAll(entry, `\`, `\\`), ",", `\,`))
	}
	if field.Items == nil {
		return nil
	}
	return []Field{field}
}

// totalRuntime returns the seconds for which a finished job ran.
func totalRuntime(j *api.JobStatus) string {
	if j.State != model.Finished || j.Usage == nil {
		return ""
	}
	return fmt.Sprintf("%.6f", float64(j.Usage.WallMillis)/1000)
}
