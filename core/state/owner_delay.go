package state

import "purser/core/model"

// applyOwnerDelay moves a job back in the queue by the time for which its owner has kept it from starting. A user
// could otherwise hold some jobs for a day, and have them pass everyone when they are released.
func (s *State) applyOwnerDelay(job *model.Job) {
	// A short hold, such as one around a qalter, does not move the job.
	const allowedMillis = 60_000
	if job.Phase != model.PhasePending || job.Array != nil || job.Position.Since == 0 || s.followsFormat2() {
		return
	}
	deferred := job.WaitUntil != 0 && job.WaitUntil == job.Spec.NotBefore
	delayed := job.Holds&model.UserHold != 0 || job.Dependent() || deferred
	switch {
	case delayed && job.OwnerDelay.Since == 0:
		job.OwnerDelay.Since = s.now
	case !delayed && job.OwnerDelay.Since != 0:
		job.OwnerDelay = model.OwnerDelay{Millis: job.OwnerDelay.Millis + int64(max(s.now-job.OwnerDelay.Since, 0))}
	}
	if job.OwnerDelay.Millis > allowedMillis {
		job.Position.Since += model.Time(job.OwnerDelay.Millis)
		job.OwnerDelay.Millis = 0
	}
}
