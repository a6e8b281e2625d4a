package agent

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"syscall"
	"time"

	"purser/core/config"
	"purser/core/platform/system"
)

const maxHealthOutput = 64 << 10

// cappedBuffer keeps the first maxHealthOutput bytes that are written to it, and drops the rest.
type cappedBuffer struct{ text []byte }

func (b *cappedBuffer) Write(data []byte) (int, error) {
	b.text = append(b.text, data[:min(len(data), maxHealthOutput-len(b.text))]...)
	return len(data), nil
}

// runHealthCheck runs the program of agent.health_check, and returns its first line that starts with ERROR. A check
// that cannot be run, or that hangs, gives an error as well.
func runHealthCheck(ctx context.Context, settings config.Agent) string {
	const unfinished = "ERROR the health check did not finish: "
	if settings.HealthCheck == "" {
		return ""
	}
	if err := system.CheckTrusted(settings.HealthCheck); err != nil {
		return unfinished + err.Error()
	}
	ctx, cancel := context.WithTimeout(ctx, settings.ScriptTimeout.Duration())
	defer cancel()
	var output cappedBuffer
	check := exec.CommandContext(ctx, settings.HealthCheck)
	check.Stdout = &output
	check.WaitDelay = time.Second
	check.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	check.Cancel = func() error { return syscall.Kill(-check.Process.Pid, syscall.SIGKILL) }
	err := check.Run()
	for line := range bytes.Lines(output.text) {
		if bytes.HasPrefix(line, []byte("ERROR")) {
			return string(bytes.TrimSpace(line))
		}
	}
	if ctx.Err() != nil {
		return unfinished + ctx.Err().Error()
	}
	if !ranToItsEnd(err) {
		return unfinished + err.Error()
	}
	return ""
}

// ranToItsEnd reports whether the result of exec.Cmd.Run is that of a program which exited by itself, with any status.
func ranToItsEnd(err error) bool {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		// A shell exits with 126 or more for a command that it could not run, or that was killed.
		return exit.Exited() && exit.ExitCode() < 126
	}
	return err == nil || errors.Is(err, exec.ErrWaitDelay)
}
