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
	nodes, err := c.Client.Nodes()
	if err != nil {
		return
	}
	for _, node := range nodes {
		if node.Suspicion.PointsToNode() && slices.Contains(listed[i].Nodes, node.Name) {
			c.Printf("Jobs keep failing on %s, which may be broken. To run this one again: purser retry '%s'\n",
				node.Name, job.ID)
			return
		}
	}
}
