package state

import (
	"slices"

	"purser/core/model"
)

const (
	sinceBackup = "between the backup and the restore"
	// mayHaveRun is the reason for the hold that a restore puts on every unfinished job.
	mayHaveRun = "it may have run " + sinceBackup
)

// restoreHold returns the hold for a job that may have run since the backup.
func (s *State) restoreHold() model.HoldReason {
	if s.followsFormat2() {
		return model.HoldReason{Holds: model.SystemHold, Text: mayHaveRun}
	}
	return model.HoldReason{Holds: model.RestoreHold, Text: mayHaveRun}
}

// Restore is the first command after a backup has been loaded. It begins a new epoch and holds every unfinished
// job, because any of them may have run since the backup.
type Restore struct {
	Epoch   uint64 `json:"epoch"`
	NextJob int64  `json:"next_job"`
	// Heads replaces the list of heads.
	Heads model.Heads `json:"heads,omitempty"`
}

func (c *Restore) apply(s *State, _ *Result) error {
	s.Epoch = c.Epoch
	s.FirstLost = s.NextJob
	s.NextJob = max(s.NextJob, c.NextJob)
	for _, head := range s.Heads {
		if len(c.Heads) > 0 && c.Heads.Named(head.Name) == nil {
			s.recordRemovedHead(head.Name)
		}
	}
	s.Heads = c.Heads
	// Any user's token may have been revoked since the backup.
	s.deleteUserTokens(func(*model.UserToken) bool { return true })
	for _, id := range slices.Collect(s.Jobs.Keys()) {
		job := *s.Jobs.Get(id)
		if job.Phase == model.PhaseDone {
			continue
		}
		holdAll(&job, s.restoreHold())
		// At revision zero a run keeps the walltime that its node knows, which may have been raised since.
		job.Revision = 0
		job.AddTrace(s.now, model.TraceEntry{Text: "restored from a backup"})
		s.putJob(job)
	}
	// A pending reboot may have been done or cancelled since the backup.
	for _, node := range slices.Collect(s.Nodes.Values()) {
		_ = s.reboot(&Reboot{Nodes: []string{node.Name}, Done: true}) // The node exists.
	}
	return nil
}
