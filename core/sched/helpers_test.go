package sched

import (
	"cmp"
	"fmt"
	"testing"

	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
)

// hour is in seconds.
const hour = 3600

// testCluster is a state and a scheduler, for the tests that look inside the package. Those cannot import admission, so
// they build specs by hand. Most tests should be transcripts instead: see TestTranscripts.
type testCluster struct {
	*testing.T
	state     *state.State
	policy    config.Scheduler
	now       model.Time
	scheduler Scheduler
	// plan is the last plan of runAfter.
	plan Plan
	// down is true if every node is down.
	down bool
}

// newTestCluster returns a cluster with the default policy, and some nodes of two cores.
func newTestCluster(t *testing.T, nodes int) *testCluster {
	c := &testCluster{T: t, state: state.New(), policy: config.DefaultScheduler(), now: 1 << 40}
	c.apply(&state.Init{Cluster: "test", Name: "head"})
	for i := range nodes {
		c.addNode(fmt.Sprint("n", i), model.Hardware{Cores: 2})
	}
	return c
}

func (c *testCluster) apply(op state.Operation) state.Result {
	c.Helper()
	result := c.state.Apply(state.Command{Op: op, At: c.now})
	if result.Err != nil {
		c.Fatalf("%T%+v is refused: %v", op, op, result.Err)
	}
	return result
}

func (c *testCluster) applyPlan(plan Plan) {
	c.Helper()
	for _, command := range plan.Commands {
		c.apply(command.Op)
	}
}

func (c *testCluster) addNode(name string, hardware model.Hardware) {
	c.apply(&state.Enrol{Name: name, OnHead: true})
	c.apply(&state.RegisterNode{Node: name, Boot: "x", Hardware: hardware})
}

func (c *testCluster) inputs() Inputs {
	liveness := Liveness{Up: func(string) bool { return !c.down }}
	return Inputs{State: c.state, Policy: &c.policy, Liveness: liveness, Now: c.now, Planned: c.plan.Planned}
}

// runAfter lets some seconds pass, and then applies plans until nothing more happens.
func (c *testCluster) runAfter(seconds int64) {
	c.now = c.now.Plus(seconds)
	c.apply(&state.Tick{})
	for {
		c.plan = c.scheduler.Plan(c.inputs())
		if len(c.plan.Commands) == 0 {
			return
		}
		c.applyPlan(c.plan)
	}
}

// wholeNodes returns a request for some nodes of two cores.
func wholeNodes(count int64) resource.Request {
	chunk := resource.Chunk{Count: count, Each: resource.Bundle{Cores: 2}}
	return resource.Request{Chunks: []resource.Chunk{chunk}, Arrangement: resource.Scatter}
}

// testJob describes a job. By default it is ann's, is in the queue "batch", and has no walltime.
type testJob struct {
	owner, queue           string
	request                resource.Request
	walltime, softWalltime int64
	priority               int
}

// submit adds a job to the state, and runs no pass.
func (c *testCluster) submit(job testJob) model.JobID {
	spec := &model.Spec{
		Owner:     cmp.Or(job.owner, "ann"),
		Options:   model.Options{Queue: cmp.Or(job.queue, "batch"), Priority: job.priority},
		Request:   job.request,
		Resources: resource.List{resource.Number(resource.Walltime, resource.Duration, job.walltime)},
	}
	if job.softWalltime > 0 {
		soft := resource.Number(resource.SoftWalltime, resource.Duration, job.softWalltime)
		spec.Resources = spec.Resources.With(soft)
	}
	spec.RequestShape = fmt.Sprintf("%s %#v", spec.Queue, spec.Request)
	spec.Shape = fmt.Sprint(spec.RequestShape, spec.Owner, " ", job.walltime, job.softWalltime, job.priority)
	return *c.apply(&state.Submit{Settings: c.state.Revisions.Settings, Spec: spec}).Job
}

// submitAndRun adds a job of whole nodes, and lets the scheduler respond.
func (c *testCluster) submitAndRun(queue string, nodes, walltime int64) model.JobID {
	id := c.submit(testJob{queue: queue, request: wholeNodes(nodes), walltime: walltime})
	c.runAfter(0)
	return id
}

// end has every node of a job report that it has exited, and runs no pass.
func (c *testCluster) end(id model.JobID) {
	job := c.state.Jobs.Get(id)
	for _, part := range job.NodeResources {
		c.apply(&state.End{Node: part.Node, Run: job.Run(), Outcome: model.Outcome{Cause: model.Exited}})
	}
}

func (c *testCluster) endAndRun(id model.JobID) {
	c.end(id)
	c.runAfter(0)
}

// reserve makes an advance reservation of whole nodes that begins after some hours, and lasts for one.
func (c *testCluster) reserve(nodes, hours int64) (id string) {
	c.Helper()
	start := c.now.Plus(hours * hour)
	window := model.Window{Start: start, End: start.Plus(hour)}
	r := &model.Reservation{Request: new(wholeNodes(nodes)), Windows: []model.Window{window}}
	parts, denied := Confirm(c.inputs(), r)
	if denied != "" {
		c.Fatal(denied)
	}
	r.Nodes = parts
	return c.apply(&state.Reserve{Settings: c.state.Revisions.Settings, Reservation: r}).Reservation
}

func (c *testCluster) expect(id model.JobID, want model.State) {
	c.Helper()
	if job := c.state.Jobs.Get(id); job.State() != want {
		c.Fatalf("job %s is %s, want %s: %v", id, job.State(), want, NewExplainer(c.inputs()).Explain(job))
	}
}
