package tests

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"purser/core/api"
	"purser/core/model"
	"purser/core/protocol"
	"purser/tests/harness"
)

// needsItsNode is a script that fails at once on a node for which the file NODE.broken exists.
const needsItsNode = `test ! -e "$(head -1 $PBS_NODEFILE).broken" || exit 1`

// noOutput are the options of a job of a system account, which has no shell and cannot write to its home.
const noOutput = "-S /bin/sh " + quiet

// startTwoNodesWithUsers starts two nodes, and returns the shells of three accounts that every Linux system has.
func startTwoNodesWithUsers(t *testing.T) (*harness.Sandbox, []harness.Shell) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("acting as several users needs root; the detector's tests cover the same rules")
	}
	c := harness.Start(t, "--nodes 2 --cores 4", harness.NoLoginShell)
	return c, []harness.Shell{c.As("daemon"), c.As("bin"), c.As("sync")}
}

// awaitAllJobs waits until every job has finished.
func awaitAllJobs(c *harness.Sandbox) {
	c.T.Helper()
	c.Until("qstat -c", `\A\z`)
}

func TestANodeThatEatsJobsIsDrained(t *testing.T) {
	t.Parallel()
	c, users := startTwoNodesWithUsers(t)
	c.Run("touch node01.broken; qstop batch")
	// Each job follows the one before, so the broken node is always free and would get all of them.
	var jobs []string
	options := noOutput + "-r n"
	for i := range 40 {
		jobs = append(jobs, users[i%len(users)].Submit(options, needsItsNode+"; echo $PBS_JOBID >>done"))
		options = noOutput + "-W depend=afterany:" + jobs[i]
	}
	c.Run("touch done; chmod 666 done; qstart batch")
	users[1].Until("pbsnodes -l -n", `\Anode01 +offline +\d+ jobs of 3 users failed quickly here \(0 1 2 .*\) `+
		`while like jobs ran well elsewhere \([\d ]+\)\n\z`)
	awaitAllJobs(c)
	failed := len(jobs) - len(strings.Fields(c.Run("cat done")))
	if failed < 5 || failed > 9 {
		t.Fatalf("%d of 40 jobs failed", failed)
	}
	c.Expect("purser doctor --only health", 1, `node01: drained: \d+ jobs of 3 users.*\n.*purser retry --node node01`)
	c.Expect("purser changes", 0, "drain node node01: ")

	// The drain and the victims' scripts outlast the head.
	c.Until("purser retry | grep -c node01", fmt.Sprintf("^%d$", failed))
	c.Kill("head")
	c.Restart("head")
	users[1].Expect("purser retry | awk 'NR > 1 {print $2}' | sort -u", 0, `\Abin\n\z`)
	users[1].Expect("purser why "+jobs[1], 0, "keep failing on node01.* purser retry '1'")
	users[1].Expect("purser retry "+jobs[2], 1, "belongs to another user")
	users[1].Expect("pbsnodes -c node01", 1, "Unauthorized Request")
	users[0].Expect("purser retry "+jobs[0], 1, "submitted with -r n")
	users[1].Expect("purser retry "+jobs[1], 0, `\A1.head is retried as 40.head\n\z`)
	users[1].Expect("purser retry "+jobs[1], 1, "already been retried, as job 40")
	c.Expect("purser retry --node node01", 0, `^2.head is retried as 41.head\n(.*\n)*.*0.head is left out`)
	awaitAllJobs(c)
	c.Expect("sort -u done | wc -l", 0, "^39$")
	c.Expect("qstat -f -1 41", 0, "Job_Owner = sync@")

	c.Run("rm node01.broken; pbsnodes -c node01")
	c.Expect("pbsnodes node01 | grep -c -e note -e avoided", 1, "^0$")
	job := users[0].Submit(noOutput, needsItsNode)
	c.Finish(job, "0")
	c.Expect("qstat -f -1 "+job, 0, "exec_host = node01/")
	c.Run("purser doctor --only health && purser audit")
}

