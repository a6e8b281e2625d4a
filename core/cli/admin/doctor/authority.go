package doctor

import (
	"fmt"
	"strings"

	"purser/core/api"
	"purser/core/model"
)

// checkRotation reports that the cluster's authority is due to be replaced, or that the last rotation is unfinished.
// Only operators are told.
func (k *checker) checkRotation() {
	status, err := k.client.Authority()
	if err != nil {
		return
	}
	for _, finding := range AuthorityFindings(status) {
		k.report(finding.Problem, finding.Remedy)
	}
}

// AuthorityFindings returns each way in which a key that has left the cluster still has power over it.
func AuthorityFindings(status api.Authority) (findings []Finding) {
	if len(status.RemovedHeads) > 0 {
		findings = append(findings, Finding{
			Problem: "the cluster's key is on the disk of a removed head: " + model.NameRanges(status.RemovedHeads),
			Remedy:  `Run "purser heads rotate" as root on a head. Running jobs continue.`,
		})
	}
	if len(status.HeadsBehind) > 0 {
		findings = append(findings, Finding{
			Problem: "these heads have not been heard with the new authority: " + model.NameRanges(status.HeadsBehind),
			Remedy:  "Start them. They have the new key, and change to it by themselves.",
		})
	}
	if len(status.HostsBehind) > 0 {
		findings = append(findings, Finding{
			Problem: "these hosts still trust the old authority: " + model.NameRanges(status.HostsBehind),
			Remedy:  "Start their agents, which then change by themselves. Delete any host that is gone for good.",
		})
	}
	if len(status.JobsBehind) > 0 {
		findings = append(findings, Finding{
			Problem: "the old authority's key can still start tasks in these jobs: " + listJobs(status.JobsBehind),
			Remedy: "A job gets a new secret once all its nodes are connected. " +
				"One that an earlier release started keeps its secret until it ends or is rerun.",
		})
	}
	return findings
}

// listJobs names the first few of some jobs.
func listJobs(ids []string) string {
	const shown = 10
	if len(ids) <= shown {
		return strings.Join(ids, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(ids[:shown], ", "), len(ids)-shown)
}
