package failures

import (
	"fmt"
	"slices"
	"testing"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
	"purser/tests/statetest"
)

// fixture is a leader with a detector, and nodes n1, n2 and so on. The test places each job itself.
type fixture struct {
	Cluster
	t        *testing.T
	detector *Detector
	down     map[string]bool
}

func newFixture(t *testing.T, nodes int) *fixture {
	f := &fixture{t: t, down: map[string]bool{}}
	f.Cluster = Cluster{State: state.New(), Up: func(node string) bool { return !f.down[node] }, Now: 1e12}
	f.must(&state.Init{Cluster: "test", Name: "head"})
	for i := range nodes {
		name := fmt.Sprint("n", i+1)
		f.must(&state.Enrol{Name: name, OnHead: true})
		f.must(&state.RegisterNode{Node: name, Boot: "x", Hardware: model.Hardware{Cores: 8}})
	}
	f.detector = New(f.Cluster)
	return f
}

func (f *fixture) must(op state.Operation) state.Result {
	f.t.Helper()
	result := f.Apply(state.Command{Op: op, At: f.Now, Format: state.LatestFormat})
	if result.Err != nil {
		f.t.Fatal(result.Err)
	}
	return result
}

// configure changes the server's settings.
func (f *fixture) configure(change func(*model.Server)) {
	f.t.Helper()
	server := *f.Server
	change(&server)
	f.must(&state.Configure{Read: f.Revisions, Server: &server})
}

// submit adds a job of one core, whose script is the owner's usual one.
func (f *fixture) submit(owner string, changes ...func(*model.Spec)) model.JobID {
	f.t.Helper()
	spec := &model.Spec{
		Owner:        owner,
		Options:      model.Options{Queue: "batch"},
		Request:      resource.Request{Chunks: []resource.Chunk{{Count: 1, Each: resource.Bundle{Cores: 1}}}},
		RequestShape: "one core",
		Script:       model.HashOf([]byte(owner)),
	}
	for _, change := range changes {
		change(spec)
	}
	return *f.must(&state.Submit{Settings: f.Revisions.Settings, Spec: spec}).Job
}

func (f *fixture) start(job model.JobID, node string) model.JobID {
	f.t.Helper()
	f.Now += 10
	f.must(&state.Start{Job: job, Placements: []state.Placement{{Node: node, Count: 1}}})
	return job
}

// end reports a job's end, and commits with it what the detector wants at once.
func (f *fixture) end(id model.JobID, outcome model.Outcome) {
	f.t.Helper()
	f.Now += 10
	job := f.Jobs.Get(id)
	end := &state.End{Node: job.NodeResources[0].Node, Run: job.Run(), Outcome: outcome}
	suspicions := f.detector.Observe(f.Cluster, end)
	f.must(end)
	for _, suspicion := range suspicions {
		f.must(&state.SetSuspicion{Suspicion: suspicion})
	}
}

var (
	failure = model.Outcome{Cause: model.Exited, Code: 1}
	success = model.Outcome{Cause: model.Exited}
)

// run runs some jobs of each owner on a node, one after another.
func (f *fixture) run(count int, outcome model.Outcome, node string, owners ...string) {
	f.t.Helper()
	for _, owner := range owners {
		for range count {
			f.end(f.start(f.submit(owner), node), outcome)
		}
	}
}

// breakNode gives enough evidence for a drain, from two users whose jobs also succeed on a good node.
func (f *fixture) breakNode(broken, good string) {
	f.t.Helper()
	for _, owner := range []string{"ann of " + broken, "ben of " + broken} {
		f.run(3, failure, broken, owner)
		f.run(1, success, good, owner)
	}
}

// review lets some seconds pass, and commits a review's decisions. It fails if they would be made again from the
// stored state, because the head would then write to its log every second.
func (f *fixture) review(seconds int64) {
	f.t.Helper()
	f.Now = f.Now.Plus(seconds)
	for hasDrained := true; hasDrained; {
		decisions := f.detector.Review(f.Cluster)
		f.must(&state.ListFailedJobs{Add: decisions.Victims, Remove: decisions.Cleared})
		hasDrained = false
		for _, suspicion := range decisions.Suspicions {
			f.must(&state.SetSuspicion{Suspicion: suspicion})
			hasDrained = hasDrained || suspicion.DrainNote != ""
		}
	}
	f.State = statetest.Load(f.t, statetest.Dump(f.State))
	if again := f.detector.Review(f.Cluster); len(again.Suspicions)+len(again.Victims) > 0 {
		f.t.Fatalf("the next review decides %+v", again)
	}
}

// expect checks what is held against the nodes, such as "n1 drained", "n1 last" and "n1 avoided by ann".
func (f *fixture) expect(want ...string) {
	f.t.Helper()
	var got []string
	for node, suspicion := range f.Suspicions.All() {
		if f.Nodes.Get(node).Offline {
			got = append(got, node+" drained")
		}
		if suspicion.TriedLast {
			got = append(got, node+" last")
		}
		for _, avoidance := range suspicion.Avoided {
			got = append(got, node+" avoided by "+avoidance.Owner)
		}
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("got %q, want %q", got, want)
	}
}

func (f *fixture) expectListed(count int) {
	f.t.Helper()
	if f.FailedJobs.Len() != count {
		f.t.Fatalf("%d jobs are listed, want %d", f.FailedJobs.Len(), count)
	}
}
