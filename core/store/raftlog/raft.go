package raftlog

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const (
	// trailingEntries is the most entries that stay in the log after a snapshot, for a follower that lags a little.
	trailingEntries = 256
	// heartbeatTimeout is how long followers wait for the leader, and the leader for them. Raft takes up to five times
	// as long to elect another leader.
	heartbeatTimeout = 600 * time.Millisecond
)

// noisyMessages are the endings of what Raft logs several times a second about a head that is away.
var noisyMessages = []string{
	"heartbeat to",
	"appendEntries to",
	"requestVote RPC",
	"incoming command",
	"flush response",
	"accept connection",
}

// raftLogger returns a logger that passes on Raft's errors, except for the noisy ones.
func (s *Store) raftLogger() hclog.Logger {
	isNoisy := func(_ hclog.Level, message string, _ ...any) bool {
		return slices.ContainsFunc(noisyMessages, func(end string) bool { return strings.HasSuffix(message, end) })
	}
	options := &hclog.LoggerOptions{Name: "raft", Level: hclog.Error, Exclude: isNoisy}
	return hclog.FromStandardLogger(slog.NewLogLogger(s.log.Handler(), slog.LevelError), options)
}

// monotonicLog tells Raft that the log may have no gap, so that Raft drops the entries that an installed snapshot has
// overtaken.
type monotonicLog struct{ raft.LogStore }

// IsMonotonic implements raft.MonotonicLogStore.
func (monotonicLog) IsMonotonic() bool { return true }

func (s *Store) raftConfig() *raft.Config {
	cfg := raft.DefaultConfig()
	cfg.LocalID = raft.ServerID(s.ID)
	cfg.Logger = s.raftLogger()
	cfg.TrailingLogs = trailingEntries
	cfg.ShutdownOnRemove = false
	cfg.HeartbeatTimeout = heartbeatTimeout
	cfg.ElectionTimeout = heartbeatTimeout
	cfg.LeaderLeaseTimeout = heartbeatTimeout - time.Millisecond
	// The store loads the snapshot itself. Raft would open it through snapshotsWithBlobs, and so read every blob too.
	cfg.NoSnapshotRestoreOnStart = true
	return cfg
}

// startRaft loads the snapshot and starts Raft. If this is the only head, it also waits for the log to be replayed.
func (s *Store) startRaft() error {
	cfg := s.raftConfig()
	s.transport = newTransport(s, cfg.Logger)
	last, err := s.entries.LastIndex()
	if err != nil {
		return err
	}
	if last == 0 && !s.isReplicated() {
		if err := s.bootstrapCluster(cfg); err != nil {
			return err
		}
	}
	if _, err := s.loadSnapshot(); err != nil {
		return err
	}
	cachedLog, err := raft.NewLogCache(8, monotonicLog{s.entries})
	if err != nil {
		return err
	}
	snapshots := snapshotsWithBlobs{SnapshotStore: s.snapshots, blobs: s.machine.blobs}
	s.raft, err = raft.NewRaft(cfg, s.machine, cachedLog, s.entries, snapshots, s.transport)
	if err != nil {
		return err
	}
	s.observeLeaders()
	if !s.IsSingleVoter() {
		return nil
	}
	return s.electSelf()
}

// bootstrapCluster begins a new cluster, in which this head is the only voter.
func (s *Store) bootstrapCluster(cfg *raft.Config) error {
	// A crash within an earlier bootstrap may have left a term and no entry, and Raft would then refuse.
	if err := s.entries.SetUint64([]byte("CurrentTerm"), 0); err != nil {
		return err
	}
	members := raft.Configuration{Servers: []raft.Server{{ID: cfg.LocalID, Address: s.transport.LocalAddr()}}}
	return raft.BootstrapCluster(cfg, s.entries, s.entries, s.snapshots, s.transport, members)
}

// electSelf makes the only head the leader at once, and waits until it has applied its log.
func (s *Store) electSelf() error {
	// When its timeout is shortened, a follower checks for a leader at once, and so begins an election.
	cfg := s.raft.ReloadableConfig()
	cfg.HeartbeatTimeout -= time.Millisecond
	if err := s.raft.ReloadConfig(cfg); err != nil {
		return err
	}
	select {
	case <-s.raft.LeaderCh():
	case <-time.After(time.Minute):
		return errors.New("this head could not become the leader")
	}
	if err := s.raft.Barrier(0).Error(); err != nil {
		return err
	}
	return s.machine.err()
}
