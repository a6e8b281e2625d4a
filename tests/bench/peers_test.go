//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"purser/tests/harness"
)

const (
	arraySize = 1000
	firstUser = 40000
	noLogin   = harness.NoLoginShell
)

// batchSystem has the commands and options of one batch system.
type batchSystem struct {
	submit, list, remove string
	// hold, array, minutes and everything are options of submit. everything asks for the whole cluster.
	hold, array, minutes, everything string
	// index is the variable that has an array member's index.
	index string
	// arrays is how many arrays are timed. Slurm takes half a minute for one.
	arrays int
}

var (
	pbs = batchSystem{
		submit:     "qsub -j oe -o /dev/null",
		list:       "qstat",
		remove:     "qdel",
		hold:       "-h",
		array:      "-t 1-%d",
		minutes:    "-l walltime=%d:00",
		everything: "-l nodes=4:ppn=8",
		index:      "PBS_ARRAYID",
		arrays:     3,
	}
	slurm = batchSystem{
		submit:     "sbatch --parsable -o /dev/null",
		list:       "squeue",
		remove:     "scancel",
		hold:       "-H",
		array:      "-a 1-%d",
		minutes:    "-t %d",
		everything: "-N 4 --ntasks-per-node 8",
		index:      "SLURM_ARRAY_TASK_ID",
		arrays:     1,
	}
)

// user runs commands as one of the accounts that tests/bench/isolate makes. No shell is started around them.
type user struct {
	harness.Shell
	batchSystem
	uid   uint32
	paths map[string]string
	jobs  []string
}

// newUser prepares two job scripts. Both append a line to the file "marks". mark then exits, and nap sleeps.
func newUser(shell harness.Shell, words batchSystem, number uint32) *user {
	shell.Dir = harness.TempDir(shell.T)
	shell.Env = append(slices.Clip(shell.Env), "HOME="+os.TempDir()+"/home")
	shell.Write("mark", fmt.Sprintf("#!/bin/sh\necho ${%s:-0} >>%s/marks\n", words.index, shell.Dir))
	shell.Write("nap", fmt.Sprintf("#!/bin/sh\necho 0 >>%s/marks; exec sleep 3000\n", shell.Dir))
	shell.Run(": >marks; chmod 666 marks")
	return &user{Shell: shell, batchSystem: words, uid: firstUser + number, paths: map[string]string{}}
}

func (u *user) command(argv ...string) *exec.Cmd {
	if u.paths[argv[0]] == "" {
		u.paths[argv[0]] = u.Run("command -v " + argv[0])
	}
	return &exec.Cmd{
		Path: u.paths[argv[0]],
		Args: argv,
		Dir:  u.Dir,
		Env:  u.Env,
		SysProcAttr: &syscall.SysProcAttr{
			Credential: &syscall.Credential{Uid: u.uid, Gid: firstUser + (u.uid-firstUser)%groups},
		},
	}
}

func (u *user) exec(argv ...string) string {
	u.T.Helper()
	output, err := u.command(argv...).CombinedOutput()
	if err != nil {
		u.T.Fatalf("%s: %v: %s", argv, err, output)
	}
	return string(bytes.TrimSpace(output))
}

func (u *user) enqueue(script, options string, minutes int) {
	line := fmt.Sprintf("%s "+u.minutes+" %s %s", u.submit, minutes, options, script)
	u.jobs = append(u.jobs, u.exec(strings.Fields(line)...))
}

func (u *user) marks() []string {
	text, err := os.ReadFile(u.Dir + "/marks")
	harness.Check(u.T, err)
	return strings.Fields(string(text))
}

// untilMarked returns the milliseconds from the start of act until that many jobs have run their first line.
func (u *user) untilMarked(count int, act func()) float64 {
	harness.Check(u.T, os.Truncate(u.Dir+"/marks", 0))
	return timed(func() {
		act()
		interval := min(time.Duration(count), 20) * time.Millisecond
		await(u.T, "the jobs", interval, func() bool { return len(u.marks()) >= count })
	})
}

// waitForQuiet gives a system time to finish the work of the last measurement. Slurm has no sign that it has.
func waitForQuiet() { time.Sleep(2 * time.Second) }

// clear deletes the user's jobs, newest first.
func (u *user) clear() {
	slices.Reverse(u.jobs)
	for ids := range slices.Chunk(u.jobs, 200) {
		_ = u.command(append([]string{u.remove}, ids...)...).Run() // Some have ended.
	}
	u.jobs = nil
	waitForQuiet()
}

