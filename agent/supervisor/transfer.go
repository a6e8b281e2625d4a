package supervisor

import (
	"context"
	"fmt"
	"os"
	"path"
	"strings"
	"time"

	"purser/core/carry"
	"purser/core/link"
	"purser/core/model"
	"purser/core/system"
)

const maxRestarts = 5

// transfer moves one item, and tries again for as long as the head or the other host may be restarting.
func (j *job) transfer(ctx context.Context, item carry.Item, move func(*carry.Conn) error) error {
	identity, err := link.OpenIdentity(string(j.Dir))
	if err != nil {
		return err
	}
	item.Run = j.Run
	since, restarts := time.Now(), 0
	attempt := func() error {
		raw, err := identity.DialCarry(ctx)
		if err != nil {
			return model.Errorf(model.Unavailable, "the head cannot be reached: %v", err)
		}
		defer raw.Close()
		defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
		conn := carry.NewConn(raw)
		_ = carry.Tell(conn, item) // Without it there is no verdict.
		if err := conn.AwaitVerdict(); err != nil {
			return err
		}
		err = move(conn)
		// A transfer that is cut short has made progress, but starts again from the beginning.
		if restarts++; restarts <= maxRestarts {
			since = time.Now()
		}
		return err
	}
	for ; ; system.Pause(ctx, time.Second) {
		if err := attempt(); !model.HasCode(err, model.Unavailable) || time.Since(since) > carry.Patience || ctx.Err() != nil {
			return err
		}
	}
}

func (j *job) localPath(stage model.Stage) string {
	if rest, found := strings.CutPrefix(strings.Replace(stage.Local, "${TMPDIR}", "$TMPDIR", 1), "$TMPDIR/"); found {
		return j.paths().Within(j.tmpDir, rest)
	}
	return j.paths().Within(j.startDir(), stage.Local)
}

func (j *job) stageIn() error {
	for i, stage := range j.Spec.StageIn {
		err := j.transfer(j.stopped, carry.Item{Kind: carry.StageIn, Index: i}, func(conn *carry.Conn) error {
			return j.Account.Act(func() error {
				local, name := j.localPath(stage), path.Base(j.paths().Expand(stage.Remote))
				if _, err := os.Lstat(local); err != nil {
					j.staged = append(j.staged, local)
				} else if _, err := os.Lstat(path.Join(local, name)); err != nil && j.Resumed {
					// What is there is the last run's copy, and not a directory to copy into.
					local, name = path.Dir(path.Clean(local)), path.Base(local)
				}
				return conn.ReceiveTree(local, name, os.FileMode(model.Or(0o077, j.Spec.Umask)))
			})
		})
		if model.HasCode(err, model.Unavailable) {
			return blame(model.Postponed, fmt.Errorf("stagein %s: %w", stage, err))
		} else if err != nil {
			return blame(model.BadLaunch, fmt.Errorf("stagein %s: %w", stage, err))
		}
	}
	return nil
}

// unstage removes the copies that were made for a run that never began, so that the next finds things as they were.
func (j *job) unstage() {
	for _, local := range j.staged {
		j.remark(j.Account.Act(func() error { return removeTree(local) }))
	}
}

// stageOut keeps the job's TMPDIR or private directory if that holds a result which could not be sent.
func (j *job) stageOut() {
	tmpDir, keep := j.tmpDir, false
	for i, stage := range j.Spec.StageOut {
		local := j.localPath(stage)
		err := j.transfer(j.aborted, carry.Item{Kind: carry.StageOut, Index: i}, func(conn *carry.Conn) error {
			return j.Account.Act(func() error { return conn.SendTree(local) })
		})
		if err == nil {
			continue
		}
		if j.Account.Act(func() error { _, err := os.Stat(local); return err }) == nil {
			err, keep = fmt.Errorf("%w; it is kept in %s", err, local), keep || strings.HasPrefix(local, tmpDir)
			j.privateDir = ""
		}
		j.remark(fmt.Errorf("stageout %s: %w", stage, err))
	}
	if keep {
		j.tmpDir = ""
	}
}

// deliverOutput carries what the node could not write in place to the submit host.
func (j *job) deliverOutput() {
	for _, kept := range j.output.kept {
		err := j.transfer(j.aborted, carry.Item{Kind: carry.Kind(kept.stream)}, func(conn *carry.Conn) error { return conn.SendTree(kept.path) })
		if err == nil {
			j.remark(os.Remove(kept.path))
		} else {
			j.remark(fmt.Errorf("output is kept in %s: %w; on %s: %w", kept.path, kept.why, j.Spec.SubmitHost, err))
		}
	}
}
