package raftlog

import (
	"time"

	"purser/core/platform/syncx"
	"purser/core/state"
)

// Snapshot writes the state to disk and shortens the log. Raft also takes snapshots by itself.
func (s *Store) Snapshot() error {
	if err := s.limitTrailingLog(); err != nil {
		return err
	}
	return s.raft.Snapshot().Error()
}

// limitTrailingLog keeps the entries that stay in the log after a snapshot from taking much space. They contain their
// jobs' scripts, so a few hundred of them can be gigabytes.
func (s *Store) limitTrailingLog() error {
	const trailingBytes = 16 << 20
	fitting := s.machine.logEntries.Load() * trailingBytes / max(s.machine.logBytes.Load(), 1)
	cfg := s.raft.ReloadableConfig()
	cfg.TrailingLogs = uint64(min(max(fitting, 1), trailingEntries))
	return s.raft.ReloadConfig(cfg)
}

// logLimit returns how many bytes of log call for a snapshot. It weighs the time to replay the log against the time
// to write a snapshot, which grows with the state.
func logLimit(s *state.State) int64 {
	const (
		minLimit    = 48 << 20
		maxLimit    = 192 << 20
		bytesPerJob = 256
	)
	return min(max(int64(s.Jobs.Len())*bytesPerJob, minLimit), maxLimit)
}

// snapshotLoop takes a snapshot whenever the log has outgrown logLimit.
func (s *Store) snapshotLoop() {
	for {
		select {
		case <-s.machine.snapshotDue:
		case <-s.ctx.Done():
			return
		}
		if s.machine.logBytes.Load() <= logLimit(s.View().State) {
			continue
		}
		if err := s.Snapshot(); err != nil {
			s.log.Error("cannot take a snapshot", "error", err)
		}
	}
}

// reclaimLoop frees the space of finished jobs' scripts soon after the jobs end. Only a snapshot can drop blobs, and a
// quiet cluster would otherwise take none.
func (s *Store) reclaimLoop() {
	// A check reads every job, so the loop then sleeps for many times as long as the check took.
	const (
		minPause    = 2 * time.Second
		pauseFactor = 100
	)
	lastArchived := int64(-1)
	pause := minPause
	for {
		syncx.Sleep(s.ctx, pause)
		if s.ctx.Err() != nil {
			return
		}
		view := s.View()
		if view.Archived == lastArchived {
			continue
		}
		lastArchived = view.Archived
		start := time.Now()
		worthwhile := s.machine.blobs.isWorthSweeping(view)
		pause = max(minPause, pauseFactor*time.Since(start))
		if !worthwhile {
			continue
		}
		s.machine.blobs.sweepDue.Store(true)
		if err := s.Snapshot(); err != nil && s.ctx.Err() == nil {
			s.log.Error("cannot take a snapshot", "error", err)
		}
	}
}
