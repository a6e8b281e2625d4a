package maui

import (
	"cmp"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
)

// stateNames has Maui's name for each state of a job.
var stateNames = [...]string{
	model.Queued:    "Idle",
	model.Held:      "Hold",
	model.Waiting:   "Deferred",
	model.Running:   "Running",
	model.Exiting:   "Exiting",
	model.Finished:  "Completed",
	model.Suspended: "Suspended",
}

func jobState(job *api.JobStatus) string { return stateNames[job.State] }

// isActive tells whether a job has left the queue. Only a waiting job has a rank.
func isActive(job *api.JobStatus) bool { return job.Detail.Rank == nil }

// isBlocking tells whether a reason to wait is something other than a lack of resources. Maui calls a job that
// waits for such a reason blocked, and any other waiting job idle.
func isBlocking(kind model.ReasonKind) bool {
	switch kind {
	case model.OnHold, model.OnDependency, model.OnTime, model.Paused, model.AtLimit, model.Routing, model.ByHook,
		model.NoBudget:
		return true
	}
	return false
}

// wallLimit returns a job's walltime in seconds, or model.Endless if it has none.
func wallLimit(job *api.JobStatus) int64 { return cmp.Or(job.Walltime, model.Endless) }

// qosName returns a job's QoS, ready for printing, or fallback if it has none.
func qosName(job *api.JobStatus, fallback string) string {
	return console.Printable(cmp.Or(job.Detail.Resources.Get("qos").Text, fallback))
}

// expansionFactor returns Maui's XFactor: a job's wait and walltime together, as a multiple of its walltime.
func expansionFactor(job *api.JobStatus) float64 {
	return 1 + float64(job.Waited)/float64(wallLimit(job))
}

// hostList returns the nodes that a job names in its hostlist resource.
func hostList(job *api.JobStatus) []string {
	return strings.FieldsFunc(job.Detail.Resources.Get(resource.HostList).Text, func(r rune) bool { return r == '+' })
}

// features returns a chunk's labels, without the one that stands for the job's hostlist.
func features(job *api.JobStatus, chunk *resource.Chunk) []string {
	hosts := strings.Join(hostList(job), "|")
	return slices.DeleteFunc(slices.Clone(chunk.Labels), func(label string) bool { return label == hosts })
}

// isNoSuchJob tells whether an error says that a job id is malformed or unknown.
func isNoSuchJob(err error) bool {
	return model.HasCode(err, model.UnknownJob) || model.HasCode(err, model.BadJobID)
}

// noSuchJob returns Maui's message about a job id that is malformed or unknown.
func noSuchJob(id string) string { return pbstext.WithSubjobAdvice("cannot locate job '"+id+"'", id) }

// explainJob asks the head for a job's status, and why it waits. If that fails, it prints the error as fail does.
func explainJob(c *console.Console, id string, suggest bool) (*api.WhyResponse, error) {
	ref, err := model.ParseJobRef(id)
	if err != nil {
		return nil, fail(c, "%s", noSuchJob(id))
	}
	why, err := c.Client.Why(api.WhyRequest{Job: &ref, NoSuggestions: !suggest})
	if isNoSuchJob(err) {
		return nil, fail(c, "%s", noSuchJob(id))
	}
	if err != nil {
		return nil, fail(c, "%v", err)
	}
	return &why, nil
}
