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

	"purser/core/model"
	"purser/core/platform/syncx"
	"purser/core/platform/system"
	"purser/core/protocol"
	"purser/core/protocol/transfer"
)

const (
	// maxRestarts is how often a transfer that is cut short gets a fresh timeout.
	maxRestarts = 5
	// headTimeout is how long a transfer waits for a head. It is long, because without a head the run cannot end
	// anyway.
	headTimeout = 24 * time.Hour
	// hungTimeout is how long a run's files wait in all for another host's file system. The run keeps its cores
	// meanwhile.
	hungTimeout = time.Hour
)

var errNoHead = model.Errorf(model.Unavailable, "the head cannot be reached")

// tryTransfer asks the head for a transfer and, if the other host agrees, calls move to make it.
func (j *job) tryTransfer(ctx context.Context, item transfer.Item, move func(*transfer.Conn) error) error {
	identity, err := protocol.OpenIdentity(string(j.Dir))
	if err != nil {
		return err
	}
	raw, err := identity.DialTransfer(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", errNoHead, err)
	}
	defer raw.Close()
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	conn := transfer.NewConn(raw)
	item.Run = j.Run
	_ = transfer.Send(conn, item) // If this fails, so does ReceiveResult.
	if err := conn.ReceiveResult(); err != nil {
		return err
	}
	return move(conn)
}

// transfer moves one item. It tries again for as long as the head or the other host may be restarting.
func (j *job) transfer(ctx context.Context, item transfer.Item, move func(*transfer.Conn) error) error {
	stage, err := item.Stage(j.Spec)
	if err != nil {
		return err
	}
	began := time.Now()
	waitingSince := began
	restarts := 0
	defer j.setWait(&j.waits.there, nil)
	attempt := func(conn *transfer.Conn) error {
		j.setWait(&j.waits.there, nil)
		err := move(conn)
		// The other host was there, so its timeout starts afresh. The count is limited, because every attempt starts
		// from the beginning of the item.
		restarts++
		if restarts <= maxRestarts {
			waitingSince = time.Now()
		}
		return err
	}
	for {
		err := j.tryTransfer(ctx, item, attempt)
		switch {
		case model.HasCode(err, transfer.Hung) && item.Kind != transfer.StageIn && j.mayWaitForOtherHost(ctx):
			j.setWait(&j.waits.there, fmt.Errorf("on %s, %w", stage.Host, err))
			waitingSince = time.Now()
		case !model.HasCode(err, model.Unavailable) || ctx.Err() != nil:
			return err
		case errors.Is(err, errNoHead) && time.Since(began) < headTimeout:
			waitingSince = time.Now()
		case slices.Contains(j.unreachableHosts, stage.Host):
			return err
		case time.Since(waitingSince) > transfer.Timeout:
			j.unreachableHosts = append(j.unreachableHosts, stage.Host)
			return err
		}
		syncx.Sleep(ctx, time.Second)
	}
}

// mayWaitForOtherHost reports whether the run should go on waiting for a file system that hangs on another host. If
// not, its files go to their fallbacks. An orphan never waits.
func (j *job) mayWaitForOtherHost(ctx context.Context) bool {
	if j.otherHostHungSince.IsZero() {
		j.otherHostHungSince = time.Now()
	}
	return !j.isOrphan() && !j.isUnwanted() && ctx.Err() == nil && time.Since(j.otherHostHungSince) < hungTimeout
}

// localPath returns the path on this node of a file to stage. It may start with $TMPDIR.
func (j *job) localPath(stage model.Stage) string {
	local := strings.Replace(stage.Local, "${TMPDIR}", "$TMPDIR", 1)
	if rest, ok := strings.CutPrefix(local, "$TMPDIR/"); ok {
		return j.paths().Within(j.tmpDir, rest)
	}
	return j.paths().Within(j.startDir(), stage.Local)
}

// stageIn fetches the job's stagein files.
func (j *job) stageIn() error {
	for i, stage := range j.Spec.StageIn {
		item := transfer.Item{Kind: transfer.StageIn, Index: i}
		err := j.transfer(j.stopped, item, func(conn *transfer.Conn) error {
			return j.Account.RunAs(func() error { return j.receiveStage(conn, stage) })
		})
		if model.HasCode(err, transfer.Hung) {
			return withCause(model.Postponed, outageError{fmt.Errorf("stagein %s: on %s, %w", stage, stage.Host, err)})
		}
		// Neither an unreachable host nor a full disk on this node is the job's fault.
		if model.HasCode(err, model.Unavailable) || errors.Is(err, syscall.ENOSPC) {
			return withCause(model.Postponed, fmt.Errorf("stagein %s: %w", stage, err))
		}
		if err != nil {
			return withCause(model.BadLaunch, fmt.Errorf("stagein %s: %w", stage, err))
		}
	}
	return nil
}

// receiveStage writes one stagein file or tree. It must be called as the job's owner.
func (j *job) receiveStage(conn *transfer.Conn, stage model.Stage) error {
	local := j.localPath(stage)
	name := path.Base(j.paths().Expand(stage.Remote))
	if _, err := os.Lstat(local); err != nil {
		j.staged = append(j.staged, local)
	} else if _, err := os.Lstat(path.Join(local, name)); err != nil && j.AppendOutput {
		// What is there is the last run's copy, and not a directory to copy into.
		name = path.Base(local)
		local = path.Dir(path.Clean(local))
	}
	return conn.ReceiveTree(local, name, j.umask())
}

// undoStageIn removes the copies that were made for a run that never began, so that the next run finds things as
// they were.
func (j *job) undoStageIn() {
	for _, local := range j.staged {
		j.addComment(j.Account.RunAs(func() error { return system.RemoveTree(local) }))
	}
}
