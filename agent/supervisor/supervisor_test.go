package supervisor

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/system"
	"purser/core/protocol"
)

// The tests in this file play the agent to a real supervisor process.

// assign starts a supervisor, and gives it a job with a script. The job is killed if it outlasts the test.
func assign(t *testing.T, j *job, script string) *Handle {
	t.Helper()
	t.Setenv("INVOCATION_ID", "") // The supervisor must not ask the systemd of whoever runs the test.
	handle, err := j.Dir.Spawn()
	check(t, err)
	t.Cleanup(func() {
		_ = handle.Close()
		killByCookie(j.Cookie)
	})
	check(t, handle.conn.SetDeadline(time.Now().Add(time.Minute)))
	j.Script = []byte(script)
	check(t, handle.Send(Request{Assign: j.Assignment}))
	return handle
}

// awaitReport returns the first report that has ended or meets a condition.
func awaitReport(t *testing.T, handle *Handle, done func(protocol.RunReport) bool) protocol.RunReport {
	t.Helper()
	for {
		report, err := handle.Receive()
		check(t, err)
		if report.Outcome != nil || done(report) {
			return report
		}
	}
}

func hasStarted(report protocol.RunReport) bool { return report.Session != 0 }

func expectEnd(t *testing.T, handle *Handle, want model.Cause) model.Outcome {
	t.Helper()
	outcome := awaitReport(t, handle, func(protocol.RunReport) bool { return false }).Outcome
	if outcome.Cause != want {
		t.Fatalf("the run ended with %+v, want %s", *outcome, want)
	}
	return *outcome
}

func sendControl(t *testing.T, handle *Handle, run model.RunID, control protocol.RunControl) {
	t.Helper()
	check(t, handle.Send(Request{Update: &protocol.DesiredRun{Run: run, RunControl: control}}))
}

func writeSiteScript(t *testing.T, j *job, name, body string) {
	t.Helper()
	check(t, os.WriteFile(filepath.Join(j.Etc, name), []byte("#!/bin/sh\n"+body+"\n"), 0o700))
}

func TestRunLeavesOnlyItsOutputAndItsRecord(t *testing.T) {
	j := newTestJob(t)
	j.Settings.Rlimits.Nofile = new(config.Rlimit(99)) // This takes the job through Enter.
	handle := assign(t, j, `cat "$PBS_NODEFILE"; ulimit -n; umask; touch "$TMPDIR/x"; sleep 600 & exit 3`)
	if outcome := expectEnd(t, handle, model.Exited); outcome.Code != 3 || outcome.Usage == nil {
		t.Errorf("got %+v", outcome)
	}
	expectFile(t, j.Spec.WorkDir+"/test.o7", "n1\nn1\n99\n0077\n")
	expectNames(t, j.Settings.TmpDir)
	expectNames(t, j.Dir.Jobs())
	expectNoProcess(t, j)
	record, err := j.Dir.ReadRecord(j.Run)
	if err != nil || !record.Begun || record.Outcome == nil || record.Outcome.Code != 3 {
		t.Errorf("the record is %+v (%v)", record, err)
	}
}

func expectNoProcess(t *testing.T, j *job) {
	t.Helper()
	for _, process := range system.Processes() {
		if process.HasVariable(cookieVariable + j.Cookie) {
			t.Errorf("%s is still running", process.Name)
		}
	}
}

func TestRunsThatCannotStart(t *testing.T) {
	withPrologue := func(body string) func(*testing.T, *job) {
		return func(t *testing.T, j *job) { writeSiteScript(t, j, "prologue", body) }
	}
	for name, c := range map[string]struct {
		change func(*testing.T, *job)
		want   model.Cause
	}{
		"missing shell":     {func(_ *testing.T, j *job) { j.Spec.Shell = "/none" }, model.BadShell},
		"missing directory": {func(_ *testing.T, j *job) { j.Spec.InitDir = "/none" }, model.BadLaunch},
		"missing home":      {func(_ *testing.T, j *job) { j.Account.Home = "/none" }, model.Postponed},
		"missing tmp_dir":   {func(_ *testing.T, j *job) { j.Settings.TmpDir += "/none" }, model.NodeFault},
		"prologue exits 1":  {withPrologue("exit 1"), model.BadLaunch},
		"prologue exits 2":  {withPrologue("exit 2"), RetryLater},
	} {
		t.Run(name, func(t *testing.T) {
			j := newTestJob(t)
			c.change(t, j)
			if outcome := expectEnd(t, assign(t, j, "true"), c.want); outcome.Session != 0 || outcome.Detail == "" {
				t.Errorf("got %+v", outcome)
			}
		})
	}
}

