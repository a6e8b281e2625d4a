package tests

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"purser/tests/harness"
)

var threeHeads = []string{"head", "head2", "head3"}

// otherHeads returns the two heads that do not have the name.
func otherHeads(name string) []string {
	return slices.DeleteFunc(slices.Clone(threeHeads), func(other string) bool { return other == name })
}

// awaitSameAccounting waits until some state directories have identical accounting files, with that many end records.
func awaitSameAccounting(c *harness.Sandbox, runs int, dirs ...string) {
	c.T.Helper()
	summarize := `for dir in ` + strings.Join(dirs, " ") + `; do ` +
		`echo $(cat $dir/accounting/* | grep -c ';E;') $(cat $dir/accounting/* | cksum); done | uniq -c`
	c.Until(summarize, fmt.Sprintf(`\A +%d %d .*\n\z`, len(dirs), runs))
}

// stateDirs returns the state directories of a sandbox's heads, as the shell writes them.
func stateDirs(heads ...string) (dirs []string) {
	for _, name := range heads {
		dirs = append(dirs, `"$PURSER_SANDBOX"/state/`+name)
	}
	return dirs
}

func TestJobsAndCommandsSurviveTheLossOfTheLeader(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--heads 3 --nodes 2", harness.NoLoginShell)
	c.Expect("purser heads", 0, `\ANAME .*\n(head\d? +(leader|follower) +up +127.0.0.1:\d+ .*\n){3}\z`)
	c.Run("(echo '" + loggedScript + "' | qsub -d . -l nodes=2 -N long -o out -W block=true; " +
		"echo $? >blocked) >long.id 2>&1 &")
	c.PID("long.pid")
	c.Run(`(until [ -e enough ]; do echo 'echo $PBS_JOBID >>ran' | qsub -d . ` + quiet + ` || echo refused; ` +
		`sleep 0.02; done >ids; touch done) >/dev/null 2>&1 &`)
	for round := range 3 {
		leader := c.Leader()
		before := c.Run("wc -l <ids")
		c.Kill(leader)
		c.Until("[ $(wc -l <ids) -gt $(("+before+" + 3)) ] && echo more", "more")
		if round == 0 {
			c.Until("purser doctor --only heads", leader+" does not answer")
		}
		c.Restart(leader)
	}
	c.Run("touch enough long.go")
	c.Until("ls; cat blocked", `^done\n(.*\n)*7$`)
	c.Run("purser wait $(cat ids) && sort ids >want && sort ran | cmp - want")
	c.Expect("cat runs", 0, `\Along\n\z`)
	awaitSameAccounting(c, strings.Count(c.Run("cat ids"), "\n")+2, stateDirs(threeHeads...)...)
	c.Until("purser audit", "No inconsistency found")
}

func TestAHungLeaderIsReplacedAndServesNoStaleReads(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--heads 3 --nodes 1 --cores 2", harness.NoLoginShell)
	held := c.Submit(quiet+"-h -N held", loggedScript)
	old := c.Leader()
	harness.Stop(t, c.Daemon(old))
	later := c.Submit(quiet+"-N later", loggedScript)
	c.Run("qrls " + held)
	c.PID("held.pid")
	c.PID("later.pid")
	// The request waits in the socket of a head that still believes that it leads, and has neither job running.
	conn, err := net.Dial("unix", c.Root+"/"+old+".sock")
	harness.Check(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "GET /v1/jobs HTTP/1.0\r\n\r\n")
	c.Signal(old, syscall.SIGCONT)
	answer, readErr := io.ReadAll(conn)
	harness.Check(t, errors.Join(err, readErr))
	if !bytes.HasPrefix(answer, []byte("HTTP/1.0 503")) && bytes.Count(answer, []byte(`"state":"running"`)) != 2 {
		t.Errorf("a stale answer: %s", answer)
	}
	c.On(old).Expect("qselect -s R", 0, `\A`+held+`\n`+later+`\n\z`)
	for _, name := range threeHeads {
		job := c.On(name).Submit("-h", "true")
		for _, other := range otherHeads(name) {
			c.On(other).Expect("qstat "+job, 0, " H batch")
		}
	}
	c.Run("touch held.go later.go")
	c.Finish(held, "7")
	c.Finish(later, "7")
	c.Expect("sort runs", 0, `\Aheld\nlater\n\z`)
}

