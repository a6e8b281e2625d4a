package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"purser/core/model"
	"purser/core/state"
	"purser/core/system"
)

const (
	// trailingEntries stay in the log after a snapshot.
	trailingEntries = 256
	electionTimeout = time.Minute
)

var idKey = []byte("PurserID")

// Open replays what is in dir, and returns when the store can serve. It refuses a damaged one.
func Open(dir string, log *slog.Logger) (_ *Store, err error) {
	s := &Store{dir: dir, log: log, machine: &machine{state: state.New()}, requests: make(chan request), Probe: make(system.Probe), stopped: make(chan struct{})}
	s.machine.view.Store(&View{State: state.New()})
	defer func() {
		if err != nil {
			err = errors.Join(err, s.release())
		}
	}()
	logger := hclog.FromStandardLogger(slog.NewLogLogger(log.Handler(), slog.LevelError), &hclog.LoggerOptions{Name: "raft", Level: hclog.Error})
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(dir, 1, logger)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "raft.db")
	if err := s.openLog(path, snapshots); model.HasCode(err, model.TooNew) {
		return nil, fmt.Errorf("%s: %w", path, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s cannot be used: %w; bring back a backup with purser restore", path, err)
	}
	if s.machine.blobs, err = openBlobs(filepath.Join(dir, "blobs.db")); err != nil {
		return nil, err
	}
	if err := s.startRaft(snapshots, logger); err != nil {
		return nil, fmt.Errorf("%s: %w", dir, errors.Join(err, s.machine.restoreErr))
	}
	s.workers.Go(s.commitLoop)
	return s, nil
}

func (s *Store) openLog(path string, snapshots raft.SnapshotStore) (err error) {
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
	saved, err := snapshots.List()
	if err := errors.Join(firstErr, lastErr, err); err != nil {
		return err
	}
	var covered uint64
	if len(saved) > 0 {
		covered = saved[0].Index
	}
	if first > covered+1 || last < covered {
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

func (s *Store) startRaft(snapshots raft.SnapshotStore, logger hclog.Logger) error {
	// A stored random id lets the head change its name or address.
	id, err := s.entries.Get(idKey)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		id = []byte(rand.Text())
		err = s.entries.Set(idKey, id)
	}
	last, lastErr := s.entries.LastIndex()
	if err := errors.Join(err, lastErr); err != nil {
		return err
	}
	settings := raft.DefaultConfig()
	settings.LocalID, settings.Logger, settings.TrailingLogs = raft.ServerID(id), logger, trailingEntries
	address, transport := raft.NewInmemTransport(raft.ServerAddress(id))
	if last == 0 {
		// A crash within an earlier bootstrap may have left a term and no entry.
		members := raft.Configuration{Servers: []raft.Server{{ID: settings.LocalID, Address: address}}}
		if err := errors.Join(s.entries.SetUint64([]byte("CurrentTerm"), 0),
			raft.BootstrapCluster(settings, s.entries, s.entries, snapshots, transport, members)); err != nil {
			return err
		}
	}
	cached, err := raft.NewLogCache(8, s.entries)
	if err != nil {
		return err
	}
	if s.raft, err = raft.NewRaft(settings, s.machine, cached, s.entries, snapshots, transport); err != nil {
		return err
	}
	// A shorter timeout makes a follower look at once, so a lone head does not wait a second to elect itself.
	reloadable := s.raft.ReloadableConfig()
	reloadable.HeartbeatTimeout -= time.Millisecond
	if err := s.raft.ReloadConfig(reloadable); err != nil {
		return err
	}
	select {
	case <-s.raft.LeaderCh():
		return s.raft.Barrier(0).Error()
	case <-time.After(electionTimeout):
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