func TestOneUserCannotDrainANode(t *testing.T) {
	t.Parallel()
	c, users := startTwoNodesWithUsers(t)
	careless, hostile, other := users[0], users[1], users[2]
	careless.Submit(noOutput+"-t 1-40", "exit 1")
	awaitAllJobs(c)

	// This script fails only on node01, just as if that were broken. Its owner tries it with two requests.
	c.Run("touch node01.broken")
	for _, request := range []string{"ncpus=1", "ncpus=2"} {
		hostile.Submit(noOutput+"-t 1-8%1 -l "+request, needsItsNode)
		awaitAllJobs(c)
	}
	// The head adds the successes to the evidence in the step that would drain the node.
	c.Until("pbsnodes node01", `avoided = (by like jobs until [^;]* of 1 user [^;]* ran well elsewhere [^;]*;? ?){2}$`)
	c.Expect("pbsnodes -l", 0, `\A\z`)
	c.Expect("pbsnodes node02 | grep -c avoided", 1, "^0$")
	careless.Expect("purser retry", 0, "^No job is listed")

	job := other.Submit(noOutput, "true")
	c.Finish(job, "0")
	c.Expect("qstat -f -1 "+job, 0, "exec_host = node01/")
}

func TestLikeJobsAvoidANodeAndCanBeRetried(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 2 --cores 2", harness.NoLoginShell)
	c.Run("touch node01.broken; qmgr -c 'set server quick_failure_limit = 0'")
	c.Submit(noOutput+"-t 1-5%1", needsItsNode)
	awaitAllJobs(c)
	c.Expect("qstat -f -t '0[]' | grep -c 'exec_host = node01/'", 0, "^5$")

	c.Run("qmgr -c 'set server quick_failure_limit = 2'")
	c.Submit("-N sweep -j oe -t 1-5%1 -l nodes=1:ppn=2,walltime=9:00 -v WORD=hello",
		needsItsNode+"; echo $WORD $PBS_ARRAYID")
	awaitAllJobs(c)
	c.Until("pbsnodes node01", `avoided = .*2 jobs of 1 user failed quickly here \(1\[1\] 1\[2\]\) while like jobs`)
	c.Expect("purser doctor --only health", 1, "node01: avoided: 2 jobs")

	// A retry waits for the good node, and says why it does not take the other.
	blocker := c.Submit(noOutput+"-l nodes=node02:ppn=2", untilGo)
	c.Await(blocker, "R")
	c.Expect("purser retry 1", 0, `\A1\[\].head \(2 subjobs\) is retried as 3\[\].head\n\z`)
	c.Expect("purser why 3", 0, "node01: avoided for now after like jobs failed quickly there")
	c.Expect("purser retry "+blocker, 1, "is not listed")

	c.Run("rm node01.broken; pbsnodes -c node01")
	c.Until("cat sweep.o3-*", `\Ahello 1\nhello 2\n\z`)
	c.Expect("qstat -f -1 '3[1]'", 0, `exec_host = node01/0-1\n(.*\n)*.*walltime = 00:09:00`)
	c.Run("touch go")
}

// retryableJob returns a job of the owner's that has failed on a broken node, and has not been retried.
func (s *site) retryableJob() model.JobRef {
	s.T.Helper()
	var job model.JobRef
	find := func() bool {
		listed := decodeReply[[]api.FailedJob](s.T, s.root.request("GET /v1/jobs/failed", nil))
		i := slices.IndexFunc(listed, func(failed api.FailedJob) bool { return failed.Retryable })
		if i >= 0 {
			job = listed[i].ID
		}
		return i >= 0
	}
	if find() {
		return job
	}
	// A node counts as broken only while the jobs have another to go to.
	s.worker.report()
	broken := joinFakeHost(s.Sandbox, s.uniqueName(), "")
	broken.report()
	var ends []protocol.RunReport
	for range 12 {
		run := model.RunID{Job: s.start(s.queuedJob(), broken.Name).ID, Number: 1}
		outcome := &model.Outcome{Cause: model.Exited, Code: 1, Usage: &model.Usage{}}
		ends = append(ends, protocol.RunReport{Run: run, Outcome: outcome})
	}
	broken.report(ends...)
	if !harness.Poll(find) {
		s.T.Fatal("no failed job is listed")
	}
	// The node is deleted, because what the head holds against it would change with time.
	change := model.Change{Verb: model.Delete, Kind: model.NodeKind, Names: []string{broken.Name}}
	s.root.request("POST /v1/settings", change).expect(s.T, http.StatusOK, "")
	return job
}
