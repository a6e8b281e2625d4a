//go:build system

// Package faults runs a workload on hosts in namespaces while it kills, pauses and partitions them, and fills their
// disks. It checks the result from outside, by what qsub printed and what the jobs wrote. It needs root and two cores.
//
//	make test-faults CAMPAIGN='-faults 1000 -jobs 100000'
package faults

import (
	"flag"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"purser/tests/harness"
)

var (
	leastFaults = flag.Int("faults", 60, "the least number of faults")
	leastJobs   = flag.Int("jobs", 3000, "the least number of jobs that qsub acknowledges")
	seed        = flag.Uint64("seed", 1, "chooses the faults and the jobs, but not their timing")
)

var (
	heads  = []string{"h1", "h2", "h3"}
	nodes  = []string{"n1", "n2", "n3", "n4", "n5", "n6"}
	logins = []string{"login"}
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func buildCluster(t *testing.T) *harness.Network {
	n := harness.NewNetwork(t, slices.Concat(heads, nodes, logins)...)
	first := n.Hosts[heads[0]]
	first.Start("--server")
	for _, name := range heads[1:] {
		n.Hosts[name].JoinAsHead(first)
	}
	first.Until("purser heads | grep -c 'follower *up'", "^2$")
	for _, name := range nodes {
		n.Hosts[name].Configure("cores = 2\nlogin_shell = false")
		n.Hosts[name].Join(first, "")
	}
	n.Hosts[logins[0]].Join(first, "--submit")
	first.Run("qmgr -c 'set server node_fail_requeue = 2' -c 'set server query_other_jobs = true'")
	first.Until("pbsnodes -l free | wc -l", "^6$")
	useBudgets(first)
	return n
}

// No acknowledged job is lost, run twice against its owner's wish, or given another job's cores, whatever the faults.
// Each account is charged exactly the prices of its runs.
func TestCampaign(t *testing.T) {
	n := buildCluster(t)
	began := time.Now()
	work := startWork(n)
	injector := newFaultInjector(t, n, rand.New(rand.NewPCG(*seed, 0)))
	enough := func() bool { return injector.total >= *leastFaults && work.acknowledged.Load() >= int64(*leastJobs) }
	injector.run(enough, work)
	submissions := work.stop()

	head := n.Hosts[heads[0]]
	// A node whose disk was full has drained itself, and waits for an admin.
	const clearOffline = "pbsnodes -c $(pbsnodes -l offline | cut -d' ' -f1) >/dev/null 2>&1; "
	head.Until(clearOffline+"qselect -s EHQRSTW | wc -l", `\A0\n\z`)
	head.Until("purser audit", "No inconsistency found")
	n.Switch.Until("ps -o pid,user,args -u ann,ben --no-headers; echo none", `\Anone\n\z`)
	head.Until("pingd | tail -n +2 | grep -c '[0-9]\\.h1'", `\A0\n\z`)

	if injector.supervisorsKilled == 0 {
		t.Error("no fault has hit a supervisor")
	}
	verdict := judge(submissions, readJournal(t, n), readAccounting(t, n))
	for _, finding := range verdict.findings[:min(len(verdict.findings), 20)] {
		t.Error(finding)
	}
	checkBudgets(t, head)
	took := time.Since(began).Round(time.Second)
	t.Logf("%d faults in %v:%s\nand these outcomes:%s", injector.total, took, injector.counts, verdict.counts)
}
