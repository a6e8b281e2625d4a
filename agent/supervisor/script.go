package supervisor

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"purser/core/model"
	"purser/core/platform/system"
)

// shell returns the shell of qsub -S, or else the owner's.
func (j *job) shell() string { return cmp.Or(j.Spec.Shell, j.Account.Shell, "/bin/sh") }

// loginShell returns the job's shell, set up to run as a login shell.
func (j *job) loginShell() program {
	return program{
		Path: j.shell(),
		Argv: []string{"-" + filepath.Base(j.shell())},
		Env:  j.environment(),
		Dir:  j.startDir(),
	}
}

// scriptText returns the script to write to disk. The few lines that qsub wraps around a command are given to bash
// if possible, because dash would drop part of the environment.
func (j *job) scriptText() []byte {
	rest, isPOSIX := bytes.CutPrefix(j.Script, []byte("#!/bin/sh\n"))
	if !j.Spec.Command || !isPOSIX {
		return j.Script
	}
	return slices.Concat([]byte("#!"+posixShell()+"\n"), rest)
}

// pipe returns a pipe that belongs to the job's owner, who could otherwise not open it again as /dev/stdout.
func (j *job) pipe() (r, w *os.File, err error) {
	r, w, err = os.Pipe()
	if err != nil {
		return nil, nil, withCause(model.Postponed, err)
	}
	if err := r.Chown(int(j.Account.UID), -1); err != nil {
		return nil, nil, withCause(model.Postponed, errors.Join(err, r.Close(), w.Close()))
	}
	return r, w, nil
}

// scriptProgram returns the program that runs the job's script, and the text for its standard input.
//
// A login shell reads the script's name from its input, as in PBS, so that the profile runs first and the script's own
// #! line is honoured. With agent.login_shell off, the script is started directly.
func (j *job) scriptProgram() (p program, input string) {
	p = j.loginShell()
	if j.Settings.LoginShell {
		return p, j.scriptCommand()
	}
	p.Argv = append([]string{j.filePath(scriptFile)}, j.Spec.Args...)
	if !bytes.HasPrefix(j.Script, []byte("#!")) {
		p.Argv = slices.Insert(p.Argv, 0, j.shell())
	}
	p.Path = p.Argv[0]
	return p, ""
}

// startScript starts the first process of a batch job.
func (j *job) startScript() (system.Child, error) {
	stdin, stdinWriter, err := j.pipe()
	if err != nil {
		return system.Child{}, err
	}
	defer stdin.Close()
	p, input := j.scriptProgram()
	p.files = []*os.File{stdin, j.output.stdout, j.output.stderr}
	shell, err := j.start(p)
	go func() {
		_, _ = stdinWriter.WriteString(input) // If the shell has gone, its exit status says so.
		_ = stdinWriter.Close()
	}()
	if p.Path == j.filePath(scriptFile) {
		// An error should name the interpreter, since that is what may be missing.
		firstLine, _, _ := bytes.Cut(j.Script, []byte("\n"))
		p.Path = fmt.Sprintf("%.200s", bytes.TrimSpace(firstLine[len("#!"):]))
	}
	return shell, classifyStartError(p, err)
}

// classifyStartError decides whether it is the job's fault or the node's that the job's first program did not start.
func classifyStartError(p program, err error) error {
	errno, isErrno := errors.AsType[syscall.Errno](err)
	_, hasCause := errors.AsType[causeError](err)
	switch {
	case hasCause || !isErrno:
		return err
	case errno == syscall.EAGAIN || errno == syscall.ENOMEM:
		return withCause(model.Postponed, fmt.Errorf("cannot start a process: %w", errno))
	case unix.Access("/bin/sh", unix.X_OK) != nil:
		return errors.New("the node cannot run /bin/sh")
	}
	return withCause(model.BadShell, fmt.Errorf("exec of shell '%s' failed: %w", p.Path, errno))
}

func (j *job) isCsh() bool { return strings.HasSuffix(j.shell(), "csh") }

// quote quotes a word for the job's shell.
func (j *job) quote(word string) string {
	word = strings.ReplaceAll(word, "'", `'\''`)
	if j.isCsh() {
		word = strings.NewReplacer("!", `\!`, "\n", "\\\n").Replace(word)
	}
	return "'" + word + "'"
}

// scriptCommand returns the line that makes the login shell run the script.
func (j *job) scriptCommand() string {
	command := j.quote(j.filePath(scriptFile))
	for _, arg := range j.Spec.Args {
		command += " " + j.quote(arg)
	}
	return j.withJobPath(command) + "\n"
}

// withJobPath prefixes a command with one that puts agent.job_path back in PATH, which a login profile often sets
// afresh.
func (j *job) withJobPath(command string) string {
	if j.Settings.JobPath == "" {
		return command
	}
	return j.pathCommand() + "; " + command
}

// pathCommand returns the shell command that puts agent.job_path first in PATH.
func (j *job) pathCommand() string {
	if j.isCsh() {
		return "setenv PATH " + j.quote(j.Settings.JobPath) + `:"$PATH"`
	}
	return "export PATH=" + j.quote(j.Settings.JobPath) + `:"$PATH"`
}
