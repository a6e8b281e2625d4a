package state

import (
	"math"

	"purser/core/model"
	"purser/core/sorted"
)

// commandBudget is how many changes of jobs one command makes before it leaves the rest to later Ticks.
// One deletion can end any number of dependent jobs, and other users' commands must not wait for all of them.
const commandBudget = 200

// reportBudget takes its place for a node's report, because one log entry may have hundreds of those.
const reportBudget = 8

// EdgesPerChange is how many dependencies can be removed in the time that one change of a job takes.
const EdgesPerChange = 16

// These bound the work that cannot be left to a later command.
const (
	maxSearchedDependencies = 100_000
	// Each start of a member copies its array's ranges.
	maxArrayRanges = 20_000
)

func (s *State) checkRanges(ranges int) error {
	if ranges > maxArrayRanges && !s.followsFormat2() {
		return model.Errorf(model.TooLarge, "the array would be split into more than the limit of %d ranges of indices", maxArrayRanges)
	}
	return nil
}

// backlog is the work that earlier commands had no budget for. The jobs in it cannot start meanwhile.
type backlog struct {
	// parents have children that are yet to be judged. The progress is kept because a parent may be archived first.
	parents sorted.Map[model.JobID, model.Progress]
	// deletions has the reason for each job that is yet to be deleted.
	deletions sorted.Map[model.JobID, string]
}

func newBacklog() backlog {
	return backlog{
		parents:   sorted.NewMap[model.JobID, model.Progress](model.JobID.Compare),
		deletions: sorted.NewMap[model.JobID, string](model.JobID.Compare),
	}
}

func (b *backlog) clone() backlog { return backlog{b.parents.Clone(), b.deletions.Clone()} }

// BacklogItem is one part of the backlog in a snapshot. It has a Progress or a Deletion.
type BacklogItem struct {
	Job      model.JobID     `json:"job"`
	Progress *model.Progress `json:"progress,omitempty"`
	Deletion string          `json:"deletion,omitempty"`
}

func (b *backlog) all(yield func(*BacklogItem) bool) {
	for id, progress := range b.parents.All() {
		if !yield(&BacklogItem{Job: id, Progress: &progress}) {
			return
		}
	}
	for id, why := range b.deletions.All() {
		if !yield(&BacklogItem{Job: id, Deletion: why}) {
			return
		}
	}
}

func (b *backlog) load(item *BacklogItem) {
	if item.Progress != nil {
		b.parents.Set(item.Job, *item.Progress)
	} else {
		b.deletions.Set(item.Job, item.Deletion)
	}
}

// HasBacklog tells whether a Tick has work that an earlier command left.
func (s *State) HasBacklog() bool { return s.backlog.parents.Len()+s.backlog.deletions.Len() > 0 }

func (s *State) resetBudget(c *Command) {
	s.searched = 0
	switch {
	case s.followsFormat2():
		s.budget = math.MaxInt
	case c.End != nil || c.Begin != nil:
		s.budget = reportBudget
	default:
		s.budget = commandBudget
	}
}

// deleteSoon deletes jobs in the scheduler's name: as many as the budget allows now, and the rest at later Ticks.
// The caller must keep them from starting.
func (s *State) deleteSoon(ids []model.JobID, why string) {
	c := &Control{Action: Delete, User: "the scheduler", Operator: true, Message: why}
	for _, id := range ids {
		if s.budget > 0 {
			s.budget--
			_ = s.controlOne(c, id) // It may have ended meanwhile.
		} else {
			s.backlog.deletions.Set(id, why)
		}
	}
}

func (s *State) workOffBacklog() {
	for s.budget > 0 {
		if id, why, found := s.backlog.deletions.First(); found {
			s.backlog.deletions.Delete(id)
			s.deleteSoon([]model.JobID{id}, why)
		} else if parent, progress, found := s.backlog.parents.First(); found {
			s.budget--
			s.judgeChildren(parent, progress)
		} else {
			return
		}
	}
}