func TestSiteScriptsRunAroundTheJob(t *testing.T) {
	j := newTestJob(t)
	writeSiteScript(t, j, "prologue", `echo prologue $# $1 $2`)
	writeSiteScript(t, j, "prologue.user", `echo prologue.user`)
	writeSiteScript(t, j, "prologue.parallel", `echo only for sisters`)
	writeSiteScript(t, j, "epilogue.user", `echo epilogue.user`)
	writeSiteScript(t, j, "epilogue", `echo epilogue $# ${10}; exit 4`)
	outcome := expectEnd(t, assign(t, j, "echo job; exit 3"), model.Exited)
	if outcome.Code != 3 || outcome.Detail != "the epilogue exited with status 4" {
		t.Errorf("got %+v", outcome)
	}
	const want = "prologue 8 7.head ann\nprologue.user\njob\nepilogue.user\nepilogue 11 3\n"
	expectFile(t, j.Spec.WorkDir+"/test.o7", want)
}

func TestScriptThatOthersCanChangeIsRefused(t *testing.T) {
	j := newTestJob(t)
	writeSiteScript(t, j, "epilogue.parallel", "true")
	if problem := CheckScripts(j.Etc); problem != "" {
		t.Errorf("a sound script: %s", problem)
	}
	for _, mode := range []os.FileMode{0o777, 0o600} {
		check(t, os.Chmod(j.Etc+"/epilogue.parallel", mode))
		if CheckScripts(j.Etc) == "" {
			t.Errorf("mode %v is accepted", mode)
		}
	}
}

func TestWalltimeEndsARun(t *testing.T) {
	j := newTestJob(t)
	setResource(j, resource.Walltime, resource.Duration, 1)
	outcome := expectEnd(t, assign(t, j, "exec sleep 600"), model.OverWalltime)
	if outcome.Signal != int(syscall.SIGTERM) {
		t.Errorf("got %+v", outcome)
	}
}

func TestNextAgentSuspendsAndStopsARun(t *testing.T) {
	j := newTestJob(t)
	first := assign(t, j, "exec sleep 600")
	session := awaitReport(t, first, hasStarted).Session
	check(t, first.Close())

	second, err := j.Dir.Attach(first.Name)
	check(t, err)
	defer second.Close()
	check(t, second.conn.SetDeadline(time.Now().Add(time.Minute)))
	if report := awaitReport(t, second, hasStarted); report.Session != session {
		t.Fatalf("got %+v, want the session %d", report, session)
	}
	sendControl(t, second, model.RunID{Job: model.PlainID(6), Number: 1}, protocol.RunControl{Stop: true})
	sendControl(t, second, j.Run, protocol.RunControl{Freeze: 4})
	if report := awaitReport(t, second, func(r protocol.RunReport) bool { return r.Frozen == 4 }); report.Frozen != 4 {
		t.Fatalf("the stop of another run ended this one: %+v", *report.Outcome)
	}
	sendControl(t, second, j.Run, protocol.RunControl{Stop: true})
	expectEnd(t, second, model.Stopped)
	expectNoProcess(t, j)
}

func TestOrphanIsCleanedUp(t *testing.T) {
	j := newTestJob(t)
	writeSiteScript(t, j, "epilogue", `echo $1 >>ran`)
	check(t, j.Dir.AppendRecord(j.Run, Record{Cookie: j.Cookie, Account: &j.Account}))
	handle := assign(t, j, "exec sleep 600")
	awaitReport(t, handle, hasStarted)
	check(t, syscall.Kill(handle.PID, syscall.SIGKILL))
	for {
		if _, err := handle.Receive(); err != nil {
			break
		}
	}
	record, err := j.Dir.ReadRecord(j.Run)
	check(t, err)
	_, err = j.CleanUpOrphan(record, true)
	check(t, err)
	expectNoProcess(t, j)
	expectFile(t, j.Etc+"/ran", "7.head\n")
	expectNames(t, j.Settings.TmpDir)
	expectNames(t, j.Dir.Jobs())
}
