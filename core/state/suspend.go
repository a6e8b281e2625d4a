package state

import (
	"cmp"
	"slices"

	"purser/core/ledger"
	"purser/core/model"
	"purser/core/resource"
)

// controlRuns acts on a running job, or on the running members of an array.
func (s *State) controlRuns(c *Control, named *model.Job) error {
	jobs := []*model.Job{named}
	if named.Array != nil && !c.PendingOnly {
		jobs = slices.Collect(s.Members(named.ID.Seq))
	}
	if (c.Action == Rerun || c.Action == Evict) && named.Spec.NoRerun {
		return model.Errorf(model.NotRerunnable, "the job was submitted with -r n, or is interactive")
	} else if c.Action == Say && named.Spec.Interactive {
		return model.Errorf(model.WrongState, "an interactive job has no output file")
	}
	err := model.Errorf(model.WrongState, "the job is %s", named.State())
	for _, job := range jobs {
		if (job.Phase == model.Active || job.Phase == model.Closing && c.Action == Evict && !job.Deleted) && (c.Indices == nil || c.Indices.Has(job.ID.Index)) && s.controlRun(c, *job) {
			err = nil
		}
	}
	return err
}

func (s *State) controlRun(c *Control, job model.Job) (changed bool) {
	switch suspended := job.Pause.Since != 0; {
	case c.Action == Signal:
		job.Signals = job.Signals.With(c.Signal)
		s.Ledger.Notify(job.Run())
	case c.Action == Say:
		for _, stream := range c.Streams {
			job.Messages = job.Messages.With(model.Message{To: stream, Text: c.Message})
		}
		s.Ledger.Notify(job.Run())
	case c.Action == Rerun || c.Action == Evict:
		s.noteControl(c, &job)
		if job.Outcome = cmp.Or(job.Outcome, &model.Outcome{Cause: model.Preempted, Detail: "rerun at request of " + c.User}); c.Action == Evict {
			s.fence(job, nil)
		} else {
			s.close(job)
		}
		return true
	case c.Action == Resume && suspended:
		job.Comment = "Resuming as soon as its cores are free"
		s.resume(&job)
	case c.Action == Suspend && (!suspended || job.Pause.Resuming || job.Pause.For != nil):
		job.Pause.For = nil
		s.suspend(&job, "Suspended by "+c.User)
	default:
		return false
	}
	s.noteControl(c, &job)
	s.put(job)
	return true
}

func (s *State) suspend(job *model.Job, comment string) {
	if job.Pause.Since == 0 {
		job.Pause.Count, job.Pause.Since = job.Pause.Count+1, s.now
	}
	job.Pause.Resuming, job.Comment = false, comment
	s.Ledger.SetStatus(job.Run(), ledger.Suspended)
}

func (s *State) resume(job *model.Job) {
	job.Pause.Resuming = true
	s.Ledger.SetStatus(job.Run(), ledger.Resuming)
}

// Frozen is a node's word that a run's processes there have stopped for one suspension.
type Frozen struct {
	Node  string      `json:"node"`
	Run   model.RunID `json:"run"`
	Count int         `json:"count"`
}

// Confirms tells whether the word is news, and is about the present suspension.
func (s *State) Confirms(c *Frozen) bool {
	holding, held := s.Ledger.Node(c.Node).Find(c.Run)
	return held && holding.Status == ledger.Suspended && !holding.Lent && s.Jobs.Get(c.Run.Job).Pause.Count == c.Count
}

func (s *State) frozen(c *Frozen) {
	if s.Confirms(c) {
		s.Ledger.Lend(c.Run, c.Node)
	}
}

// resumeWaiting follows every command, so that freed cores reach their owner before the scheduler sees them.
func (s *State) resumeWaiting() {
	for _, id := range slices.Collect(s.resuming.Keys()) {
		job := *s.Jobs.Get(id)
		var lent resource.Bundle
		for index := range s.Ledger.Allocation(job.Run()).Lent.All() {
			lent.Cores += job.Shares[index].Amounts.Cores
		}
		if s.checkPools(job.Spec.Queue, lent) == nil && s.Ledger.Resume(job.Run()) {
			job.Pause, job.Comment = model.Pause{Count: job.Pause.Count, Before: job.Pause.Before + s.now - job.Pause.Since}, ""
			s.put(job)
		}
	}
}
