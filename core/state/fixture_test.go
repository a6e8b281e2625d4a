package state

import (
	"testing"

	"purser/core/model"
	"purser/core/model/resource"
)

// fixture is a new cluster with the queue "batch" and one node of eight cores, for tests that are too large or too
// exact for a transcript.
type fixture struct {
	*State
	t *testing.T
	// clock and format are given to each command.
	clock  model.Time
	format int
}

func newFixture(t *testing.T, format int) *fixture {
	f := &fixture{State: New(), t: t, clock: 1000, format: format}
	f.must(&Init{Cluster: "test", Name: "head"})
	f.must(&Enrol{Name: "node", OnHead: true})
	f.must(&RegisterNode{Node: "node", Boot: "x", Hardware: model.Hardware{Cores: 8}})
	return f
}

func (f *fixture) try(op Operation) Result {
	return f.Apply(Command{Op: op, At: f.clock, Format: f.format})
}

func (f *fixture) must(op Operation) Result {
	f.t.Helper()
	result := f.try(op)
	if result.Err != nil {
		f.t.Fatal(result.Err)
	}
	return result
}

// newSubmit returns the submission of a job with one chunk in the queue "batch".
func (f *fixture) newSubmit(owner string, cores int64) *Submit {
	request := resource.Request{Chunks: []resource.Chunk{{Count: 1, Each: resource.Bundle{Cores: cores}}}}
	spec := &model.Spec{Owner: owner, Options: model.Options{Queue: "batch"}, Request: request}
	return &Submit{Settings: f.Revisions.Settings, Spec: spec}
}

// submit adds a job of one core for the user ann.
func (f *fixture) submit(depends ...model.Dependency) model.JobID {
	f.t.Helper()
	submit := f.newSubmit("ann", 1)
	submit.Depends = depends
	return *f.must(submit).Job
}

func (f *fixture) start(job model.JobID) {
	f.t.Helper()
	f.must(&Start{Job: job, Placements: []Placement{{Node: "node", Count: 1}}})
}

func (f *fixture) end(job model.JobID, outcome model.Outcome) {
	f.t.Helper()
	f.must(&End{Node: "node", Run: f.Jobs.Get(job).Run(), Outcome: outcome})
}

// control has an operator act on a job, and returns the refusal, if any.
func (f *fixture) control(action Action, holds model.Holds, job model.JobID) *model.Error {
	f.t.Helper()
	control := &Control{Action: action, Holds: holds, Jobs: []model.JobID{job}, User: "root", Operator: true}
	return f.must(control).Refusals[0]
}

func (f *fixture) delete(job model.JobID) {
	f.t.Helper()
	if refusal := f.control(Delete, 0, job); refusal != nil {
		f.t.Fatal(refusal)
	}
}

// reload replaces the state with one that is loaded from its snapshot.
func (f *fixture) reload() {
	f.t.Helper()
	loader := NewLoader()
	for record := range f.Records() {
		if err := loader.Load(&record); err != nil {
			f.t.Fatal(err)
		}
	}
	f.State = loader.State()
}

func (f *fixture) audit() {
	f.t.Helper()
	if findings := f.Audit(); len(findings) > 0 {
		f.t.Fatal(findings)
	}
}
