// Package raftlog replicates the state machine through a Raft log, and keeps it on disk.
//
// A head's directory has the log (raft.db), the latest snapshot (snapshots), and the pack files with the jobs' scripts
// and environments (blobs). Writers call Commit, and readers take a View.
package raftlog

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"golang.org/x/sys/unix"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/syncx"
	"purser/core/state"
)

// diskReserve is the space that is kept free so that the jobs that exist can still end.
const diskReserve = 64 << 20

// Store is one head's replica of the state. It is safe for concurrent use.
type Store struct {
	// ID identifies this head among the others.
	ID string
	// Probe is answered by the commit loop, which shows that commits do not hang.
	Probe syncx.Probe

	dir       string
	log       *slog.Logger
	machine   *machine
	entries   *raftboltdb.BoltStore
	snapshots *raft.FileSnapshotStore
	transport *transport
	raft      *raft.Raft
	tenure    atomic.Pointer[tenure]
	// minFormat is the lowest format in which this head writes. Open sets it, and it does not change after that.
	minFormat int
	// observeCommit is the function that TimeCommits was given.
	observeCommit atomic.Pointer[func(seconds float64)]

	// Nodes' reports have a queue of their own, because thousands of them may be waiting.
	requests chan request
	reports  chan request

	// ctx is cancelled by Close.
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

// View returns the latest state. It includes every Commit that has returned.
func (s *Store) View() *View { return s.machine.view.Load() }

// Blob returns the script or the environment of a job in the state. A damaged one is logged and returned all the same;
// the job's node refuses it.
func (s *Store) Blob(hash model.Hash) ([]byte, error) { return s.machine.blobs.get(hash) }

// BlobSize returns the length of a script or an environment, or zero if it is not stored.
func (s *Store) BlobSize(hash model.Hash) int64 { return s.machine.blobs.sizeOf(hash) }

// BlobBytes returns the space that all scripts and environments take.
func (s *Store) BlobBytes() int64 { return s.machine.blobs.totalSize() }

// OnCommit sets a callback that runs after each new View, with what has changed. It must not block.
func (s *Store) OnCommit(notify func(state.Touched)) { s.machine.onCommit.Store(&notify) }

// TimeCommits sets a callback that is told how long each log entry took to commit.
func (s *Store) TimeCommits(observe func(seconds float64)) { s.observeCommit.Store(&observe) }

// Healthy returns a context that ends, with the cause, if the log has something that this release cannot apply.
func (s *Store) Healthy() context.Context { return s.machine.healthy }

// CheckSpace returns an error if the disk is nearly full. New jobs are then refused, so that there is still room to
// record the end of those that exist.
func (s *Store) CheckSpace() error {
	free, err := freeSpace(s.dir)
	if err != nil {
		return err
	}
	if free < diskReserve {
		return model.Errorf(model.DiskFull, "the head's disk is full: %s has %dmb free, and new jobs need %s",
			s.dir, free>>20, resource.FormatSize(diskReserve))
	}
	return nil
}

func freeSpace(dir string) (int64, error) {
	var disk unix.Statfs_t
	err := unix.Statfs(dir, &disk)
	return int64(disk.Bavail) * disk.Bsize, err
}

// Close waits for the commit in progress, stops Raft and closes the files. The store may be only partly open.
func (s *Store) Close() error {
	s.cancel()
	s.workers.Wait()
	var errs []error
	if s.raft != nil {
		errs = append(errs, s.raft.Shutdown().Error())
	}
	if s.entries != nil {
		errs = append(errs, s.entries.Close())
	}
	if s.machine.blobs != nil {
		errs = append(errs, s.machine.blobs.close())
	}
	return errors.Join(errs...)
}
