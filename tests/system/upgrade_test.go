//go:build system

package system

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"purser/core/api"
	"purser/core/platform/json"
	"purser/core/state"
	"purser/tests/harness"
)

// siteHook holds some jobs and writes to the hooks' store, both of which end up in the log.
const siteHook = `purser.on("admit", function(job)
  purser.store.add("admitted", 1)
  if job.name == "hooked" then return purser.hold("needs approval") end
end)`

// Each script adds its job's id to the file "runs". A long job also waits for a file, and then exits with 7.
const (
	shortScript = `echo "$PBS_JOBID" >>runs`
	longScript  = shortScript + `; echo $$ >"$PBS_JOBID.pid"; until [ -e "$PBS_JOBID.go" ]; do sleep 0.1; done; exit 7`
)

// workload keeps jobs going through an upgrade, and remembers which of them must have run.
type workload struct {
	*mixedCluster
	// ran has the id of every job that has been started.
	ran []string
	// finishPrevious ends the jobs that the last step left running or waiting.
	finishPrevious func()
}

func (w *workload) submit(options, script string) string {
	w.T.Helper()
	return w.Submit("-j oe -o /dev/null -l walltime=1:00:00 "+options, script)
}

// startLong returns once a long job's script is running.
func (w *workload) startLong(options string) string {
	w.T.Helper()
	job := w.submit(options, longScript)
	w.PID(job + ".pid")
	return job
}

// finishLong lets a long job end. Its exit status shows that it was not killed.
func (w *workload) finishLong(job string) {
	w.T.Helper()
	w.Run("touch '" + job + ".go'")
	w.expectRun(job, "7")
}

func (w *workload) expectRun(job, status string) {
	w.T.Helper()
	w.Finish(job, status)
	w.ran = append(w.ran, job)
}

// leaveJobs starts and queues jobs of several kinds, and returns a function that takes them to their end.
func (w *workload) leaveJobs() (finish func()) {
	w.T.Helper()
	wide := w.startLong("-l nodes=2")
	quick := w.submit("", shortScript)
	// One of its dependencies is met before the next step, and the other after it.
	child := w.submit("-W depend=afternotok:"+wide+",afterok:"+quick, shortScript)
	hooked := w.submit("-N hooked", shortScript)
	deleted := w.submit("-h", shortScript)
	array := w.submit("-h -t 1-3", shortScript)
	member := func(index string) string { return strings.Replace(array, "[]", "["+index+"]", 1) }
	w.Run("qrls -t 1 '" + array + "'; qalter -N altered -l walltime=30:00 " + child)
	w.expectRun(quick, "0")
	w.expectRun(member("1"), "0")
	reservation := strings.Fields(w.Run("pbs_rsub -R 209901010000 -D 60 -l ncpus=1"))[0]

	return func() {
		w.T.Helper()
		w.Expect("qstat -f -1 "+hooked, 0, `job_state = H(.*\n)*.*needs approval`)
		w.Await(child, "H")
		w.Run("pbs_rdel " + reservation + " && qdel " + deleted + " && qrls -h s " + hooked)
		w.Run("qdel -t 2 '" + array + "' && qrls '" + array + "'")
		// The job on two nodes is suspended and resumed by agents that may be of different releases.
		w.Run("qsig -s suspend " + wide)
		w.Await(wide, "S")
		w.Run("qsig -s resume " + wide)
		w.finishLong(wide)
		for _, job := range []string{child, hooked, member("3")} {
			w.expectRun(job, "0")
		}
		w.Await(array, "C")
	}
}

// step ends the last step's jobs and leaves new ones, and then checks the cluster.
func (w *workload) step(situation string, formatLevel int) {
	w.T.Helper()
	w.T.Log(situation)
	w.awaitHealthy()
	if w.finishPrevious != nil {
		w.finishPrevious()
	}
	w.finishPrevious = w.leaveJobs()
	w.Run(`qmgr -c 'set server comment = "` + situation + `"'`)
	w.expectEachRanOnce()
	w.expectHistory()
	// The first form is that of the old release.
	w.Until("purser audit", "The books balance|No inconsistency found")
	w.awaitHealthy()

	// The level never falls, so waiting for it cannot hide one that has risen too soon.
	differs := func(level int) bool { return level != formatLevel }
	if !harness.Poll(func() bool { return !slices.ContainsFunc(w.formatLevels(), differs) }) {
		w.T.Fatalf("the upgraded heads have the format levels %v, want %d", w.formatLevels(), formatLevel)
	}
}

