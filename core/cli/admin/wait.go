package admin

import (
	"errors"
	"fmt"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/cli/pbs"
	"purser/core/dialect"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
)

// These exit statuses are those of timeout(1).
const (
	exitTimedOut   = 124
	exitWaitFailed = 125
)

func waitCommand() console.Command {
	return console.Command{
		Name:    "wait",
		Summary: "Wait for jobs to finish, and exit with their status",
		Run:     runWait,
		Usage:   "purser wait [--timeout TIME] [--json] JOB...",
		Options: `
purser wait returns when all the named jobs and arrays have finished. It says
how each failed job ended. It keeps waiting if the head restarts.

Options:
  --timeout TIME  give up after TIME, such as 90 (seconds), 10m or 1:00:00
                  (default: never)
  --json          print each job's result as JSON

Exit status:
  0               every job succeeded
  124             the timeout passed
  125             purser wait itself failed, for example because a job is
                  unknown

Otherwise, the status is that of the first job on the command line that failed.
That is the job's own exit status, 128 + N if signal N killed it, or 3 if it
never ran. An array in which a subjob failed gives status 1.

Examples:
  purser wait 12 '13[]' && echo done
      Wait for job 12 and for all subjobs of the array 13[].
`,
		Status: func(_ *console.Console, err error) int {
			if _, isUsage := errors.AsType[pbstext.UsageError](err); isUsage {
				return 2
			}
			return exitWaitFailed
		},
	}
}

// waitResult says how one job ended. purser wait --json prints a list of them.
type waitResult struct {
	ID model.JobRef `json:"id"`
	// Finished is false only after a timeout.
	Finished bool        `json:"finished"`
	Status   *int        `json:"status,omitempty"`
	Cause    model.Cause `json:"cause,omitempty"`
	Comment  string      `json:"comment,omitempty"`
	// Ending says in words how the job ended.
	Ending string `json:"ending,omitempty"`
	// Failures lists the members of an array that ran and failed.
	Failures []api.MemberFailure `json:"failures,omitempty"`
}

func newWaitResult(c *console.Console, id model.JobRef, job *api.JobStatus) waitResult {
	status, _ := pbs.ShellStatus(c, job)
	result := waitResult{
		ID:       id,
		Finished: true,
		Status:   &status,
		Cause:    job.Detail.Outcome.Cause,
		Comment:  job.Detail.Comment,
		Ending:   dialect.Of(c.Client.Dialect()).DescribeEnd(job),
	}
	if job.Array != nil {
		result.Failures = job.Array.Failures
	}
	return result
}

func runWait(c *console.Console, args []string) error {
	w := &waiter{client: c.Client}
	flags := console.Flags()
	asJSON := flags.Bool("json", false, "")
	flags.Func("timeout", "", func(text string) error {
		seconds, err := resource.ParseDuration(text)
		if err != nil {
			return err
		}
		w.deadline = time.Now().Add(time.Duration(min(seconds, maxSeconds)) * time.Second)
		return nil
	})
	ids, err := console.AllOperands(flags, args)
	if err != nil {
		return err
	}
	if len(ids) == 0 {
		return pbstext.Usagef("name a job")
	}
	refs, err := w.resolve(ids)
	if err != nil {
		return err
	}
	var results []waitResult
	exitStatus := 0
	for _, ref := range refs {
		job, err := w.wait(ref)
		if err != nil {
			return err
		}
		if job == nil {
			c.Warnf("%s: %s %s", c.Name, ref, w.describeTimeout())
			results = append(results, waitResult{ID: ref})
			exitStatus = exitTimedOut
			continue
		}
		result := newWaitResult(c, ref, job)
		results = append(results, result)
		if exitStatus == 0 {
			exitStatus = *result.Status
		}
		if *result.Status != 0 && !*asJSON {
			c.Warnf("%s: %s %s", c.Name, ref, result.Ending)
		}
	}
	if *asJSON {
		if err := console.JSON(c, results); err != nil {
			return err
		}
	}
	return console.Exit(exitStatus)
}

// gracePeriod is how long the head has to answer a request once the deadline has passed.
const gracePeriod = 2 * time.Second

// waiter waits for jobs to finish.
type waiter struct {
	client *api.Client
	// deadline is zero if there is no timeout.
	deadline time.Time
	// headUnavailable is true once the head has failed to answer by the deadline. No more requests are then sent.
	headUnavailable bool
}

// describeTimeout completes the sentence about a job that has not finished by the deadline.
func (w *waiter) describeTimeout() string {
	if w.headUnavailable {
		return "may not have finished: the head did not answer before the timeout"
	}
	return "did not finish before the timeout"
}

// listJobs runs a query. It returns no lines and no error if the head has not answered by the end of the grace period.
func (w *waiter) listJobs(query api.JobQuery) ([]api.JobLine, error) {
	if w.deadline.IsZero() {
		return w.client.Jobs(query)
	}
	if w.headUnavailable {
		return nil, nil
	}
	left := max(time.Until(w.deadline), 0)
	client := *w.client
	client.RetryFor = left
	client.Deadline = time.Now().Add(left + gracePeriod)
	lines, err := client.Jobs(query)
	if model.HasCode(err, model.Unavailable) {
		w.headUnavailable = true
		return nil, nil
	}
	w.client.Server = client.Server
	return lines, err
}

// resolve parses the ids and looks them all up. A mistyped id is thus refused at once, and not after hours of
// waiting for the jobs before it.
func (w *waiter) resolve(ids []string) ([]model.JobRef, error) {
	var refs []model.JobRef
	for _, id := range ids {
		ref, err := model.ParseJobRef(id)
		if err != nil {
			return nil, pbstext.Usagef("%s", pbstext.WithSubjobAdvice(fmt.Sprintf("%q is not a job id", id), id))
		}
		refs = append(refs, ref)
	}
	lines, err := w.listJobs(api.JobQuery{Targets: ids})
	if err != nil {
		return nil, err
	}
	for i, line := range lines {
		if line.Error != nil {
			return nil, model.Errorf(line.Error.Code, "%s: %v", line.Target, line.Error)
		}
		if line.Job != nil {
			refs[i] = model.JobRef{ID: line.Job.ID, Server: w.client.Server}
		}
	}
	return refs, nil
}

// wait returns a job's final status, or nil if the job has not finished by the deadline.
func (w *waiter) wait(id model.JobRef) (*api.JobStatus, error) {
	var timeout <-chan time.Time
	if !w.deadline.IsZero() {
		left := time.Until(w.deadline)
		if left <= 0 {
			return w.statusIfFinished(id), nil
		}
		timeout = time.After(left)
	}
	// The request may outlive this call, so it has its own copy of the client.
	client := *w.client
	var resp api.WaitResponse
	done := make(chan error, 1)
	go func() {
		var err error
		resp, err = pbs.Await(client, api.WaitRequest{Job: id})
		done <- err
	}()
	select {
	case err := <-done:
		return &resp.Job, err
	case <-timeout:
		return w.statusIfFinished(id), nil
	}
}

// statusIfFinished asks about a job once. It returns nil if the job has not finished, or if the request fails.
func (w *waiter) statusIfFinished(id model.JobRef) *api.JobStatus {
	lines, _ := w.listJobs(api.JobQuery{Targets: []string{id.String()}, Detail: true})
	if len(lines) > 0 && lines[0].Job != nil && lines[0].Job.State == model.Finished {
		return lines[0].Job
	}
	return nil
}
