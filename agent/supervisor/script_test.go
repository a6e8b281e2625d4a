package supervisor

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestShellChoice(t *testing.T) {
	for _, c := range []struct{ requested, account, want string }{
		{"/bin/zsh", "/bin/tcsh", "/bin/zsh"},
		{"", "/bin/tcsh", "/bin/tcsh"},
		{"", "", "/bin/sh"},
	} {
		j := newTestJob(t)
		j.Spec.Shell = c.requested
		j.Account.Shell = c.account
		if p := j.loginShell(); p.Path != c.want || p.Argv[0] != "-"+filepath.Base(c.want) {
			t.Errorf("%+v: got %s as %q", c, p.Path, p.Argv)
		}
	}
}

func TestLoginShellReadsTheScriptsName(t *testing.T) {
	for shell, want := range map[string]string{
		"/bin/bash": `export PATH='/opt':"$PATH"; 'SCRIPT' 'it'\''s!'` + "\n",
		"/bin/tcsh": `setenv PATH '/opt':"$PATH"; 'SCRIPT' 'it'\''s\!'` + "\n",
	} {
		j := newTestJob(t)
		j.Settings.LoginShell = true
		j.Settings.JobPath = "/opt"
		j.Spec.Shell = shell
		j.Spec.Args = []string{"it's!"}
		p, input := j.scriptProgram()
		input = strings.Replace(input, j.filePath(scriptFile), "SCRIPT", 1)
		if p.Path != shell || input != want {
			t.Errorf("%s reads %q, want %s to read %q", p.Path, input, shell, want)
		}
	}
}

func TestWithoutALoginShellTheFirstLineDecides(t *testing.T) {
	j := newTestJob(t)
	j.Spec.Args = []string{"arg"}
	path := j.filePath(scriptFile)
	for script, want := range map[string][]string{
		"#!/usr/bin/python3\n": {path, "arg"},
		"echo\n":               {"/bin/sh", path, "arg"},
	} {
		j.Script = []byte(script)
		if p, input := j.scriptProgram(); p.Path != want[0] || !slices.Equal(p.Argv, want) || input != "" {
			t.Errorf("%q runs as %q, with the input %q", script, p.Argv, input)
		}
	}
}

func TestOnlyACommandsWrapperChangesItsInterpreter(t *testing.T) {
	j := newTestJob(t)
	j.Script = []byte("#!/bin/sh\nexec \"$@\"\n")
	if got := j.scriptText(); !bytes.Equal(got, j.Script) {
		t.Errorf("a user's script became %q", got)
	}
	j.Spec.Command = true
	if got := string(j.scriptText()); got != "#!"+posixShell()+"\nexec \"$@\"\n" {
		t.Errorf("a wrapper became %q", got)
	}
}

func TestQuotedWordsSurviveTheShell(t *testing.T) {
	const word = "a 'b' \"c\" $HOME `d` \\ ; *\ne!"
	output, err := exec.Command("/bin/sh", "-c", "printf %s "+newTestJob(t).quote(word)).Output()
	if err != nil || string(output) != word {
		t.Errorf("got %q, %v", output, err)
	}
}

func TestLookPathUsesTheTasksOwnPath(t *testing.T) {
	dir := t.TempDir()
	for name, mode := range map[string]os.FileMode{"plain": 0o600, "bin": 0o700} {
		check(t, os.Mkdir(filepath.Join(dir, name), 0o700))
		check(t, os.WriteFile(filepath.Join(dir, name, "tool"), nil, mode))
	}
	p := program{Argv: []string{"tool"}, Dir: dir, Env: []string{"PATH=plain:bin"}}
	if path, err := lookPath(p); path != dir+"/bin/tool" {
		t.Errorf("got %q, %v", path, err)
	}
	p.Argv = []string{"sh"}
	if path, err := lookPath(p); !errors.Is(err, syscall.ENOENT) {
		t.Errorf("got %q, %v", path, err)
	}
}
