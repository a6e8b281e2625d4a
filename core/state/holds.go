package state

import (
	"fmt"
	"math/bits"

	"purser/core/model"
	"purser/core/model/resource"
)

// addHold holds a job or, for an array, the members at some positions that have not started.
// It changes nothing, and returns false, if all of them have the holds already.
func addHold(job *model.Job, positions resource.Set, reason model.HoldReason) bool {
	if job.Array == nil {
		reason.Holds &^= job.Holds
		if reason.Holds == 0 {
			return false
		}
		job.Holds |= reason.Holds
	} else {
		job.Array = new(*job.Array)
		if !job.Array.SetHolds(positions, reason.Holds, true) {
			return false
		}
	}
	recordHoldReason(job, reason)
	return true
}

// holdAll is addHold for a plain job, or for all of an array's members that have not started.
func holdAll(job *model.Job, reason model.HoldReason) {
	var pending resource.Set
	if job.Array != nil {
		pending = job.Array.Pending
	}
	addHold(job, pending, reason)
}

// recordHoldReason records who set a hold and why. An owner's own hold needs no record, which keeps the job small.
func recordHoldReason(job *model.Job, reason model.HoldReason) {
	if reason.Holds == model.UserHold && reason.By == job.Spec.Owner {
		job.ForgetHolds(model.UserHold)
		return
	}
	job.RecordHold(reason)
	if reason.Text != "" {
		job.Comment = model.HeldComment(reason.Text)
	}
}

// forgetReleasedHolds removes the reasons for holds that the job no longer has, from the comment too.
func forgetReleasedHolds(job *model.Job) {
	if len(job.HoldReasons) > 0 {
		present := job.HoldsWithMembers()
		for _, reason := range job.HoldReasons {
			if reason.Holds&present == 0 && job.Comment == model.HeldComment(reason.Text) {
				job.Comment = model.Comment{}
			}
		}
		job.ForgetHolds(^present)
		for _, reason := range job.HoldReasons {
			// A ban leaves the comment alone, so that a packed job stays packed.
			isComment := reason.Text != "" && reason.Holds != model.BanHold
			if job.Comment == (model.Comment{}) && isComment && job.Phase == model.PhasePending {
				job.Comment = model.HeldComment(reason.Text)
			}
		}
	}
	if job.Startable() > 0 && job.Comment.Kind == model.CommentHeld {
		job.Comment = model.Comment{}
	}
}

// holdsToRelease returns which of the present holds a release names. The letter s names the operator's own system
// hold. PBS's commands show automatic holds as s too, so it also names a hook's or the server's hold if no other
// hold shows as s. It never names a restore's hold, which may be all that keeps a job from running twice.
func holdsToRelease(named, present model.Holds) model.Holds {
	automatic := present & model.AutomaticHolds
	if named&model.SystemHold != 0 && present&model.SystemHold == 0 && bits.OnesCount8(uint8(automatic)) == 1 {
		named |= automatic &^ model.RestoreHold
	}
	return named & present
}

// removeHolds releases a job or, for an array, the members at some positions that have not started.
// It returns the holds that it has released.
func removeHolds(job *model.Job, positions resource.Set, named model.Holds) model.Holds {
	present := job.Holds
	if job.Array != nil {
		present = job.Array.HoldsOn(positions)
	}
	released := holdsToRelease(named, present)
	if job.Array == nil {
		job.Holds &^= released
	} else {
		job.Array = new(*job.Array)
		job.Array.SetHolds(positions, released, false)
	}
	return released
}

// notHeldError returns the error for a release that changed nothing. It says what still holds the job.
func (s *State) notHeldError(job *model.Job, named model.Holds) error {
	text := fmt.Sprintf("the job has no hold of type %s", named)
	// A receipt stores the refusal, so format 2 keeps its own words.
	if s.followsFormat2() {
		return model.Errorf(model.NotHeld, "%s", text)
	}
	if named&model.SystemHold != 0 && job.HoldsWithMembers()&(model.AutomaticHolds|model.BanHold) != 0 {
		text = "no operator has set a hold of type s on the job"
	}
	for _, hold := range job.HoldStatuses() {
		text += ". It is " + hold.String()
	}
	return model.Errorf(model.NotHeld, "%s", text)
}
