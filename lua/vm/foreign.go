package vm

import (
	"strings"

	"purser/core/platform/hint"
)

// openPBSEvents gives the event that takes the place of each of OpenPBS's hook events.
var openPBSEvents = map[string]string{
	"queuejob":          "admit",
	"postqueuejob":      "admit",
	"modifyjob":         "admit",
	"movejob":           "admit",
	"runjob":            "before_run",
	"jobobit":           "job_end",
	"exechost_periodic": "node_health",
	"exechost_startup":  "node_health",
	"execjob_begin":     "job_setup",
	"execjob_prologue":  "job_setup",
	"execjob_launch":    "job_setup",
	"execjob_epilogue":  "job_cleanup",
	"execjob_end":       "job_cleanup",
	"execjob_abort":     "job_cleanup",
}

// foreignFields says what to write for the names that OpenPBS's hooks and Slurm use. A key is the kind of object and
// the field, in lower case.
var foreignFields = map[string]string{
	"job.job_name":             "job.name",
	"job.job_owner":            "job.owner",
	"job.euser":                "job.owner",
	"job.user":                 "job.owner",
	"job.egroup":               "job.group",
	"job.group_list":           "job.group",
	"job.account_name":         "job.account",
	"job.job_state":            "job.state",
	"job.hold_types":           "job.holds",
	"job.rerunable":            "job.rerunnable",
	"job.resource_list":        "job.resources",
	"job.resources_used":       "job.used",
	"job.variable_list":        "job.env",
	"job.output_path":          "job.stdout",
	"job.error_path":           "job.stderr",
	"job.std_out":              "job.stdout",
	"job.std_err":              "job.stderr",
	"job.join_path":            "job.join",
	"job.depend":               "job.depends",
	"job.dependency":           "job.depends",
	"job.mail_type":            "job.mail_points",
	"job.select":               "job.chunks or job.resources.select",
	"job.schedselect":          "job.chunks",
	"job.exec_host":            "job.nodes",
	"job.exec_vnode":           "job.nodes",
	"job.nnodes":               "job.nodect",
	"job.num_nodes":            "job.nodect",
	"job.min_nodes":            "job.nodect",
	"job.max_nodes":            "job.nodect",
	"job.min_cpus":             "job.ncpus",
	"job.partition":            "job.queue",
	"job.time_limit":           "job.walltime",
	"job.ctime":                "job.submitted",
	"job.qtime":                "job.submitted",
	"job.stime":                "job.started",
	"job.obittime":             "job.ended",
	"ctx.requestor":            "ctx.by",
	"ctx.job_o":                "ctx.old",
	"node.resources_available": "node.resources",
	"node.comment":             "node.note",
	"purser.logmsg":            "purser.log",
	"purser.logjobmsg":         "purser.log",
	"purser.event":             "purser.on(EVENT, function(job, ctx) ... end)",
	"purser.accept":            "return",
}

// eventAdvice returns the end of the message about an unknown event.
func eventAdvice(name string, known []string) string {
	if event, found := openPBSEvents[strings.ToLower(name)]; found {
		return "; for OpenPBS's " + name + ", use " + event
	}
	return hint.Choices(name, "events", known)
}

// fieldAdvice returns the end of the message about a field that an object lacks. It may be empty.
func fieldAdvice(o *object, field string) string {
	if ours, found := foreignFields[o.kind+"."+strings.ToLower(field)]; found {
		return "; use " + ours
	}
	return hint.DidYouMean(field, o.names())
}
