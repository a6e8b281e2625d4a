package raftlog

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"purser/core/model"
	"purser/core/platform/syncx"
	"purser/core/platform/system"
	"purser/core/state"
)

// Remedy tells an admin what to do about a head that has lost its state.
const Remedy = "replace this head if the others have a quorum, or else restore a backup with purser restore"

// bootstrappedFile exists in a directory whose log has held a cluster.
const bootstrappedFile = "founded"

// These keys are in the log's file, beside Raft's own.
var (
	idKey = []byte("PurserID")
	// replicatedKey is set once the log has been replicated, or is about to be.
	replicatedKey = []byte("PurserShared")
)

// Open opens or creates the store in a directory, and starts Raft. It refuses a store that is damaged. If this is the
// only head, its log has been replayed when Open returns. Otherwise that waits for a leader.
func Open(dir string, log *slog.Logger) (*Store, error) {
	s, err := openFiles(dir, log)
	if err != nil {
		return nil, err
	}
	if err := s.startRaft(); err != nil {
		if haltErr := s.machine.err(); haltErr != nil {
			err = haltErr
		}
		return nil, errors.Join(fmt.Errorf("%s: %w", dir, err), s.Close())
	}
	// With no other head to wait for, the first commit raises the format level.
	if s.IsSingleVoter() && len(s.View().Heads) <= 1 {
		s.minFormat = state.LatestFormat
	}
	s.workers.Go(s.commitLoop)
	s.workers.Go(s.snapshotLoop)
	s.workers.Go(s.reclaimLoop)
	return s, nil
}

// Bootstrap prepares the directory of a head that is joining a cluster, and returns the head's id. The log is left
// empty, for the leader to fill. It may be repeated.
func Bootstrap(dir string) (id string, err error) {
	s, err := openFiles(dir, slog.New(slog.DiscardHandler))
	if err != nil {
		return "", err
	}
	return s.ID, errors.Join(s.markReplicated(), s.Close())
}

