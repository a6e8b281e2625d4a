package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"purser/core/carry"
	"purser/core/link"
	"purser/core/model"
	"purser/core/system"
)

const (
	maxRestarts = 5
	// headPatience is long, because without a head the run cannot end anyway.
	headPatience = 24 * time.Hour
)

var errNoHead = model.Errorf(model.Unavailable, "the head cannot be reached")

// request asks the head for a transfer and, if the other host agrees, makes it.
func (j *job) request(ctx context.Context, item carry.Item, move func(*carry.Conn) error) error {
	identity, err := link.OpenIdentity(string(j.Dir))
	if err != nil {
		return err
	}
	raw, err := identity.DialCarry(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", errNoHead, err)
	}
	defer raw.Close()
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	conn := carry.NewConn(raw)
	item.Run = j.Run
	_ = carry.Tell(conn, item) // Without it there is no verdict.
	if err := conn.AwaitVerdict(); err != nil {
		return err
	}
	return move(conn)
}

// transfer moves one item, and tries again for as long as the head or the other host may be restarting.
func (j *job) transfer(ctx context.Context, item carry.Item, move func(*carry.Conn) error) error {
	stage, err := item.Stage(j.Spec)
	if err != nil {
		return err
	}
	began := time.Now()
	since, restarts := began, 0
	attempt := func(conn *carry.Conn) error {
		err := move(conn)
		// A transfer that is cut short has made progress, but starts again from the beginning.
		if restarts++; restarts <= maxRestarts {
			since = time.Now()
		}
		return err
	}
	for ; ; system.Pause(ctx, time.Second) {
		err := j.request(ctx, item, attempt)
		switch {
		case !model.HasCode(err, model.Unavailable) || ctx.Err() != nil:
			return err
		case errors.Is(err, errNoHead) && time.Since(began) < headPatience:
			since = time.Now()
		case slices.Contains(j.absent, stage.Host):
			return err
		case time.Since(since) > carry.Patience:
			j.absent = append(j.absent, stage.Host)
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
				return conn.ReceiveTree(local, name, j.umask())
			})
		})
		// A full disk on this node is no fault of the job.
		if model.HasCode(err, model.Unavailable) || errors.Is(err, syscall.ENOSPC) {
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
