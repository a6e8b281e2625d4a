package supervisor

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"syscall"
	"time"

	"purser/core/link"
	"purser/core/model"
	"purser/core/system"
)

// job is one run in the hands of a supervisor.
type job struct {
	*Assignment
	log      *slog.Logger
	children *system.Children
	reports  chan<- link.RunReport
	stop     system.Wake

	output output
	// abandoned is set if a thread is stuck in a file system, so that the supervisor cannot be used again.
	abandoned bool
}

// failure is why a job did not start.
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

func (j *job) run() {
	outcome, err := j.execute()
	if err != nil {
		outcome = model.Outcome{Cause: model.NodeFault, Detail: err.Error()}
		if failed, ok := errors.AsType[failure](err); ok {
			outcome.Cause = failed.cause
		}
	}
	if !j.abandoned {
		if outcome.Cause == model.BadShell || outcome.Cause == model.BadLaunch {
			j.output.say("PBS: %s", outcome.Detail)
		}
		outcome.Detail = strings.Join(append(strings.FieldsFunc(outcome.Detail, func(r rune) bool { return r == '\n' }), j.output.close()...), "; ")
	}
	if err := j.Dir.Add(j.Run, Record{Outcome: &outcome}); err != nil {
		j.log.Error("cannot record the end of a run", "run", j.Run, "error", err)
	}
	j.reports <- link.RunReport{Run: j.Run, Session: outcome.Session, Outcome: &outcome}
}

func (j *job) execute() (model.Outcome, error) {
	if j.Job == nil {
		<-j.stop
		return model.Outcome{Cause: model.Stopped}, nil
	}
	prepared := make(chan error, 1)
	go func() { prepared <- j.prepare() }()
	select {
	case err := <-prepared:
		if err != nil {
			return model.Outcome{}, err
		}
	case <-j.stop:
		select {
		case err := <-prepared:
			j.log.Debug("stopped before its start", "run", j.Run, "error", err)
		case <-time.After(j.killDelay()):
			j.abandoned = true
		}
		return model.Outcome{Cause: model.Stopped}, nil
	}
	if err := j.Dir.Add(j.Run, Record{Begun: true}); err != nil {
		return model.Outcome{}, err
	}
	j.children.TakeUsed()
	shell, err := j.startShell()
	if err != nil {
		return model.Outcome{}, err
	}
	_ = j.Dir.Add(j.Run, Record{Session: shell.PID}) // The cookie also finds the job's processes.
	j.reports <- link.RunReport{Run: j.Run, Session: shell.PID}
	return j.watch(shell), nil
}

func (j *job) killDelay() time.Duration { return time.Duration(j.Job.KillDelay) * time.Second }

// watch returns when no process of the job is left.
func (j *job) watch(shell system.Child) model.Outcome {
	started, outcome := time.Now(), model.Outcome{Cause: model.Exited, Session: shell.PID}
	var overtime <-chan time.Time
	limit := j.Job.Spec.Walltime()
	if limit > 0 {
		overtime = time.After(time.Duration(limit) * time.Second)
	}
	var status syscall.WaitStatus
	select {
	case status = <-shell.Exited:
	case <-j.stop:
		outcome.Cause = model.Stopped
	case <-overtime:
		outcome.Cause, outcome.Detail = model.OverWalltime, fmt.Sprintf("walltime %d exceeded limit %d", int64(time.Since(started).Seconds()), limit)
	}
	if j.children.Remain() {
		processes := system.Descendants(os.Getpid())
		system.Signal(processes, syscall.SIGTERM)
		system.Signal(processes, syscall.SIGCONT)
		j.children.Await(j.killDelay())
		j.children.KillAll()
	}
	if outcome.Cause != model.Exited {
		status = <-shell.Exited
	}
	if outcome.Cause == model.OverWalltime {
		j.output.say("=>> PBS: job killed: %s", outcome.Detail)
	}
	if status.Signaled() {
		outcome.Signal = int(status.Signal())
	} else {
		outcome.Code = status.ExitStatus()
	}
	used := j.children.TakeUsed()
	outcome.Usage = &model.Usage{WallMillis: time.Since(started).Milliseconds(), CPUMillis: used.CPU.Milliseconds(), Mem: used.PeakRSS}
	return outcome
}
