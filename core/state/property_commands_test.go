package state_test

import (
	"fmt"
	"slices"

	"purser/core/admit"
	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/sched"
	"purser/core/state"
	"purser/tests/statetest"
)

// This file makes the random commands of the property test.

// step does one random thing.
func (f *fuzzer) step() {
	node := statetest.OneOf(f.rng, nodeNames...)
	percent := f.rng.IntN(100)
	switch {
	case !f.state.Budgets.IsEmpty() && f.oneIn(10):
		f.changeBudget()
	case percent < 22:
		f.submit()
	case percent < 40:
		f.schedule()
	case percent < 46 && len(f.starts) > 0:
		// This start is most likely stale, or for the wrong job.
		f.apply(&state.Start{Job: f.recentJob(), Placements: statetest.OneOf(f.rng, f.starts...).Placements})
	case percent < 60 && len(f.runs) > 0:
		f.disturbRun(node)
	case percent < 78 && len(f.runs) > 0:
		f.endRun(node)
	case percent < 85:
		f.controlJob()
	case percent < 89:
		f.changeNode(node)
	case percent < 92:
		f.bootNode(node)
	case percent < 94:
		f.apply(&state.NodeLost{Node: node})
	case percent < 97:
		f.apply(&state.Tick{})
	default:
		f.apply(&state.Archive{Through: f.state.Ended})
		f.apply(&state.AccountingWritten{Through: f.state.LastEntry})
	}
}

// oneIn is true once in n calls.
func (f *fuzzer) oneIn(n int) bool { return f.rng.IntN(n) == 0 }

// recentJob returns the id of a recent job, array or array member, which may not exist.
func (f *fuzzer) recentJob() model.JobID {
	seq := max(f.state.NextJob-f.rng.Int64N(12), 0)
	if f.state.Jobs.Get(model.ArrayID(seq)) == nil {
		return model.PlainID(seq)
	}
	return statetest.OneOf(f.rng, model.ArrayID(seq), model.JobID{Seq: seq, Index: f.rng.IntN(7)})
}

var requests = []string{
	"ncpus=1",
	"ncpus=3",
	"nodes=2:ppn=2",
	"nodes=1:gpus=1",
	"nodes=a+b:ppn=2",
	"procs=5",
	"size=1",
	"mem=3gb",
	"licence=2",
	"select=2:ncpus=1:mem=1gb+1:ncpus=2",
	"select=2:ncpus=1,place=scatter:excl",
	"select=3,place=pack,licence=1",
}

// submit submits a job, and sometimes repeats the command, as a client does that has lost the answer.
func (f *fuzzer) submit() {
	submission := api.Submission{
		Options:   api.Options{WorkDir: "/", Priority: f.rng.IntN(3), NoRerun: f.oneIn(4)},
		Hold:      f.oneIn(10),
		Array:     statetest.OneOf(f.rng, "", "", "", "1-4", "0-6:2%1"),
		Resources: statetest.Resources(statetest.OneOf(f.rng, requests...)),
	}
	if !f.state.Budgets.IsEmpty() {
		walltime := statetest.Resources(statetest.OneOf(f.rng, "walltime=5", "walltime=30"))
		submission.Resources = append(submission.Resources, walltime...)
	}
	switch f.rng.IntN(8) {
	case 0:
		submission.NotBefore = f.now.Plus(10)
	case 1, 2:
		on := statetest.OneOf(f.rng, model.AfterOK, model.AfterAny, model.AfterNotOK, model.AfterStart)
		submission.Depends = []api.DependencyRef{{On: on, Job: model.JobRef{ID: f.recentJob()}, Before: f.oneIn(5)}}
	case 3:
		submission.ExpectedParents = f.rng.IntN(2)
	}
	noHistory := func(model.JobID) (*model.Job, error) { return nil, nil }
	admitter := admit.Admitter{State: f.state, Config: f.config, FindInHistory: noHistory, Now: f.now}
	who := model.Identity{User: statetest.OneOf(f.rng, "ann", "ben"), Host: "head"}
	admitted, _, err := admitter.Admit(admit.Requester{Identity: who}, &submission)
	if err != nil {
		return
	}
	command := state.Command{Op: admitted.Op, Key: state.RequestKey{User: "ann", Key: fmt.Sprint(len(f.log))}}
	first := f.applyCommand(command)
	if first.Err != nil || !f.oneIn(4) {
		return
	}
	if second := f.applyCommand(command); *second.Job != *first.Job {
		f.Fatal("a repeated submission made a second job")
	}
}

