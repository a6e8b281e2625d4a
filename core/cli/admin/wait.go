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
	results, err := findAll(c, ids)
	if err != nil {
		return err
	}
	status := 0
	for i := range results {
		job, err := awaitUntil(*c.Client, results[i].ID, deadline)
		if err != nil {
			return err
		} else if job == nil {
			c.Warnf("%s: %s has not finished in time", c.Name, results[i].ID)
			status = timedOut
			continue
		}
		own, why := pbs.ShellStatus(c, job)
		results[i], status = result{results[i].ID, true, &own, job.Detail.Outcome.Cause, job.Detail.Comment}, cmp.Or(status, own)
		if own != 0 && !*asJSON {
			c.Warnf("%s: %s %s", c.Name, results[i].ID, cmp.Or(why, "failed with status "+job.ExitStatus(c.Client.Dialect())))
		}
	}
	return cmp.Or(report(c, results, nil, *asJSON, func() {}), error(console.Exit(status)))
}

// findAll refuses a mistyped id at once, and not after hours of waiting for the jobs before it.
func findAll(c *console.Console, ids []string) (results []result, err error) {
	for _, id := range ids {
		ref, err := model.ParseJobRef(id)
		if err != nil {
			return nil, pbstext.Usagef("%q is not a job id", id)
		}
		results = append(results, result{ID: ref})
	}
	lines, err := c.Client.Jobs(api.JobQuery{Targets: ids})
	for i, line := range lines {
		if line.Error != nil {
			return nil, model.Errorf(line.Error.Code, "%s: %v", line.Target, line.Error)
		} else if line.Job != nil {
			results[i].ID.Server = c.Client.Server
		}
	}
	return results, err
}

// awaitUntil gives nil for a job that has not finished by the deadline, if there is one.
func awaitUntil(client api.Client, id model.JobRef, deadline time.Time) (*model.JobStatus, error) {
	var late <-chan time.Time
	if left := time.Until(deadline); left > 0 {
		late = time.After(left)
	} else if !deadline.IsZero() {
		return ifFinished(client, id), nil
	}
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
		return ifFinished(client, id), nil
	}
}

// ifFinished asks once, and takes a head that is away for a job that has not finished.
func ifFinished(client api.Client, id model.JobRef) *model.JobStatus {
	client.Patience = 0
	lines, _ := client.Jobs(api.JobQuery{Targets: []string{id.String()}, Detail: true})
	if len(lines) > 0 && lines[0].Job != nil && lines[0].Job.State == model.Finished {
		return lines[0].Job
	}
	return nil
}
