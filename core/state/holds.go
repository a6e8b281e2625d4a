package state

import (
	"fmt"
	"math/bits"
	"strings"

	"purser/core/model"
	"purser/core/resource"
)

// HeldBecause begins a comment that goes when the job is released.
const HeldBecause = "Held: "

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
	explainHold(job, reason)
	return true
}

// holdWhole is addHold for a job, or for all of an array's members that have not started.
func holdWhole(job *model.Job, reason model.HoldReason) {
	var pending resource.Set
	if job.Array != nil {
		pending = job.Array.Pending
	}
	addHold(job, pending, reason)
}

// explainHold records who set a hold and why. An owner's own hold needs no record, which keeps the job small.
func explainHold(job *model.Job, reason model.HoldReason) {
	if reason.Holds == model.UserHold && reason.By == job.Spec.Owner {
		job.ForgetHolds(model.UserHold)
		return
	}
	job.RecordHold(reason)
	if reason.Text != "" {
		job.Comment = HeldBecause + reason.Text
	}
}

// forgetReleasedHolds removes the reasons for holds that the job no longer has, from the comment too.
func forgetReleasedHolds(job *model.Job) {
	if len(job.HoldReasons) > 0 {
		present := job.HoldsWithMembers()
		for _, reason := range job.HoldReasons {
			if reason.Holds&present == 0 && job.Comment == HeldBecause+reason.Text {
				job.Comment = ""
			}
		}
		job.ForgetHolds(^present)
		for _, reason := range job.HoldReasons {
			if job.Comment == "" && reason.Text != "" && job.Phase == model.Pending {
				job.Comment = HeldBecause + reason.Text
			}
		}
	}
	if job.Startable() > 0 && strings.HasPrefix(job.Comment, HeldBecause) {
		job.Comment = ""
	}
}

// releasedBy works out which of a job's holds a release names. The letter s names the operator's own system hold.
// PBS's commands show automatic holds as s too, so it names a hook's or the server's if the job has no other that shows
// as s. It never names a restore's, which alone may keep a job from running twice.
func releasedBy(named, present model.Holds) model.Holds {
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
	released := releasedBy(named, present)
	if job.Array == nil {
		job.Holds &^= released
	} else {
		job.Array = new(*job.Array)
		job.Array.SetHolds(positions, released, false)
	}
	return released
}

// refuseRelease says what still holds a job that a release has left as it was.
func refuseRelease(job *model.Job, named model.Holds) error {
	text := fmt.Sprintf("the job has no hold of type %s", named)
	if named&model.SystemHold != 0 && job.HoldsWithMembers()&model.AutomaticHolds != 0 {
		text = "the job has no operator's hold of type s"
	}
	for _, hold := range job.HoldStatuses() {
		text += ". It is " + hold.String()
	}
	return model.Errorf(model.NotHeld, "%s", text)
}
