package admin

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"purser/core/api"
	"purser/core/backup"
	"purser/core/cli/console"
	"purser/core/config"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/sandbox"
	"purser/core/system"
)

func backupCommand() console.Command {
	return console.Command{Name: "backup", Summary: "Copy a live head into one file", Run: takeBackup, Usage: "purser backup [--json] FILE", Options: `
FILE has the jobs, the settings, the history, /etc/purser and the cluster's key,
so keep it secret. An older FILE is replaced only by a whole new one. For root
on the head.
`}
}

func restoreCommand() console.Command {
	return console.Command{Name: "restore", Summary: "Make this host the head that a backup was taken of", Run: restore,
		Usage: "purser restore [--etc DIR] [--skip N] [--json] FILE\npurser restore --release [--force] [--json]", Options: `
Stop the head first. What it has is moved aside, not deleted. Once it is started,
it takes on the jobs that the nodes are running. Every other job of the backup
is held, because it may have run since. "purser sandbox --restore FILE" rehearses it.

  --etc DIR  the head's configuration; for a sandbox, the etc in its --dir
  --skip N   leave out N job numbers (100000, and one for each second since the backup)
  --release  release all the jobs that a restore has held; qrls -h r releases one
  --force    do so although some nodes, which may be running them, have yet to report
`}
}

func takeBackup(c *console.Console, args []string) error {
	flags := console.Flags()
	asJSON := flags.Bool("json", false, "")
	operands, err := console.Operands(flags, args, "FILE")
	if err != nil {
		return err
	}
	path := operands[0]
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file", path)
	}
	dir, name := filepath.Split(path)
	file, err := os.CreateTemp(cmp.Or(dir, "."), "."+name+".*")
	if err != nil {
		return fmt.Errorf("%s: %w", path, console.Cause(err))
	}
	defer os.Remove(file.Name())
	var manifest backup.Manifest
	err = c.Client.Backup(func(r io.Reader) (err error) {
		manifest, err = backup.Check(io.TeeReader(r, file))
		return err
	})
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = system.Rename(file.Name(), path)
	}
	return report(c, manifest, err, *asJSON, func() {
		c.Printf("%s has the head %s, with %d unfinished jobs.\n", path, manifest.Server, manifest.Jobs)
	})
}

func restore(c *console.Console, args []string) error {
	flags := console.Flags()
	etc, skip, asJSON, release := flags.String("etc", "", ""), flags.Int64("skip", 0, ""), flags.Bool("json", false, ""), flags.Bool("release", false, "")
	force := flags.Bool("force", false, "")
	operands, err := console.AllOperands(flags, args)
	switch {
	case err != nil:
		return err
	case *release && len(operands) == 0 && *etc == "" && *skip == 0:
		return releaseDoubted(c, *force, *asJSON)
	case *release || *force || len(operands) != 1:
		return pbstext.Usagef("give one FILE, or --release")
	case *skip < 0 || *skip > 1e12:
		return pbstext.Usagef("--skip is from 1 to 1000000000000")
	}
	r, err := restoreHead(operands[0], *etc, *skip)
	return report(c, r, err, *asJSON, func() {
		c.Printf("Restored the head %s as it was on %s. The next job is %d.\n", r.Server, r.Taken, r.NextJob)
		if r.Replaced != "" {
			c.Printf("The earlier state is now in %s.\n", r.Replaced)
		}
		for _, path := range r.Files {
			c.Printf("Wrote %s.\n", console.Printable(path))
		}
		for _, path := range r.Extra {
			c.Printf("Left %s, which is not in the backup.\n", console.Printable(path))
		}
		c.Printf("Now start the head. Of its %d unfinished jobs, those that no node is running stay held.\n", r.Jobs)
	})
}

func restoreHead(path, etc string, skip int64) (backup.Restored, error) {
	if dir := config.SandboxOf(etc); dir != "" {
		return sandbox.Restore(dir, path, skip)
	}
	return backup.Restore(path, config.HostFiles(etc), backup.Options{Skip: skip})
}

// releaseDoubted leaves a job that seems to run, because its node has yet to be heard from.
func releaseDoubted(c *console.Console, force, asJSON bool) error {
	nodes, err := c.Client.Nodes()
	var silent []string
	for _, node := range nodes {
		if node.Unreconciled {
			silent = append(silent, node.Name)
		}
	}
	if err != nil {
		return err
	} else if len(silent) > 0 && !force {
		return fmt.Errorf("%s may be running some of the held jobs; wait for their agents to report, or give --force", model.NameRanges(silent))
	}
	lines, err := c.Client.Jobs(api.JobQuery{Detail: true})
	if err != nil {
		return err
	}
	doubted, released := api.Control{Holds: model.RestoreHold}, []model.JobRef{}
	for _, line := range lines {
		if job := line.Job; job != nil && mayBeDoubted(job) {
			doubted.Jobs = append(doubted.Jobs, model.JobRef{ID: job.ID, Server: c.Client.Server})
		}
	}
	answer, err := c.Client.Control("release", doubted)
	for i, refusal := range answer.Refusals {
		if refusal == nil {
			released = append(released, doubted.Jobs[i])
		} else if refusal.Code == model.Forbidden {
			err = refusal
		}
	}
	return report(c, released, err, asJSON, func() { c.Printf("Released %d jobs and arrays.\n", len(released)) })
}

// mayBeDoubted is true of a waiting job that a restore holds, and of any unfinished array, because a member may be one.
func mayBeDoubted(job *model.JobStatus) bool {
	if job.ID.IsArray() {
		return job.State != model.Finished
	}
	byRestore := func(hold model.HoldStatus) bool { return hold.Owner == model.HeldByRestore }
	return job.State == model.Held && slices.ContainsFunc(job.Detail.HeldBy, byRestore)
}
