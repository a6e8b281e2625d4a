package state

import (
	"slices"
	"strings"

	"purser/core/model"
)

// Format is the version of the rules by which Apply works. It is also the version of the log's entries.
const Format = 3

// followsFormat2 is true while entries of format 2 are replayed. They must give the jobs that they gave when they
// were written, because the history and the nodes already have those.
func (s *State) followsFormat2() bool { return s.Format < Format }

// upgrade converts a state of format 2. It runs before the first command of the present format, so every head runs
// it at the same place in the log.
func (s *State) upgrade() {
	s.Format = Format
	var ids []model.JobID
	for job := range s.Jobs.Glance() {
		if job.Phase != model.Done && (job.Array != nil || job.Holds&model.SystemHold != 0) {
			ids = append(ids, job.ID)
		}
	}
	// Members come before their array, which counts their holds.
	for _, id := range slices.Backward(ids) {
		job := *s.Jobs.Get(id)
		if job.Array != nil {
			job.Array = new(*job.Array)
			s.countHeldMembers(job.Array, id.Seq)
		}
		giveSystemHoldAnOwner(&job)
		s.remove(&job)
		s.add(&job)
		s.keep(&job)
	}
}

func (s *State) countHeldMembers(array *model.Array, seq int64) {
	var members model.Array
	for member := range s.Members(seq) {
		tally(&members, member, 1)
	}
	array.HeldMembers, array.MembersUnder = members.HeldMembers, members.MembersUnder
}

// giveSystemHoldAnOwner reads the comment. In format 2, only hooks and restores gave a reason for a hold.
func giveSystemHoldAnOwner(job *model.Job) {
	reason, found := strings.CutPrefix(job.Comment, HeldBecause)
	if !found || job.AllHolds()&model.SystemHold == 0 {
		return
	}
	hold := model.HookHold
	if strings.HasPrefix(reason, mayHaveRun) {
		hold = model.RestoreHold
	}
	if job.Array == nil {
		job.Holds = job.Holds&^model.SystemHold | hold
	} else {
		held := job.Array.Under(model.SystemHold)
		job.Array.SetHolds(held, model.SystemHold, false)
		job.Array.SetHolds(held, hold, true)
	}
	job.ForgetHolds(model.SystemHold)
	job.RecordHold(model.HoldReason{Holds: hold, Text: reason})
}