// startTime returns the median milliseconds from a submission to the job's first line.
func (u *user) startTime(tries int) float64 {
	return median(tries, func() float64 {
		// The tries must not fall in step with a scheduler's timer.
		defer time.Sleep(370 * time.Millisecond)
		return u.untilMarked(1, func() { u.enqueue("mark", "", 1) })
	})
}

func (u *user) jobsPerSecond() float64 {
	defer u.clear()
	took := u.untilMarked(arraySize, func() { u.enqueue("mark", fmt.Sprintf(u.array, arraySize), 1) })
	waitForQuiet()
	marks := u.marks()
	distinct := slices.Compact(slices.Sorted(slices.Values(marks)))
	if len(marks) != arraySize || len(distinct) != arraySize {
		u.T.Fatal("some member of the array did not run exactly once")
	}
	return arraySize * 1000 / took
}

// results are the results for one system. jobs is per second, and the rest are milliseconds. Those that begin with
// deep are measured with a long queue.
type results struct{ submit, start, jobs, deepSubmit, deepList, deepStart float64 }

func (u *user) measure() (f results) {
	f.submit = median(200, func() float64 { return timed(func() { u.enqueue("mark", u.hold, 1) }) })
	u.clear()
	f.start = u.startTime(9)
	u.clear()
	f.jobs = median(u.arrays, u.jobsPerSecond)
	u.measureDeep(&f, *depth)
	return f
}

// measureDeep occupies one core, fills the queue with jobs that want the whole cluster, and then measures.
func (u *user) measureDeep(f *results, depth int) {
	defer u.clear()
	u.untilMarked(1, func() { u.enqueue("nap", "", 600) })
	f.deepSubmit = timed(func() {
		for n := range depth {
			u.enqueue("nap", u.everything, 60+n%500)
		}
	}) / float64(depth)
	f.deepList = median(5, func() float64 { return timed(func() { u.exec(u.list) }) })
	f.deepStart = u.startTime(5)
}

// baselineRate returns how many scripts a second this machine runs with no batch system. prefix goes before each.
func (u *user) baselineRate(prefix string) float64 {
	return median(3, func() float64 {
		return arraySize * 1000 / timed(func() {
			u.exec("sh", "-c", fmt.Sprintf("seq %d | xargs -P %d -n 1 %s ./mark", arraySize, runtime.NumCPU(), prefix))
		})
	})
}

func withPurser(b *testing.B, toml string, work func(*user)) {
	c := harness.Start(b, "--nodes 4 --cores 8", toml)
	defer c.Close()
	work(newUser(c.Shell, pbs, 0))
}

// BenchmarkPeers compares Purser with Slurm, and with what the machine can do without a batch system.
func BenchmarkPeers(b *testing.B) {
	var ours results
	var version, bare, confined, floor, loginFloor float64
	withPurser(b, "", func(u *user) {
		floor = u.baselineRate("")
		loginFloor = u.baselineRate("bash -l -c")
		version = median(200, func() float64 { return timed(func() { u.exec("purser", "version") }) })
		ours = u.measure()
	})
	withPurser(b, noLogin, func(u *user) {
		bare = median(3, u.jobsPerSecond)
		// A sandbox makes a cgroup only for a job that has a limit. A real node makes one for each.
		u.submit += " -l mem=100mb"
		confined = median(3, u.jobsPerSecond)
	})
	shell, stop := startSlurm(b)
	defer stop()
	theirs := newUser(shell, slurm, 0).measure()

	fmt.Printf("\n%-44s %9s %9s %8s\n", "", "Purser", "other", "ratio")
	for _, row := range []struct {
		name        string
		ours, other float64
	}{
		{"submit_ms, against Slurm", ours.submit, theirs.submit},
		{"submit_ms, against purser version", ours.submit, version},
		{"start_ms, against Slurm", ours.start, theirs.start},
		{"jobs_per_s, against Slurm", ours.jobs, theirs.jobs},
		{"jobs_per_s, against login shells alone", ours.jobs, loginFloor},
		{"jobs_per_s with no login shell, against none", bare, floor},
		{"the same with a cgroup for each", confined, floor},
		{"deep_submit_ms, against Slurm", ours.deepSubmit, theirs.deepSubmit},
		{"deep_stat_ms, against Slurm", ours.deepList, theirs.deepList},
		{"deep_start_ms, against Slurm", ours.deepStart, theirs.deepStart},
	} {
		fmt.Printf("%-44s %9.1f %9.1f %8.3f\n", row.name, row.ours, row.other, row.ours/row.other)
	}
}
