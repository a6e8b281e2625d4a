//go:build system

package system

import (
	"regexp"
	"strings"
	"testing"

	"purser/tests/harness"
)

// twoGPUs configures two GPUs, for which harmless devices stand in.
const twoGPUs = "[[agent.gpu]]\nuuid = 'GPU-a'\ndevice = '/dev/full'\n[[agent.gpu]]\ndevice = '/dev/random'\n"

// tryDevices is a script that prints which of three devices it can open, and then CUDA_VISIBLE_DEVICES.
const tryDevices = `for d in full random zero; do head -c 1 /dev/$d >/dev/null 2>&1 && printf '%s ' $d; done; ` +
	`echo "[$CUDA_VISIBLE_DEVICES]"`

func expect(t *testing.T, got, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		t.Fatalf("want %q, got:\n%s", pattern, got)
	}
}

// This test uses whichever versions of cgroups the machine has mounted. TestGuest covers both.
func TestCgroupsConfineJobs(t *testing.T) {
	for mode, mount := range map[string]string{"v1": "cgroup .*memory", "v2": "cgroup2 "} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			if harness.NewShell(t).Try("grep -q ' "+mount+"' /proc/mounts").Status != 0 {
				t.Skip("this machine has no cgroup", mode)
			}
			n := harness.NewCluster(t, "cgroups = '"+mode+"'\n"+twoGPUs, "head", "n1")
			head := n.Hosts["head"]
			n1 := n.Hosts["n1"]
			ann := head.As("ann")
			head.Expect("cat n1.log", 0, `cgroups="`+mode)

			expect(t, finished(ann, "", tryDevices), `^zero \[\]$`)
			const showCPUs = "grep Cpus_allowed_list /proc/self/status; "
			holder := ann.Submit("-l gpus=1 -o held", showCPUs+tryDevices+"; "+untilGo+"; "+tryDevices)
			head.Until("cat held", `\ACpus_allowed_list:\s+\d+\nfull zero \[GPU-a\]`)
			second := finished(ann, "-l gpus=1", showCPUs+tryDevices)
			expect(t, second, `^Cpus_allowed_list:\s+\d+\nrandom zero \[0\]$`)
			if strings.HasPrefix(second, head.Run("head -n 1 held")+"\n") {
				t.Fatal("two jobs are pinned to one core")
			}

			head.Run("qsig -s suspend " + holder)
			head.Until("pbsnodes n1", "suspended = 0/"+holder)
			cgroup := strings.TrimPrefix(head.Run(`grep -o 'purser-n1_[0-9a-f]*' n1.log | head -n 1`), "purser")
			head.Expect("cat $(find /sys/fs/cgroup/ -path '*"+cgroup+"/1.1/*' "+
				"'(' -name freezer.state -o -name cgroup.events ')')", 0, "FROZEN|frozen 1")
			n1.Kill()
			n1.Start("--agent")
			head.Run("qsig -s resume " + holder + " && touch go")
			ann.Finish(holder, "0")
			head.Expect("tail -n 1 held", 0, `\Afull zero \[GPU-a\]`)

			killed := finished(ann, "-l mem=32mb", "dd if=/dev/zero bs=200M count=1 | sleep 600")
			expect(t, killed, `job killed: out of memory: mem \d+kb (reached|exceeded) limit 32768kb`)
			ann.Finish("3", "-10")

			// Neither a session of its own nor an empty environment hides a process from its cgroup.
			escapee := ann.Submit("-r n", `env -i setsid bash -c 'exec -a escapee sleep 600' & sleep 600`)
			head.Until("pgrep -cf ^escapee", "^1$")
			n1.Run("kill -9 $(pgrep -x purser-job)")
			ann.Finish(escapee, "-4")
			head.Expect("pgrep -cf ^escapee", 1, "^0$")

			// A node that has lost its records still finds what runs on it.
			stray := ann.Submit("-r n", `exec -a stray sleep 600`)
			head.Until("pgrep -cf ^stray", "^1$")
			n1.Kill()
			n1.Run("cd " + n1.StateDir() + "/node && rm runs/* stamp.json")
			n1.Start("--agent")
			ann.Finish(stray, "-4")
			head.Until("pgrep -cf ^stray", "^0$")
		})
	}
}

