package admin

import (
	"cmp"
	"errors"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/cli/pbs"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/resource"
)

// As the timeout command has them.
const timedOut, waitFailed = 124, 125

func waitCommand() console.Command {
	return console.Command{Name: "wait", Summary: "Wait for jobs, and exit by their results", Run: wait, Usage: "purser wait [--timeout TIME] [--json] JOB...", Options: `
Returns when all the jobs or arrays have finished, and goes on through a restart
of the head. It exits 0 if all succeeded, and else as the first named one that did
not: with its own status, 128 + a signal that killed it, or 3 if it never ran.
125 means that purser wait itself failed, as it does for an unknown job.
  --timeout TIME  give up after such as 90, 10m or 1:00:00, and exit 124
`, Status: func(_ *console.Console, err error) int {
		if _, misuse := errors.AsType[pbstext.UsageError](err); misuse {
			return 2
		}
		return waitFailed
	}}
}

// result is how one job ended.
type result struct {
	ID model.JobRef `json:"id"`
	// Finished is false only after a timeout.
	Finished bool        `json:"finished"`
	Status   *int        `json:"status,omitempty"`
	Cause    model.Cause `json:"cause,omitempty"`
	Comment  string      `json:"comment,omitempty"`
	// Ending says in words how the job ended. Failures names an array's members that ran and failed.
	Ending   string                `json:"ending,omitempty"`
	Failures []model.MemberFailure `json:"failures,omitempty"`
}

func wait(c *console.Console, args []string) error {
	flags := console.Flags()
	asJSON := flags.Bool("json", false, "")
	var deadline time.Time
	flags.Func("timeout", "", func(text string) error {
		seconds, err := resource.ParseDuration(text)
		deadline = time.Now().Add(time.Duration(min(seconds, 1<<32)) * time.Second)
		return err
	})
	ids, err := console.AllOperands(flags, args)
	if err != nil || len(ids) == 0 {
		return cmp.Or(err, pbstext.Usagef("name a job"))
	}
	w := &waiter{client: c.Client, deadline: deadline}
	results, err := w.findAll(ids)
	if err != nil {
		return err
	}
	status := 0
	for i := range results {
		job, err := w.await(results[i].ID)
		if err != nil {
			return err
		}
		if job == nil {
			c.Warnf("%s: %s %s", c.Name, results[i].ID, w.whyUnfinished())
			status = timedOut
			continue
		}
		own, _ := pbs.ShellStatus(c, job)
		results[i] = result{ID: results[i].ID, Finished: true, Status: &own, Cause: job.Detail.Outcome.Cause,
			Comment: job.Detail.Comment, Ending: job.DescribeEnd(c.Client.Dialect())}
		if job.Array != nil {
			results[i].Failures = job.Array.Failures
		}
		status = cmp.Or(status, own)
		if own != 0 && !*asJSON {
			c.Warnf("%s: %s %s", c.Name, results[i].ID, results[i].Ending)
		}
	}
	return cmp.Or(report(c, results, nil, *asJSON, func() {}), error(console.Exit(status)))
}

// lastAnswerTime is how long the head has to answer a question once the timeout has passed.
const lastAnswerTime = 2 * time.Second

// waiter waits for jobs until a deadline, if it has one.
type waiter struct {
	client   *api.Client
	deadline time.Time
	// unanswered is true once the head has failed to answer by the deadline. It is then asked nothing more.
	unanswered bool
}

func (w *waiter) whyUnfinished() string {
	if w.unanswered {
		return "is not known to have finished in time, because the head does not answer"
	}
	return "has not finished in time"
}

// list asks about some jobs. It gives no lines if the head does not answer by the deadline, or just after it.
func (w *waiter) list(query api.JobQuery) ([]api.JobLine, error) {
	if w.deadline.IsZero() {
		return w.client.Jobs(query)
	}
	if w.unanswered {
		return nil, nil
	}
	left := max(time.Until(w.deadline), 0)
	client := *w.client
	client.Patience = left
	client.Deadline = time.Now().Add(left + lastAnswerTime)
	lines, err := client.Jobs(query)
	if model.HasCode(err, model.Unavailable) {
		w.unanswered = true
		return nil, nil
	}
	w.client.Server = client.Server
	return lines, err
}

// findAll refuses a mistyped id at once, and not after hours of waiting for the jobs before it.
func (w *waiter) findAll(ids []string) (results []result, err error) {
	for _, id := range ids {
		ref, err := model.ParseJobRef(id)
		if err != nil {
			return nil, pbstext.Usagef("%q is not a job id", id)
		}
		results = append(results, result{ID: ref})
	}
	lines, err := w.list(api.JobQuery{Targets: ids})
	for i, line := range lines {
		if line.Error != nil {
			return nil, model.Errorf(line.Error.Code, "%s: %v", line.Target, line.Error)
		} else if line.Job != nil {
			results[i].ID.Server = w.client.Server
		}
	}
	return results, err
}

// await gives nil for a job that has not finished by the deadline.
func (w *waiter) await(id model.JobRef) (*model.JobStatus, error) {
	var late <-chan time.Time
	if left := time.Until(w.deadline); left > 0 {
		late = time.After(left)
	} else if !w.deadline.IsZero() {
		return w.ifFinished(id), nil
	}
	client := *w.client
	var waited api.Waited
	done := make(chan error, 1)
	go func() {
		var err error
		waited, err = pbs.Await(client, api.Wait{Job: id})
		done <- err
	}()
	select {
	case err := <-done:
		return &waited.Job, err
	case <-late:
		return w.ifFinished(id), nil
	}
}

// ifFinished asks once, and takes a head that is away for a job that has not finished.
func (w *waiter) ifFinished(id model.JobRef) *model.JobStatus {
	lines, _ := w.list(api.JobQuery{Targets: []string{id.String()}, Detail: true})
	if len(lines) > 0 && lines[0].Job != nil && lines[0].Job.State == model.Finished {
		return lines[0].Job
	}
	return nil
}
