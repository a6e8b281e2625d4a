package state

import (
	"slices"
	"strings"

	"purser/core/model"
)

// The format level is the version of the log's entries, of the snapshots, and of the rules by which Apply works.
// It is part of the state, and rises with the first entry of a newer format. A leader writes such an entry only once
// every head can apply it.
const (
	// OldestFormat is that of the first release.
	OldestFormat = 2
	// LatestFormat is the newest that this release can apply.
	LatestFormat = 3
)

// FormatLevel returns the format that the cluster uses.
func (s *State) FormatLevel() int { return max(s.Format, OldestFormat) }

// followsFormat2 is true until the level rises to 3. Until then each command must give the jobs that the release of
// format 2 gives, because other heads may run that release, and the history and the nodes already have its results.
func (s *State) followsFormat2() bool { return s.FormatLevel() == 2 }

// upgrade converts a state of format 2. It runs before the first command of the latest format, so every head runs
// it at the same place in the log.
func (s *State) upgrade() {
	s.Format = LatestFormat
	var ids []model.JobID
	for job := range s.Jobs.ValuesNoCopy() {
		if job.Phase != model.PhaseDone && (job.Array != nil || job.Holds&model.SystemHold != 0 || job.Met != nil) {
			ids = append(ids, job.ID)
		}
	}
	// Going backwards converts members before their array, which counts their holds.
	for _, id := range slices.Backward(ids) {
		job := *s.Jobs.Get(id)
		if job.Array != nil {
			job.Array = new(*job.Array)
			s.countHeldMembers(job.Array, id.Seq)
		}
		convertSystemHold(&job)
		// A head that loaded a snapshot of format 2 lacks the dependencies that were met before it, so every head
		// drops them.
		s.removeEdges(&job)
		job = *withoutMetDependencies(job)
		s.addEdges(&job, 0)
		s.removeFromIndexes(&job)
		s.addToIndexes(&job)
		s.storeJob(&job)
	}
}

// limitToFormat2 clears what a snapshot of format 2 cannot hold. A head that has applied the log would otherwise
// have another state than one that has loaded a snapshot.
func limitToFormat2(job *model.Job) {
	job.Comment = model.ParseComment(job.Comment.String())
	// An unfinished job keeps its met dependencies until upgrade, because the index refers to their positions.
	if job.Phase == model.PhaseDone {
		job.Depends = job.Unmet()
		job.Met = nil
	}
	job.HoldReasons = nil
	job.HasPreempted = false
	job.RequeuedRunMillis = 0
	if job.Array != nil {
		job.Array = new(*job.Array)
		job.Array.Failures = nil
		job.Array.HeldMembers = 0
		clear(job.Array.MembersUnder[:])
	}
}

// HookHold returns the hold that hooks set. Format 2 has none of its own for them.
func (s *State) HookHold() model.Holds {
	if s.followsFormat2() {
		return model.SystemHold
	}
	return model.HookHold
}

// countHeldMembers recomputes an array's counts of held members, which format 2 does not store.
func (s *State) countHeldMembers(array *model.Array, seq int64) {
	var members model.Array
	for member := range s.Members(seq) {
		countMember(&members, member, 1)
	}
	array.HeldMembers = members.HeldMembers
	array.MembersUnder = members.MembersUnder
}

// convertSystemHold turns a system hold of format 2 into a hook's or a restore's hold if its comment shows that it
// is one. In format 2, only hooks and restores gave a reason for a hold.
func convertSystemHold(job *model.Job) {
	reason := job.Comment.Text
	if job.Comment.Kind != model.CommentHeld || job.AllHolds()&model.SystemHold == 0 {
		return
	}
	hold := model.HookHold
	if strings.HasPrefix(reason, mayHaveRun) {
		hold = model.RestoreHold
	}
	if job.Array == nil {
		job.Holds = job.Holds&^model.SystemHold | hold
	} else {
		held := job.Array.PendingUnder(model.SystemHold)
		job.Array.SetHolds(held, model.SystemHold, false)
		job.Array.SetHolds(held, hold, true)
	}
	job.ForgetHolds(model.SystemHold)
	job.RecordHold(model.HoldReason{Holds: hold, Text: reason})
}
