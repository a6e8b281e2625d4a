package state

import (
	"cmp"
	"strings"

	"purser/core/model"
)

// Amend changes a job that admission has accepted once more: for qalter, qmove or a routing queue.
type Amend struct {
	Settings uint64      `json:"settings"`
	Job      model.JobID `json:"job"`
	// Read is the job as admission saw it.
	Read Version     `json:"read"`
	Spec *model.Spec `json:"spec"`

	Hold      model.Holds  `json:"hold,omitempty"`
	Release   model.Holds  `json:"release,omitempty"`
	SlotLimit *int         `json:"slot_limit,omitempty"`
	Comment   *string      `json:"comment,omitempty"`
	Trace     []model.Step `json:"trace,omitempty"`
	// HoldReason goes with a hook's hold.
	HoldReason *model.HoldReason `json:"hold_reason,omitempty"`
	// Parents, if set, has the dependencies that replace the job's.
	Parents *Submit `json:"parents,omitempty"`
}

// Version changes with all that admission reads of a job.
type Version struct {
	Revision int         `json:"revision"`
	Phase    model.Phase `json:"phase"`
	Runs     int         `json:"runs"`
	Count    int         `json:"count"`
}

// VersionOf is a job's.
func VersionOf(job *model.Job) Version {
	return Version{job.Revision, job.Phase, job.Runs, job.Counts().Total()}
}

func (s *State) amend(c *Amend) error {
	old := s.Jobs.Get(c.Job)
	if c.Settings != s.Revisions.Settings || old == nil || VersionOf(old) != c.Read {
		return stale("job " + c.Job.String())
	}
	if err := s.CheckRoom(c.Spec, old.Counts().Total(), old.Spec); err != nil {
		return err
	}
	const maxDroppings = 100
	if old.Array != nil && len(old.Droppings()) > maxDroppings {
		return model.Errorf(model.TooLarge, "an array can be altered %d times after deleting some of its members", maxDroppings)
	}
	job := *old
	broken, err := s.replaceParents(&job, c.Parents)
	if err != nil {
		return err
	}
	job.Spec, job.Revision, job.Comment = c.Spec, job.Revision+1, model.Or(job.Comment, c.Comment)
	// A postponement was of the job as it was.
	if job.WaitUntil = 0; c.Spec.NotBefore > s.now {
		job.WaitUntil = c.Spec.NotBefore
	}
	if job.Array == nil {
		job.Holds = job.Holds&^c.Release | c.Hold
	} else {
		job.Array = new(*job.Array)
		job.Array.Limit, job.Array.Earlier = cmp.Or(c.SlotLimit, job.Array.Limit), old.Droppings()
		job.Array.SetHolds(job.Array.Pending, c.Release, false)
		job.Array.SetHolds(job.Array.Pending, c.Hold, true)
	}
	if c.HoldReason != nil {
		job.RecordHold(*c.HoldReason)
	}
	job.Note(s.now, c.Trace...)
	if job.Phase == model.Active {
		s.Ledger.NotifyAll(job.Run())
	}
	if changes := c.Spec.Differences(old.Spec); len(changes) > 0 && c.Spec.Queue == old.Spec.Queue {
		s.enter(model.Entry{Kind: model.JobAltered, Job: new(job), Changes: changes})
	}
	if s.put(job); broken != nil {
		s.abandon(job.ID, *broken)
	}
	return nil
}

// replaceParents changes nothing if it fails.
func (s *State) replaceParents(job *model.Job, c *Submit) (broken *model.Dependency, err error) {
	if c == nil {
		return nil, nil
	}
	unmet, broken, err := s.judgeAtSubmission(c)
	if err = cmp.Or(err, s.checkDescent(unmet, map[model.JobID]int{job.ID: 1})); err != nil {
		return nil, err
	}
	s.unlink(job)
	job.Depends, job.Met, job.Awaits = unmet, nil, c.Awaits
	s.link(job, 0)
	return broken, nil
}

// Postpone keeps a job, or the members of an array that wait, from starting for some time.
type Postpone struct {
	Job     model.JobID `json:"job"`
	Seconds int64       `json:"seconds"`
	Why     model.Step  `json:"why"`
}

func (s *State) postpone(c *Postpone) error {
	found := cmp.Or(s.Jobs.Get(c.Job), s.Jobs.Get(model.ArrayID(c.Job.Seq)))
	if found == nil || found.Phase != model.Pending {
		return stale("job " + c.Job.String())
	}
	job := *found
	if comment := PostponedBecause + c.Why.Text; comment != job.Comment {
		job.Comment = comment
		job.Note(s.now, model.Step{By: c.Why.By, Text: "postponed: " + c.Why.Text})
	}
	job.WaitUntil = s.now.Plus(c.Seconds)
	s.put(job)
	return nil
}

// PostponedBecause begins the comment of a job that a hook has postponed.
const PostponedBecause = "Postponed: "

// noteMemberStart clears what an array's record said about its next start: a postponement, or a preemption for it.
func (s *State) noteMemberStart(id model.JobID) {
	array := *s.Jobs.Get(id)
	postponed := strings.HasPrefix(array.Comment, PostponedBecause)
	if !postponed && !array.HasPreempted {
		return
	}
	if postponed {
		array.Comment = ""
	}
	array.HasPreempted = false
	s.put(array)
}

// Reorder lets two jobs of one queue change places in the line.
type Reorder struct {
	Jobs     [2]model.JobID `json:"jobs"`
	User     string         `json:"user"`
	Operator bool           `json:"operator,omitempty"`
}

func (s *State) reorder(c *Reorder) error {
	var jobs [2]model.Job
	for i, id := range c.Jobs {
		switch job := s.Find(id); {
		case job == nil:
			return model.Errorf(model.UnknownJob, "there is no job %s", id)
		case !c.Operator && job.Spec.Owner != c.User:
			return ErrNotOwner
		case job.Phase != model.Pending:
			return model.Errorf(model.WrongState, "job %s is %s", id, job.State())
		case id.IsMember():
			return model.Errorf(model.BadArray, "an array moves as a whole; name %d[]", id.Seq)
		default:
			jobs[i] = *job
		}
	}
	if jobs[0].ID == jobs[1].ID {
		return model.Errorf(model.NoChange, "a job cannot change places with itself")
	}
	if jobs[0].Spec.Queue != jobs[1].Spec.Queue {
		return model.Errorf(model.BadValue, "the jobs are in different queues")
	}
	jobs[0].Place, jobs[1].Place = jobs[1].Place, jobs[0].Place
	for i, job := range jobs {
		job.Note(s.now, model.Step{By: c.User, Text: "changed places with job " + jobs[1-i].ID.String()})
		s.put(job)
	}
	return nil
}
