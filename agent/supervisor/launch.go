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

// The files in a job's directory.
const (
	scriptFile = "script"
	nodeFile   = "nodes"
	gpuFile    = "gpus"
)

func (j *job) file(name string) string { return filepath.Join(j.Dir.job(j.Run), name) }

func (j *job) startDir() string { return cmp.Or(j.Job.Spec.InitDir, j.Account.Home) }

// prepare does all that may block on a remote file system.
func (j *job) prepare() error {
	syscall.Umask(model.Or(0o077, j.Job.Spec.Umask))
	if err := j.writeFiles(); err != nil {
		return fmt.Errorf("cannot write the job's files: %w", err)
	}
	if unix.Access(j.file(scriptFile), unix.X_OK) != nil {
		return fmt.Errorf("%s is on a file system mounted noexec", j.Dir.Jobs())
	}
	var noStartDir error
	err := j.Account.Act(func() error {
		if _, err := os.Stat(j.file(scriptFile)); err != nil {
			return fmt.Errorf("user %s cannot reach the job's files: %w", j.Account.Name, err)
		}
		if _, noStartDir = os.Stat(j.startDir() + "/."); noStartDir != nil {
			noStartDir = fmt.Errorf("cannot enter %s: %w", j.startDir(), errors.Unwrap(noStartDir))
		}
		return nil
	})
	if err != nil {
		return err
	}
	if noStartDir != nil && j.Job.Spec.InitDir == "" {
		// A home directory that is missing is usually one that is not mounted yet.
		return blame(model.Postponed, noStartDir)
	}
	return cmp.Or(j.openOutput(), blame(model.BadLaunch, noStartDir))
}

func (j *job) writeFiles() error {
	var nodes, gpus bytes.Buffer
	for _, share := range j.Job.Shares {
		nodes.WriteString(strings.Repeat(share.Node+"\n", int(share.Ranks)))
		for gpu := range share.GPUs.All() {
			fmt.Fprintf(&gpus, "%s-gpu%d\n", share.Node, gpu)
		}
	}
	if err := system.MakeDir(j.Dir.job(j.Run), 0o711); err != nil {
		return err
	}
	return errors.Join(j.writeOwn(scriptFile, j.Script, 0o500), j.writeOwn(nodeFile, nodes.Bytes(), 0o400), j.writeOwn(gpuFile, gpus.Bytes(), 0o400))
}

// writeOwn makes a file that only the job's owner can read, in a directory that they cannot change.
func (j *job) writeOwn(name string, data []byte, mode os.FileMode) error {
	file, err := j.createOwn(j.file(name), os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

func (j *job) createOwn(path string, flags int, mode os.FileMode) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flags, mode&0o700)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(file.Chown(int(j.Account.UID), -1), file.Chmod(mode)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (j *job) shell() string { return cmp.Or(j.Job.Spec.Shell, j.Account.Shell, "/bin/sh") }

// startShell gives a login shell the script's name on its input, as PBS does, so
// that the profile runs first and the script's own #! line is honoured.
func (j *job) startShell() (system.Child, error) {
	input, feed, err := os.Pipe()
	if err != nil {
		return system.Child{}, err
	}
	defer input.Close()
	program, argv, command := j.shell(), []string{"-" + filepath.Base(j.shell())}, j.command()
	if !j.Settings.LoginShell {
		if argv, command = append([]string{j.file(scriptFile)}, j.Job.Spec.Args...), ""; !bytes.HasPrefix(j.Script, []byte("#!")) {
			argv = slices.Insert(argv, 0, j.shell())
		}
		program = argv[0]
	}
	shell, err := j.children.Start(program, argv, &os.ProcAttr{
		Dir: j.startDir(), Env: j.environment(), Files: []*os.File{input, j.output.stdout, j.output.stderr},
		Sys: &syscall.SysProcAttr{Setsid: true, Credential: j.Account.Credential()},
	})
	go func() {
		_, _ = feed.WriteString(command) // A shell that has gone says so by its status.
		_ = feed.Close()
	}()
	switch {
	case errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.ENOMEM):
		return shell, blame(model.Postponed, err)
	case err != nil:
		return shell, blame(model.BadShell, fmt.Errorf("exec of shell '%s' failed: %w", program, errors.Unwrap(err)))
	}
	return shell, nil
}

func (j *job) command() string {
	isCsh := strings.HasSuffix(j.shell(), "csh")
	quote := func(word string) string {
		if word = strings.ReplaceAll(word, "'", `'\''`); isCsh {
			word = strings.NewReplacer("!", `\!`, "\n", "\\\n").Replace(word)
		}
		return "'" + word + "'"
	}
	command := quote(j.file(scriptFile))
	for _, arg := range j.Job.Spec.Args {
		command += " " + quote(arg)
	}
	switch dir := j.Settings.JobPath; {
	case dir == "":
	case isCsh:
		command = "setenv PATH " + quote(dir) + `:"$PATH"; ` + command
	default:
		command = "export PATH=" + quote(dir) + `:"$PATH"; ` + command
	}
	return command + "\n"
}
