package supervisor

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// shellCommand returns the arguments that run the text given to pbs_rsh. It must be called as the job's owner.
//
// The account's shell reads the text, as with ssh, and Open MPI writes it in that shell's syntax. If that is not a
// shell, such as nologin, Open MPI writes it for the job's shell.
func (j *job) shellCommand(text string) []string {
	shell := j.Account.Shell
	if !strings.Contains(filepath.Base(shell), "sh") {
		shell = j.shell()
	}
	name := filepath.Base(shell)
	isNamed := func(family string) bool { return strings.Contains(name, family) }
	switch {
	case unix.Access(shell, unix.X_OK) != nil:
		// This node lacks the shell, and the job may have been started with another.
	case slices.ContainsFunc([]string{"csh", "zsh"}, isNamed):
		// Without -f these read the user's start-up files, which would undo what the task inherits from its caller.
		return []string{shell, "-f", "-c", text}
	case slices.ContainsFunc([]string{"bash", "ksh"}, isNamed):
		return []string{shell, "-c", text}
	}
	// For any other shell, such as dash or fish, launchers write POSIX syntax.
	return []string{posixShell(), "-c", text}
}

// posixShell returns bash if the node has it, because dash drops the exported functions that "module" consists of.
func posixShell() string {
	if _, err := os.Stat("/bin/bash"); err == nil {
		return "/bin/bash"
	}
	return "/bin/sh"
}
