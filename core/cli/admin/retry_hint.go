package admin

import (
	"slices"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
)

// printRetryAdvice tells the reader of purser why that a job may have failed because of its node. For an array, it
// takes the first such subjob. The advice is optional, so it is left out if the head does not answer.
func printRetryAdvice(c *console.Console, job *api.JobStatus) {
	hasFailedSubjobs := job.Array != nil && job.Array.Failed > 0
	if job.State != model.Finished && !hasFailedSubjobs {
		return
	}
	listed, err := c.Client.FailedJobs()
	if err != nil {
		return
	}
	i := slices.IndexFunc(listed, func(failed api.FailedJob) bool {
		id := failed.ID.ID
		return failed.Retryable && (id == job.ID || job.ID.IsArray() && id.Seq == job.ID.Seq)
	})
	if i < 0 {
		return
	}
	c.Printf("Several jobs in a row failed quickly on %s. If the node is the cause, run: purser retry '%s'\n",
		model.NameRanges(listed[i].Nodes), job.ID)
}
