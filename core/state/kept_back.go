package state

import "purser/core/model"

// discountKeptBack moves a job back in the line by the time for which its owner has kept it from starting.
// A user could otherwise hold some jobs for a day, and have them pass everyone when they are released.
func (s *State) discountKeptBack(job *model.Job) {
	// A short hold, as for a qalter, costs no place.
	const allowedMillis = 60_000
	if job.Phase != model.Pending || job.Array != nil || job.Place.Since == 0 || s.followsFormat2() {
		return
	}
	deferred := job.WaitUntil != 0 && job.WaitUntil == job.Spec.NotBefore
	keptBack := job.Holds&model.UserHold != 0 || job.Dependent() || deferred
	switch {
	case keptBack && job.KeptBack.Since == 0:
		job.KeptBack.Since = s.now
	case !keptBack && job.KeptBack.Since != 0:
		job.KeptBack = model.KeptBack{Millis: job.KeptBack.Millis + int64(max(s.now-job.KeptBack.Since, 0))}
	}
	if job.KeptBack.Millis > allowedMillis {
		job.Place.Since += model.Time(job.KeptBack.Millis)
		job.KeptBack.Millis = 0
	}
}
