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
	"purser/core/system"
)

func (j *job) shell() string { return cmp.Or(j.Spec.Shell, j.Account.Shell, "/bin/sh") }

func (j *job) loginShell() program {
	return program{Path: j.shell(), Argv: []string{"-" + filepath.Base(j.shell())}, Env: j.environment(), Dir: j.startDir()}
}

// script keeps the few lines that run a command away from dash, which would drop part of the environment.
func (j *job) script() []byte {
	rest, isPOSIX := bytes.CutPrefix(j.Script, []byte("#!/bin/sh\n"))
	if !j.Spec.Command || !isPOSIX {
		return j.Script
	}
	return slices.Concat([]byte("#!"+posixShell()+"\n"), rest)
}

// pipe belongs to the job's owner, who could otherwise not open it again as /dev/stdout.
func (j *job) pipe() (r, w *os.File, err error) {
	if r, w, err = os.Pipe(); err == nil {
		err = r.Chown(int(j.Account.UID), -1)
	}
	return r, w, blame(model.Postponed, err)
}

// startScript gives a login shell the script's name on its input, as PBS does, so
// that the profile runs first and the script's own #! line is honoured.
func (j *job) startScript() (system.Child, error) {
	input, feed, err := j.pipe()
	if err != nil {
		return system.Child{}, err
	}
	defer input.Close()
	p, command := j.loginShell(), j.command()
	if !j.Settings.LoginShell {
		if p.Argv, command = append([]string{j.file(scriptFile)}, j.Spec.Args...), ""; !bytes.HasPrefix(j.Script, []byte("#!")) {
			p.Argv = slices.Insert(p.Argv, 0, j.shell())
		}
		p.Path = p.Argv[0]
	}
	p.files = []*os.File{input, j.output.stdout, j.output.stderr}
	shell, err := j.start(p)
	go func() {
		_, _ = feed.WriteString(command) // A shell that has gone says so by its status.
		_ = feed.Close()
	}()
	if line, _, _ := bytes.Cut(j.Script, []byte("\n")); p.Path == j.file(scriptFile) {
		p.Path = fmt.Sprintf("%.200s", bytes.TrimSpace(line[len("#!"):])) // It is the interpreter that may be missing.
	}
	return shell, judgeStart(p, err)
}

// judgeStart decides whose fault it is that a job's first program did not start.
func judgeStart(p program, err error) error {
	errno, isErrno := errors.AsType[syscall.Errno](err)
	switch _, judged := errors.AsType[failure](err); {
	case judged || !isErrno:
		return err
	case errno == syscall.EAGAIN || errno == syscall.ENOMEM:
		return blame(model.Postponed, fmt.Errorf("cannot start a process: %w", errno))
	case unix.Access("/bin/sh", unix.X_OK) != nil:
		return errors.New("the node cannot run /bin/sh")
	}
	return blame(model.BadShell, fmt.Errorf("exec of shell '%s' failed: %w", p.Path, errno))
}

func (j *job) isCsh() bool { return strings.HasSuffix(j.shell(), "csh") }

func (j *job) quote(word string) string {
	if word = strings.ReplaceAll(word, "'", `'\''`); j.isCsh() {
		word = strings.NewReplacer("!", `\!`, "\n", "\\\n").Replace(word)
	}
	return "'" + word + "'"
}

func (j *job) command() string {
	command := j.quote(j.file(scriptFile))
	for _, arg := range j.Spec.Args {
		command += " " + j.quote(arg)
	}
	return j.afterProfile(command) + "\n"
}

// afterProfile puts job_path back before a command, because a login profile often sets PATH afresh.
func (j *job) afterProfile(command string) string {
	if j.Settings.JobPath == "" {
		return command
	}
	return j.pathCommand() + "; " + command
}

func (j *job) pathCommand() string {
	if j.isCsh() {
		return "setenv PATH " + j.quote(j.Settings.JobPath) + `:"$PATH"`
	}
	return "export PATH=" + j.quote(j.Settings.JobPath) + `:"$PATH"`
}
