package supervisor

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"purser/agent/cgroup"
	"purser/core/dialect"
	"purser/core/model"
	"purser/core/platform/syncx"
	"purser/core/platform/system"
	"purser/core/protocol"
)

// job is one run on this node, from its preparation to its teardown. The node may be the job's first, which runs the
// script, or a sister, which runs only tasks.
type job struct {
	*Assignment
	log          *slog.Logger
	children     *system.Children
	locateCgroup func(*NodeConfig) (*cgroup.Group, error)
	// control is what the head currently wants of the run.
	control *syncx.Latest[protocol.RunControl]
	// reports is the run's state, which the supervisor sends to the agent whenever it changes.
	reports *syncx.Latest[protocol.RunReport]
	// stopped is done when the run must end. Its cause is context.Canceled if the head asked, and else a causeError.
	stopped context.Context
	stop    context.CancelCauseFunc
	// aborted is done when there is no time even to deliver output.
	aborted context.Context
	// evicted is set when the job is killed to free its memory, which skips the kill delay.
	evicted atomic.Bool
	// memoryWarnings signals that other jobs have booked memory that this one holds.
	memoryWarnings chan struct{}
	// lastSIGTERM is when the supervisor last received SIGTERM.
	lastSIGTERM *syncx.Latest[time.Time]

	group  *cgroup.Group
	tmpDir string
	// privateDir is the directory of -W sandbox=PRIVATE, if this node must remove it.
	privateDir string
	listener   net.Listener
	output     output
	tasks      tasks
	meter      meter
	applied    appliedControl
	oom        oomState
	// shellStatus is how the job's first process ended.
	shellStatus syscall.WaitStatus
	// staged lists the paths that stagein created.
	staged []string
	// unreachableHosts lists the hosts for which a transfer has already timed out.
	unreachableHosts []string
	// otherHostHungSince is when a transfer first found a file system hung on its other host.
	otherHostHungSince time.Time
	// sharedDirs caches the directories that a submit host shares with this node. It outlasts the job.
	sharedDirs map[hostDir]bool
	// comments are added to the detail of the outcome, which becomes the job's comment.
	comments  []string
	hookStats []model.HookStats
	// prepareHangs is set if the preparation was given up in the middle.
	prepareHangs bool
	// abandoned is set if a thread is stuck in a file system, so that the supervisor cannot be used again.
	abandoned bool
	// leftToAgent is set when the run is about to be killed as hung.
	leftToAgent atomic.Bool
	// epilogueRecorded is set once the run's record holds the epilogue.
	epilogueRecorded bool

	// reportMu is held while the report or waits changes.
	reportMu sync.Mutex
	waits    waits

	// startMu is held while a process starts, so that none starts once closed is set.
	startMu sync.Mutex
	closed  bool
}

func (j *job) isFirstNode() bool { return j.Index == 0 }

// killDelay returns the time between SIGTERM and SIGKILL, which the head may override.
func (j *job) killDelay() time.Duration {
	return time.Duration(model.WithDefault(j.KillDelay, j.control.Get().Grace)) * time.Second
}

// updateReport changes the run's report, which is then sent to the agent.
func (j *job) updateReport(change func(*protocol.RunReport)) {
	j.reportMu.Lock()
	defer j.reportMu.Unlock()
	report := j.reports.Get()
	change(&report)
	j.reports.Set(report)
}

// ending is how a run has ended. If it was abandoned, its processes are gone, and the agent must do the rest.
type ending struct {
	outcome   model.Outcome
	abandoned bool
}

// run takes the job through its whole life, and then records and reports its outcome.
func (j *job) run() {
	ended := make(chan ending, 1)
	go func() { ended <- j.executeAndTearDown() }()
	end := j.awaitOutcome(ended)
	final := protocol.RunReport{Run: j.Run, Session: end.outcome.Session, Outcome: &end.outcome}
	fields := Record{Abandoned: &end.outcome}
	if !end.abandoned {
		final.Hooks = j.hookStats
		fields = Record{Outcome: &end.outcome}
	}
	if err := j.Dir.AppendRecord(j.Run, fields); err != nil {
		j.log.Error("cannot record the end of a run", "run", j.Run, "error", err)
	}
	j.abandoned = end.abandoned
	j.updateReport(func(r *protocol.RunReport) { *r = final })
}

func (j *job) executeAndTearDown() ending {
	outcome := j.execute()
	j.oom.sharedLimit.Close()
	j.stop(nil)
	if j.prepareHangs {
		return ending{outcome: outcome, abandoned: true}
	}
	j.teardown(outcome)
	parts := append([]string{outcome.Detail}, j.comments...)
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	outcome.Detail = strings.Join(parts, "; ")
	return ending{outcome: outcome}
}

