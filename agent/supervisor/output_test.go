package supervisor

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"purser/core/model"
)

// writeOutput opens a job's streams, writes a line to each, and closes them.
func writeOutput(t *testing.T, j *job) {
	t.Helper()
	check(t, j.openOutput())
	writeLine(j.output.stdout, "out")
	j.output.writeStderr("err")
	check(t, j.output.close())
}

func TestOutputPaths(t *testing.T) {
	const both = "out\nerr\n"
	for name, c := range map[string]struct {
		stdout, stderr, join string
		want                 map[string]string
	}{
		"default":       {want: map[string]string{"test.o7": "out\n", "test.e7": "err\n"}},
		"join oe":       {join: "oe", want: map[string]string{"test.o7": both}},
		"join eo":       {join: "eo", want: map[string]string{"test.e7": both}},
		"one path":      {stdout: "log", stderr: "log", want: map[string]string{"log": both}},
		"new directory": {stdout: "a/", want: map[string]string{"a/test.o7": "out\n", "test.e7": "err\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			j := newTestJob(t)
			j.Spec.Stdout = c.stdout
			j.Spec.Stderr = c.stderr
			j.Spec.Join = c.join
			writeOutput(t, j)
			for file, text := range c.want {
				expectFile(t, filepath.Join(j.Spec.WorkDir, file), text)
			}
		})
	}
}

func TestOnlyARerunAppendsToOldOutput(t *testing.T) {
	j := newTestJob(t)
	path := j.Spec.WorkDir + "/test.o7"
	check(t, os.WriteFile(path, []byte("another job's\n"), 0o600))
	writeOutput(t, j)
	expectFile(t, path, "out\n")
	j.AppendOutput = true
	writeOutput(t, j)
	expectFile(t, path, "out\nout\n")
}

func TestOutputThatCannotBeOpenedIsSpooledAndRecorded(t *testing.T) {
	j := newTestJob(t)
	check(t, os.WriteFile(j.Spec.WorkDir+"/file", nil, 0o600))
	check(t, syscall.Mkfifo(j.Spec.WorkDir+"/fifo", 0o600))
	j.Spec.Stdout = "file/below"
	j.Spec.Stderr = "fifo" // It has no reader.
	writeOutput(t, j)
	record, err := j.Dir.ReadRecord(j.Run)
	check(t, err)
	if len(record.SpooledOutput) != 2 || filepath.Dir(record.SpooledOutput[0]) != j.Dir.Undelivered() {
		t.Fatalf("the record has %q", record.SpooledOutput)
	}
	expectFile(t, record.SpooledOutput[0], "out\n")
	expectFile(t, record.SpooledOutput[1], "err\n")
}

func TestDiscardOutput(t *testing.T) {
	for _, c := range []struct {
		discard, join string
		left          []string
	}{
		{"", "", []string{"test.e7", "test.o7"}},
		{"e", "", []string{"test.o7"}},
		{"oe", "", nil},
		{"e", "oe", []string{"test.o7"}},
		{"o", "oe", nil},
	} {
		t.Run("R="+c.discard+",j="+c.join, func(t *testing.T) {
			j := newTestJob(t)
			j.Spec.Discard = c.discard
			j.Spec.Join = c.join
			writeOutput(t, j)
			j.discardOutput()
			expectNames(t, j.Spec.WorkDir, c.left...)
		})
	}
}

func TestLocalPathOfAStagedFile(t *testing.T) {
	j := newTestJob(t)
	j.tmpDir = "/scratch"
	for local, want := range map[string]string{
		"data":           j.Account.Home + "/data",
		"/data":          "/data",
		"$TMPDIR/data":   "/scratch/data",
		"${TMPDIR}/data": "/scratch/data",
	} {
		if got := j.localPath(model.Stage{Local: local}); got != want {
			t.Errorf("%s is %s, want %s", local, got, want)
		}
	}
}