// schedule applies a plan, which must not be refused, and checks that every job that still waits has a reason.
func (f *fuzzer) schedule() {
	in := sched.Inputs{
		State:    f.state,
		Policy:   &f.config.Scheduler,
		Liveness: sched.Liveness{Up: func(string) bool { return true }},
		Now:      f.now,
	}
	commands := statetest.Plan(f.T, &f.scheduler, in).Commands
	for _, command := range commands {
		f.starts = append(f.starts, command.Op.(*state.Start))
		// The clock moves with each command, so a grant may have expired since the plan.
		if result := f.applyCommand(command); result.Err != nil && !f.grantEndedSince(in.Now) {
			f.Fatalf("a fresh plan was refused: %v", result.Err)
		}
	}
	explainer := sched.NewExplainer(in)
	for job := range f.state.Jobs.Values() {
		if job.Phase != model.PhasePending || job.Array != nil {
			continue
		}
		reason := explainer.Explain(job)
		if reason == nil || reason.Text == "" || reason.Kind == model.AboutToStart && len(commands) == 0 {
			f.Fatalf("job %s waits with the reason %v", job.ID, reason)
		}
	}
}

// controlJob deletes, holds, releases or reruns a job, and checks that a user cannot do so to another's.
func (f *fuzzer) controlJob() {
	actions := []state.Action{
		state.Delete, state.Purge, state.Hold, state.Release, state.Release, state.Kill, state.Rerun, state.Evict,
	}
	control := &state.Control{
		Action:   statetest.OneOf(f.rng, actions...),
		Jobs:     []model.JobID{f.recentJob()},
		Holds:    model.UserHold,
		User:     statetest.OneOf(f.rng, "ann", "ben"),
		Operator: f.oneIn(2),
		Indices:  statetest.OneOf(f.rng, nil, nil, resource.Range(2, 3)),
	}
	dumpJobs := func() string { return statetest.JSON(slices.Collect(f.state.Jobs.Values())) }
	job := f.state.Find(control.Jobs[0])
	before := dumpJobs()
	f.apply(control)
	forbidden := job != nil && !control.Operator && job.Spec.Owner != control.User
	if forbidden && dumpJobs() != before {
		f.Fatalf("%s changed a job of %s", control.User, job.Spec.Owner)
	}
}

// disturbRun suspends, resumes or signals a recent run. More rarely it aborts the run, or changes a node's health.
func (f *fuzzer) disturbRun(node string) {
	run := statetest.OneOf(f.rng, f.runs[max(len(f.runs)-4, 0):]...)
	action := statetest.OneOf(f.rng, state.Suspend, state.Suspend, state.Resume, state.Signal)
	if f.oneIn(15) {
		f.apply(&state.AbortRun{Run: run, Outcome: model.Outcome{Cause: model.OverCPUTime}, Fence: f.oneIn(2)})
		return
	}
	if f.oneIn(14) {
		f.apply(&state.SetHealth{Node: node, HealthError: statetest.OneOf(f.rng, "", "", "ERROR")})
		return
	}
	f.apply(&state.Control{Action: action, Jobs: []model.JobID{run.Job}, Operator: true})
	for _, name := range nodeNames {
		frozen := &state.Frozen{Node: name, Run: run, Count: statetest.OneOf(f.rng, 1, 1, 2)}
		if f.state.AwaitsFrozen(frozen) {
			f.apply(frozen)
		}
	}
}

// endRun has a node report the end of one of its runs or, if it has none, of any run that there has been.
func (f *fuzzer) endRun(node string) {
	run := statetest.OneOf(f.rng, f.runs...)
	if allocations := f.state.Ledger.Node(node).Allocations; len(allocations) > 0 {
		run = statetest.OneOf(f.rng, allocations...).Run
	}
	cause := statetest.OneOf(f.rng, model.Exited, model.Exited, model.Exited, model.Exited,
		model.Stopped, model.Lost, model.Postponed, model.OverWalltime)
	f.apply(&state.End{Node: node, Run: run, Outcome: model.Outcome{Cause: cause, Code: f.rng.IntN(2)}})
}

// changeNode enrols a node if it is missing. Otherwise it resizes it, takes it offline or deletes it.
func (f *fuzzer) changeNode(name string) {
	change := &state.Configure{Read: f.state.Revisions}
	old := f.state.Nodes.Get(name)
	switch {
	case old == nil:
		f.apply(&state.Enrol{Name: name, OnHead: true})
	case f.oneIn(6):
		change.DeleteNodes = []string{name}
	default:
		node := *old
		node.Offline = f.oneIn(5)
		cores := resource.List{resource.Number(resource.Cores, resource.Long, 1+f.rng.Int64N(4))}
		node.Available = statetest.OneOf(f.rng, nil, cores)
		change.Nodes = []*model.Node{&node}
	}
	f.apply(change)
}

// bootNode has a node's agent connect, perhaps after a reboot.
func (f *fuzzer) bootNode(name string) {
	hardware := model.Hardware{Cores: 4, Mem: 4 << 30, GPUs: 1}
	f.apply(&state.RegisterNode{Node: name, Boot: statetest.OneOf(f.rng, "x", "y"), Hardware: hardware})
}
