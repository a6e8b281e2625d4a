package admin

import (
	"fmt"
	"slices"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/model"
)

func retryCommand() console.Command {
	return console.Command{
		Name:    "retry",
		Summary: "Run jobs again that failed on a broken node",
		Run:     runRetry,
		Usage:   "purser retry [--json] JOB...\npurser retry [--json] --node NODE\npurser retry [--json]",
		Options: `
Purser avoids or drains a node on which jobs keep failing quickly, and keeps
those jobs' scripts for seven days. With no arguments, purser retry lists the
jobs. You see your own, and an operator sees everyone's.

A retry is a new job of the same owner, with the same script, options and
variables. Subjobs of one array become one new array, with the same indices.
A job can be retried once, and never if it was submitted with -r n.

JOB is a job, a subjob, or an array for all of its listed subjobs. The command
exits 1 if a job could not be retried.

Options:
  --node NODE  retry every listed job of this node that can be retried
  --json       print JSON

Examples:
  purser retry --node node07
      Run the jobs again that failed on node07.
`,
	}
}

// retried is an entry of what purser retry --json prints after retrying.
type retried struct {
	Jobs      []model.JobRef `json:"jobs"`
	RetriedAs model.JobRef   `json:"retried_as"`
}

func runRetry(c *console.Console, args []string) error {
	flags := console.Flags()
	node := flags.String("node", "", "")
	asJSON := flags.Bool("json", false, "")
	operands, err := console.AllOperands(flags, args)
	if err != nil {
		return err
	}
	if *node != "" && len(operands) > 0 {
		return pbstext.Usagef("name jobs or a node, but not both")
	}
	listed, err := c.Client.FailedJobs()
	if err != nil {
		return err
	}
	var jobs []model.JobRef
	switch {
	case *node != "":
		jobs, err = failedOnNode(c, listed, *node)
	case len(operands) > 0:
		jobs, err = namedForRetry(listed, operands)
	default:
		return printResult(c, listed, *asJSON, func() { printFailedJobs(c, listed) })
	}
	if err != nil {
		return err
	}
	return retryJobs(c, jobs, *asJSON)
}

// failedOnNode returns the jobs of a node that can be retried. It warns of those that never can.
func failedOnNode(c *console.Console, listed []api.FailedJob, node string) ([]model.JobRef, error) {
	var jobs []model.JobRef
	found := false
	for _, job := range listed {
		if !slices.ContainsFunc(job.Nodes, func(name string) bool { return model.SameHost(name, node) }) {
			continue
		}
		found = true
		if job.Retryable {
			jobs = append(jobs, job.ID)
		} else if job.RetriedAs == nil {
			c.Warnf("%s: %s is left out: %s", c.Name, job.ID, retryStatus(job))
		}
	}
	if !found {
		return nil, model.Errorf(model.UnknownJob,
			"no job that you may retry is listed for node %q; purser retry shows the list", node)
	}
	return jobs, nil
}

// namedForRetry returns the jobs that some operands name. An array stands for its subjobs that can be retried.
func namedForRetry(listed []api.FailedJob, operands []string) ([]model.JobRef, error) {
	var jobs []model.JobRef
	for _, operand := range operands {
		ref, err := model.ParseJobRef(operand)
		if err != nil {
			message := fmt.Sprintf("%q is not a job id", operand)
			return nil, pbstext.Usagef("%s", pbstext.WithSubjobAdvice(message, operand))
		}
		var subjobs []model.JobRef
		for _, job := range listed {
			if !ref.ID.IsMember() && job.ID.ID.Seq == ref.ID.Seq && ref.IsOn(job.ID.Server) && job.Retryable {
				subjobs = append(subjobs, job.ID)
			}
		}
		if subjobs == nil {
			// The head finds the job, or says what is wrong with it.
			subjobs = []model.JobRef{ref}
		}
		jobs = append(jobs, subjobs...)
	}
	return jobs, nil
}

// retryJobs makes one request for each job, or for each array's subjobs, and goes on after a refusal.
func retryJobs(c *console.Console, jobs []model.JobRef, asJSON bool) error {
	slices.SortFunc(jobs, func(a, b model.JobRef) int { return a.ID.Compare(b.ID) })
	done := []retried{}
	failed := false
	for len(jobs) > 0 {
		count := 1
		for count < len(jobs) && jobs[count].ID.Seq == jobs[0].ID.Seq && count < api.MaxControlJobs {
			count++
		}
		group := jobs[:count]
		jobs = jobs[count:]
		resp, err := c.Client.Retry(api.RetryRequest{Jobs: group})
		if err != nil {
			c.Warnf("%s: %s: %s", c.Name, describeRetried(group), console.Printable(err.Error()))
			failed = true
			continue
		}
		for _, warning := range resp.Warnings {
			c.Warnf("%s: %s: %s", c.Name, resp.ID, console.Printable(warning))
		}
		done = append(done, retried{Jobs: group, RetriedAs: resp.ID})
		if !asJSON {
			c.Printf("%s is retried as %s\n", describeRetried(group), resp.ID)
		}
	}
	err := printResult(c, done, asJSON, func() {
		if len(done) == 0 && !failed {
			c.Printf("No job is left to retry.\n")
		}
	})
	if err != nil {
		return err
	}
	return failIf(failed)
}

// describeRetried names one job, or some subjobs of one array.
func describeRetried(group []model.JobRef) string {
	first := group[0]
	if len(group) == 1 || !first.ID.IsMember() {
		return first.String()
	}
	first.ID = model.ArrayID(first.ID.Seq)
	return fmt.Sprintf("%s (%d subjobs)", first, len(group))
}

func printFailedJobs(c *console.Console, listed []api.FailedJob) {
	if len(listed) == 0 {
		c.Printf("No job is listed as having failed on a broken node.\n")
		return
	}
	const row = "%-18s %-12s %-14s %-19s  %s\n"
	c.Printf(row, "JOB", "USER", "NODES", "ENDED", "RETRY")
	for _, job := range listed {
		ended := job.Ended.Local().Format(time.DateTime)
		c.Printf(row, job.ID, console.Printable(job.Owner), model.NameRanges(job.Nodes), ended, retryStatus(job))
	}
}

func retryStatus(job api.FailedJob) string {
	switch {
	case job.Retryable:
		return "possible"
	case job.RetriedAs != nil:
		return "done, as " + job.RetriedAs.String()
	case !job.Rerunnable:
		return "not rerunnable (-r n)"
	}
	return "its script is gone"
}
