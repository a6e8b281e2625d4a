package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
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

	"purser/core/platform/system"
)

// Timeout is the time limit of every wait. Only a failing test reaches it.
const Timeout = 90 * time.Second

// Shell runs command lines in one directory and environment.
type Shell struct {
	T   testing.TB
	Dir string
	Env []string
	// Prefix goes before each command, to run it as another user or on another host.
	Prefix []string
}

// Result is the output and exit status of a command.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// TempDir makes a directory that any user may write in, and removes it when the test ends.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "purser-work-")
	Check(t, errors.Join(err, os.Chmod(dir, 0o777|os.ModeSticky)))
	t.Cleanup(func() { Check(t, os.RemoveAll(dir)) })
	return dir
}

// Check fails the test at once if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Command prepares a command that runs a line with /bin/sh.
func (s Shell) Command(ctx context.Context, line string) *exec.Cmd {
	argv := append(slices.Clip(s.Prefix), "/bin/sh", "-c", line)
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Dir = s.Dir
	command.Env = s.Env
	command.WaitDelay = time.Second
	return command
}

// Try runs a line and returns its result. It never fails the test, so any goroutine may call it.
func (s Shell) Try(line string) Result {
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	command := s.Command(ctx, line)
	command.Stdout = &stdout
	command.Stderr = &stderr
	err := command.Run()
	if command.ProcessState == nil {
		return Result{Stderr: err.Error(), Status: -1}
	}
	return Result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// Run runs a line that must succeed, and returns its trimmed output.
func (s Shell) Run(line string) string {
	s.T.Helper()
	result := s.Try(line)
	if result.Status != 0 {
		s.T.Fatalf("%s: exit %d\n%s%s", line, result.Status, result.Stdout, result.Stderr)
	}
	return strings.TrimSpace(result.Stdout)
}

// Expect runs a line and checks its exit status. Its standard output followed by its standard error must match the
// pattern, in which ^ and $ match at each line.
func (s Shell) Expect(line string, status int, pattern string) {
	s.T.Helper()
	result := s.Try(line)
	output := result.Stdout + result.Stderr
	if result.Status != status || !matches(pattern, output) {
		s.T.Fatalf("%s: exit %d, want %d and %q\n%s", line, result.Status, status, pattern, output)
	}
}

func matches(pattern, text string) bool {
	return regexp.MustCompile("(?m)" + pattern).MatchString(text)
}

// Until repeats a line until its output matches a pattern.
func (s Shell) Until(line, pattern string) {
	s.T.Helper()
	var last Result
	matched := Poll(func() bool {
		last = s.Try(line)
		return matches(pattern, last.Stdout+last.Stderr)
	})
	if !matched {
		s.T.Fatalf("%s never gave %q\n%s%s", line, pattern, last.Stdout, last.Stderr)
	}
}

// Poll waits for a condition, and reports whether it came true within Timeout.
func Poll(condition func() bool) bool {
	deadline := time.Now().Add(Timeout)
	for wait := 2 * time.Millisecond; !condition(); wait = min(2*wait, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(wait)
	}
	return true
}

// Write makes an executable file, and any directories above it.
func (s Shell) Write(name, text string) {
	s.T.Helper()
	// A child process writes the file. If this one did, a fork by a parallel test could hold the file open, and
	// running it would fail with ETXTBSY.
	const write = `mkdir -p "$(dirname "$NAME")" && cat >"$NAME" && chmod 755 "$NAME"`
	writer := Shell{Dir: s.Dir, Env: []string{"NAME=" + name}}
	command := writer.Command(context.Background(), write)
	command.Stdin = strings.NewReader(text)
	Check(s.T, command.Run())
}

// Submit runs qsub on a script, and returns the job's id. The job starts in the shell's directory.
func (s Shell) Submit(options, script string) string {
	s.T.Helper()
	s.Env = append(slices.Clip(s.Env), "SCRIPT="+script)
	return s.Run(`printf '%s\n' "$SCRIPT" | qsub -d . ` + options)
}

// Attribute returns one value of qstat -f, or "" if the job has none.
func (s Shell) Attribute(job, name string) string {
	s.T.Helper()
	_, rest, _ := strings.Cut(s.Run("qstat -f -1 '"+job+"'"), "\n    "+name+" = ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// Await waits for a job to reach a state, such as R.
func (s Shell) Await(job, state string) {
	s.T.Helper()
	s.Until("qstat -f -1 '"+job+"'", "job_state = "+state)
}

// Finish waits for a job to end, and checks its exit status.
func (s Shell) Finish(job, status string) {
	s.T.Helper()
	s.Await(job, "C")
	s.Expect("qstat -f -1 '"+job+"'", 0, "exit_status = "+status+"$")
}

// PID waits for a file to hold a process id, and returns it.
func (s Shell) PID(name string) (pid int) {
	s.T.Helper()
	if !filepath.IsAbs(name) {
		name = filepath.Join(s.Dir, name)
	}
	found := Poll(func() bool {
		text, _ := os.ReadFile(name)
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 1
	})
	if !found {
		s.T.Fatalf("%s holds no process id", name)
	}
	return pid
}

// Alive reports whether a process exists and is not a zombie.
func Alive(pid int) bool {
	_, alive := system.FindProcess(pid)
	return alive
}

// Kill sends SIGKILL to a process, and waits for it to exit.
func Kill(t testing.TB, pid int) {
	t.Helper()
	Check(t, syscall.Kill(pid, syscall.SIGKILL))
	AwaitDeath(t, pid)
}

// Stop sends SIGSTOP to a process, and waits for all its threads to stop. Until then, any of them may still act.
func Stop(t testing.TB, pid int) {
	t.Helper()
	Check(t, syscall.Kill(pid, syscall.SIGSTOP))
	isRunning := func(file string) bool {
		status, err := os.ReadFile(file)
		return err == nil && !strings.Contains(string(status), "State:\tT")
	}
	stopped := Poll(func() bool {
		threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
		return err == nil && !slices.ContainsFunc(threads, isRunning)
	})
	if !stopped {
		t.Fatalf("process %d has not stopped", pid)
	}
}

// AwaitDeath waits for a process to exit.
func AwaitDeath(t testing.TB, pid int) {
	t.Helper()
	if !Poll(func() bool { return !Alive(pid) }) {
		t.Fatalf("process %d is still running", pid)
	}
}
