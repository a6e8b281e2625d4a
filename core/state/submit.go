package state

import (
	"slices"

	"purser/core/model"
)

// Submit adds a job that admission has accepted.
type Submit struct {
	// Settings is the revision that admission read.
	Settings uint64       `json:"settings"`
	Spec     *model.Spec  `json:"spec"`
	Array    *model.Array `json:"array,omitempty"`
	Holds    model.Holds  `json:"holds,omitempty"`
	// HoldReason is set if a hook holds the job.
	HoldReason *model.HoldReason  `json:"hold_reason,omitempty" since:"3,optional"`
	Comment    model.Comment      `json:"comment,omitzero"`
	Trace      []model.TraceEntry `json:"trace,omitempty"`
	// Depends are the job's parents. Archived has the progress of those that admission found in the history.
	Depends  []model.Dependency `json:"depends,omitempty"`
	Archived []ArchivedParent   `json:"archived,omitempty"`
	// ExpectedParents is the N of depend=on:N: how many later jobs will name this one in Before.
	ExpectedParents int `json:"awaits,omitempty"`
	// Before makes other jobs, each named as Parent, wait for this one.
	Before []model.Dependency `json:"before,omitempty"`
	// Retries are the failed jobs that this one is submitted in place of. Each can be retried only once.
	Retries []model.JobID `json:"retries,omitempty" since:"3"`
}

// ArchivedParent says how a parent that has left the state ended.
type ArchivedParent struct {
	ID       model.JobID    `json:"id"`
	Progress model.Progress `json:"progress"`
}

func (c *Submit) apply(s *State, result *Result) (err error) {
	result.Job, err = s.submit(c)
	return err
}

func (s *State) submit(c *Submit) (*model.JobID, error) {
	if c.Settings != s.Revisions.Settings || s.Queues.Get(c.Spec.Queue) == nil {
		return nil, stale("the settings")
	}
	job := model.Job{
		ID:   model.PlainID(s.NextJob),
		Spec: c.Spec,
		JobState: model.JobState{
			Phase:           model.PhasePending,
			Holds:           c.Holds,
			ExpectedParents: c.ExpectedParents,
			Created:         s.now,
			Position:        model.QueuePosition{Seq: s.NextJob},
			Comment:         c.Comment,
		},
	}
	job.AddTrace(s.now, c.Trace...)
	if c.HoldReason != nil {
		job.RecordHold(*c.HoldReason)
	}
	if c.Array != nil {
		if err := s.checkRanges(len(c.Array.Members)); err != nil {
			return nil, err
		}
		array := *c.Array
		array.SetHolds(array.Members, c.Holds, true)
		job.ID = model.ArrayID(s.NextJob)
		job.Array = &array
		job.Holds = 0
	}
	if c.Spec.NotBefore > s.now {
		job.WaitUntil = c.Spec.NotBefore
	}
	unmet, broken, err := s.evaluateParents(c)
	if err != nil {
		return nil, err
	}
	if err := s.checkBefore(c, unmet); err != nil {
		return nil, err
	}
	if err := s.CheckQueuedLimits(c.Spec, job.Counts().Total(), nil); err != nil {
		return nil, err
	}
	if err := s.checkRetries(c.Retries); err != nil {
		return nil, err
	}

	s.markRetried(c.Retries, s.NextJob)
	s.NextJob++
	job.Depends = unmet
	s.addEdges(&job, 0)
	s.putJob(job)
	for _, before := range c.Before {
		child := *s.Jobs.Get(before.Parent)
		added := []model.Dependency{{On: before.On, Parent: job.ID}}
		child.Depends = slices.Concat(child.Depends, added)
		child.ExpectedParents--
		s.addEdges(&child, len(child.Depends)-1)
		s.putJob(child)
	}
	if broken != nil {
		s.failDependent(job.ID, *broken)
	}
	return &job.ID, nil
}

// evaluateParents returns the dependencies of a submission that are not met yet, and one that can never be, if
// there is one.
func (s *State) evaluateParents(c *Submit) (unmet []model.Dependency, broken *model.Dependency, err error) {
	archived := map[model.JobID]model.Progress{}
	for _, parent := range c.Archived {
		archived[parent.ID] = parent.Progress
	}
	for _, dependency := range c.Depends {
		progress, known := archived[dependency.Parent]
		if parent := s.Find(dependency.Parent); parent != nil {
			progress = parent.Progress()
		} else if !known {
			return nil, nil, stale("job " + dependency.Parent.String())
		}
		met, possible := s.evaluateDependency(dependency, progress)
		if !met {
			unmet = append(unmet, dependency)
		}
		if !possible {
			broken = &dependency
		}
	}
	return unmet, broken, nil
}

// checkBefore checks that each job in c.Before may be made to wait for the new job, which has these parents.
func (s *State) checkBefore(c *Submit, parents []model.Dependency) error {
	named := map[model.JobID]int{}
	for _, before := range c.Before {
		named[before.Parent]++
		child := s.Jobs.Get(before.Parent)
		switch {
		case child != nil && child.Spec.Owner != c.Spec.Owner:
			return model.Errorf(model.Forbidden, "job %s belongs to another user", before.Parent)
		case child == nil || child.Phase != model.PhasePending || child.ExpectedParents < named[before.Parent]:
			return model.Errorf(model.BadDependency,
				"job %s expects no further before... dependency; it must be waiting with -W depend=on:N", before.Parent)
		}
	}
	if len(named) == 0 {
		return nil
	}
	return s.checkCycle(parents, named)
}

// checkCycle refuses parents that are among the named jobs or wait for one of them, because the named job would
// then wait for itself.
func (s *State) checkCycle(parents []model.Dependency, named map[model.JobID]int) error {
	// Only a job that others wait for can have descendants.
	hasDescendants := false
	for id := range named {
		hasDescendants = hasDescendants || s.hasDependentsOnSeq(id.Seq)
	}
	visited := map[int64]bool{}
	for parents = slices.Clone(parents); len(parents) > 0; parents = parents[1:] {
		seq := parents[0].Parent.Seq
		for _, id := range []model.JobID{model.PlainID(seq), model.ArrayID(seq)} {
			if named[id] > 0 {
				return model.Errorf(model.BadDependency, "job %s would wait for itself", id)
			}
			if !hasDescendants || visited[seq] {
				continue
			}
			if ancestor := s.Jobs.Get(id); ancestor != nil {
				parents = append(parents, ancestor.Unmet()...)
				s.searched += len(ancestor.Depends)
			}
		}
		if s.searched > maxSearchedDependencies && !s.followsFormat2() {
			return model.Errorf(model.TooLarge, "the new parents wait for more than the limit of %d other jobs, "+
				"which is too many to check for a cycle", maxSearchedDependencies)
		}
		visited[seq] = true
	}
	return nil
}
