package state

import (
	"math"

	"purser/core/model"
	"purser/core/resource"
)

// firstEdge sorts before all the edges of a parent.
func firstEdge(parent model.JobID) edge {
	return edge{parent: parent, child: model.JobID{Seq: math.MinInt64}}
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
	for e := range s.dependents.From(firstEdge(parent)) {
		return e.parent == parent
	}
	return false
}

// judgeChildren releases or removes the jobs that wait for a parent which has come this far.
func (s *State) judgeChildren(parent model.JobID, progress model.Progress) {
	var decided []edge
	for e, dependency := range s.dependents.From(firstEdge(parent)) {
		if e.parent != parent || len(decided) > s.budget {
			break
		}
		if met, possible := s.judge(dependency, progress); met || !possible {
			decided = append(decided, e)
		}
	}
	for _, e := range decided {
		if s.budget <= 0 {
			s.backlog.parents.Set(parent, progress)
			return
		}
		dependency, linked := s.dependents.Lookup(e)
		if !linked {
			continue // Another of its dependencies has ended the child.
		}
		if met, _ := s.judge(dependency, progress); met {
			s.meet(e)
		} else {
			s.abandon(e.child, dependency)
		}
	}
	s.backlog.parents.Delete(parent)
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
	for e := range s.dependents.From(firstEdge(model.PlainID(seq))) {
		if e.parent.Seq != seq {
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
	previous := job.ID
	for _, e := range s.edgesOf(job.ID.Seq) {
		position, _ := array.Position(e.parent.Index)
		if e.parent != previous && e.parent.IsMember() && positions.Has(position) {
			s.advanced = append(s.advanced, e.parent)
		}
		previous = e.parent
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
	for e := range s.dependents.From(firstEdge(model.PlainID(run.Job.Seq))) {
		if e.parent.Seq != run.Job.Seq {
			break
		}
		job := s.Jobs.Get(run.Job)
		return job != nil && !job.Begun && job.Phase != model.Done && job.Run() == run
	}
	return false
}
