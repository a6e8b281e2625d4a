package supervisor

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"purser/agent/cgroup"
	"purser/core/link"
	"purser/core/model"
	"purser/core/system"
)

// Retry is the cause of a start that the site's prologue put off. The agent counts these, and reports them as postponed.
const Retry model.Cause = "retry"

// job is one run in the hands of a supervisor.
type job struct {
	*Assignment
	log      *slog.Logger
	children *system.Children
	locate   func(*Site) (*cgroup.Group, error)
	wish     *system.Latest[link.Wish]
	reports  *system.Latest[link.RunReport]
	// stopped ends when the run is to end. Its cause is a failure unless the head asked.
	stopped context.Context
	stop    context.CancelCauseFunc
	// aborted ends when there is no time even to deliver output.
	aborted context.Context
	// evicted is set when other jobs need the memory that this one holds.
	evicted atomic.Bool
	// warnings says that other jobs have booked it, and may come to need it.
	warnings chan struct{}
	// termed is when this process last got TERM.
	termed *system.Latest[time.Time]

	group  *cgroup.Group
	tmpDir string
	// privateDir is set while that is this node's to remove.
	privateDir string
	listener   net.Listener
	output     output
	tasks      tasks
	meter      meter
	// staged is the paths that stagein created.
	staged []string
	// absent is the hosts for which a transfer has already waited in vain.
	absent []string
	// sharedDirs outlasts the job, so that the next need not ask again.
	sharedDirs map[hostDir]bool
	// remarks go into the job's comment.
	remarks   []string
	hookStats []model.HookStats
	// abandoned is set if a thread is stuck in a file system, so that the supervisor cannot be used again.
	abandoned bool
	// bequeathed is set once the record holds the epilogue.
	bequeathed bool

	// starting is held while a process starts, so that none starts once the job is closed.
	starting sync.Mutex
	closed   bool
}

// failure is why a run ended other than by its own exit.
type failure struct {
	cause model.Cause
	error
}

func blame(cause model.Cause, err error) error {
	if err == nil {
		return nil
	}
	return failure{cause, err}
}

// outcomeOf blames the node for any error that names no other cause.
func outcomeOf(err error) model.Outcome {
	switch failed, named := errors.AsType[failure](err); {
	case err == nil:
		return model.Outcome{Cause: model.Exited}
	case errors.Is(err, context.Canceled) && !named:
		return model.Outcome{Cause: model.Stopped}
	case named:
		return model.Outcome{Cause: failed.cause, Detail: err.Error()}
	}
	return model.Outcome{Cause: model.NodeFault, Detail: err.Error()}
}

func (j *job) isFirst() bool { return j.Index == 0 }

func (j *job) killDelay() time.Duration {
	return time.Duration(model.Or(j.KillDelay, j.wish.Get().Grace)) * time.Second
}

func (j *job) report(change func(*link.RunReport)) {
	report := j.reports.Get()
	change(&report)
	j.reports.Set(report)
}

func (j *job) run() {
	outcome := j.execute()
	j.meter.sharedLimit.Close()
	j.stop(nil)
	if !j.abandoned {
		j.tidy(outcome)
		outcome.Detail = strings.Join(slices.DeleteFunc(append([]string{outcome.Detail}, j.remarks...), func(s string) bool { return s == "" }), "; ")
	}
	if err := j.Dir.Add(j.Run, Record{Outcome: &outcome}); err != nil {
		j.log.Error("cannot record the end of a run", "run", j.Run, "error", err)
	}
	j.reports.Set(link.RunReport{Run: j.Run, Session: outcome.Session, Outcome: &outcome, Hooks: j.hookStats})
}

// execute returns when no process of the job is left.
func (j *job) execute() model.Outcome {
	if err := j.interruptibly(j.prepare); err != nil {
		return outcomeOf(beforeStart(err))
	}
	var shell system.Child
	err := j.setUp()
	if err == nil {
		err = j.prologue()
	}
	if err == nil {
		shell, err = j.begin()
	}
	if err == nil {
		err = j.watch(shell)
	} else {
		err = beforeStart(err)
	}
	outcome := outcomeOf(err)
	outcome.Session = shell.PID
	j.terminate(outcome)
	if outcome.Cause != model.Exited && shell.PID != 0 {
		j.meter.exit = <-shell.Exited
	}
	outcome.Code, outcome.Signal = j.decode(j.meter.exit)
	// The kernel may have killed the shell, and at shutdown so may init, before the cause was known here.
	// A sister is stopped when the script ends, which the loss of a task may have caused.
	natural := outcome.Cause == model.Exited || outcome.Cause == model.Stopped && !j.isFirst()
	if hidden := cmp.Or(j.outOfMemory(), j.killedByKernel(outcome), j.interruption(outcome)); hidden != nil && natural {
		outcome.Cause, outcome.Detail = outcomeOf(hidden).Cause, hidden.Error()
	}
	outcome.Usage = j.finalUsage()
	j.explain(outcome)
	whole := j.asAWhole(outcome)
	j.cleanUp(whole)
	j.epilogue(whole, outcome)
	return outcome
}

