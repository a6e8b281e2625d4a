package state

import (
	"cmp"

	"purser/core/model"
)

// Alter changes a job after admission has accepted the change. It serves qalter, qmove and routing queues.
type Alter struct {
	// Settings is the revision of the settings that admission read.
	Settings uint64      `json:"settings"`
	Job      model.JobID `json:"job"`
	// Read is the version of the job that admission read. The command is refused as stale if the job has changed.
	Read Version     `json:"read"`
	Spec *model.Spec `json:"spec"`

	Hold      model.Holds        `json:"hold,omitempty"`
	Release   model.Holds        `json:"release,omitempty"`
	SlotLimit *int               `json:"slot_limit,omitempty"`
	Comment   *model.Comment     `json:"comment,omitempty"`
	Trace     []model.TraceEntry `json:"trace,omitempty"`
	// HoldReason is set if a hook holds the job.
	HoldReason *model.HoldReason `json:"hold_reason,omitempty" since:"3,optional"`
	// Parents, if set, has the dependencies that replace the job's. Its other fields are not used.
	Parents *Submit `json:"parents,omitempty"`
}

// Version changes whenever anything changes that admission reads of a job.
type Version struct {
	Revision int         `json:"revision"`
	Phase    model.Phase `json:"phase"`
	Runs     int         `json:"runs"`
	Count    int         `json:"count"`
}

// VersionOf returns a job's current version.
func VersionOf(job *model.Job) Version {
	return Version{job.Revision, job.Phase, job.Runs, job.Counts().Total()}
}

func (c *Alter) apply(s *State, _ *Result) error {
	old := s.Jobs.Get(c.Job)
	if c.Settings != s.Revisions.Settings || old == nil || VersionOf(old) != c.Read {
		return stale("job " + c.Job.String())
	}
	if err := s.CheckQueuedLimits(c.Spec, old.Counts().Total(), old.Spec); err != nil {
		return err
	}
	// An array keeps the spec that its deleted members had before each change, so their number needs a bound.
	const maxDeletedGroups = 100
	if old.Array != nil && len(old.DeletedMembers()) > maxDeletedGroups {
		return model.Errorf(model.TooLarge,
			"an array can be altered at most %d times after some of its subjobs have been deleted", maxDeletedGroups)
	}
	job := *old
	broken, err := s.replaceParents(&job, c.Parents)
	if err != nil {
		return err
	}
	job.Spec = c.Spec
	// Only a pending job can get new parents, so nothing has changed yet if this fails.
	if job.Phase == model.PhaseRunning && c.Spec.Walltime() != old.Spec.Walltime() {
		if err := s.resizeBill(&job); err != nil {
			return err
		}
	}
	job.Revision++
	if c.Comment != nil {
		job.Comment = *c.Comment
	}
	// A postponement applied to the job before this change, so it is lifted.
	job.WaitUntil = 0
	if c.Spec.NotBefore > s.now {
		job.WaitUntil = c.Spec.NotBefore
	}
	if job.Array == nil {
		job.Holds = job.Holds&^c.Release | c.Hold
	} else {
		job.Array = new(*job.Array)
		job.Array.Limit = cmp.Or(c.SlotLimit, job.Array.Limit)
		job.Array.DeletedBeforeAlter = old.DeletedMembers()
		job.Array.SetHolds(job.Array.Pending, c.Release, false)
		job.Array.SetHolds(job.Array.Pending, c.Hold, true)
	}
	if c.HoldReason != nil {
		job.RecordHold(*c.HoldReason)
	}
	job.AddTrace(s.now, c.Trace...)
	if job.Phase == model.PhaseRunning {
		s.Ledger.MarkNodesChanged(job.Run())
	}
	if changes := c.Spec.Differences(old.Spec); len(changes) > 0 && c.Spec.Queue == old.Spec.Queue {
		s.addEntry(model.AccountingEntry{Kind: model.JobAltered, Job: new(job), Changes: changes})
	}
	s.putJob(job)
	if broken != nil {
		s.failDependent(job.ID, *broken)
	}
	return nil
}

// replaceParents gives a job the dependencies of c, unless c is nil. It returns a dependency that can never be met,
// if there is one. It changes nothing if it fails.
func (s *State) replaceParents(job *model.Job, c *Submit) (broken *model.Dependency, err error) {
	if c == nil {
		return nil, nil
	}
	unmet, broken, err := s.evaluateParents(c)
	if err != nil {
		return nil, err
	}
	if err := s.checkCycle(unmet, map[model.JobID]int{job.ID: 1}); err != nil {
		return nil, err
	}
	s.removeEdges(job)
	job.Depends = unmet
	job.Met = nil
	job.ExpectedParents = c.ExpectedParents
	s.addEdges(job, 0)
	return broken, nil
}
