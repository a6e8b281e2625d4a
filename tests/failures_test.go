package tests

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"purser/tests/harness"
)

// The five failures of other systems that Purser makes impossible.

func TestGhostJob(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1 --cores 2", harness.Quick)
	ghost := c.Submit("-l size=1", gate)
	pid := c.PID(ghost + ".pid")
	c.Kill("node01")
	c.Until("pbsnodes -l", "down")
	next := c.Submit("", "true")

	c.Run("qdel " + ghost)
	c.Await(ghost, "E")
	c.Expect("qstat -Bf", 0, "resources_assigned.size = 1")
	c.Run("qdel -p " + ghost)
	c.Await(ghost, "C")
	c.Expect("qstat -Bf", 0, `resources_assigned.size = 0\n *resources_fenced.ncpus = 2`)
	c.Expect("pbsnodes node01", 0, "fenced = 0-1/"+ghost)
	c.Expect("purser audit", 1, "fenced on node01")
	if !harness.Alive(pid) || c.Attribute(next, "job_state") != "Q" {
		t.Fatal("the job should run on, and keep its cores, while its node is away")
	}

	c.Revive("node01")
	c.Finish(next, "0")
	if harness.Alive(pid) {
		t.Fatal("the cores were given away under a live job")
	}
	c.Run("purser audit")
}

func TestDoubleBooking(t *testing.T) {
	t.Parallel()
	const submitters, each = 8, 25
	c := harness.Start(t, "--nodes 5 --cores 4", harness.Quick)
	c.Run(`qmgr -c 'set node @default np = 1'`)
	c.Expect("pbsnodes node05", 0, `np = 1\n(.*\n)*.*ncpus=4`)
	c.Write("job", `node=$(cat "$PBS_NODEFILE"); echo "begin $PBS_JOBID" >>$node; sleep 0.02; echo "end $PBS_JOBID" >>$node`)
	var group sync.WaitGroup
	for range submitters {
		group.Go(func() {
			if result := c.Try(fmt.Sprintf("for i in $(seq %d); do qsub -d . -j oe -o /dev/null job || exit; done", each)); result.Status != 0 {
				t.Error(result.Stderr)
			}
		})
	}
	group.Wait()
	c.Until("qstat -c | wc -l", "^0$")
	ran := map[string]bool{}
	for node := range strings.FieldsSeq(c.Run("ls node0?")) {
		lines := strings.Split(c.Run("cat "+node), "\n")
		for i := 0; i < len(lines); i += 2 {
			job, begins := strings.CutPrefix(lines[i], "begin ")
			if !begins || i+1 == len(lines) || lines[i+1] != "end "+job || ran[job] {
				t.Fatalf("jobs overlapped or ran twice on %s: %q", node, lines[i:])
			}
			ran[job] = true
		}
	}
	if len(ran) != submitters*each {
		t.Fatalf("%d jobs ran", len(ran))
	}
}

func TestPhantomSwap(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1 --cores 3 --mem 10mb", harness.Quick)
	c.Await(c.Submit("-l mem=10mb", gate), "R")
	wantsMemory := c.Submit("-l mem=1mb", "true")
	c.Finish(c.Submit("", "true"), "0")
	c.Expect("qstat -s "+wantsMemory, 0, `needs 1 chunk with ncpus=1:mem=1mb.*short of mem \(best: node01 with mem=0b free\)`)

	c.Run("qmgr -c 'create node unseen'")
	if shown := c.Run("pbsnodes unseen"); strings.Contains(shown, "mem") || strings.Contains(shown, "np =") {
		t.Fatalf("figures were invented for a node that never reported:\n%s", shown)
	}
	c.Run("touch go")
	c.Finish(wantsMemory, "0")
}

func TestHalfAnAllocation(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 2 --cores 8", harness.Quick)
	c.Run("qmgr -c 'set server resources_available.nodect = 999999' && qmgr -c 'set queue batch resources_available.nodect = 999999'")
	blocker := c.Submit("-l nodes=node02", gate)
	c.Await(blocker, "R")
	job := c.Submit("-l nodes=2:ppn=8 -o out", `uniq -c "$PBS_NODEFILE"`)
	c.Expect("qstat -s "+job, 0, `Q .*\n.*needs 2 nodes with ncpus=8, and there is room for 1`)
	c.Run("touch go")
	c.Finish(job, "0")
	if hosts := c.Attribute(job, "exec_host"); hosts != "node01/0-7+node02/0-7" {
		t.Fatal("exec_host is", hosts)
	}
	c.Expect("cat out", 0, `\A +8 node01\n +8 node02\n\z`)
}

func TestTurnedNegative(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 2 --cores 2", harness.Quick)
	c.Expect("qmgr -c 'create resource bad type=boolean,flag=nh'", 2, "a boolean cannot be counted")
	c.Run(`qmgr -c 'create resource fast type=boolean,flag=h; set node node01 resources_available.fast=true; set server refuse_unrunnable=false'`)
	impossible := c.Submit("-t 1-100000 -l select=2:ncpus=2:fast=true", "true")
	c.Finish(c.Submit("-t 1-20 -j oe -o /dev/null -l select=1:fast=true", "true"), "0")
	c.Expect("qstat -f -1 '"+impossible+"'", 0, "comment = Can Never Run: .*1 node without fast=True")
	c.Expect("qstat -Bf | grep resources_assigned", 0, `\A *resources_assigned.size = 0\n\z`)
	c.Expect(`grep -c -v level=INFO "$PURSER_SANDBOX/head.log"`, 1, "^0$")
	c.Run("purser audit")
}
