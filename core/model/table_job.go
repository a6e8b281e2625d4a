package model

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"purser/core/resource"
)

// JobTable is the attributes of a job in a dialect. It needs a JobStatus with its Detail.
func JobTable(dialect Dialect) Table[JobStatus] {
	if dialect == OpenPBS {
		return openPBSJobTable()
	}
	return torqueJobTable()
}

func torqueJobTable() Table[JobStatus] {
	type J = JobStatus
	return Table[J]{rows: []attribute[J]{
		derived("Job_Name", func(j *J) string { return j.Name }),
		derived("Job_Owner", func(j *J) string { return j.Owner + "@" + j.Detail.SubmitHost }),
		derivedResources("resources_used", (*J).used),
		derived("job_state", func(j *J) string { return j.State.Letter() }),
		derived("queue", func(j *J) string { return j.Queue }),
		derived("server", func(j *J) string { return j.Detail.Server }),
		derived("Account_Name", func(j *J) string { return j.Detail.Account }),
		derived("Checkpoint", func(*J) string { return "u" }),
		moment("ctime", func(d *JobDetail) Time { return d.Created }),
		derived("depend", (*J).depend),
		derived("Error_Path", func(j *J) string { return j.outputPath(Stderr) }),
		derived("exec_host", func(j *J) string { return ExecHost(j.Detail.Shares) }),
		derived("exec_gpus", (*J).ExecGPUs),
		moment("Execution_Time", func(d *JobDetail) Time { return d.NotBefore }),
		derived("group_list", func(j *J) string { return textIf(j.Detail.GroupChosen, j.Detail.Group) }),
		derived("Hold_Types", func(j *J) string { return j.Detail.Holds.String() }),
		derived("interactive", func(j *J) string { return textIf(j.Detail.Interactive, "True") }),
		derived("Join_Path", func(j *J) string { return cmp.Or(j.Detail.Join, "n") }),
		derived("Keep_Files", func(j *J) string { return cmp.Or(j.Detail.Keep, "n") }),
		derived("Mail_Points", func(j *J) string { return cmp.Or(j.Detail.MailPoints, "a") }),
		derived("Mail_Users", func(j *J) string { return j.Detail.MailUsers }),
		moment("mtime", func(d *JobDetail) Time { return d.Modified }),
		derived("Output_Path", func(j *J) string { return j.outputPath(Stdout) }),
		derived("Priority", func(j *J) string { return strconv.Itoa(j.Detail.Priority) }).numeric(),
		moment("qtime", func(d *JobDetail) Time { return d.Created }),
		derived("Rerunable", func(j *J) string { return resource.FormatBool(!j.Detail.NoRerun) }),
		derivedResources("Resource_List", func(j *J) resource.List { return j.Detail.ResourceList(Torque) }),
		derived("session_id", func(j *J) string { return textIf(j.Session != 0, j.Session) }).numeric(),
		derived("Shell_Path_List", func(j *J) string { return j.Detail.Shell }),
		derived("stagein", func(j *J) string { return formatStages(j.Detail.StageIn) }),
		derived("stageout", func(j *J) string { return formatStages(j.Detail.StageOut) }),
		{torque: "Variable_List", show: (*J).variableList},
		derived("euser", func(j *J) string { return j.Owner }),
		derived("egroup", func(j *J) string { return j.Detail.Group }),
		derived("queue_type", func(j *J) string { return cmp.Or(textIf(j.Detail.Routing, "R"), "E") }),
		derivedResources("estimated", (*J).estimated),
		derived("comment", func(j *J) string { return j.Detail.Remark() }),
		derived("warnings", func(j *J) string { return strings.Join(j.Detail.Warnings, "; ") }),
		moment("etime", func(d *JobDetail) Time { return d.Eligible }),
		derived("exit_status", func(j *J) string { return j.ExitStatus(Torque) }),
		derived("submit_args", func(j *J) string { return j.Detail.SubmitArgs }).alias("Submit_arguments"),
		derived("job_array_id", func(j *J) string { return textIf(j.ID.IsMember(), j.ID.Index) }).numeric().alias("array_index"),
		derived("job_array_request", func(j *J) string { return j.Detail.Array }).alias("array_indices_submitted"),
		derived("umask", func(j *J) string { return textIf(j.Detail.Umask != nil, Or(0, j.Detail.Umask)) }),
		moment("start_time", func(d *JobDetail) Time { return d.Started }).alias("stime"),
		derived("Walltime.Remaining", func(j *J) string {
			return textIf(j.State == Running && j.Walltime > 0 && j.Elapsed != nil, j.Walltime-Or(0, j.Elapsed))
		}),
		derived("start_count", func(j *J) string { return textIf(j.Detail.Runs > 0, j.Detail.Runs) }).numeric().alias("run_count"),
		derived("fault_tolerant", func(*J) string { return "False" }),
		moment("comp_time", func(d *JobDetail) Time { return d.Ended }).alias("obittime"),
		derived("total_runtime", (*J).totalRuntime),
		derived("submit_host", func(j *J) string { return j.Detail.SubmitHost }).alias("Submit_Host"),
		derived("init_work_dir", func(j *J) string { return j.Detail.WorkDir }),
		derived("job_arguments", func(j *J) string { return strings.Join(j.Detail.Args, " ") }).alias("argument_list"),
		derived("node_exclusive", func(j *J) string { return textIf(j.Detail.Exclusive, "True") }),
		derived("x", func(j *J) string { return j.Detail.Extension }),
		derived("project", func(j *J) string { return j.Detail.Project }),
		derivedResources("tags", func(j *J) resource.List { return j.Detail.Tags }),
	}}
}

