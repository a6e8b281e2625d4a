package state

import (
	"math"
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
)

// firstEdge returns a key that sorts before all the edges of a dependency. If the dependency has only its Parent
// set, the key sorts before all of that parent's edges.
func firstEdge(dependency model.Dependency) edge {
	return edge{Dependency: dependency, child: model.JobID{Seq: math.MinInt64}}
}

// nextDependency returns the first unmet dependency of any job that does not sort before from.
func (s *State) nextDependency(from model.Dependency) (model.Dependency, bool) {
	for e := range s.dependents.From(firstEdge(from)) {
		return e.Dependency, true
	}
	return model.Dependency{}, false
}

// resolveDependencies runs after every command, and releases or deletes the children of the jobs that have made
// progress. It works through a list and not by recursion, because one failure may end a chain of any length. What
// it has no budget for goes to the backlog.
func (s *State) resolveDependencies() {
	for len(s.progressed) > 0 {
		parent := s.progressed[0]
		s.progressed = s.progressed[1:]
		if s.hasDependents(parent) {
			s.resolveChildren(parent, s.Find(parent).Progress())
		}
	}
	s.progressed = nil
}

func (s *State) hasDependents(parent model.JobID) bool {
	next, found := s.nextDependency(model.Dependency{Parent: parent})
	return found && next.Parent == parent
}

// hasDependentsOnSeq reports whether any job waits for the job or array with this number, or for one of its
// members.
func (s *State) hasDependentsOnSeq(seq int64) bool {
	next, found := s.nextDependency(model.Dependency{Parent: model.PlainID(seq)})
	return found && next.Parent.Seq == seq
}

// resolveChildren releases or deletes the jobs that wait for a parent, given the parent's progress.
func (s *State) resolveChildren(parent model.JobID, progress model.Progress) {
	for _, e := range s.decidedEdges(parent, progress) {
		if s.budget <= 0 {
			s.backlog.parents.Set(parent, progress)
			return
		}
		if _, linked := s.dependents.Lookup(e); !linked {
			s.budget--
			continue // Another of its dependencies has ended the child.
		}
		if met, _ := s.evaluateDependency(e.Dependency, progress); met {
			s.markMet(e)
		} else {
			s.failDependent(e.child, e.Dependency)
		}
	}
	s.backlog.parents.Delete(parent)
}

// decidedEdges lists a parent's edges that are met or can never be, up to one more than the budget allows. It
// evaluates each condition once, however many jobs wait for it.
func (s *State) decidedEdges(parent model.JobID, progress model.Progress) (decided []edge) {
	dependency, found := s.nextDependency(model.Dependency{Parent: parent})
	for found && dependency.Parent == parent {
		if met, possible := s.evaluateDependency(dependency, progress); met || !possible {
			for e := range s.dependents.From(firstEdge(dependency)) {
				if e.Dependency != dependency || len(decided) > max(s.budget, 0) {
					break
				}
				decided = append(decided, e)
			}
		}
		// This is the smallest key after the dependency.
		dependency.Count++
		dependency, found = s.nextDependency(dependency)
	}
	slices.SortFunc(decided, edge.compareChild)
	return decided
}

// evaluateDependency reports whether a dependency is met and, if not, whether it still can be. In format 2, a
// parent that was deleted for its own failed dependency counts as an ordinary failure.
func (s *State) evaluateDependency(dependency model.Dependency, parent model.Progress) (met, possible bool) {
	if s.followsFormat2() {
		parent.Removed = false
	}
	return dependency.Judge(parent)
}

// markMet records that one dependency of a job is met.
func (s *State) markMet(e edge) {
	s.dependents.Delete(e)
	child := *s.Jobs.Get(e.child)
	child.MarkMet(e.position)
	if !child.Dependent() {
		s.putJob(child)
		return
	}
	// The job is still held by other dependencies, so no index changes.
	s.budget--
	child.Modified = s.now
	s.storeJob(&child)
}

// edgesOf lists the edges from a job, or from an array and its members.
func (s *State) edgesOf(seq int64) []edge {
	var edges []edge
	for e := range s.dependents.From(firstEdge(model.Dependency{Parent: model.PlainID(seq)})) {
		if e.Parent.Seq != seq {
			break
		}
		edges = append(edges, e)
	}
	return edges
}

// failDependent ends a job whose dependency can no longer be met.
func (s *State) failDependent(id model.JobID, dependency model.Dependency) {
	job := *s.Jobs.Get(id)
	job.Outcome = &model.Outcome{Cause: model.DependencyFailed}
	job.Comment = model.Comment{
		Kind:    model.CommentDependencyFailed,
		Subject: dependency.Parent.On(s.Server.Name),
		Text:    string(dependency.On),
	}
	if job.Array == nil {
		job.Phase = model.PhaseDone
		s.putJob(job)
		return
	}
	// Members that started before qalter added the dependency run on, and the array stays until they end.
	s.removeEdges(&job)
	if job.Array.Live > 0 {
		job.Depends = nil
		job.Met = nil
	}
	s.deletePendingMembers(job, job.Array.Pending)
}

// deletePendingMembers ends the pending members of an array at some positions, and stores the array.
func (s *State) deletePendingMembers(job model.Job, positions resource.Set) {
	array := *job.Array
	positions = positions.Intersect(array.Pending)
	array.RemovePending(positions)
	array.Dropped = array.Dropped.Union(positions)
	array.Progress = array.Progress.Plus(model.Progress{Failed: 1, Skipped: 1}, positions.Len())
	job.Array = &array
	s.putJob(job)
	// These members have no records, so putJob has not noted the progress of those that other jobs wait for.
	for _, span := range positions {
		member := model.JobID{Seq: job.ID.Seq, Index: array.Index(span.Low)}
		for {
			next, found := s.nextDependency(model.Dependency{Parent: member})
			if !found || next.Parent.Seq != member.Seq || next.Parent.Index > array.Index(span.High) {
				break
			}
			s.progressed = append(s.progressed, next.Parent)
			member.Index = next.Parent.Index + 1
		}
	}
}
