package vm_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"purser/core/model"
)

func TestRunReportsHowACommandEnded(t *testing.T) {
	f := on(model.OnPeriodic)
	for arguments, want := range (cases{
		`{"printf", "%s,", "$HOME; *", 2}`:       "true 0 false $HOME; *,2,|",
		`{"cat"}, {input = "text"}`:              "true 0 false text|",
		`{"sh", "-c", "printf bad >&2; exit 3"}`: "false 3 false |bad",
		`{"sh", "-c", "kill -TERM $$"}`:          "false 143 false |",
		`{"sleep", 60}, {timeout = 0.05}`:        "false 137 true |",
	}) {
		body := `local r = purser.run(` + arguments + `)
			print(r.ok, r.status, r.timed_out, r.stdout .. "|" .. r.stderr)`
		if got := f.mustRun(t, body).Log[0]; got != want {
			t.Errorf("%s gives %q, not %q", arguments, got, want)
		}
	}
}

func TestRunRefusesBadArguments(t *testing.T) {
	on(model.OnPeriodic).checkErrors(t, cases{
		`purser.run("true")`:                   "table expected",
		`purser.run({})`:                       "purser.run needs a program",
		`purser.run({"echo", {}})`:             "word 2 of the command must be a string or a number, not table",
		`purser.run({"true"}, {timeout = 31})`: "purser.run has two options: input, and timeout (at most 30 seconds)",
		`purser.run({"true"}, {shell = true})`: "purser.run has two options",
		`purser.run({"no-such-program"})`:      "executable file not found",
	})
}

func TestACommandGetsOnlyAPathAndItsOutputIsBounded(t *testing.T) {
	t.Setenv("DAEMON_SETTING", "1")
	on(model.OnPeriodic).checkValues(t, cases{
		`purser.run({"env"}).stdout:match("^PATH=[^\n]*\n$") ~= nil`: "true",
		`#purser.run({"head", "-c", 2000000, "/dev/zero"}).stdout`:   "1048576",
	})
}

func TestTheMemoryLimitSparesACommandAndThenReturns(t *testing.T) {
	f := on(model.OnPeriodic)
	f.mustRun(t, `
		local r = purser.run({"sh", "-c", '[ "$(ulimit -S -d)" = "$(ulimit -H -d)" ]'})
		assert(r.ok, "the command has the worker's limit")`)
	f.checkErrors(t, cases{`purser.run({"true"}); local s = string.rep("x", 2^30)`: "used more than 256mb of memory"})
}

func TestASimulatedHookRunsNoCommand(t *testing.T) {
	marker := filepath.Join(t.TempDir(), "ran")
	f := on(model.OnPeriodic)
	f.simulated = true
	hooks := f.open(t, fmt.Sprintf(`assert(purser.run({"touch", %q}).status == 127)`, marker))
	if result := hooks.Call(f.call, f.host); result.Error != "" || hooks.Withheld() != 1 {
		t.Errorf("%d commands are counted, and the error is %q", hooks.Withheld(), result.Error)
	}
	if _, err := os.Stat(marker); err == nil {
		t.Error("the command ran")
	}
}
