package tests

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"purser/tests/harness"
)

// These tests reproduce five well-known failures of other batch systems, and check that Purser does not have them.

// A "ghost job": a job that is purged while its node is down keeps its cores until the node has killed it.
func TestAPurgedJobKeepsItsCoresUntilItsNodeReturns(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1 --cores 2", harness.NoLoginShell)
	ghost := c.Submit("-l size=1", untilGo)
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
	c.Expect("purser audit", 1, `on node01 \(fenced\)`)
	if !harness.Alive(pid) || c.Attribute(next, "job_state") != "Q" {
		t.Fatal("the job should run on, and keep its cores, while its node is down")
	}

	c.Restart("node01")
	c.Finish(next, "0")
	if harness.Alive(pid) {
		t.Fatal("the cores were given away under a live job")
	}
	c.Run("purser audit")
}

// "Double booking": concurrent submissions never put two jobs on one slot, and no job runs twice.
func TestConcurrentJobsNeverShareASlot(t *testing.T) {
	t.Parallel()
	const submitters, each = 8, 25
	c := harness.Start(t, "--nodes 5 --cores 4", harness.NoLoginShell)
	c.Run(`qmgr -c 'set node @default np = 1'`)
	c.Expect("pbsnodes node05", 0, `np = 1\n(.*\n)*.*ncpus=4`)
	c.Write("job", `node=$(cat "$PBS_NODEFILE"); echo "begin $PBS_JOBID" >>$node; sleep 0.02; `+
		`echo "end $PBS_JOBID" >>$node`)
	var group sync.WaitGroup
	for range submitters {
		group.Go(func() {
			result := c.Try(fmt.Sprintf("for i in $(seq %d); do qsub -d . -j oe -o /dev/null job || exit; done", each))
			if result.Status != 0 {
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

// startWithMeminfo starts a sandbox whose node reads the given text as /proc/meminfo. If it is empty, there is no such
// file.
func startWithMeminfo(t *testing.T, meminfo, toml string) *harness.Sandbox {
	shell := harness.NewShell(t)
	shell.Write("etc/purser.toml", harness.NoLoginShell+toml)
	shell.Write("proc/loadavg", "0 0 0 1/1 1\n")
	shell.Env = append(shell.Env, "HOST_PROC="+shell.Dir+"/proc")
	if meminfo != "" {
		shell.Write("proc/meminfo", meminfo)
	}
	return shell.Sandbox("--etc etc --nodes 1 --cores 2")
}

// meminfoWithSwap returns a /proc/meminfo with no free memory, and that much swap.
func meminfoWithSwap(totalMB, freeMB int) string {
	const format = "MemTotal: 1024 kB\nMemAvailable: 0 kB\nSwapTotal: %d kB\nSwapFree: %d kB\n"
	return fmt.Sprintf(format, totalMB<<10, freeMB<<10)
}

// "Phantom swap": what a node reports of its swap never blocks a job that asked for none.
func TestReportedSwapBlocksOnlyJobsThatAskForIt(t *testing.T) {
	t.Parallel()
	const utilized = "[scheduler.availability]\nswap = 'utilized'\n"
	for name, node := range map[string]struct{ meminfo, status, available string }{
		"no swap":    {meminfoWithSwap(0, 0), "totmem=1024kb,availmem=0kb", "0b"},
		"full swap":  {meminfoWithSwap(2048, 8), "totmem=2098176kb,availmem=8192kb", "8mb"},
		"no figures": {"", `nsessions=\d,ncpus=2,loadave`, "unknown"},
	} {
		for _, toml := range []string{"", utilized} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				c := startWithMeminfo(t, node.meminfo, toml)
				c.Await(c.Submit("", untilGo), "R")
				c.Until("pbsnodes node01", node.status)
				c.Finish(c.Submit("", "true"), "0")
				if toml == "" {
					return
				}
				job := c.Submit("-l swap=1gb", "true")
				figures := "swap: wanted 1gb, available " + node.available
				c.Expect("purser why "+job, 0, "^  node01: "+figures)
				c.Expect("checkjob -v "+job, 0, `\[Swap +: +1\]\n(.*\n)*node01 +rejected : Swap \(`+figures)
				c.Expect("checkjob "+job, 0, `cannot run .*swap=1gb.*`+
					`node01: (only swap=`+node.available+` free|no swap free|no measurement of swap)`)
			})
		}
	}
}

func TestMeasuredUsageCountsOnlyIfThePolicySaysSo(t *testing.T) {
	t.Parallel()
	c := startWithMeminfo(t, meminfoWithSwap(2048, 8), "")
	c.Finish(c.Submit("-l swap=1gb,mem=1gb", "true"), "0")

	c = startWithMeminfo(t, "", "[scheduler.availability]\nncpus = 'combined'\nmem = 'combined'\n")
	c.Finish(c.Submit("-l ncpus=2,mem=1gb", "true"), "0")
	c.Run("qmgr -c 'create node unseen'")
	shown := c.Run("pbsnodes unseen; checknode unseen")
	if regexp.MustCompile("mem|MEM|SWAP|np =").MatchString(shown) {
		t.Fatalf("figures were invented for a node that never reported:\n%s", shown)
	}
	c.Write("proc/loadavg", "1.2 0 0 1/1 1\n")
	c.Write("proc/meminfo", meminfoWithSwap(0, 0))
	c.Until("pbsnodes node01", "availmem=0kb.*loadave=1.20")
	job := c.Submit("-l ncpus=2,mem=1gb", "true")
	c.Expect("purser why "+job, 0,
		"node01: ncpus: wanted 2, available 1 as measured on the node\n"+
			".*node01: mem: wanted 1gb, available 0b as measured")
	c.Write("proc/loadavg", "0 0 0 1/1 1\n")
	c.Write("proc/meminfo", "MemTotal: 16777216 kB\nMemAvailable: 16777216 kB\n")
	c.Finish(job, "0")
}

// "Half an allocation": a job waits for all the nodes that it asked for, and never starts on some of them.
func TestAJobNeverStartsOnPartOfItsNodes(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 2 --cores 8", harness.NoLoginShell)
	c.Run("qmgr -c 'set server resources_available.nodect = 999999' && " +
		"qmgr -c 'set queue batch resources_available.nodect = 999999'")
	blocker := c.Submit("-l nodes=node02", untilGo)
	c.Await(blocker, "R")
	job := c.Submit("-l nodes=2:ppn=8 -o out", `uniq -c "$PBS_NODEFILE"`)
	c.Expect("qstat -s "+job, 0, `Q .*\n.*needs 2 nodes with ncpus=8 each, but only 1 node`)
	c.Run("touch go")
	c.Finish(job, "0")
	if hosts := c.Attribute(job, "exec_host"); hosts != "node01/0-7+node02/0-7" {
		t.Fatal("exec_host is", hosts)
	}
	c.Expect("cat out", 0, `\A +8 node01\n +8 node02\n\z`)
}

// "Turned negative": no change of the settings under running jobs makes a count negative, and jobs that cannot run
// neither block others nor fill the log.
func TestChangedSettingsNeverMakeACountNegative(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 3 --cores 2", harness.NoLoginShell)
	c.Expect("qmgr -c 'create resource bad type=boolean,flag=nh'", 2, "a boolean cannot be counted")
	c.Write("setup", `create resource intel type=boolean
		create resource token type=long,flag=q
		create queue dead enabled=t,started=t
		set node node03 queue=dead,state=offline
		set server resources_available.intel=True,resources_available.token=3,refuse_unrunnable=false
		set queue batch resources_available.intel=True,resources_default.preempt_targets=NONE,`+
		`resources_available.preempt_targets=NONE`)
	c.Run("qmgr <setup")
	first := c.Submit("-l ncpus=2,intel=True,token=2", untilGo)
	second := c.Submit("-l ncpus=2,intel=True,token=1", untilGo)
	c.Await(first, "R")
	c.Await(second, "R")
	behind := c.Submit("-l nodes=2:ppn=2,walltime=10:00,token=1", "true")
	c.Expect("purser why "+behind, 0, `Estimated start\n  unknown: job \d has no walltime`)
	c.Expect("qstat -f "+behind+" | grep -c estimated", 1, "^0$")

	findNegative := "{ qstat -Bf; qstat -Qf; qstat -f; pbsnodes -a; diagnose -n; showbf -S; " +
		"purser why " + behind + "; } | grep -E '(=|= |has |available | )-[0-9]'"
	for _, change := range []string{
		"set server resources_available.token=1",
		"set server resources_available.intel=False",
		"set node node01 np=1",
		"unset queue batch resources_available",
		"unset server resources_available",
		"unset node node01 np",
	} {
		c.Run("qmgr -c '" + change + "'")
		c.Expect("qstat -Bf", 0, `resources_assigned.ncpus = 4\n(.*\n)* *resources_assigned.token = 3\n`)
		c.Expect(findNegative, 1, `\A\z`)
	}
	c.Run("purser audit && touch go")
	c.Finish(behind, "0")

	impossible := c.Submit("-t 1-100000 -l ncpus=3", "true")
	stranded := c.Submit("-t 1-20 -q dead -j oe -o /dev/null", "true")
	const otherLines = `grep -cvE 'msg="job (started|ended)"' "$PURSER_SANDBOX/head.log"`
	lines := c.Run(otherLines)
	c.Finish(c.Submit("-t 1-20 -j oe -o /dev/null", "true"), "0")
	c.Expect("qstat -f -1 '"+impossible+"'", 0, "comment = Can Never Run: .*: only ncpus=")
	c.Expect("qstat -f -1 '"+stranded+"'", 0, "comment = Not Running: .*node03: offline")
	c.Expect(otherLines, 0, "^"+lines+"$")
	c.Run("pbsnodes -c node03")
	c.Finish(stranded, "0")
	c.Expect("qstat -Bf | grep resources_assigned", 0, `\A *resources_assigned.size = 0\n\z`)
	c.Expect(`grep -c -v level=INFO "$PURSER_SANDBOX/head.log"`, 1, "^0$")
	c.Run("purser audit")
}