func moment(name string, field func(*JobDetail) Time) attribute[JobStatus] {
	return attribute[JobStatus]{torque: name, show: func(j *JobStatus) []Field { return momentField(field(j.Detail)) }}
}

func momentField(at Time) []Field {
	if at == 0 {
		return nil
	}
	return []Field{{Items: []string{at.String()}, Type: MomentField, Raw: []string{decimal(int64(at / 1000))}}}
}

func textIf[V any](present bool, value V) string {
	if !present {
		return ""
	}
	return fmt.Sprint(value)
}

func (j *JobStatus) used() resource.List {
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

// estimated is empty while the start is unknown.
func (j *JobStatus) estimated() resource.List {
	e := Or(Standing{}, j.Detail.Standing).Estimate
	if e.Start == 0 {
		return nil
	}
	return resource.List{{Name: "exec_vnode", Text: ExecVnode(e.Plots)}, {Name: "start_time", Text: e.Start.String()}}
}

func (j *JobStatus) depend() string {
	var parts []string
	if j.Detail.Awaits > 0 {
		parts = append(parts, "on:"+strconv.Itoa(j.Detail.Awaits))
	}
	for _, dependency := range j.Detail.Depends {
		parts = append(parts, dependency.Format(j.Detail.Server))
	}
	return strings.Join(parts, ",")
}

func (j *JobStatus) outputPath(stream Stream) string {
	paths := Paths{&j.Detail.Options, j.ID, j.Detail.Server, j.Owner, "$HOME"}
	return j.Detail.SubmitHost + ":" + paths.Output(stream, func(string) bool { return false })
}

// ExecGPUs lists the GPUs of the run.
func (j *JobStatus) ExecGPUs() string {
	var gpus []string
	for _, share := range j.Detail.Shares {
		for gpu := range share.GPUs.All() {
			gpus = append(gpus, share.Node+"-gpu/"+strconv.Itoa(gpu))
		}
	}
	return strings.Join(gpus, "+")
}

func (j *JobStatus) variableList() []Field {
	field := Field{Type: VariablesField, Raw: j.Detail.Environment.Entries()}
	for _, entry := range field.Raw {
		field.Items = append(field.Items, strings.ReplaceAll(strings.ReplaceAll(entry, `\`, `\\`), ",", `\,`))
	}
	if field.Items == nil {
		return nil
	}
	return []Field{field}
}

// ExitStatus is empty until the end, because some tools take it to mean that the job is over.
func (j *JobStatus) ExitStatus(dialect Dialect) string {
	if j.State != Finished || j.Detail.Outcome == nil {
		return ""
	}
	status, known := j.Detail.Outcome.Status(dialect, j.Detail.Started != 0)
	return textIf(known, status)
}

func (j *JobStatus) totalRuntime() string {
	if j.State != Finished || j.Usage == nil {
		return ""
	}
	return fmt.Sprintf("%.6f", float64(j.Usage.WallMillis)/1000)
}
