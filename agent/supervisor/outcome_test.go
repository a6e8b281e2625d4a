package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
	"testing"
	"time"

	"purser/core/model"
	"purser/core/protocol"
	"purser/core/protocol/stream"
)

func TestCauseOfAnError(t *testing.T) {
	shell := program{Path: "/bin/none"}
	for name, c := range map[string]struct {
		err  error
		want model.Cause
	}{
		"none":                      {nil, model.Exited},
		"the head's stop":           {context.Canceled, model.Stopped},
		"unknown":                   {errors.New("disk on fire"), model.NodeFault},
		"wrapped":                   {fmt.Errorf("step: %w", withCause(model.BadLaunch, io.EOF)), model.BadLaunch},
		"cancelled, with a cause":   {withCause(model.Postponed, context.Canceled), model.Postponed},
		"shutdown":                  {errShutdown, model.Lost},
		"shutdown before the start": {postponeIfLost(errShutdown), model.Postponed},
		"missing shell":             {classifyStartError(shell, syscall.ENOENT), model.BadShell},
		"no process left to fork":   {classifyStartError(shell, syscall.EAGAIN), model.Postponed},
		"start with a cause":        {classifyStartError(shell, withCause(model.Stopped, syscall.EIO)), model.Stopped},
	} {
		if got := outcomeOf(c.err); got.Cause != c.want {
			t.Errorf("%s: got %+v, want %s", name, got, c.want)
		}
	}
}

func TestDecodeStatus(t *testing.T) {
	j := newTestJob(t)
	j.applied.signals = []int{10}
	exited := func(code int) syscall.WaitStatus { return syscall.WaitStatus(code << 8) }
	for status, want := range map[syscall.WaitStatus]struct{ code, signal int }{
		exited(3):             {3, 0},
		syscall.WaitStatus(9): {0, 9},
		exited(128 + 10):      {0, 10},
		exited(128 + 12):      {128 + 12, 0},
	} {
		if code, signal := j.decodeStatus(status); code != want.code || signal != want.signal {
			t.Errorf("status %#x is code %d and signal %d, want %+v", status, code, signal, want)
		}
	}
}

func TestStoppedSisterLearnsHowTheJobEnded(t *testing.T) {
	j := newTestJob(t)
	j.Index = 1
	j.control.Set(protocol.RunControl{JobOutcome: &model.Outcome{Cause: model.Exited, Code: 3}})
	got := j.jobOutcome(model.Outcome{Cause: model.Stopped, Signal: 15})
	if got.Cause != model.Exited || got.Code != 3 || got.Signal != 0 {
		t.Errorf("got %+v", got)
	}
	if got := j.jobOutcome(model.Outcome{Cause: model.OverMemory}); got.Cause != model.OverMemory {
		t.Errorf("its own cause became %s", got.Cause)
	}
	if got := j.jobOutcome(model.Outcome{Cause: RetryLater}); got.Cause != model.Postponed {
		t.Errorf("a prologue's failure became %s", got.Cause)
	}
}

func TestSIGTERMIsAShutdownOnlyIfTheSupervisorGotItToo(t *testing.T) {
	t.Setenv("INVOCATION_ID", "") // Never ask the systemd of whoever runs the test.
	j := newTestJob(t)
	killed := model.Outcome{Cause: model.Exited, Signal: int(syscall.SIGTERM)}
	if err := j.killedByShutdown(killed); err != nil {
		t.Errorf("the job alone: %v", err)
	}
	j.lastSIGTERM.Set(time.Now())
	if err := j.killedByShutdown(killed); !errors.Is(err, errShutdown) {
		t.Errorf("both: %v", err)
	}
}

func TestInteractiveExit(t *testing.T) {
	for _, c := range []struct {
		outcome model.Outcome
		why     string
		want    stream.Exit
	}{
		{model.Outcome{Cause: model.Exited, Code: 3}, "", stream.Exit{Status: 3}},
		{model.Outcome{Cause: model.Exited, Signal: 9}, "", stream.Exit{Status: 137}},
		{model.Outcome{Cause: model.Stopped}, "", stream.Exit{Status: 1, Error: "the job was deleted"}},
		{model.Outcome{Cause: model.OverWalltime, Signal: 1}, "late", stream.Exit{Status: 129, Error: "late"}},
	} {
		if got := interactiveExit(c.outcome, c.why); got != c.want {
			t.Errorf("%+v: got %+v, want %+v", c.outcome, got, c.want)
		}
	}
}