func TestUnkillableProcessIsFencedAndNamed(t *testing.T) {
	t.Parallel()
	n := harness.NewCluster(t, "cgroups = 'off'\nkill_timeout = 1", "head", "n1")
	head := n.Hosts["head"]
	ann := head.As("ann")
	// Under version 1's freezer, a process survives SIGKILL like one that waits for a dead file server.
	freezer := "/sys/fs/cgroup/freezer$(awk -F: '$2 == \"freezer\" {print $3}' /proc/self/cgroup)/${PWD##*/}"
	if head.Try("mkdir "+freezer).Status != 0 {
		t.Skip("this machine has no freezer of version 1")
	}
	defer head.Run("echo THAWED >" + freezer + "/freezer.state; pkill -x sleep; " +
		"until rmdir " + freezer + "; do sleep 0.05; done")
	job := ann.Submit("", "echo $$ >pid; exec sleep 600")
	head.Until("pgrep -x sleep", `\d`)
	head.Run("cat pid >" + freezer + "/cgroup.procs && echo FROZEN >" + freezer + "/freezer.state")
	ann.Run("qdel " + job)
	ann.Finish(job, "271")
	head.Expect("qstat -f -1 "+job, 0, `n1: process \d+ \(sleep, in state D\) has survived SIGKILL`)
	head.Expect("purser audit", 1, `on n1 \(fenced\): process`)
	head.Until("pbsnodes n1", `state = free\n(.*\n)* *fenced = 0/`+job)
	head.Run("echo THAWED >" + freezer + "/freezer.state")
	head.Until("purser audit", "No inconsistency found")
}

func TestANodeWhosePrologueKeepsFailingGoesOffline(t *testing.T) {
	t.Parallel()
	n := harness.NewCluster(t, "cores = 8", "head", "n1", "n2")
	head := n.Hosts["head"]
	n.Hosts["n1"].Run(`printf '#!/bin/sh\nexit 2\n' >/etc/purser/prologue; chmod 755 /etc/purser/prologue`)
	head.Run("pbsnodes -o n2")
	jobs := []string{head.As("ann").Submit("-t 1-3", "true"), head.As("ben").Submit("-t 1-3", "true")}
	head.Until("pbsnodes -ln", "n1 +offline +the prologue failed for 5 jobs in a row")
	head.Run("pbsnodes -c n2")
	for _, job := range jobs {
		head.Finish(job, "0")
	}
}

func TestMissingUserDelaysAJob(t *testing.T) {
	t.Parallel()
	n := harness.NewCluster(t, "", "head", "n1")
	head := n.Hosts["head"]
	n1 := n.Hosts["n1"]
	n1.Run("grep -v ^ann: /etc/passwd >/run/passwd && mount --bind /run/passwd /etc/passwd")
	job := head.As("ann").Submit("", "true")
	head.Until("qstat -s "+job, `n1: user "ann" is not known on this host`)
	head.Expect("pbsnodes -l", 0, `\A\z`)
	n1.Run("umount /etc/passwd")
	head.Finish(job, "0")
}

func TestAJobEndsWhenASisterNodeRunsOutOfMemory(t *testing.T) {
	t.Parallel()
	n := harness.NewCluster(t, "tmp_dir = '"+harness.TempDir(t)+"'", "head", "n1", "n2")
	ann := n.Hosts["head"].As("ann")
	job := ann.Submit("-l nodes=2,pmem=64mb", "pbsdsh -n 1 dd if=/dev/zero of=/dev/null bs=400M count=1000")
	ann.Finish(job, "-10")
	ann.Expect("qstat -f -1 "+job, 0, "n2: out of memory")

	// The sister ends first, and leaves the directory that the two share to the first node.
	const script = `trap 'sleep 1; echo precious >>$TMPDIR/result' TERM; echo $TMPDIR >where; ` +
		`chmod u+w $PBS_NODEFILE || sleep 600`
	job = ann.Submit("-r n -l nodes=2 -W 'stageout=$TMPDIR/result@head:result'", script)
	ann.Until("pgrep -u ann -x sleep", `\d`)
	ann.Run("qdel " + job)
	ann.Await(job, "C")
	ann.Expect("cat result; ls -d $(cat where)*", 2, "^precious$")
}
