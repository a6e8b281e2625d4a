package admin

import (
	"fmt"
	"slices"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/config"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/sandbox"
	"purser/core/store/backup"
)

func restoreCommand() console.Command {
	return console.Command{
		Name:    "restore",
		Summary: "Restore the head from a backup",
		Run:     runRestore,
		Usage:   "purser restore [--etc DIR] [--skip N] [--json] FILE\npurser restore --release [--force] [--json]",
		Options: `
Stop the head, restore FILE, and start the head again. The head's earlier state
is moved aside, and is not deleted. To rehearse a restore safely, use "purser
sandbox --restore FILE".

The restored head adopts the jobs that the nodes are still running. It holds
every other job in the backup, because that job may have run since. Check the
held jobs, and then release them.

Options:
  --etc DIR  the head's configuration directory (default: /etc/purser). For a
             sandbox, give the etc directory in its --dir
  --skip N   skip N job numbers, so that no number is used twice (default:
             100000, plus one for each second since the backup)
  --release  release all the jobs that a restore has held. To release only one,
             use "qrls -h r JOB"
  --force    with --release, do not wait for every node to report. A job that
             such a node is still running may then run twice
  --json     print JSON

Examples:
  purser restore purser.backup
      Restore the stopped head on this host.
  purser restore --release
      Release the held jobs, once the head is running again.
`,
	}
}

func runRestore(c *console.Console, args []string) error {
	flags := console.Flags()
	etc := flags.String("etc", "", "")
	skip := flags.Int64("skip", 0, "")
	asJSON := flags.Bool("json", false, "")
	release := flags.Bool("release", false, "")
	force := flags.Bool("force", false, "")
	operands, err := console.AllOperands(flags, args)
	switch {
	case err != nil:
		return err
	case *release && len(operands) == 0 && *etc == "" && *skip == 0:
		return releaseRestoreHolds(c, *force, *asJSON)
	case *release || *force || len(operands) != 1:
		return pbstext.Usagef("give either one backup FILE, or --release; --force is only for --release")
	case *skip < 0 || *skip > 1e12:
		return pbstext.Usagef("--skip must be from 1 to 1000000000000")
	}
	r, err := restoreHead(operands[0], *etc, *skip)
	if err != nil {
		return err
	}
	return printResult(c, r, *asJSON, func() {
		c.Printf("Restored the head %s as it was on %s. The next job number is %d.\n", r.Server, r.Taken, r.NextJob)
		if r.Replaced != "" {
			c.Printf("The earlier state was moved to %s.\n", r.Replaced)
		}
		for _, path := range r.Files {
			c.Printf("Wrote %s.\n", console.Printable(path))
		}
		for _, path := range r.Extra {
			c.Printf("Kept %s, which is not in the backup.\n", console.Printable(path))
		}
		if r.HasPolicy && len(r.Extra) > 0 {
			c.Printf("Only the backup's hooks are in force, until you run: purser config publish\n")
		}
		printStartAdvice(c, r.Jobs)
	})
}

// printStartAdvice says what to do after a restore or a recovery, which has left some unfinished jobs.
func printStartAdvice(c *console.Console, jobs int) {
	c.Printf("Now start the head. It has %s.\n", model.Plural(jobs, "unfinished job"))
	c.Printf("Jobs that no node is running stay held until you run: purser restore --release\n")
}

// restoreHead restores a backup into the sandbox that etc belongs to or, if there is none, onto this host.
func restoreHead(path, etc string, skip int64) (backup.Restored, error) {
	if dir := config.SandboxOf(etc); dir != "" {
		return sandbox.Restore(dir, path, skip)
	}
	return backup.Restore(path, config.HostFiles(etc), backup.Options{Skip: skip})
}

// releaseRestoreHolds releases the jobs that a restore has held. It leaves alone a job that still counts as running
// because its node has not reported.
func releaseRestoreHolds(c *console.Console, force, asJSON bool) error {
	nodes, err := c.Client.Nodes()
	if err != nil {
		return err
	}
	var unreported []string
	for _, node := range nodes {
		if node.Unreconciled {
			unreported = append(unreported, node.Name)
		}
	}
	if len(unreported) > 0 && !force {
		names := model.NameRanges(unreported)
		return fmt.Errorf("%s may be running some of the held jobs; wait for their agents to report, or give --force",
			names)
	}
	lines, err := c.Client.Jobs(api.JobQuery{Detail: true})
	if err != nil {
		return err
	}
	req := api.ControlRequest{Holds: model.RestoreHold}
	for _, line := range lines {
		if line.Job != nil && mayHaveRestoreHold(line.Job) {
			req.Jobs = append(req.Jobs, model.JobRef{ID: line.Job.ID, Server: c.Client.Server})
		}
	}
	resp, err := c.Client.Control("release", req)
	if err != nil {
		return err
	}
	released := []model.JobRef{}
	var forbidden error
	for i, refusal := range resp.Refusals {
		// Other refusals are expected, as for an array in which a restore has held nothing.
		if refusal == nil {
			released = append(released, req.Jobs[i])
		} else if refusal.Code == model.Forbidden {
			forbidden = refusal
		}
	}
	if forbidden != nil {
		return forbidden
	}
	return printResult(c, released, asJSON, func() {
		c.Printf("Released %s, counting each array as one.\n", model.Plural(len(released), "job"))
	})
}

// mayHaveRestoreHold is true of a job that a restore holds. It is also true of every unfinished array, because one of
// its members may be such a job.
func mayHaveRestoreHold(job *api.JobStatus) bool {
	if job.ID.IsArray() {
		return job.State != model.Finished
	}
	byRestore := func(hold model.HoldStatus) bool { return hold.Owner == model.HeldByRestore }
	return job.State == model.Held && slices.ContainsFunc(job.Detail.HeldBy, byRestore)
}
