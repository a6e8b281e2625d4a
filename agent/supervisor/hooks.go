package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"purser/core/link"
	"purser/core/model"
	"purser/core/users"
	"purser/lua"
)

// usagePatience is how long job_cleanup waits for the usage on a job's other nodes.
const usagePatience = 15 * time.Second

// NodeHost answers what a hook on a node may ask.
func NodeHost(directory *users.Directory) lua.Host {
	return func(q lua.Question) (a lua.Answer, err error) {
		if q.Topic != lua.AskGroups {
			return a, errors.New("only hooks on the head can ask about the cluster or use the store")
		}
		a.Words, err = directory.GroupNames(q.Subject)
		return a, err
	}
}

// startWorker waits for a killed worker, lest it count among the job's processes.
func (j *job) startWorker(path string, argv []string, attributes *os.ProcAttr) (func(), error) {
	// The job's umask is the user's choice.
	defer syscall.Umask(syscall.Umask(0o022))
	child, err := j.children.Start(path, argv, attributes)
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

// callHooks calls each handler of an event until one's result is final.
func (j *job) callHooks(event model.Event, facts lua.Job, final func(model.Handler, lua.Result) bool) error {
	start := func(path string, argv []string, attributes *os.ProcAttr) (func(), error) {
		kill, err := j.startWorker(path, argv, attributes)
		if err != nil || event != model.OnJobSetup {
			return kill, err
		}
		// A job that is deleted does not wait for its set-up.
		kill = sync.OnceFunc(kill)
		context.AfterFunc(j.stopped, kill)
		return kill, nil
	}
	hooks, err := lua.Open(lua.Load{Set: j.Hooks.HookSet, Limits: j.Hooks.Limits}, start, j.log)
	if err != nil {
		return err
	}
	defer hooks.Close()
	outside := NodeHost(&users.Directory{})
	host := func(q lua.Question) (a lua.Answer, err error) {
		switch q.Topic {
		case lua.AskEnvironment:
			a.Words = j.Environment.Entries()
		case lua.AskJob:
			a.Job = &facts
		case lua.SetVariable:
			j.Environment, err = j.Environment.With(q.Name, q.Value)
		default:
			return outside(q)
		}
		return a, err
	}
	for _, number := range hooks.For(event) {
		before := j.Environment
		call := lua.Call{Handler: number, Now: model.At(time.Now()), Server: j.Server, Dialect: j.Dialect, Job: &facts}
		result := hooks.Call(call, host)
		if result.Error != "" {
			j.Environment = before
		}
		if final(hooks.Handlers[number], result) {
			break
		}
	}
	j.hookStats = model.AddStats(j.hookStats, slices.DeleteFunc(hooks.Stats(), func(stats model.HookStats) bool { return stats.Calls == 0 }))
	return nil
}

func (j *job) facts(outcome *model.Outcome) lua.Job {
	job := &model.Job{ID: j.Run.Job, Spec: j.Spec, Phase: model.Active, Shares: j.Shares, Started: j.Started}
	if outcome != nil {
		job.Phase, job.Outcome, job.Ended = model.Done, outcome, model.At(time.Now())
	}
	facts := lua.JobOf(job)
	facts.Node, facts.TmpDir = j.Share().Node, j.tmpDir
	return facts
}

// setUp has the job requeued if a hook refuses it.
func (j *job) setUp() (refusal error) {
	if !j.Hooks.Has(model.OnJobSetup) {
		return nil
	}
	err := j.callHooks(model.OnJobSetup, j.facts(nil), func(handler model.Handler, result lua.Result) bool {
		if result.Verdict == lua.Reject {
			refusal = fmt.Errorf("%s: %s", handler.Place, result.Reason)
		} else if result.Error != "" && handler.Strict {
			refusal = errors.New(result.Error)
		}
		return refusal != nil
	})
	return cmp.Or(context.Cause(j.stopped), blame(model.Postponed, errors.Join(err, refusal)))
}

// cleanUp cannot change how the job ended. On the first node, it sees the usage of all.
func (j *job) cleanUp(outcome model.Outcome) {
	if !j.Hooks.Has(model.OnJobCleanup) {
		return
	}
	if j.isFirst() && len(j.Shares) > 1 && outcome.Session != 0 {
		outcome.Usage = outcome.Usage.Plus(j.awaitOthers(outcome))
	}
	j.remark(j.callHooks(model.OnJobCleanup, j.facts(&outcome), func(_ model.Handler, result lua.Result) bool {
		if result.Error != "" {
			j.remark(errors.New(result.Error))
		}
		for _, text := range result.Output {
			write(j.output.stdout, strings.TrimSuffix(text, "\n"))
		}
		return false
	}))
}

// awaitOthers has the head stop the job's other nodes, and is nil if their usage does not come in time.
func (j *job) awaitOthers(outcome model.Outcome) *model.Usage {
	j.report(func(r *link.RunReport) { r.WindingUp, r.Ending = true, outcome.Verdict() })
	for patience := time.After(usagePatience + j.killDelay()); j.wish.Get().Others == nil; {
		select {
		case <-j.wish.Changed:
		case <-patience:
			return nil
		case <-j.aborted.Done():
			return nil
		}
	}
	return j.wish.Get().Others
}