// expectEachRanOnce checks that no script has begun twice, and that those of all finished jobs have begun.
func (w *workload) expectEachRanOnce() {
	w.T.Helper()
	w.Expect("sort runs | uniq -d", 0, `\A\z`)
	runs := strings.Fields(w.Run("cat runs"))
	for _, job := range w.ran {
		if !slices.Contains(runs, job) {
			w.T.Fatalf("%s has finished without running", job)
		}
	}
}

// expectHistory checks that the leader can read every job that has run, whichever release wrote its record.
func (w *workload) expectHistory() {
	w.T.Helper()
	listing := w.Run("qstat -f -1 '" + strings.Join(w.ran, "' '") + "'")
	if count := strings.Count(listing, "exit_status = "); count != len(w.ran) {
		w.T.Fatalf("%d of %d jobs have an exit status:\n%s", count, len(w.ran), listing)
	}
}

// outrunTheLog makes the heads that are up take a snapshot and shorten their logs, and waits until the state has
// forgotten the finished jobs. A head that is down then needs the leader's snapshot, and another head's history.
func (w *workload) outrunTheLog() {
	w.T.Helper()
	before := w.jobsInState()
	w.Run(`yes '#' | head -c 7500000 >padding; for _ in 1 2 3 4 5 6 7 8; do qdel "$(qsub -h <padding)"; done`)
	w.awaitSnapshot(w.Leader())
	if !harness.Poll(func() bool { return w.jobsInState() <= before }) {
		w.T.Fatal("the state does not forget the finished jobs while a head is down")
	}
}

// jobsInState counts the jobs that the state has, which includes those that have only just finished.
func (w *workload) jobsInState() int {
	w.T.Helper()
	var audit api.Audit
	harness.Check(w.T, json.Unmarshal([]byte(w.Run("purser audit --json")), &audit))
	return audit.Jobs
}

func (w *workload) awaitSnapshot(head string) {
	w.T.Helper()
	w.Until(`ls "$PURSER_SANDBOX"/state/`+head+`/head/snapshots`, `\d$`)
}

func TestRollingUpgradeFromTheFirstRelease(t *testing.T) {
	t.Parallel()
	const oldLevel = state.OldestFormat
	w := &workload{mixedCluster: startReleasedCluster(t)}
	throughout := []string{w.startLong("-l nodes=2"), w.startLong("-l nodes=node01"), w.startLong("-l nodes=node02")}
	w.step("all are old", oldLevel)

	last := w.Leader()
	followers := slices.DeleteFunc(slices.Clone(headNames), func(name string) bool { return name == last })
	first := followers[0]
	second := followers[1]

	w.upgrade(first)
	w.step("an old head leads, and a new one follows", oldLevel)
	w.upgrade("node01")
	w.step("an old head leads a new agent", oldLevel)
	w.makeLeader(first)
	w.step("a new head leads, and two old ones follow", oldLevel)
	w.makeLeader(last)
	w.step("an old head leads again", oldLevel)

	w.upgrade(second)
	w.makeLeader(second)
	w.upgrade("login")
	w.step("a new head leads, and one old one follows", oldLevel)

	w.stop(last, syscall.SIGTERM)
	w.step("the last old head is down", oldLevel)
	w.outrunTheLog()
	w.start(last)
	w.awaitHealthy()
	w.awaitSnapshot(last)
	w.makeLeader(last)
	w.step("an old head leads with the snapshot and the history of a new one", oldLevel)

	w.upgrade(last)
	w.step("all heads are new, and one agent is old", state.LatestFormat)
	w.upgrade("node02")
	w.makeLeader(last)
	w.step("all are new", state.LatestFormat)

	w.finishPrevious()
	for _, job := range throughout {
		w.finishLong(job)
	}
	w.expectEachRanOnce()
	w.Expect("wc -l <runs", 0, fmt.Sprintf(`\A%d$`, len(w.ran)))
	w.Expect("qselect -s RSHWQE", 0, `\A\z`)
	w.Until("purser audit", "No inconsistency found")
	w.awaitHealthy()
	// Every head's accounting files have one end for each job, and no requeue.
	for _, name := range headNames {
		records := `cat "$PURSER_SANDBOX"/state/` + name + `/accounting/* | `
		w.Until(records+`grep -c ';E;'`, fmt.Sprintf(`\A%d$`, len(w.ran)))
		w.Expect(records+`grep -c ';R;'`, 1, `\A0$`)
	}
}
