package tests

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"purser/tests/harness"
)

func TestKilledHeadLosesNothing(t *testing.T) {
	t.Parallel()
	killDuringSubmissions(t, "head")
}

func TestKilledAgentLosesNothing(t *testing.T) {
	t.Parallel()
	killDuringSubmissions(t, "node01")
}

// killDuringSubmissions kills and restarts a daemon many times while jobs are submitted. Every job whose id qsub
// printed must run exactly once and keep its exit status, and a job that was running must survive.
func killDuringSubmissions(t *testing.T, daemon string) {
	c := harness.Start(t, "--nodes 2 --cores 4", harness.NoLoginShell)
	long := c.Submit("-l nodes=node01+node02", untilGo+"; exit 42")
	pid := c.PID(long + ".pid")
	c.Write("job", `echo "$PBS_JOBID" >>ran; sleep 0.03; exit $((${PBS_JOBID%.*} % 100))`)

	var mu sync.Mutex
	var printed []string
	var stop atomic.Bool
	var submitters sync.WaitGroup
	count := func() int {
		mu.Lock()
		defer mu.Unlock()
		return len(printed)
	}
	defer submitters.Wait()
	defer stop.Store(true)
	for range 2 {
		submitters.Go(func() {
			for !stop.Load() {
				result := c.Try("qsub -d . -j oe -o /dev/null job")
				if result.Status != 0 {
					t.Errorf("qsub: exit %d: %s", result.Status, result.Stderr)
					return
				}
				mu.Lock()
				printed = append(printed, strings.TrimSpace(result.Stdout))
				mu.Unlock()
			}
		})
	}
	for round := range 20 {
		target := count() + 2 + round%5
		if !harness.Poll(func() bool { return count() >= target }) {
			t.Fatal("submissions have stalled")
		}
		c.Kill(daemon)
		c.Restart(daemon)
	}
	stop.Store(true)
	submitters.Wait()

	if !harness.Alive(pid) {
		t.Fatal("a running job died with the daemon")
	}
	c.Run("touch go")
	c.Until("qstat -c | wc -l", "^0$")
	c.Finish(long, "42")
	slices.Sort(printed)
	for what, line := range map[string]string{"ran": "sort ran", "exist": "qstat | awk 'NR > 3 {print $1}' | sort"} {
		if got := strings.Fields(c.Run(line)); !slices.Equal(got, printed) {
			t.Fatalf("the jobs that %s differ from the ids printed:\n%v\n%v", what, got, printed)
		}
	}
	statuses := c.Run(`qstat -f | awk '/^Job Id/ {id = $3 + 0} /exit_status/ && id {print id, $3}'`)
	for line := range strings.Lines(statuses) {
		var seq, status int
		if _, err := fmt.Sscan(line, &seq, &status); err != nil || status != seq%100 {
			t.Errorf("job and exit status: %s", line)
		}
	}
	c.Run("purser audit")
	t.Logf("%d jobs", len(printed))
}

func TestJobEndsWhileBothDaemonsAreDown(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	job := c.Submit("", untilGo+"; exit 7")
	overdue := c.Submit("-l walltime=3", `echo $$ >overdue; exec sleep 600`)
	pids := []int{c.PID(job + ".pid"), c.PID("overdue")}
	c.Kill("head")
	c.Kill("node01")
	c.Run("touch go")
	for _, pid := range pids {
		harness.AwaitDeath(t, pid)
	}
	c.Restart("node01")
	c.Restart("head")
	c.Finish(job, "7")
	c.Finish(overdue, "-11")
}

func TestRestartedAgentKeepsOnlyTheSocketsOfItsJobs(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	job := c.Submit("", untilGo+"; exit 7")
	c.PID(job + ".pid")
	c.Finish(c.Submit("", `echo $PPID >idle; tr '\0' '\n' </proc/$PPID/cmdline | tail -n 1 >socket`), "0")
	// While the agent is stopped, it cannot remove the socket of the supervisor that is killed.
	harness.Stop(t, c.Daemon("node01"))
	harness.Kill(t, c.PID("idle"))
	c.Kill("node01")
	c.Run(`test -S "$(cat socket)"`)
	c.Restart("node01")
	c.Run(`test ! -e "$(cat socket)"`)
	c.Run("touch go")
	c.Finish(job, "7")
}

func TestKilledSupervisorLeavesNoProcess(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	once := c.Submit("-r n", `setsid sh -c 'echo $$ >escaped; exec sleep 600' & echo $PPID >supervisor; wait`)
	escaped := c.PID("escaped")
	harness.Kill(t, c.PID("supervisor"))
	c.Finish(once, "-4")
	if harness.Alive(escaped) {
		t.Fatal("a process outlived its job")
	}

	again := c.Submit("-o out", `echo run; [ -e first ] && exit; echo $PPID >first; exec sleep 600`)
	harness.Kill(t, c.PID("first"))
	c.Finish(again, "0")
	c.Expect("cat out", 0, `\Arun\nrun\n\z`)
}

func TestLostNodeIsFencedAndItsJobRequeued(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 2 --cores 1", harness.NoLoginShell)
	c.Run("qmgr -c 'set server node_fail_requeue = 1'")
	job := c.Submit("", `echo $$ >$(cat "$PBS_NODEFILE"); `+untilGo)
	old := c.PID("node01")
	c.Kill("node01")
	c.PID("node02")
	c.Expect("pbsnodes node01", 0, "fenced = 0/"+job)
	c.Restart("node01")
	harness.AwaitDeath(t, old)
	c.Until("purser audit", "No inconsistency found")
	c.Await(job, "R")
	c.Run("touch go")
	c.Finish(job, "0")
}

func TestDamagedLogIsRefused(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	c.Submit("-h -N needle", "true")
	c.Kill("head")
	c.Run(`sed -i s/needle/noodle/g "$PURSER_SANDBOX/state/head/head/raft.db"`)
	c.Expect("purser sandbox start head", 1, "raft.db cannot be used: entry [0-9]+: its checksum is wrong")
	c.Expect("PURSER_TIMEOUT=0 qstat", 111, "cannot connect to server.*Connection refused")
}
