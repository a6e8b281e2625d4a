package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"purser/core/model"
	"purser/core/system"
)

const (
	// trailingEntries stay in the log after a snapshot.
	trailingEntries = 256
	// silence is how long followers wait for the leader, and it for them. Raft takes up to five times this to elect another.
	silence = 600 * time.Millisecond
)

// Remedy is for a head that has lost its state.
const Remedy = "replace this head if others have a quorum, or else bring back a backup with purser restore"

// sharedKey is set once the log has been, or is to be, replicated.
var idKey, sharedKey = []byte("PurserID"), []byte("PurserShared")

// Open refuses a damaged store. That of a lone head has replayed its log when Open returns; others wait for a leader.
func Open(dir string, log *slog.Logger) (_ *Store, err error) {
	s, err := openFiles(dir, log)
	if err != nil {
		return nil, err
	}
	if err := s.startRaft(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", dir, cmp.Or(context.Cause(s.machine.sound), err)), s.Close())
	}
	s.workers.Go(s.commitLoop)
	s.workers.Go(s.snapshotLoop)
	s.workers.Go(s.reclaimLoop)
	return s, nil
}

func openFiles(dir string, log *slog.Logger) (_ *Store, err error) {
	s := &Store{dir: dir, log: log, machine: newMachine(nil), requests: make(chan request), reports: make(chan request), Probe: make(system.Probe)}
	s.open, s.stop = context.WithCancel(context.Background())
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if s.snapshots, err = raft.NewFileSnapshotStoreWithLogger(dir, 1, s.raftLogger()); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "raft.db")
	if err := s.openLog(path); model.HasCode(err, model.TooNew) {
		return nil, fmt.Errorf("%s: %w", path, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s cannot be used: %w; %s", path, err, Remedy)
	}
	// A stored random id lets the head change its name or address.
	id, err := s.entries.Get(idKey)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		id = []byte(rand.Text())
		err = s.entries.Set(idKey, id)
	}
	if s.ID = string(id); err == nil {
		_ = os.Remove(filepath.Join(dir, "blobs.db")) // The cache of version 1 only takes up room.
		if s.machine.blobs, err = openBlobs(filepath.Join(dir, "blobs"), log); err != nil && !model.HasCode(err, model.TooNew) {
			err = fmt.Errorf("%w; %s", err, Remedy)
		}
	}
	return s, err
}

// Enlist makes an empty log that waits to be filled by a leader, and gives its id. It may be repeated.
func Enlist(dir string) (id string, err error) {
	s, err := openFiles(dir, slog.New(slog.DiscardHandler))
	if err != nil {
		return "", err
	}
	return s.ID, errors.Join(s.markShared(), s.Close())
}

func (s *Store) markShared() error { return s.entries.SetUint64(sharedKey, 1) }

func (s *Store) isShared() bool {
	shared, _ := s.entries.GetUint64(sharedKey)
	return shared == 1
}

// Salvage replays all of a log, committed or not, and changes none of it. The result is only for reading.
func Salvage(dir string) (*Store, error) {
	s, err := openFiles(dir, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	covered, loadErr := s.loadSnapshot()
	last, err := s.entries.LastIndex()
	err = errors.Join(err, loadErr)
	for index := covered + 1; err == nil && index <= last; index++ {
		var stored raft.Log
		if err = s.entries.GetLog(index, &stored); err == nil && stored.Type == raft.LogCommand {
			s.machine.Apply(&stored)
		}
	}
	if err = cmp.Or(err, context.Cause(s.machine.sound)); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", dir, err), s.Close())
	}
	return s, nil
}

// loadSnapshot gives the index of the last entry that the snapshot covers, if there is one.
func (s *Store) loadSnapshot() (uint64, error) {
	saved, err := s.snapshots.List()
	if err != nil || len(saved) == 0 {
		return 0, err
	}
	_, source, err := s.snapshots.Open(saved[0].ID)
	if err != nil {
		return 0, fmt.Errorf("the snapshot cannot be used: %w; %s", err, Remedy)
	}
	return saved[0].Index, errors.Join(s.machine.Restore(source), source.Close())
}

// raftLogger leaves out what Raft says several times a second about a head that is away.
func (s *Store) raftLogger() hclog.Logger {
	return hclog.FromStandardLogger(slog.NewLogLogger(s.log.Handler(), slog.LevelError), &hclog.LoggerOptions{Name: "raft", Level: hclog.Error,
		Exclude: func(_ hclog.Level, message string, _ ...any) bool {
			return slices.ContainsFunc([]string{"heartbeat to", "appendEntries to", "requestVote RPC", "incoming command", "flush response", "accept connection"},
				func(noise string) bool { return strings.HasSuffix(message, noise) })
		}})
}

