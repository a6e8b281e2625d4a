// Package store keeps the state machine on a Raft log with snapshots.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"golang.org/x/sys/unix"

	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
	"purser/core/system"
)

const (
	// An entry takes no further request from a queue once it has this much from it.
	entryCommands = 128
	entryBytes    = 8 << 20
	// reserve is kept free for the jobs that exist, so that they can still end.
	reserve = 64 << 20
)

// Store is safe for concurrent use.
type Store struct {
	// ID is this head's among the others.
	ID string
	// Probe is taken by the loop that commits.
	Probe system.Probe

	dir       string
	log       *slog.Logger
	machine   *machine
	entries   *raftboltdb.BoltStore
	snapshots *raft.FileSnapshotStore
	transport *transport
	raft      *raft.Raft
	era       atomic.Pointer[era]
	timed     atomic.Pointer[func(seconds float64)]

	// requests go before reports, of which thousands may wait.
	requests, reports chan request
	open              context.Context
	stop              context.CancelFunc
	workers           sync.WaitGroup
}

type request struct {
	entry
	answer chan answer
}

type answer struct {
	results []state.Result
	err     error
}

// View is the latest state. It includes every Commit that has returned.
func (s *Store) View() *View { return s.machine.view.Load() }

// Blob returns the script or environment of a job in the state. One that is damaged is only logged here; its node refuses it.
func (s *Store) Blob(hash model.Hash) ([]byte, error) { return s.machine.blobs.get(hash) }

// BlobSize gives the length of a script or an environment, or zero if it is not stored.
func (s *Store) BlobSize(hash model.Hash) int64 {
	b := s.machine.blobs
	b.mu.RLock()
	defer b.mu.RUnlock()
	return int64(b.places[digestOf(hash)].size)
}

// BlobBytes is the space that all scripts and environments take.
func (s *Store) BlobBytes() int64 { return s.machine.blobs.held() }

// OnCommit names a function that is told of each new View and of what it concerns. It must not block.
func (s *Store) OnCommit(notify func(state.Touched)) { s.machine.onCommit.Store(&notify) }

// TimeCommits names a function that is told how long each log entry took.
func (s *Store) TimeCommits(observe func(seconds float64)) { s.timed.Store(&observe) }

// Commit returns once the commands are on disk and applied. After an error they
// may still take effect.
func (s *Store) Commit(blobs model.Blobs, commands ...state.Command) ([]state.Result, error) {
	return s.commitThrough(s.requests, entry{commands, blobs})
}

// CommitReport is Commit for what a node reports. Users' requests do not wait behind those.
func (s *Store) CommitReport(commands ...state.Command) ([]state.Result, error) {
	return s.commitThrough(s.reports, entry{Commands: commands})
}

func (s *Store) commitThrough(queue chan<- request, e entry) ([]state.Result, error) {
	r := request{e, make(chan answer, 1)}
	select {
	case queue <- r:
		a := <-r.answer
		return a.results, a.err
	case <-s.open.Done():
		return nil, model.Errorf(model.Unavailable, "the head is stopping")
	}
}

// commitLoop gives one fsync to all the requests that arrived during the last. One entry is written while the one before is
// applied, and no sooner: if its write failed, Raft would fail that one too, and yet apply it later.
func (s *Store) commitLoop() {
	var underway sync.WaitGroup
	defer underway.Wait()
	for {
		var first request
		select {
		case first = <-s.requests:
		case first = <-s.reports:
		case <-s.Probe:
			// A commit that hangs keeps the loop from taking the next.
			underway.Wait()
			continue
		case <-s.open.Done():
			return
		}
		s.machine.applying.Lower()
		finish, finished := s.propose(s.gather(first)), make(chan struct{})
		underway.Go(func() {
			defer close(finished)
			finish()
		})
		select {
		case <-s.machine.applying:
		case <-finished:
		}
	}
}

// gather adds what is waiting to a first request. Each queue has its own room in the entry, so neither starves the other.
func (s *Store) gather(first request) (batch []request, merged entry) {
	batch = slices.Concat([]request{first}, takeWaiting(s.requests), takeWaiting(s.reports))
	merged.Blobs = model.Blobs{}
	for _, r := range batch {
		merged.Commands = append(merged.Commands, r.Commands...)
		maps.Copy(merged.Blobs, r.Blobs)
	}
	return batch, merged
}

// takeWaiting takes requests from a queue until it is empty, or they fill its room in an entry.
func takeWaiting(queue <-chan request) (taken []request) {
	for commands, size := 0, 0; commands < entryCommands && size < entryBytes; {
		select {
		case r := <-queue:
			taken = append(taken, r)
			commands += len(r.Commands)
			for _, data := range r.Blobs {
				size += len(data)
			}
		default:
			return taken
		}
	}
	return taken
}

