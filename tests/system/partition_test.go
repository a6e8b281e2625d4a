//go:build system

package system

import (
	"strings"
	"testing"
	"time"

	"purser/tests/harness"
)

// A "ghost job" is one that is purged while its node is cut off, and so goes on running. Its cores must stay out of use
// until the node has killed it, and all commands must agree on the number of nodes in use throughout.
func TestAPurgedJobOnAPartitionedNodeKeepsItsCores(t *testing.T) {
	n := harness.NewCluster(t, "cores = 2", "head", "n1")
	head := n.Hosts["head"]
	ann := head.As("ann")
	agree := func(nodes string) {
		t.Helper()
		const counts = `PURSER_DIALECT=cplant qstat -a | tail -n 1; qstat -Bf | grep assigned.size; ` +
			`pingd -s | grep 'hosting PBS'`
		head.Expect(counts, 0, `\ATotal compute nodes allocated: `+nodes+`\n +resources_assigned.size = `+nodes+
			`\nNodes currently hosting PBS jobs: `+nodes+`\n\z`)
	}
	ghosts := func() bool { return n.Switch.Try("pgrep -f '^ghost'").Status == 0 }
	ghost := ann.Submit("-l size=1",
		`trap '' TERM; (setsid bash -c 'exec -a ghost sleep 600' &); touch started; exec -a ghost sleep 600`)
	head.Until("ls; pgrep -cf '^ghost'", `started\n(.*\n)*2$`)
	next := ann.Submit("-o next", `pgrep -cf '^ghost'; `+untilGo)
	waits := func(state, nodes string) {
		t.Helper()
		agree(nodes)
		if ann.Attribute(ghost, "job_state") != state || ann.Attribute(next, "job_state") != "Q" || !ghosts() {
			t.Fatalf("the job should be %s and alive, with the next one waiting:\n%s", state, head.Run("qstat -n"))
		}
	}
	waits("R", "1")
	head.Until("pingd", "^n1 +"+ghost)

	heal := n.Partition("head", "n1")
	ann.Run("qdel " + ghost)
	for !strings.Contains(head.Run("pbsnodes -l"), "down") {
		waits("E", "1")
	}
	waits("E", "1")
	head.Expect("pingd", 0, "^n1 +"+ghost+" .* stale")
	head.Run("qdel -p " + ghost)
	// The partition lasts until TCP's next retransmission would be many seconds away.
	for !strings.Contains(head.Run("pingd"), "stray, stale (2") {
		waits("C", "0")
	}
	head.Expect("purser audit", 1, `on n1 \(fenced\)`)

	heal()
	healed := time.Now()
	harness.Poll(func() bool { return !ghosts() })
	if took := time.Since(healed); took > 5*time.Second {
		t.Errorf("the ghost lived for %v after the link returned", took)
	} else {
		t.Log("the ghost was dead after", took)
	}
	head.Until("cat next", `\A0\n\z`)
	agree("1")
	head.Run("purser audit && touch go")
	ann.Finish(next, "0")
	agree("0")
	head.Expect("grep -c retrying head.log", 1, "^0$")
}

func TestLostSisterRequeuesTheJob(t *testing.T) {
	t.Parallel()
	n := harness.NewCluster(t, "cores = 1", "head", "n1", "n2", "n3")
	head := n.Hosts["head"]
	ann := head.As("ann")
	head.Run("qmgr -c 'set server node_fail_requeue = 1'")
	job := ann.Submit("-l nodes=2 -o out", `echo $(pbsdsh -s hostname); `+untilGo)
	head.Until("cat out", "n1 n2")
	heal := n.Partition("head", "n2")
	head.Until("cat out", `n1 n2\n(.*\n)*n1 n3`)
	head.Expect("pbsnodes n2", 0, "fenced = 0/"+job)
	heal()
	head.Run("touch go")
	ann.Finish(job, "0")
	head.Until("purser audit", "No inconsistency found")
}
