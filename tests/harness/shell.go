package harness

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"purser/core/system"
)

// Patience bounds every wait. Only a failing test uses it up.
const Patience = 90 * time.Second

// Shell runs command lines in one directory and environment.
type Shell struct {
	T   testing.TB
	Dir string
	Env []string
	// Prefix goes before each command, to run it as another user or on another host.
	Prefix []string
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// TempDir makes a directory that any user may write in.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "purser-work-")
	Check(t, errors.Join(err, os.Chmod(dir, 0o777|os.ModeSticky)))
	t.Cleanup(func() { Check(t, os.RemoveAll(dir)) })
	return dir
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Command prepares a line for sh.
func (s Shell) Command(ctx context.Context, line string) *exec.Cmd {
	argv := append(slices.Clip(s.Prefix), "/bin/sh", "-c", line)
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Dir, command.Env, command.WaitDelay = s.Dir, s.Env, time.Second
	return command
}

// Try may be called from any goroutine.
func (s Shell) Try(line string) Result {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	command := s.Command(ctx, line)
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil {
		return Result{Stderr: err.Error(), Status: -1}
	}
	return Result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// Run returns the trimmed output of a line that must succeed.
func (s Shell) Run(line string) string {
	s.T.Helper()
	result := s.Try(line)
	if result.Status != 0 {
		s.T.Fatalf("%s: exit %d\n%s%s", line, result.Status, result.Stdout, result.Stderr)
	}
	return strings.TrimSpace(result.Stdout)
}

// Expect checks a line's exit status, and that its two streams match a pattern.
func (s Shell) Expect(line string, status int, pattern string) {
	s.T.Helper()
	if result := s.Try(line); result.Status != status || !matches(pattern, result.Stdout+result.Stderr) {
		s.T.Fatalf("%s: exit %d, want %d and %q\n%s%s", line, result.Status, status, pattern, result.Stdout, result.Stderr)
	}
}

func matches(pattern, text string) bool {
	return regexp.MustCompile("(?m)" + pattern).MatchString(text)
}

// Until waits for a line's output to match a pattern.
func (s Shell) Until(line, pattern string) {
	s.T.Helper()
	var last Result
	if !Poll(func() bool { last = s.Try(line); return matches(pattern, last.Stdout+last.Stderr) }) {
		s.T.Fatalf("%s never gave %q\n%s%s", line, pattern, last.Stdout, last.Stderr)
	}
}

// Poll tells whether a condition came true within Patience.
func Poll(condition func() bool) bool {
	deadline := time.Now().Add(Patience)
	for wait := 2 * time.Millisecond; !condition(); wait = min(2*wait, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(wait)
	}
	return true
}

// Write makes an executable file in the directory.
func (s Shell) Write(name, text string) {
	s.T.Helper()
	// A child writes it, lest another test's fork hold it open and make it busy.
	command := Shell{Dir: s.Dir, Env: []string{"NAME=" + name}}.Command(context.Background(), `mkdir -p "$(dirname "$NAME")" && cat >"$NAME" && chmod 755 "$NAME"`)
	command.Stdin = strings.NewReader(text)
	Check(s.T, command.Run())
}

// Submit gives qsub a script, and returns the id.
func (s Shell) Submit(options, script string) string {
	s.T.Helper()
	s.Env = append(slices.Clip(s.Env), "SCRIPT="+script)
	return s.Run(`printf '%s\n' "$SCRIPT" | qsub -d . ` + options)
}

// Attribute is one line of qstat -f, or empty.
func (s Shell) Attribute(job, name string) string {
	s.T.Helper()
	_, rest, _ := strings.Cut(s.Run("qstat -f -1 '"+job+"'"), "\n    "+name+" = ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// Await waits for a job to have a state.
func (s Shell) Await(job, state string) {
	s.T.Helper()
	s.Until("qstat -f -1 '"+job+"'", "job_state = "+state)
}

// Finish waits for a job to end with an exit status.
func (s Shell) Finish(job, status string) {
	s.T.Helper()
	s.Await(job, "C")
	s.Expect("qstat -f -1 '"+job+"'", 0, "exit_status = "+status+"$")
}

// PID waits for a file to hold a process id.
func (s Shell) PID(name string) (pid int) {
	s.T.Helper()
	if !filepath.IsAbs(name) {
		name = filepath.Join(s.Dir, name)
	}
	if !Poll(func() bool {
		text, _ := os.ReadFile(name)
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 1
	}) {
		s.T.Fatalf("%s holds no process id", name)
	}
	return pid
}

// Alive is false for a process that has gone or is a zombie.
func Alive(pid int) bool {
	_, alive := system.FindProcess(pid)
	return alive
}

// Kill sends SIGKILL, and waits for the process to go.
func Kill(t testing.TB, pid int) {
	t.Helper()
	Check(t, syscall.Kill(pid, syscall.SIGKILL))
	AwaitDeath(t, pid)
}

// AwaitDeath waits for a process to go.
func AwaitDeath(t testing.TB, pid int) {
	t.Helper()
	if !Poll(func() bool { return !Alive(pid) }) {
		t.Fatalf("process %d lives on", pid)
	}
}