func (s *Store) openLog(path string) (err error) {
	// bbolt maps its file, so a truncated or scrambled one faults or panics.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			s.entries, err = nil, fmt.Errorf("it is damaged (%v)", fault)
		}
	}()
	if err := checkLength(path); err != nil {
		return err
	}
	if s.entries, err = raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: &bbolt.Options{FreelistType: bbolt.FreelistMapType, NoFreelistSync: true}}); err != nil {
		return err
	}
	first, firstErr := s.entries.FirstIndex()
	last, lastErr := s.entries.LastIndex()
	saved, err := s.snapshots.List()
	if err := errors.Join(firstErr, lastErr, err); err != nil {
		return err
	}
	var covered uint64
	if len(saved) > 0 {
		covered = saved[0].Index
	}
	// A follower may have been sent a snapshot in place of the entries.
	if first > covered+1 || last < covered && !s.isShared() {
		return fmt.Errorf("it has entries %d to %d, which do not follow on from a snapshot at %d", first, last, covered)
	}
	for index := covered + 1; index <= last; index++ {
		var stored raft.Log
		if err = s.entries.GetLog(index, &stored); err == nil && stored.Type == raft.LogCommand {
			err = checkEntry(stored.Data)
		}
		if err != nil {
			return fmt.Errorf("entry %d: %w", index, err)
		}
	}
	return nil
}

func checkLength(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, os.ErrNotExist) || err == nil && info.Size() == 0 {
		return nil
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	return errors.Join(db.View(func(tx *bbolt.Tx) error {
		if tx.Size() > info.Size() {
			return errors.New("it is cut short")
		}
		return nil
	}), db.Close())
}

// gaplessLog has Raft drop the entries that an installed snapshot has overtaken.
type gaplessLog struct{ raft.LogStore }

func (gaplessLog) IsMonotonic() bool { return true }

func (s *Store) startRaft() error {
	last, err := s.entries.LastIndex()
	if err != nil {
		return err
	}
	settings := raft.DefaultConfig()
	settings.LocalID, settings.Logger, settings.TrailingLogs, settings.ShutdownOnRemove = raft.ServerID(s.ID), s.raftLogger(), trailingEntries, false
	settings.HeartbeatTimeout, settings.ElectionTimeout, settings.LeaderLeaseTimeout = silence, silence, silence-time.Millisecond
	s.transport = newTransport(s, settings.Logger)
	if last == 0 && !s.isShared() {
		// A crash within an earlier bootstrap may have left a term and no entry.
		members := raft.Configuration{Servers: []raft.Server{{ID: settings.LocalID, Address: s.transport.LocalAddr()}}}
		if err := errors.Join(s.entries.SetUint64([]byte("CurrentTerm"), 0),
			raft.BootstrapCluster(settings, s.entries, s.entries, s.snapshots, s.transport, members)); err != nil {
			return err
		}
	}
	// Raft would have the blobs read back with it.
	settings.NoSnapshotRestoreOnStart = true
	if _, err := s.loadSnapshot(); err != nil {
		return err
	}
	cached, err := raft.NewLogCache(8, gaplessLog{s.entries})
	if err != nil {
		return err
	}
	if s.raft, err = raft.NewRaft(settings, s.machine, cached, s.entries, wholeSnapshots{s.snapshots, s.machine.blobs}, s.transport); err != nil {
		return err
	}
	if s.observeLeaders(); !s.Alone() {
		return nil
	}
	// A shorter timeout makes a follower look at once, so a lone head does not wait to elect itself.
	reloadable := s.raft.ReloadableConfig()
	reloadable.HeartbeatTimeout -= time.Millisecond
	if err := s.raft.ReloadConfig(reloadable); err != nil {
		return err
	}
	select {
	case <-s.raft.LeaderCh():
		return cmp.Or(s.raft.Barrier(0).Error(), context.Cause(s.machine.sound))
	case <-time.After(time.Minute):
		return errors.New("this head could not become the leader")
	}
}

const foundedFile = "founded"

// IsFounded tells a directory that has lost its log from one that never had a cluster.
func IsFounded(dir string) bool { return system.IsFile(filepath.Join(dir, foundedFile)) }

// MarkFounded is for a directory whose log holds a cluster.
func MarkFounded(dir string) error {
	if IsFounded(dir) {
		return nil
	}
	return system.WriteFile(filepath.Join(dir, foundedFile), nil)
}
