package state

import (
	"math"

	"purser/core/model"
	"purser/core/platform/sorted"
)

// commandBudget is how many changes of jobs one command makes before it leaves the rest to later Ticks.
// One deletion can end any number of dependent jobs, and other users' commands must not wait for all of them.
const commandBudget = 200

// reportBudget replaces commandBudget for a node's report, because one log entry may have hundreds of reports.
const reportBudget = 8

// EdgesPerChange is how many dependencies can be removed in the time that one change of a job takes.
const EdgesPerChange = 16

// These bound the work that cannot be left to a later command.
const (
	maxSearchedDependencies = 100_000
	// Each start of a member copies its array's ranges.
	maxArrayRanges = 20_000
)

// checkRanges refuses to split an array into too many ranges of indices.
func (s *State) checkRanges(ranges int) error {
	if ranges > maxArrayRanges && !s.followsFormat2() {
		return model.Errorf(model.TooLarge,
			"the array would be split into more than the limit of %d ranges of indices", maxArrayRanges)
	}
	return nil
}

// backlog is the work that earlier commands had no budget for. The jobs in it cannot start meanwhile.
type backlog struct {
	// parents are the jobs whose children have yet to be released or deleted. A parent's progress is kept here
	// because the parent may be archived first.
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

// BacklogItem is one item of the backlog in a snapshot. It has either a Progress or a Deletion.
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

// HasBacklog reports whether an earlier command has left work for a Tick.
func (s *State) HasBacklog() bool {
	return s.backlog.parents.Len()+s.backlog.deletions.Len() > 0 || s.Bans.NextToCheck != nil
}

// resetBudget sets how much work a command may do. Format 2 has no backlog, and so no limit.
func (s *State) resetBudget(c *Command) {
	s.searched = 0
	switch {
	case s.followsFormat2():
		s.budget = math.MaxInt
	case OpOf[End](*c) != nil || OpOf[ScriptStarted](*c) != nil:
		s.budget = reportBudget
	default:
		s.budget = commandBudget
	}
}

// deleteWithinBudget deletes jobs in the scheduler's name: as many as the budget allows now, and the rest at later
// Ticks. The caller must keep them from starting.
func (s *State) deleteWithinBudget(ids []model.JobID, why string) {
	c := &Control{Action: Delete, User: "the scheduler", Operator: true, Message: why}
	for _, id := range ids {
		if s.budget > 0 {
			s.budget--
			_ = s.controlJob(c, id) // The job may have ended meanwhile.
		} else {
			s.backlog.deletions.Set(id, why)
		}
	}
}

// processBacklog does as much of the backlog as the budget allows: deletions first, and the holds of bans last.
func (s *State) processBacklog() {
	for s.budget > 0 {
		if id, why, found := s.backlog.deletions.First(); found {
			s.backlog.deletions.Delete(id)
			s.deleteWithinBudget([]model.JobID{id}, why)
			continue
		}
		parent, progress, found := s.backlog.parents.First()
		if !found {
			s.checkBanHolds()
			return
		}
		s.budget--
		s.resolveChildren(parent, progress)
	}
}