func TestWithoutAQuorumJobsGoOnAndOneSurvivorRecovers(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--heads 3 --nodes 1", harness.NoLoginShell)
	past := c.Submit(quiet, "exit 3")
	c.Finish(past, "3")
	early := c.Submit(quiet+"-N early", loggedScript)
	late := c.Submit(quiet+"-N late", loggedScript)
	waiting := c.Submit(quiet+"-h -N waiting", loggedScript)
	pid := c.PID("early.pid")
	c.PID("late.pid")
	leader := c.Leader()
	survivor := otherHeads(leader)[0]
	third := otherHeads(leader)[1]
	recovery := "purser heads recover --etc " + survivor
	c.Run("mkdir " + survivor + `; cp "$PURSER_SANDBOX/hosts/` + survivor + `.toml" ` + survivor + "/purser.toml")
	c.Expect(recovery, 1, "stop the head first")
	c.Kill(survivor)
	c.Expect(recovery, 1, "is running")
	c.Restart(survivor)

	c.Kill(leader)
	c.Kill(third)
	noQuorum := "the heads have no quorum: 2 of 3 are needed, and " + survivor + " cannot reach head.? or head.?. " +
		"Running jobs continue"
	for _, shell := range []harness.Shell{c.Shell, c.On(survivor)} {
		shell.Until("PURSER_TIMEOUT=0 qstat", noQuorum)
	}
	c.On(survivor).Expect("purser heads", 1, third+" +follower +down(.*\n)*.*no head is the leader")
	c.Run("touch early.go")
	harness.AwaitDeath(t, pid)
	c.Restart(third)
	c.Finish(early, "7")

	c.Kill(third)
	c.Kill(survivor)
	c.Expect(recovery, 0, survivor+" is now the only head")
	c.Restart(survivor)
	c.Expect("purser heads", 0, `\ANAME .*\n`+survivor+` +leader .*\n\z`)
	c.Run("touch late.go waiting.go")
	c.Finish(late, "7")
	c.Run("purser restore --release; qrls " + waiting)
	c.Finish(waiting, "7")
	c.Finish(past, "3")
	c.Expect("sort runs", 0, `\Aearly\nlate\nwaiting\n\z`)

	// The old heads do not come back as a second cluster.
	c.Try("purser sandbox start " + leader)
	c.Until(`cat "$PURSER_SANDBOX/`+leader+`.log"`,
		"stopped for good: the cluster has been restored or recovered without this head")
	c.Finish(c.Submit(quiet, "true"), "0")
	awaitSameAccounting(c, 5, stateDirs(survivor)...)
	c.Until("purser audit", "No inconsistency found")
}

// BenchmarkFailover times a qsub that begins as the leader is killed. A job on both nodes must not notice.
func BenchmarkFailover(b *testing.B) {
	c := harness.Start(b, "--heads 3 --nodes 2", harness.NoLoginShell)
	job := c.Submit(quiet+"-l nodes=2 -N long", loggedScript)
	c.PID("long.pid")
	var times []float64
	for b.Loop() {
		leader := c.Leader()
		began := time.Now()
		c.Signal(leader, syscall.SIGKILL)
		next := c.Submit(quiet, "true")
		times = append(times, time.Since(began).Seconds())
		c.Finish(next, "0")
		c.Restart(leader)
	}
	c.Run("touch long.go")
	c.Finish(job, "7")
	c.Expect("cat runs", 0, `\Along\n\z`)
	b.ReportMetric(median(times), "median-s")
	b.ReportMetric(slices.Max(times), "worst-s")
}
