package state

import (
	"cmp"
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
	// HoldReason goes with a hook's hold.
	HoldReason *model.HoldReason `json:"hold_reason,omitempty"`
	Comment    string            `json:"comment,omitempty"`
	Trace      []model.Step      `json:"trace,omitempty"`
	// Depends are the job's parents. Archived has the progress of those that admission found in the history.
	Depends  []model.Dependency `json:"depends,omitempty"`
	Archived []ArchivedParent   `json:"archived,omitempty"`
	Awaits   int                `json:"awaits,omitempty"`
	// Before makes other jobs, each named as Parent, wait for this one.
	Before []model.Dependency `json:"before,omitempty"`
}

// ArchivedParent is how a job that has left the state ended.
type ArchivedParent struct {
	ID       model.JobID    `json:"id"`
	Progress model.Progress `json:"progress"`
}

func (s *State) submit(c *Submit) (*model.JobID, error) {
	if c.Settings != s.Revisions.Settings || s.Queues.Get(c.Spec.Queue) == nil {
		return nil, stale("the settings")
	}
	job := model.Job{ID: model.PlainID(s.NextJob), Spec: c.Spec, Phase: model.Pending, Holds: c.Holds, Awaits: c.Awaits, Created: s.now,
		Place: model.Place{Seq: s.NextJob}, Comment: c.Comment}
	job.Note(s.now, c.Trace...)
	if c.HoldReason != nil {
		job.RecordHold(*c.HoldReason)
	}
	if c.Array != nil {
		if err := s.checkRanges(len(c.Array.Members)); err != nil {
			return nil, err
		}
		array := *c.Array
		array.SetHolds(array.Members, c.Holds, true)
		job.ID, job.Array, job.Holds = model.ArrayID(s.NextJob), &array, 0
	}
	if c.Spec.NotBefore > s.now {
		job.WaitUntil = c.Spec.NotBefore
	}
	unmet, broken, err := s.judgeAtSubmission(c)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(s.checkBefore(c, unmet), s.CheckRoom(c.Spec, job.Counts().Total(), nil)); err != nil {
		return nil, err
	}

	s.NextJob++
	job.Depends = unmet
	s.link(&job, 0)
	s.put(job)
	for _, before := range c.Before {
		child := *s.Jobs.Get(before.Parent)
		added := []model.Dependency{{On: before.On, Parent: job.ID}}
		child.Depends, child.Awaits = slices.Concat(child.Depends, added), child.Awaits-1
		s.link(&child, len(child.Depends)-1)
		s.put(child)
	}
	if broken != nil {
		s.abandon(job.ID, *broken)
	}
	return &job.ID, nil
}

// Admitted is one job of a batch.
type Admitted struct {
	Submit *Submit `json:"submit"`
	Txn    Txn     `json:"txn,omitzero"`
}

// InBatch says which job of a batch a refusal is about.
func InBatch(index int, err error) error {
	refusal := model.AsError(err)
	return model.Errorf(refusal.Code, "jobs[%d]: %s", index, refusal.Message)
}

// submitAll takes every job or none.
func (s *State) submitAll(batch []Admitted) ([]model.JobID, error) {
	before, ids := s.Clone(), make([]model.JobID, len(batch))
	s.arrears = new(arrears)
	for i, job := range batch {
		var id *model.JobID
		err := s.checkTxn(job.Txn)
		if err == nil {
			id, err = s.submit(job.Submit)
		}
		if err != nil {
			before.likenesses = s.likenesses
			*s = *before
			return nil, InBatch(i, err)
		}
		ids[i] = *id
		s.applyTxn(job.Txn)
	}
	s.payArrears()
	s.arrears = nil
	return ids, nil
}

func (s *State) judgeAtSubmission(c *Submit) (unmet []model.Dependency, broken *model.Dependency, err error) {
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
		met, possible := s.judge(dependency, progress)
		if !met {
			unmet = append(unmet, dependency)
		}
		if !possible {
			broken = &dependency
		}
	}
	return unmet, broken, nil
}

func (s *State) checkBefore(c *Submit, parents []model.Dependency) error {
	named := map[model.JobID]int{}
	for _, before := range c.Before {
		named[before.Parent]++
		switch child := s.Jobs.Get(before.Parent); {
		case child != nil && child.Spec.Owner != c.Spec.Owner:
			return model.Errorf(model.Forbidden, "job %s belongs to another user", before.Parent)
		case child == nil || child.Phase != model.Pending || child.Awaits < named[before.Parent]:
			return model.Errorf(model.BadDependency, "job %s is not waiting with depend=on:N for one more job", before.Parent)
		}
	}
	if len(named) == 0 {
		return nil
	}
	return s.checkDescent(parents, named)
}

// checkDescent refuses parents that descend from a named job, which would then wait for ever.
func (s *State) checkDescent(parents []model.Dependency, named map[model.JobID]int) error {
	// Only a job that others wait for can have descendants.
	hasDescendants := false
	for id := range named {
		hasDescendants = hasDescendants || s.isAwaited(id.Seq)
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
