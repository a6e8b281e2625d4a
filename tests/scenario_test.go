package tests

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"purser/tests/harness"
)

// TestScenarios runs the transcripts in scenarios/. Each is a txtar archive: its
// files go into the working directory, beside those of common.txtar, and its first line gives the sandbox's options.
//
//	$ COMMAND    runs once; the lines below are both its streams, then [exit N] unless N is 0
//	? COMMAND    is repeated until it gives the lines below
//	# COMMENT
//
// In the expected lines, "..." stands for any text within a line, and a line that
// is only "..." for any lines. Spaces at the ends of lines do not count.
func TestScenarios(t *testing.T) {
	paths, err := filepath.Glob("scenarios/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatal("no scenarios", err)
	}
	common, err := txtar.ParseFile("scenarios/common.txtar")
	harness.Check(t, err)
	shipped, err := filepath.Abs("../etc")
	harness.Check(t, err)
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(path)
			harness.Check(t, err)
			shell := harness.NewShell(t)
			shell.Env = append(shell.Env, "SHIPPED="+shipped)
			shell.Write("etc/purser.toml", harness.NoLoginShell)
			for _, file := range slices.Concat(common.Files, archive.Files) {
				shell.Write(file.Name, string(file.Data))
			}
			options, transcript, _ := strings.Cut(string(archive.Comment), "\n")
			box := shell.Sandbox("--etc etc " + strings.TrimPrefix(options, "sandbox"))
			for _, step := range parseSteps(transcript) {
				step.run(box.Shell, path)
			}
		})
	}
}

// step is one command of a scenario, with the output that it must give.
type step struct {
	line     int
	command  string
	repeated bool
	want     []string
}

func parseSteps(transcript string) (steps []step) {
	for i, line := range strings.Split(transcript, "\n") {
		switch {
		case strings.HasPrefix(line, "$ ") || strings.HasPrefix(line, "? "):
			steps = append(steps, step{line: i + 2, command: line[2:], repeated: line[0] == '?'})
		case len(steps) > 0 && !strings.HasPrefix(line, "# "):
			steps[len(steps)-1].want = append(steps[len(steps)-1].want, strings.TrimRight(line, " "))
		}
	}
	return steps
}

func (s step) run(shell harness.Shell, path string) {
	want := strings.TrimRight(strings.Join(s.want, "\n"), "\n")
	var pattern strings.Builder
	for line := range strings.Lines(want + "\n") {
		if line == "...\n" {
			pattern.WriteString(`(?:.*\n)*`)
		} else {
			pattern.WriteString(strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, `.*`))
		}
	}
	var got string
	attempt := func() bool {
		result := shell.Try("exec 2>&1\n" + s.command)
		got = regexp.MustCompile(`(?m) +$`).ReplaceAllString(result.Stdout, "")
		if result.Status != 0 {
			got += "[exit " + strconv.Itoa(result.Status) + "]"
		}
		got = strings.TrimRight(got, "\n") + "\n"
		// An unexpected status must not hide behind "...".
		return (result.Status == 0 || strings.Contains(want, "[exit ")) &&
			regexp.MustCompile(`^`+pattern.String()+`$`).MatchString(got)
	}
	passed := attempt()
	if !passed && s.repeated {
		passed = harness.Poll(attempt)
	}
	if !passed {
		shell.T.Fatalf("%s:%d: %s\n--- got\n%s--- want\n%s", path, s.line, s.command, got, want)
	}
}
