package state

import "purser/core/model"

// With eligible_time_enable, the time that a job spends at a limit does not count as waiting. A limit stops all the
// jobs of a shape together. So each shape has one running total of such time, and no job is rewritten when a limit is
// reached. A job's own ineligible time is its shape's total plus an offset, which changes when it joins or leaves the
// shape's startable jobs.

// IneligibleShape is the total time for which a shape's jobs have been at a limit.
type IneligibleShape struct {
	Shape string `json:"shape"`
	// Since is when the jobs reached the limit, or zero if they are not at one now.
	Since model.Time `json:"since,omitempty"`
	// Millis is the length of the earlier periods.
	Millis int64 `json:"ms,omitempty"`
}

func (i IneligibleShape) totalAt(now model.Time) int64 {
	if i.Since == 0 {
		return i.Millis
	}
	return i.Millis + int64(max(now-i.Since, 0))
}

// IneligibleOffset is what must be added to the total of a job's shape to get the job's own ineligible time. For a job
// that cannot start, such as a held one, it is the whole of that time.
type IneligibleOffset struct {
	ID     model.JobID `json:"id"`
	Millis int64       `json:"ms"`
}

// SetIneligible records the shapes that the scheduler has found to have reached a limit, and those that are no longer
// at one.
type SetIneligible struct {
	Add    []string `json:"add,omitempty"`
	Remove []string `json:"remove,omitempty"`
}

func (c *SetIneligible) apply(s *State, _ *Result) error {
	for _, shape := range c.Remove {
		if old := s.IneligibleShapes.Get(shape); old.Since != 0 {
			s.IneligibleShapes.Set(shape, IneligibleShape{Shape: shape, Millis: old.totalAt(s.now)})
		}
	}
	for _, shape := range c.Add {
		if old := s.IneligibleShapes.Get(shape); old.Since == 0 && s.hasStartableJob(shape) {
			s.IneligibleShapes.Set(shape, IneligibleShape{Shape: shape, Since: s.now, Millis: old.Millis})
		}
	}
	return nil
}

func (s *State) hasStartableJob(shape string) bool { return s.shapes.byName.Get(shape).first != nil }

// IneligibleMillis returns for how long a job has been at a limit. A member of an array that has no record of its own
// has the time of its array.
func (s *State) IneligibleMillis(id model.JobID, now model.Time) int64 {
	if s.IneligibleShapes.Len()+s.IneligibleOffsets.Len() == 0 {
		return 0
	}
	job := s.Jobs.Get(id)
	if job == nil && id.IsMember() {
		job = s.Jobs.Get(model.ArrayID(id.Seq))
	}
	if job == nil {
		return 0
	}
	return s.IneligibleOffsets.Get(job.ID).Millis + s.shapeTotalFor(job, now)
}

// shapeTotalFor returns the total of a job's shape, or zero if the job is not among its startable jobs.
func (s *State) shapeTotalFor(job *model.Job, now model.Time) int64 {
	if job.Startable() == 0 {
		return 0
	}
	return s.IneligibleShapes.Get(job.Spec.Shape).totalAt(now)
}

// carryIneligibleTime gives a new version of a job the ineligible time of the old one, which may be nil. The indexes
// must already have the new version, and Jobs must still have the old one.
func (s *State) carryIneligibleTime(old, job *model.Job) {
	if s.IneligibleShapes.Len()+s.IneligibleOffsets.Len() == 0 {
		return
	}
	offset := s.IneligibleMillis(job.ID, s.now) - s.shapeTotalFor(job, s.now)
	if offset == 0 || job.Phase == model.PhaseDone {
		s.IneligibleOffsets.Delete(job.ID)
	} else {
		s.IneligibleOffsets.Set(job.ID, IneligibleOffset{job.ID, offset})
	}
	if old != nil && !s.hasStartableJob(old.Spec.Shape) {
		s.IneligibleShapes.Delete(old.Spec.Shape)
	}
}

// schedulerRecords yields the snapshot's records of idle jobs and of ineligible time.
func (s *State) schedulerRecords(yield func(Record) bool) bool {
	shapeRecord := func(v IneligibleShape) Record { return Record{IneligibleShape: &v} }
	offsetRecord := func(v IneligibleOffset) Record { return Record{IneligibleOffset: &v} }
	return yieldEach(s.IdleJobs.Values(), yield, func(v IdleJob) Record { return Record{IdleJob: &v} }) &&
		yieldEach(s.IneligibleShapes.Values(), yield, shapeRecord) &&
		yieldEach(s.IneligibleOffsets.Values(), yield, offsetRecord)
}

// loadSchedulerRecord loads one of the records of schedulerRecords. It returns false for any other.
func (s *State) loadSchedulerRecord(r *Record) bool {
	switch {
	case r.IdleJob != nil:
		s.IdleJobs.Set(r.IdleJob.ID, *r.IdleJob)
	case r.IneligibleShape != nil:
		s.IneligibleShapes.Set(r.IneligibleShape.Shape, *r.IneligibleShape)
	case r.IneligibleOffset != nil:
		s.IneligibleOffsets.Set(r.IneligibleOffset.ID, *r.IneligibleOffset)
	default:
		return false
	}
	return true
}
