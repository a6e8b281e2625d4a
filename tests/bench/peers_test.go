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
	noLogin   = harness.Quick
)

// idiom is how one system's commands are typed.
type idiom struct {
	submit, list, remove, hold, array, index, minutes, everything string
	// arrays is how many are timed. Slurm takes half a minute for one.
	arrays int
}

var (
	pbs   = idiom{"qsub -j oe -o /dev/null", "qstat", "qdel", "-h", "-t 1-%d", "PBS_ARRAYID", "-l walltime=%d:00", "-l nodes=4:ppn=8", 3}
	slurm = idiom{"sbatch --parsable -o /dev/null", "squeue", "scancel", "-H", "-a 1-%d", "SLURM_ARRAY_TASK_ID", "-t %d", "-N 4 --ntasks-per-node 8", 1}
)

// user types commands, each of which is a whole process with no shell around it.
type user struct {
	harness.Shell
	idiom
	uid   uint32
	paths map[string]string
	jobs  []string
}

func newUser(shell harness.Shell, words idiom, number uint32) *user {
	shell.Dir = harness.TempDir(shell.T)
	shell.Env = append(slices.Clip(shell.Env), "HOME="+os.TempDir()+"/home")
	shell.Write("mark", fmt.Sprintf("#!/bin/sh\necho ${%s:-0} >>%s/marks\n", words.index, shell.Dir))
	shell.Write("nap", fmt.Sprintf("#!/bin/sh\necho 0 >>%s/marks; exec sleep 3000\n", shell.Dir))
	shell.Run(": >marks; chmod 666 marks")
	return &user{Shell: shell, idiom: words, uid: firstUser + number, paths: map[string]string{}}
}

func (u *user) command(argv ...string) *exec.Cmd {
	if u.paths[argv[0]] == "" {
		u.paths[argv[0]] = u.Run("command -v " + argv[0])
	}
	return &exec.Cmd{Path: u.paths[argv[0]], Args: argv, Dir: u.Dir, Env: u.Env,
		SysProcAttr: &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: u.uid, Gid: firstUser + (u.uid-firstUser)%groups}}}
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
	u.jobs = append(u.jobs, u.exec(strings.Fields(fmt.Sprintf("%s "+u.minutes+" %s %s", u.submit, minutes, options, script))...))
}

func (u *user) marks() []string {
	text, err := os.ReadFile(u.Dir + "/marks")
	harness.Check(u.T, err)
	return strings.Fields(string(text))
}

// untilMarked times something until some jobs have run their first line.
func (u *user) untilMarked(count int, act func()) float64 {
	harness.Check(u.T, os.Truncate(u.Dir+"/marks", 0))
	return timed(func() {
		act()
		await(u.T, "the jobs", min(time.Duration(count), 20)*time.Millisecond, func() bool { return len(u.marks()) >= count })
	})
}

// settle lets a system finish with the last measure. Slurm has no sign that it has.
func settle() { time.Sleep(2 * time.Second) }

func (u *user) clear() {
	for slices.Reverse(u.jobs); len(u.jobs) > 0; u.jobs = u.jobs[min(len(u.jobs), 200):] {
		_ = u.command(append([]string{u.remove}, u.jobs[:min(len(u.jobs), 200)]...)...).Run() // Some have ended.
	}
	settle()
}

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
	settle()
	if marks := u.marks(); len(marks) != arraySize || len(slices.Compact(slices.Sorted(slices.Values(marks)))) != arraySize {
		u.T.Fatal("some member of the array did not run exactly once")
	}
	return arraySize * 1000 / took
}

type figures struct{ submit, start, jobs, deepSubmit, deepList, deepStart float64 }

func (u *user) measure() (f figures) {
	f.submit = median(200, func() float64 { return timed(func() { u.enqueue("mark", u.hold, 1) }) })
	u.clear()
	f.start = u.startTime(9)
	u.clear()
	f.jobs = median(u.arrays, u.jobsPerSecond)
	u.measureDeep(&f, *depth)
	return f
}

// measureDeep fills the queue with jobs that want the whole cluster, of which one core is taken.
func (u *user) measureDeep(f *figures, depth int) {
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

// floor is the jobs a second with no batch system.
func (u *user) floor(prefix string) float64 {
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

func BenchmarkPeers(b *testing.B) {
	var ours figures
	var version, bare, confined, floor, loginFloor float64
	withPurser(b, "", func(u *user) {
		floor, loginFloor = u.floor(""), u.floor("bash -l -c")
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
