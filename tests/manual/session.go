package manual

import (
	"slices"
	"strings"

	"purser/tests/harness"
)

// Session runs a page's commands as if they were typed into one shell.
type Session struct {
	Shell harness.Shell
	// Page is the path that a failure names.
	Page string
	// State is a file, on the shell's host, that holds its variables, functions and directory between commands.
	State string
}

// runCommand is the bash script that runs $EXAMPLE. It first restores what the previous command left, and afterwards
// saves it again. Variables are exported, so that "export -p" lists them.
const runCommand = `exec 2>&1
example=$EXAMPLE state=$EXAMPLE_STATE
unset EXAMPLE EXAMPLE_STATE
readonly example_state=$state
[ ! -e "$state" ] || . "$state"
trap '{ export -p; declare -f; printf "cd %q\n" "$PWD"; } >"$example_state"' EXIT
set -a
eval "$example"`

// shellFor returns a shell in which the line `bash -c "$EXAMPLE_RUNNER"` runs a command. Passing the text in
// variables spares it any quoting.
func (s Session) shellFor(command string) harness.Shell {
	shell := s.Shell
	shell.Prefix = append(slices.Clip(shell.Prefix),
		"env", "EXAMPLE="+command, "EXAMPLE_STATE="+s.State, "EXAMPLE_RUNNER="+runCommand, "TERM=dumb")
	return shell
}

const runLine = `env -u EXAMPLE_RUNNER bash -c "$EXAMPLE_RUNNER"`

// Run runs a step's command, and returns its output. It fails the test unless that is what the manual shows.
func (s Session) Run(step Step) string {
	s.Shell.T.Helper()
	shell := s.shellFor(step.Command)
	if step.Terminal {
		runOnTerminal(shell, step)
		return ""
	}
	var result harness.Result
	attempt := func() bool {
		result = shell.Try(runLine)
		return (result.Status == 0 || step.showsMessage()) && Matches(step.Want, result.Stdout)
	}
	passed := attempt()
	if !passed && step.repeats() {
		passed = harness.Poll(attempt)
	}
	if !passed {
		shell.T.Fatalf("%s:%d: %s\n--- got, with status %d\n%s%s--- want\n%s", s.Page, step.Line, step.Command,
			result.Status, result.Stdout, result.Stderr, strings.Join(step.Want, "\n"))
	}
	return result.Stdout
}

// runOnTerminal runs a command on a terminal, and types the step's further commands into it. The lines that the manual
// shows must appear in order. Prompts and echoes may come between them.
func runOnTerminal(shell harness.Shell, step Step) {
	shell.T.Helper()
	terminal := shell.Terminal(runLine)
	pattern := ""
	see := func(want []string) {
		for _, line := range want {
			if line != "" && line != "..." {
				pattern += linePattern(line) + `[ \r]*\n(?s:.*)`
			}
		}
		terminal.See(pattern)
	}
	see(step.Want)
	for _, typed := range step.Typed {
		terminal.Type(typed.Command + "\n")
		see(typed.Want)
	}
	terminal.Exits(0)
}