// propose gives an entry its place in the log. finish waits for it, and answers the requests.
func (s *Store) propose(batch []request, merged entry) (finish func()) {
	began := time.Now()
	for i := range merged.Commands {
		merged.Commands[i].At = model.At(began)
	}
	data, err := merged.encode()
	if err != nil {
		return func() { answerAll(batch, nil, err) }
	}
	future := s.raft.Apply(data, 0)
	return func() {
		err := cmp.Or(s.explain(future.Error()), context.Cause(s.machine.sound))
		if observe := s.timed.Load(); observe != nil && err == nil {
			(*observe)(time.Since(began).Seconds())
		}
		results, _ := future.Response().([]state.Result)
		answerAll(batch, results, err)
	}
}

func answerAll(batch []request, results []state.Result, err error) {
	for _, r := range batch {
		if err != nil {
			r.answer <- answer{err: err}
			continue
		}
		r.answer <- answer{results: results[:len(r.Commands)]}
		results = results[len(r.Commands):]
	}
}

var errDeposed = model.Errorf(model.Unavailable, "the head no longer leads, and another is being chosen")

func (s *Store) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case !s.Alone() && (errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipLost) || errors.Is(err, raft.ErrLeadershipTransferInProgress)):
		return errDeposed
	}
	return errors.Join(model.Errorf(model.Unavailable, "the head cannot write its log: %v", err), s.CheckSpace())
}

func (s *Store) snapshotLoop() {
	for {
		select {
		case <-s.machine.overgrown:
		case <-s.open.Done():
			return
		}
		if s.machine.logged.Load() <= logLimit(s.View().State) {
			continue
		} else if err := s.Snapshot(); err != nil {
			s.log.Error("cannot take a snapshot", "error", err)
		}
	}
}

// Sound ends, with the cause, if the log has something that this release cannot apply.
func (s *Store) Sound() context.Context { return s.machine.sound }

// Snapshot writes the state out and shortens the log. Raft also does so by itself.
func (s *Store) Snapshot() error {
	if err := s.limitTrailingLog(); err != nil {
		return err
	}
	return s.raft.Snapshot().Error()
}

// Export writes the present state as a snapshot, and holds up no commit.
func (s *Store) Export(w io.Writer) (*View, error) {
	s.machine.blobs.sweeping.RLock()
	defer s.machine.blobs.sweeping.RUnlock()
	view, written := s.View(), map[digest]bool{}
	if err := writeState(w, view); err != nil {
		return nil, err
	}
	var damaged model.Hash
	err := s.machine.blobs.write(w, func(yield func(model.Hash) bool) {
		for hash := range view.Jobs.Hashes() {
			if d := digestOf(hash); !written[d] {
				if written[d] = true; !yield(hash) {
					return
				} else if s.machine.blobs.isDamaged(d) {
					damaged = hash
				}
			}
		}
	})
	if damaged != "" {
		for job := range view.Jobs.Values() {
			if slices.Contains(job.Hashes(), damaged) {
				return nil, fmt.Errorf("the script or environment of job %s is damaged on the head's disk; delete the job, and try again", job.ID)
			}
		}
	}
	return view, err
}

// Import replaces the state with a file that Export wrote.
func (s *Store) Import(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	// Raft panics at a snapshot that does not load.
	if err := newMachine(s.machine.blobs).Restore(file); err != nil {
		return err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	return s.raft.Restore(&raft.SnapshotMeta{Version: raft.SnapshotVersionMax, Size: size}, io.NewSectionReader(file, 0, size), 0)
}

// CheckSpace refuses new work before the disk is too full to record the end of old work.
func (s *Store) CheckSpace() error {
	free, err := freeSpace(s.dir)
	if err == nil && free < reserve {
		return model.Errorf(model.DiskFull, "the head's disk is full: %s has %dmb free, and new jobs need %s", s.dir, free>>20, resource.FormatSize(reserve))
	}
	return err
}

func freeSpace(dir string) (int64, error) {
	var disk unix.Statfs_t
	err := unix.Statfs(dir, &disk)
	return int64(disk.Bavail) * disk.Bsize, err
}

// Close waits for the commit in progress.
func (s *Store) Close() (err error) {
	s.stop()
	s.workers.Wait()
	if s.raft != nil {
		err = s.raft.Shutdown().Error()
	}
	if s.entries != nil {
		err = errors.Join(err, s.entries.Close())
	}
	if s.machine.blobs != nil {
		err = errors.Join(err, s.machine.blobs.close())
	}
	return err
}
