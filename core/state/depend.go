package state

import (
	"math"
	"slices"

	"purser/core/model"
	"purser/core/resource"
)

// firstEdge sorts before all the edges that have a dependency. With only a parent, it sorts before all of that parent's.
func firstEdge(dependency model.Dependency) edge {
	return edge{Dependency: dependency, child: model.JobID{Seq: math.MinInt64}}
}

// nextDependency finds the first dependency that some job has, from one on.
func (s *State) nextDependency(from model.Dependency) (model.Dependency, bool) {
	for e := range s.dependents.From(firstEdge(from)) {
		return e.Dependency, true
	}
	return model.Dependency{}, false
}

// judgeDependents follows every command. It works through a list, not by recursion, because one failure may end a
// chain of any length. What it has no budget for goes to the backlog.
func (s *State) judgeDependents() {
	for ; len(s.advanced) > 0; s.advanced = s.advanced[1:] {
		parent := s.advanced[0]
		if s.hasDependents(parent) {
			s.judgeChildren(parent, s.Find(parent).Progress())
		}
	}
	s.advanced = nil
}

func (s *State) hasDependents(parent model.JobID) bool {
	next, found := s.nextDependency(model.Dependency{Parent: parent})
	return found && next.Parent == parent
}

// isAwaited tells whether any job waits for a job, an array or one of its members.
func (s *State) isAwaited(seq int64) bool {
	next, found := s.nextDependency(model.Dependency{Parent: model.PlainID(seq)})
	return found && next.Parent.Seq == seq
}

// judgeChildren releases or removes the jobs that wait for a parent which has come this far.
func (s *State) judgeChildren(parent model.JobID, progress model.Progress) {
	for _, e := range s.decidedEdges(parent, progress) {
		if s.budget <= 0 {
			s.backlog.parents.Set(parent, progress)
			return
		}
		if _, linked := s.dependents.Lookup(e); !linked {
			s.budget--
			continue // Another of its dependencies has ended the child.
		}
		if met, _ := s.judge(e.Dependency, progress); met {
			s.meet(e)
		} else {
			s.abandon(e.child, e.Dependency)
		}
	}
	s.backlog.parents.Delete(parent)
}

// decidedEdges lists a parent's edges that are now met or can never be, up to one more than the budget allows.
// It judges each condition once, however many jobs wait for it.
func (s *State) decidedEdges(parent model.JobID, progress model.Progress) (decided []edge) {
	dependency, found := s.nextDependency(model.Dependency{Parent: parent})
	for found && dependency.Parent == parent {
		if met, possible := s.judge(dependency, progress); met || !possible {
			for e := range s.dependents.From(firstEdge(dependency)) {
				if e.Dependency != dependency || len(decided) > max(s.budget, 0) {
					break
				}
				decided = append(decided, e)
			}
		}
		dependency.Count++
		dependency, found = s.nextDependency(dependency)
	}
	slices.SortFunc(decided, edge.compareChild)
	return decided
}

func (s *State) judge(dependency model.Dependency, parent model.Progress) (met, possible bool) {
	if s.followsFormat2() {
		parent.Removed = false
	}
	return dependency.Judge(parent)
}

func (s *State) meet(e edge) {
	s.dependents.Delete(e)
	child := *s.Jobs.Get(e.child)
	child.Meet(e.position)
	if !child.Dependent() {
		s.put(child)
		return
	}
	// The job is held as before, so no index changes.
	s.budget--
	child.Modified = s.now
	s.keep(&child)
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

// abandon ends a job whose dependency can no longer be met.
func (s *State) abandon(id model.JobID, dependency model.Dependency) {
	job := *s.Jobs.Get(id)
	job.Outcome = &model.Outcome{Cause: model.DependencyFailed}
	job.Comment = "Job deleted as result of dependency on job " + dependency.Parent.On(s.Server.Name) +
		": " + string(dependency.On) + " can no longer be met"
	if job.Array == nil {
		job.Phase = model.Done
		s.put(job)
		return
	}
	// Members that started before qalter added the dependency run on, and the array stays until they end.
	s.unlink(&job)
	if job.Array.Live > 0 {
		job.Depends, job.Met = nil, nil
	}
	s.drop(job, job.Array.Pending)
}

// drop ends pending members of an array.
func (s *State) drop(job model.Job, positions resource.Set) {
	array := *job.Array
	positions = positions.Intersect(array.Pending)
	array.Take(positions)
	array.Dropped = array.Dropped.Union(positions)
	array.Progress = array.Progress.Plus(model.Progress{Failed: 1, Skipped: 1}, positions.Len())
	job.Array = &array
	s.put(job)
	for _, span := range positions {
		member := model.JobID{Seq: job.ID.Seq, Index: array.Index(span.Low)}
		for {
			next, found := s.nextDependency(model.Dependency{Parent: member})
			if !found || next.Parent.Seq != member.Seq || next.Parent.Index > array.Index(span.High) {
				break
			}
			s.advanced = append(s.advanced, next.Parent)
			member.Index = next.Parent.Index + 1
		}
	}
}

// Begin is a node's word that a run's script has started.
type Begin struct {
	Run model.RunID `json:"run"`
}

func (s *State) begin(c *Begin) {
	if s.AwaitsBegin(c.Run) {
		job := *s.Jobs.Get(c.Run.Job)
		job.Begun = true
		s.put(job)
	}
}

// AwaitsBegin tells whether some job may be waiting to hear that a run has begun.
func (s *State) AwaitsBegin(run model.RunID) bool {
	if !s.isAwaited(run.Job.Seq) {
		return false
	}
	job := s.Jobs.Get(run.Job)
	return job != nil && !job.Begun && job.Phase != model.Done && job.Run() == run
}