// Recover replays all of a log, committed or not, without Raft and without changing the log. The store that it returns
// can only be read.
func Recover(dir string) (*Store, error) {
	s, err := openFiles(dir, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	if err := s.replayAll(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", dir, err), s.Close())
	}
	return s, nil
}

// IsBootstrapped tells whether a directory has ever held a cluster, even if it has since lost its log.
func IsBootstrapped(dir string) bool { return system.IsFile(filepath.Join(dir, bootstrappedFile)) }

// MarkBootstrapped records that the log in a directory holds a cluster.
func MarkBootstrapped(dir string) error {
	if IsBootstrapped(dir) {
		return nil
	}
	return system.WriteFile(filepath.Join(dir, bootstrappedFile), nil)
}

// openFiles returns a store with an empty state, whose files are open and checked.
func openFiles(dir string, log *slog.Logger) (*Store, error) {
	s := &Store{
		Probe:    make(syncx.Probe),
		dir:      dir,
		log:      log,
		machine:  newMachine(nil),
		requests: make(chan request),
		reports:  make(chan request),
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	if err := s.attachFiles(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) attachFiles() error {
	var err error
	s.snapshots, err = raft.NewFileSnapshotStoreWithLogger(s.dir, 1, s.raftLogger())
	if err != nil {
		return err
	}

	path := filepath.Join(s.dir, "raft.db")
	err = s.openLog(path)
	if model.HasCode(err, model.TooNew) {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err != nil {
		return fmt.Errorf("%s cannot be used: %w; %s", path, err, Remedy)
	}
	if err := s.loadID(); err != nil {
		return err
	}

	s.machine.blobs, err = openBlobStore(filepath.Join(s.dir, "blobs"), s.log)
	if err != nil && !model.HasCode(err, model.TooNew) {
		return fmt.Errorf("%w; %s", err, Remedy)
	}
	return err
}

// loadID reads this head's id, or makes one. It is random, so that the head can change its name or its address.
func (s *Store) loadID() error {
	id, err := s.entries.Get(idKey)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		id = []byte(rand.Text())
		err = s.entries.Set(idKey, id)
	}
	s.ID = string(id)
	return err
}

func (s *Store) markReplicated() error { return s.entries.SetUint64(replicatedKey, 1) }

func (s *Store) isReplicated() bool {
	value, _ := s.entries.GetUint64(replicatedKey) // A missing key gives zero.
	return value == 1
}

// openLog opens the log's file, and checks it.
func (s *Store) openLog(path string) (err error) {
	// bbolt maps its file into memory, so a truncated or scrambled file makes it fault or panic.
	previous := debug.SetPanicOnFault(true)
	defer debug.SetPanicOnFault(previous)
	defer func() {
		if fault := recover(); fault != nil {
			s.entries = nil
			err = fmt.Errorf("it is damaged (%v)", fault)
		}
	}()
	if err := checkFileLength(path); err != nil {
		return err
	}
	s.entries, err = raftboltdb.New(raftboltdb.Options{
		Path:        path,
		BoltOptions: &bbolt.Options{FreelistType: bbolt.FreelistMapType, NoFreelistSync: true},
	})
	if err != nil {
		return err
	}
	return s.checkLog()
}

// checkFileLength returns an error if a bbolt file is shorter than its header says.
func checkFileLength(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil || info.Size() == 0 {
		return err
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	err = db.View(func(tx *bbolt.Tx) error {
		if tx.Size() > info.Size() {
			return errTruncated
		}
		return nil
	})
	return errors.Join(err, db.Close())
}

// checkLog verifies that the log follows on from the snapshot, and that each entry after the snapshot is whole.
func (s *Store) checkLog() error {
	first, err := s.entries.FirstIndex()
	if err != nil {
		return err
	}
	last, err := s.entries.LastIndex()
	if err != nil {
		return err
	}
	snapshots, err := s.snapshots.List()
	if err != nil {
		return err
	}
	var covered uint64
	if len(snapshots) > 0 {
		covered = snapshots[0].Index
	}
	// A follower's log may end before its snapshot, if the leader sent the snapshot in place of the entries.
	endsEarly := last < covered && !s.isReplicated()
	if first > covered+1 || endsEarly {
		return fmt.Errorf("it has entries %d to %d, which do not follow on from a snapshot at %d", first, last, covered)
	}
	return s.forEachEntryAfter(covered, func(log *raft.Log) error { return checkEntry(log.Data) })
}

// forEachEntryAfter calls visit for each later entry that has commands, and skips Raft's own entries.
func (s *Store) forEachEntryAfter(index uint64, visit func(*raft.Log) error) error {
	last, err := s.entries.LastIndex()
	if err != nil {
		return err
	}
	for index++; index <= last; index++ {
		var log raft.Log
		if err := s.entries.GetLog(index, &log); err != nil {
			return fmt.Errorf("entry %d: %w", index, err)
		}
		if log.Type != raft.LogCommand {
			continue
		}
		if err := visit(&log); err != nil {
			return fmt.Errorf("entry %d: %w", index, err)
		}
	}
	return nil
}

// loadSnapshot restores the latest snapshot, if there is one, and returns the index of the last entry that it covers.
func (s *Store) loadSnapshot() (uint64, error) {
	snapshots, err := s.snapshots.List()
	if err != nil || len(snapshots) == 0 {
		return 0, err
	}
	_, source, err := s.snapshots.Open(snapshots[0].ID)
	if err != nil {
		return 0, fmt.Errorf("the snapshot cannot be used: %w; %s", err, Remedy)
	}
	return snapshots[0].Index, errors.Join(s.machine.Restore(source), source.Close())
}

// replayAll loads the snapshot, and applies every entry after it.
func (s *Store) replayAll() error {
	covered, err := s.loadSnapshot()
	if err != nil {
		return err
	}
	err = s.forEachEntryAfter(covered, func(log *raft.Log) error {
		s.machine.Apply(log)
		return nil
	})
	if err != nil {
		return err
	}
	return s.machine.err()
}
