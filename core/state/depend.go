package state

import (
	"math"
	"slices"

	"purser/core/model"
	"purser/core/resource"
)

// settleDependents works through a list, not by recursion, because one failure
// may end a chain of any length.
func (s *State) settleDependents() {
	for ; len(s.advanced) > 0; s.advanced = s.advanced[1:] {
		parent := s.advanced[0]
		for _, e := range s.edgesFrom(parent, func(id model.JobID) bool { return id == parent }) {
			s.judge(e)
		}
	}
	s.advanced = nil
}

func (s *State) edgesFrom(first model.JobID, while func(parent model.JobID) bool) []edge {
	var edges []edge
	for e := range s.dependents.From(edge{first, model.JobID{Seq: math.MinInt64}}) {
		if !while(e.parent) {
			break
		}
		edges = append(edges, e)
	}
	return edges
}

func (s *State) judge(e edge) {
	child, progress := *s.Jobs.Get(e.child), s.Find(e.parent).Progress()
	if child.Phase == model.Done {
		return
	}
	var unmet []model.Dependency
	for _, dependency := range child.Depends {
		met, possible := false, true
		if dependency.Parent == e.parent {
			met, possible = dependency.Judge(progress)
		}
		if !possible {
			s.abandon(child.ID, dependency)
			return
		}
		if !met {
			unmet = append(unmet, dependency)
		}
	}
	if len(unmet) == len(child.Depends) {
		return
	}
	if !slices.ContainsFunc(unmet, func(d model.Dependency) bool { return d.Parent == e.parent }) {
		s.dependents.Delete(e)
	}
	child.Depends = unmet
	s.put(child)
}

// abandon ends a job whose dependency can no longer be met.
func (s *State) abandon(id model.JobID, dependency model.Dependency) {
	job := *s.Jobs.Get(id)
	job.Outcome = &model.Outcome{Cause: model.DependencyFailed}
	job.Comment = "Job deleted as result of dependency on job " + dependency.Parent.On(s.Server.Name) +
		": " + string(dependency.On) + " can no longer be met"
	if job.Array != nil {
		s.drop(job, job.Array.Pending)
		return
	}
	job.Phase = model.Done
	s.put(job)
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
	for _, e := range s.edgesFrom(model.JobID{Seq: job.ID.Seq}, func(id model.JobID) bool { return id.Seq == job.ID.Seq }) {
		if position, _ := array.Position(e.parent.Index); positions.Has(position) {
			s.advanced = append(s.advanced, e.parent)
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
	for e := range s.dependents.From(edge{parent: model.PlainID(run.Job.Seq), child: model.JobID{Seq: math.MinInt64}}) {
		if e.parent.Seq != run.Job.Seq {
			break
		}
		job := s.Jobs.Get(run.Job)
		return job != nil && !job.Begun && job.Phase != model.Done && job.Run() == run
	}
	return false
}
