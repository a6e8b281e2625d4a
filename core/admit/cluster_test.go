package admit

import (
	"cmp"
	"strings"
	"testing"

	"purser/core/api"
	"purser/core/config"
	"purser/core/dialect"
	"purser/core/model"
	"purser/core/sched"
	"purser/core/state"
	"purser/tests/statetest"
)

const now = model.Time(1_800_000_000_000)

// cluster is a state to admit jobs against. It has the default queue "batch" and two nodes of 8 cores and 32gb.
type cluster struct {
	t      *testing.T
	state  *state.State
	config *config.Config
}

// newCluster returns a cluster with some settings, such as "server max_job_array_size=5" or "long enabled=false". A
// setting of a queue creates the queue, enabled and started, if there is none.
func newCluster(t *testing.T, settings ...string) *cluster {
	t.Helper()
	cfg := &config.Config{Dialect: model.Torque, Limits: config.DefaultLimits(), Scheduler: config.DefaultScheduler()}
	c := &cluster{t: t, state: state.New(), config: cfg}
	c.apply(state.Command{Op: &state.Init{Cluster: "test", Name: "head"}})
	for _, name := range []string{"n1", "n2"} {
		hardware := model.Hardware{Cores: 8, Mem: 32 << 30}
		c.apply(state.Command{Op: &state.Enrol{Name: name, OnHead: true}})
		c.apply(state.Command{Op: &state.RegisterNode{Node: name, Boot: "boot", Hardware: hardware}})
	}
	for _, setting := range settings {
		c.set(setting)
	}
	return c
}

func (c *cluster) apply(command state.Command) state.Result {
	c.t.Helper()
	command.At = now
	result := c.state.Apply(command)
	if result.Err != nil {
		c.t.Fatalf("the state machine refuses %s: %v", statetest.JSON(command), result.Err)
	}
	return result
}

// set changes one attribute of the server or of a queue, as qmgr would.
func (c *cluster) set(setting string) {
	c.t.Helper()
	object, assignment, _ := strings.Cut(setting, " ")
	name, value, _ := strings.Cut(assignment, "=")
	attribute, resourceName, _ := strings.Cut(name, ".")
	edit := model.Edit{Attribute: attribute, Resource: resourceName, Op: model.Assign, Value: value}
	change := &state.Configure{Read: c.state.Revisions}
	var notice string
	var err error
	if object == "server" {
		server := api.ServerStatus{Server: api.NewServer(c.state.Server)}
		notice, err = dialect.ServerTable().Apply(&server, edit, c.state.Catalog)
		change.Server = server.Model()
	} else {
		stored := cmp.Or(c.state.Queues.Get(object), &model.Queue{Name: object, Enabled: true, Started: true})
		queue := api.QueueStatus{Queue: api.NewQueue(stored)}
		notice, err = dialect.QueueTable().Apply(&queue, edit, c.state.Catalog)
		change.Queues = []*model.Queue{queue.Model()}
	}
	if err != nil || notice != "" {
		c.t.Fatalf("%s: %s %v", setting, notice, err)
	}
	c.apply(state.Command{Op: change})
}

func (c *cluster) admitter() Admitter {
	noHistory := func(model.JobID) (*model.Job, error) { return nil, nil }
	return Admitter{State: c.state, Config: c.config, Now: now, FindInHistory: noHistory}
}

func user(name string) Requester {
	return Requester{Identity: model.Identity{User: name, Group: "staff", Host: "head"}}
}

func operator() Requester {
	who := user("olga")
	who.Operator = true
	return who
}

// resources splits the argument of qsub -l, which may be empty.
func resources(list string) []model.ResourceText {
	if list == "" {
		return nil
	}
	return statetest.Resources(list)
}

// submit admits a job of ann's, and adds it to the state unless it is refused.
func (c *cluster) submit(s api.Submission) (*model.Job, error) {
	c.t.Helper()
	s.WorkDir = cmp.Or(s.WorkDir, "/home/ann")
	command, _, err := c.admitter().Admit(user("ann"), &s)
	if err != nil {
		return nil, err
	}
	return c.state.Jobs.Get(*c.apply(command).Job), nil
}

func (c *cluster) mustSubmit(s api.Submission) *model.Job {
	c.t.Helper()
	job, err := c.submit(s)
	if err != nil {
		c.t.Fatal(err)
	}
	return job
}

// start has the scheduler start a job, and returns it as it then is.
func (c *cluster) start(job *model.Job) *model.Job {
	c.t.Helper()
	liveness := sched.Liveness{
		Up:        func(string) bool { return true },
		Telemetry: func(string) *model.Telemetry { return nil },
	}
	in := sched.Inputs{State: c.state, Policy: &c.config.Scheduler, Liveness: liveness, Now: now}
	for _, command := range new(sched.Scheduler).Plan(in).Commands {
		c.apply(command)
	}
	job = c.state.Jobs.Get(job.ID)
	if job.Phase != model.PhaseRunning {
		c.t.Fatalf("job %s has not started", job.ID)
	}
	return job
}

// alter admits and applies a change to a job, and returns the job as it then is.
func (c *cluster) alter(who Requester, job *model.Job, change api.Alteration) (*model.Job, error) {
	c.t.Helper()
	command, _, err := c.admitter().Alter(who, user(job.Spec.Owner).Identity, job, &change)
	if err != nil {
		return nil, err
	}
	c.apply(command)
	return c.state.Jobs.Get(job.ID), nil
}

// refusal is the code of an error, and some words of its message. The zero refusal means no error.
type refusal struct {
	code  model.Code
	words string
}

// expect fails the test unless err is the wanted refusal. It reports whether there was no error.
func expect(t *testing.T, err error, want refusal) (accepted bool) {
	t.Helper()
	if want.code == "" && err != nil {
		t.Errorf("refused: %v", err)
	}
	if want.code != "" && (!model.HasCode(err, want.code) || !strings.Contains(err.Error(), want.words)) {
		t.Errorf("got the error %+v, want %s with %q", model.AsError(err), want.code, want.words)
	}
	return err == nil
}
