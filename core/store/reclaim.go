package store

import (
	"time"

	"purser/core/system"
)

// reclaimLoop gives back the space of finished jobs' scripts soon after they end. Only a snapshot can drop them, and
// a quiet cluster would otherwise take none.
func (s *Store) reclaimLoop() {
	// Looking reads every job, so the loop rests for many times as long as a look takes.
	const shortestRest, restFactor = 2 * time.Second, 100
	lookedAt, rest := int64(-1), shortestRest
	for system.Pause(s.open, rest); s.open.Err() == nil; system.Pause(s.open, rest) {
		view := s.View()
		if view.Archived == lookedAt {
			continue
		}
		lookedAt = view.Archived
		began := time.Now()
		worthwhile := s.machine.blobs.isWorthSweeping(view)
		rest = max(shortestRest, restFactor*time.Since(began))
		if !worthwhile {
			continue
		}
		s.machine.blobs.sweepDue.Store(true)
		if err := s.Snapshot(); err != nil && s.open.Err() == nil {
			s.log.Error("cannot take a snapshot", "error", err)
		}
	}
}

// isWorthSweeping tells whether a sweep would free enough to pay for a snapshot.
func (b *blobs) isWorthSweeping(view *View) bool {
	const least, enough = 16 << 20, 256 << 20
	held := b.held()
	if held < least {
		return false
	}
	var unused int64
	for _, p := range b.mark(view.Jobs.Hashes(), true) {
		unused += p.unusedBytes
	}
	return unused >= min(max(held/4, least), enough)
}

// limitTrailingLog keeps the entries that stay in the log after a snapshot from taking much space.
// They have their scripts in them, so a few hundred can be gigabytes.
func (s *Store) limitTrailingLog() error {
	const trailingBytes = 16 << 20
	fitting := s.machine.loggedEntries.Load() * trailingBytes / max(s.machine.logged.Load(), 1)
	settings := s.raft.ReloadableConfig()
	settings.TrailingLogs = uint64(min(max(fitting, 1), trailingEntries))
	return s.raft.ReloadConfig(settings)
}
