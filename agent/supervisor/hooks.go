package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"purser/core/dialect"
	"purser/core/model"
	"purser/core/model/userdb"
	"purser/core/protocol"
	"purser/lua"
)

// sisterUsageTimeout is how long job_cleanup waits for the usage on a job's other nodes.
const sisterUsageTimeout = 15 * time.Second

// startWorker starts a Lua worker, and returns a function that kills it. That function waits for the worker to go,
// so that it does not count among the job's processes.
func (j *job) startWorker(path string, argv []string, attributes *os.ProcAttr) (func(), error) {
	child, err := j.startUnconfined(path, argv, attributes)
	if err != nil {
		return nil, err
	}
	return func() {
		select {
		case <-child.Exited:
			return
		default:
			_ = syscall.Kill(child.PID, syscall.SIGKILL) // It may have just gone.
		}
		select {
		case <-child.Exited:
		case <-time.After(time.Second):
		}
	}, nil
}

// callHooks calls each handler of an event, until isFinal returns true for a result. A handler that fails leaves
// the job's environment as it was.
func (j *job) callHooks(event model.Event, luaJob lua.Job, isFinal func(model.Handler, lua.Result) bool) error {
	start := func(path string, argv []string, attributes *os.ProcAttr) (func(), error) {
		kill, err := j.startWorker(path, argv, attributes)
		if err != nil || event != model.OnJobSetup {
			return kill, err
		}
		// A job that is deleted does not wait for its job_setup hook.
		kill = sync.OnceFunc(kill)
		context.AfterFunc(j.stopped, kill)
		return kill, nil
	}
	hooks, err := lua.Open(lua.Load{Set: j.Hooks.HookSet, Limits: j.Hooks.Limits}, start, j.log)
	if err != nil {
		return err
	}
	defer hooks.Close()
	users := &userdb.Directory{}
	var nodeHost *NodeHost
	host := func(q lua.Query) (a lua.Answer, err error) {
		switch q.Kind {
		case lua.AskEnvironment:
			a.Words = j.Environment.Entries()
		case lua.AskJob:
			a.Job = &luaJob
		case lua.SetVariable:
			j.Environment, err = j.Environment.With(q.Name, q.Value)
		case lua.AskScript:
			// Only the first node is sent the script with the launch.
			if !j.isFirstNode() {
				return nodeHost.Answer(q)
			}
			a.Script = j.Script
		default:
			return nodeHost.Answer(q)
		}
		return a, err
	}
	for _, number := range hooks.For(event) {
		nodeHost = &NodeHost{Dir: j.Dir, Users: users, Source: hooks.Handlers[number].Source, Job: &j.Run.Job}
		before := j.Environment
		now := model.At(time.Now())
		call := lua.Call{Handler: number, Now: now, Server: j.Server, Job: &luaJob}
		result := hooks.Call(call, host)
		if result.Error != "" {
			j.Environment = before
		}
		if isFinal(hooks.Handlers[number], result) {
			break
		}
	}
	called := slices.DeleteFunc(hooks.Stats(), func(stats model.HookStats) bool { return stats.Calls == 0 })
	j.hookStats = model.AddStats(j.hookStats, called)
	return nil
}

// luaJob returns the job as hooks see it. The outcome is nil before the job has ended.
func (j *job) luaJob(outcome *model.Outcome) lua.Job {
	job := &model.Job{
		ID:       j.Run.Job,
		Spec:     j.Spec.Model(),
		JobState: model.JobState{Phase: model.PhaseRunning},
		RunState: model.RunState{NodeResources: j.NodeResources, Started: j.Started},
	}
	if outcome != nil {
		job.Phase = model.PhaseDone
		job.Outcome = outcome
		job.Ended = model.At(time.Now())
	}
	luaJob := lua.JobOf(job, dialect.Of(j.Dialect))
	luaJob.Node = j.OwnResources().Node
	luaJob.TmpDir = j.tmpDir
	return luaJob
}

// runSetupHooks calls the job_setup hooks. If one rejects the job or drains the node, the job is requeued.
func (j *job) runSetupHooks() error {
	if !j.Hooks.Has(model.OnJobSetup) {
		return nil
	}
	var rejection error
	err := j.callHooks(model.OnJobSetup, j.luaJob(nil), func(handler model.Handler, result lua.Result) bool {
		if result.Verdict == lua.Reject || result.Verdict == lua.Drain {
			rejection = fmt.Errorf("%s: %s", handler.Source, result.Reason)
		} else if result.Error != "" && handler.Strict {
			rejection = errors.New(result.Error)
		}
		return rejection != nil
	})
	return j.stopCauseOr(withCause(model.Postponed, errors.Join(err, rejection)))
}

// runCleanupHooks calls the job_cleanup hooks, which cannot change how the job ended. On the first node, they see the
// usage of all nodes.
func (j *job) runCleanupHooks(outcome model.Outcome) {
	if !j.Hooks.Has(model.OnJobCleanup) {
		return
	}
	if j.isFirstNode() && len(j.NodeResources) > 1 && outcome.Session != 0 {
		outcome.Usage = outcome.Usage.Plus(j.awaitSisterUsage(outcome))
	}
	err := j.callHooks(model.OnJobCleanup, j.luaJob(&outcome), func(_ model.Handler, result lua.Result) bool {
		if result.Error != "" {
			j.addComment(errors.New(result.Error))
		}
		for _, text := range result.Output {
			writeLine(j.output.stdout, strings.TrimSuffix(text, "\n"))
		}
		return false
	})
	j.addComment(err)
}

// awaitSisterUsage asks the head to stop the job's other nodes, and waits for their usage. It returns nil if that does
// not come in time.
func (j *job) awaitSisterUsage(outcome model.Outcome) *model.Usage {
	j.updateReport(func(r *protocol.RunReport) {
		r.ScriptEnded = true
		r.ScriptOutcome = outcome.WithoutUsage()
	})
	timeout := time.After(sisterUsageTimeout + j.killDelay())
	for j.control.Get().SisterUsage == nil {
		select {
		case <-j.control.Changed:
		case <-timeout:
			return nil
		case <-j.aborted.Done():
			return nil
		}
	}
	return j.control.Get().SisterUsage
}