// beforeStart keeps a shutdown from counting as the loss of a job that has not run, which -r n would end.
func beforeStart(err error) error {
	if failed, named := errors.AsType[failure](err); named && failed.cause == model.Lost {
		return blame(model.Postponed, failed.error)
	}
	return err
}

// asAWhole is how the job ended, which a node that was told to stop learns from the head.
func (j *job) asAWhole(own model.Outcome) model.Outcome {
	if own.Cause == Retry {
		own.Cause = model.Postponed
	}
	if ending := j.wish.Get().Ending; ending != nil && own.Cause == model.Stopped {
		if own.Cause = ending.Cause; !j.isFirst() {
			own.Code, own.Signal = ending.Code, ending.Signal
		}
	}
	return own
}

// interruptibly lets a run be stopped although work hangs on a remote file system.
func (j *job) interruptibly(work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return cmp.Or(context.Cause(j.stopped), err)
	case <-j.stopped.Done():
	}
	select {
	case err := <-done:
		return cmp.Or(context.Cause(j.stopped), err)
	case <-time.After(max(j.killDelay(), time.Second)):
		j.abandoned = true
		return context.Cause(j.stopped)
	}
}

// begin says that the node is ready. On the first node, it starts the script once all are.
func (j *job) begin() (shell system.Child, err error) {
	if err := j.Dir.Add(j.Run, Record{Begun: true}); err != nil {
		return shell, err
	}
	j.children.TakeUsed()
	j.watchKernelKills()
	go j.serveTasks()
	port := j.listener.Addr().(*net.TCPAddr).Port
	if len(j.Shares) > 1 || j.Spec.Interactive {
		j.report(func(r *link.RunReport) { r.Port = port })
	}
	if !j.isFirst() {
		return shell, nil
	}
	peers := []string{j.listener.Addr().String()}
	for len(peers) < len(j.Shares) {
		select {
		case <-j.wish.Changed:
			peers = j.wish.Get().Peers
		case <-j.stopped.Done():
			return shell, context.Cause(j.stopped)
		}
	}
	if err := j.grantAccess(peers); err != nil {
		return shell, err
	}
	if j.Spec.Interactive {
		shell, err = j.startInteractive()
	} else {
		shell, err = j.startScript()
	}
	if err == nil {
		j.meter.start()
		_ = j.Dir.Add(j.Run, Record{Session: shell.PID}) // The cookie also finds the job's processes.
		j.report(func(r *link.RunReport) { r.Session = shell.PID })
	}
	return shell, err
}

// explain tells the user why Purser ended the job.
func (j *job) explain(outcome model.Outcome) {
	why := j.wish.Get().Why
	if outcome.Cause == model.OverWalltime || outcome.Cause == model.OverMemory || outcome.Cause == model.OverCPUTime {
		why = outcome.Detail
	}
	if outcome.Cause == model.Lost && j.evicted.Load() {
		why = outcome.Detail
	}
	if why != "" {
		why = "=>> PBS: job killed: " + why
		j.output.say(why)
	}
	j.dismiss(outcome, why)
}

// tidy may follow a preparation that failed at any point.
func (j *job) tidy(outcome model.Outcome) {
	if outcome.Cause == model.BadShell || outcome.Cause == model.BadLaunch {
		j.output.say("PBS: " + outcome.Detail)
	}
	if j.listener != nil {
		_ = j.listener.Close()
	}
	j.remark(j.output.close())
	if outcome.Session != 0 {
		j.stageOut()
	} else {
		j.unstage()
	}
	if outcome.Succeeded() {
		j.discardOutput()
	}
	j.deliverOutput()
	if j.privateDir != "" {
		j.remark(j.Account.Act(func() error { return removeTree(j.privateDir) }))
	}
	if err := j.Dir.clear(Record{Run: j.Run, Account: &j.Account, Group: j.group, TmpDir: j.tmpDir, Sister: !j.isFirst()}); err != nil {
		j.log.Warn("cannot clear up after a run", "run", j.Run, "error", err)
	}
}

func (j *job) remark(err error) {
	if err != nil {
		j.remarks = append(j.remarks, err.Error())
	}
}