// execute prepares the node, runs the job and then its epilogues. It returns when no process of the job is left.
func (j *job) execute() model.Outcome {
	if err := j.interruptibly(j.prepare); err != nil {
		return outcomeOf(postponeIfLost(err))
	}
	shell, err := j.startAndWatch()
	outcome := outcomeOf(err)
	outcome.Session = shell.PID
	j.terminate(outcome)
	if outcome.Cause != model.Exited && shell.PID != 0 {
		j.shellStatus = <-shell.Exited
	}
	outcome.Code, outcome.Signal = j.decodeStatus(j.shellStatus)

	// An end that looks normal may not be. The kernel, or init at a shutdown, may have killed the shell before the
	// cause was known here. And a sister is stopped when the script ends, which the loss of one of its tasks may have
	// caused.
	looksNormal := outcome.Cause == model.Exited || outcome.Cause == model.Stopped && !j.isFirstNode()
	killErr := j.killedFromOutside(outcome)
	if killErr != nil && looksNormal {
		outcome.Cause = outcomeOf(killErr).Cause
		outcome.Detail = killErr.Error()
	}
	outcome.Usage = j.finalUsage()
	j.reportKillToUser(outcome)
	whole := j.jobOutcome(outcome)
	j.runCleanupHooks(whole)
	j.runEpilogues(whole, outcome)
	return outcome
}

// startAndWatch runs the setup hooks, the prologues and the job. It returns when the shell has exited, or with the
// reason why the job must end. On a sister, and if the job did not start, the shell is the zero Child.
func (j *job) startAndWatch() (system.Child, error) {
	if err := j.runSetupHooks(); err != nil {
		return system.Child{}, postponeIfLost(err)
	}
	if err := j.runPrologues(); err != nil {
		return system.Child{}, postponeIfLost(err)
	}
	shell, err := j.begin()
	if err != nil {
		return shell, postponeIfLost(err)
	}
	return shell, j.watch(shell)
}

// interruptibly runs work, and lets the run be stopped even if work hangs on a remote file system.
func (j *job) interruptibly(work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return j.stopCauseOr(err)
	case <-j.stopped.Done():
	}
	select {
	case err := <-done:
		return j.stopCauseOr(err)
	case <-time.After(max(j.killDelay(), time.Second)):
		j.prepareHangs = true
	}
	return context.Cause(j.stopped)
}

// begin reports that this node is ready for tasks. On the first node, it then waits for the others and starts the
// script or the interactive shell.
func (j *job) begin() (system.Child, error) {
	if err := j.Dir.AppendRecord(j.Run, Record{Begun: true}); err != nil {
		return system.Child{}, err
	}
	j.children.TakeUsage() // The prologues' usage is not the job's.
	j.watchOOMKillCount()
	go j.serveTasks()
	if len(j.NodeResources) > 1 || j.Spec.Interactive {
		port := j.listener.Addr().(*net.TCPAddr).Port
		j.updateReport(func(r *protocol.RunReport) { r.Port = port })
	}
	if !j.isFirstNode() {
		return system.Child{}, nil
	}
	peers, err := j.awaitPeers()
	if err != nil {
		return system.Child{}, err
	}
	if err := j.writeAccessFile(peers); err != nil {
		return system.Child{}, err
	}
	startShell := j.startScript
	if j.Spec.Interactive {
		startShell = j.startInteractive
	}
	shell, err := startShell()
	if err != nil {
		return shell, err
	}
	j.startMeter()
	_ = j.Dir.AppendRecord(j.Run, Record{Session: shell.PID}) // The cookie also finds the job's processes.
	j.updateReport(func(r *protocol.RunReport) { r.Session = shell.PID })
	return shell, nil
}

// awaitPeers returns the addresses of the job's supervisors, which the head sends once all nodes are ready.
func (j *job) awaitPeers() ([]string, error) {
	peers := []string{j.listener.Addr().String()}
	for len(peers) < len(j.NodeResources) {
		select {
		case <-j.control.Changed:
			peers = j.control.Get().Peers
		case <-j.stopped.Done():
			return nil, context.Cause(j.stopped)
		}
	}
	return peers, nil
}

// teardown delivers the job's files, and removes what it had on the node. It may follow a preparation that failed at
// any point.
func (j *job) teardown(outcome model.Outcome) {
	if outcome.Cause == model.BadShell || outcome.Cause == model.BadLaunch {
		j.output.writeStderr(dialect.Of(j.Dialect).LaunchFailedPrefix + outcome.Detail)
	}
	if j.listener != nil {
		_ = j.listener.Close()
	}
	j.addComment(j.output.close())
	if outcome.Session != 0 {
		j.stageOut()
	} else {
		j.undoStageIn()
	}
	if outcome.Succeeded() {
		j.discardOutput()
	}
	j.deliverOutput()
	if j.privateDir != "" {
		j.addComment(j.Account.RunAs(func() error { return system.RemoveTree(j.privateDir) }))
	}
	record := Record{Run: j.Run, Account: &j.Account, Group: j.group, TmpDir: j.tmpDir, Sister: !j.isFirstNode()}
	if err := j.Dir.cleanUpRun(record); err != nil {
		j.log.Warn("run cleanup failed", "run", j.Run, "error", err)
	}
}

// addComment adds an error to the job's comment. It ignores nil.
func (j *job) addComment(err error) {
	if err != nil {
		j.comments = append(j.comments, err.Error())
	}
}
