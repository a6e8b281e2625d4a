//go:build system

package system

import (
	"testing"

	"purser/tests/harness"
)

// holdMemory returns a command that fills some memory, creates JOBID.started, and keeps the memory until "go" exists.
func holdMemory(size string) string {
	return "dd if=/dev/zero bs=" + size + " count=1 2>/dev/null | { head -c 1 >/dev/null; " + untilGo + "; wc -c; }"
}

// smallNode starts a cluster whose node offers 400mb. The kernel limits its agent and its jobs together to little more.
func smallNode(t *testing.T, cgroups string) (n1 *harness.Host, ann, ben harness.Shell) {
	outside := harness.NewShell(t)
	parent := outside.Run(`echo /sys/fs/cgroup/memory$(awk -F: '$2 == "memory" {print $3}' /proc/self/cgroup)` +
		`/${PWD##*/}`)
	if outside.Try("mkdir "+parent).Status != 0 {
		t.Skip("this machine has no memory controller of version 1; the guest checks version 2")
	}
	t.Cleanup(func() { outside.Until("find "+parent+" -depth -type d -delete && echo gone", "^gone$") })
	outside.Run("echo 520M >" + parent + "/memory.limit_in_bytes")

	n := harness.NewNetwork(t, "head", "n1")
	head := n.Hosts["head"]
	n1 = n.Hosts["n1"]
	head.Start("--server")
	n1.Configure("cores = 8\nmemory = '400mb'\nlogin_shell = false\ncgroups = '" + cgroups + "'")
	n1.Run("mount -t tmpfs tmpfs /dev/shm && purser join head " + head.Run("purser token"))
	n1.Run("echo $$ >" + parent + "/cgroup.procs; " +
		"setsid purser --agent </dev/null >n1.log 2>&1 & echo $! >/run/daemon.pid")
	head.Until("pbsnodes -l all", "^n1 +free")
	return n1, head.As("ann"), head.As("ben")
}

// agentMemoryGroup is a shell word for the agent's own cgroup.
const agentMemoryGroup = `/sys/fs/cgroup/memory` +
	`$(awk -F: '$2 == "memory" {print $3}' /proc/$(cat /run/daemon.pid)/cgroup)`

// awaitLoweredLimit waits until the jobs that requested no memory are limited to about the 200mb that they hold.
// The kernel's figures can lag, and the agent then sets that limit only at its next check.
func awaitLoweredLimit(node *harness.Host) {
	node.Until("cat "+agentMemoryGroup+"/purser-*/unbooked/memory.limit_in_bytes", "^2[0-9]{8}$")
}

const (
	bookedNone = "job killed: out of memory: the job requested none"
	evicted    = "other jobs needed the node's memory"
)

func TestAJobInMemoryThatOthersRequestedMayStayButNotGrow(t *testing.T) {
	for _, cgroups := range []string{"v1", "off"} {
		t.Run(cgroups, func(t *testing.T) {
			t.Parallel()
			n1, ann, ben := smallNode(t, cgroups)
			const script = `until [ -e read ]; do sleep 0.05; done
				dd if=/dev/zero of=cache bs=1M count=60 conv=fsync; cat cache >/dev/null; rm cache; touch cached
				until [ -e grow ]; do sleep 0.05; done
				`
			grower := ben.Submit("-j oe -o grower", holdMemory("200M")+" &\n"+script+holdMemory("80M"))
			ben.Until("ls", grower+".started")
			idle := ann.Submit("-l mem=390mb", untilGo)
			ann.Until("ls", idle+".started")
			if cgroups == "v1" {
				awaitLoweredLimit(n1)
			}
			ben.Run("touch read")
			ben.Until("ls", "cached")
			ben.Expect("qstat -f -1 "+grower, 0, "job_state = R")
			ben.Run("touch grow")
			ben.Finish(grower, "-10")
			ben.Expect("cat grower", 0, bookedNone)
			ann.Run("touch go")
			ann.Finish(idle, "0")
		})
	}
}

func TestAJobWithoutAMemoryRequestNeverKillsOneWith(t *testing.T) {
	for _, cgroups := range []string{"v1", "off"} {
		t.Run(cgroups, func(t *testing.T) {
			t.Parallel()
			_, ann, ben := smallNode(t, cgroups)

			// Any job may use free memory, including what another job has requested but does not use.
			// The kernel kills the largest process, so the small job's must be smaller than any of the swarm below.
			small := ben.Submit("-r n -o small", holdMemory("200K"))
			large := ben.Submit("-K 30 -j oe -o large",
				"trap '' TERM; [ -e again ] && exit; touch again; "+holdMemory("300M"))
			ben.Until("ls "+small+".started "+large+".started | wc -l", "^2$")
			ann.Finish(ann.Submit("-l mem=390mb", "sleep 1"), "0")
			ben.Expect("qstat -f -1 "+large, 0, "job_state = R")

			// A job that fills its requested memory at full speed evicts the fewest jobs, and those run again.
			booked := ann.Submit("-l mem=300mb -o booked", holdMemory("280M"))
			ben.Finish(large, "0")
			ben.Expect("tracejob "+large, 0, evicted)
			ann.Until("ls", booked+".started")

			// The kernel would kill the largest process, which belongs to the job that requested its memory.
			swarm := ben.Submit("-j oe -o swarm", "for i in $(seq 40); do "+holdMemory("20M")+" & done; wait")
			ben.Finish(swarm, "-10")
			ben.Expect("cat swarm", 0, bookedNone)

			// A job that grows faster than it is sampled is told why it was killed, too.
			sudden := ben.Submit("-j oe -o sudden", "dd if=/dev/zero of=/dev/null bs=400M count=1")
			ben.Finish(sudden, "-10")
			ben.Expect("cat sudden", 0, bookedNone)

			ann.Run("touch go")
			ben.Finish(small, "0")
			ann.Finish(booked, "0")
			ann.Expect("cat booked", 0, "^293601279$")
			output := finished(ben, "", "dd if=/dev/zero of=/dev/null bs=300M count=1 2>/dev/null && echo fine")
			expect(t, output, "^fine$")
		})
	}
}

// The kernel kills the largest process below a limit, whichever job has reached it.
func TestAJobThatDidNotGrowIsRequeued(t *testing.T) {
	t.Parallel()
	n1, ann, ben := smallNode(t, "v1")
	large := ben.Submit("", "[ -e again ] && exit; touch again; "+holdMemory("200M"))
	ben.Until("ls", large+".started")
	idle := ann.Submit("-l mem=390mb", untilGo)
	ann.Until("ls", idle+".started")
	awaitLoweredLimit(n1)
	ann.Await(ann.Submit("", "dd if=/dev/zero of=/dev/null bs=50M count=1"), "C")
	ben.Finish(large, "0")
	ben.Expect("tracejob "+large, 0, evicted)
	ann.Run("touch go")
	ann.Finish(idle, "0")
}

// Files in memory outlast a kill, and a process may lower its oom_score_adj again, so only a cgroup's limit is enough.
func TestTheKernelLimitsJobsWithoutAMemoryRequest(t *testing.T) {
	t.Parallel()
	n1, ann, ben := smallNode(t, "v1")
	booked := ann.Submit("-l mem=300mb", untilGo+"; dd if=/dev/zero of=/dev/null bs=280M count=1")
	ann.Until("ls", booked+".started")
	ben.Finish(ben.Submit("", "echo 0 >/proc/self/oom_score_adj; cat /dev/zero >/dev/shm/fill"), "-10")
	ann.Run("touch go")
	ann.Finish(booked, "0")

	// The files that are left neither delay a larger request nor count against it.
	larger := ann.Submit("-l mem=390mb", "dd if=/dev/zero of=/dev/null bs=370M count=1")
	ann.Finish(larger, "0")
	n1.Expect("ls /dev/shm", 0, "^$")

	// If something other than a job has taken the memory, a job within its request is not blamed.
	n1.Run("echo $$ >" + agentMemoryGroup + "/cgroup.procs && head -c 200M /dev/zero >/dev/shm/service")
	starved := ann.Submit("-r n -j oe -o starved -l mem=390mb", "dd if=/dev/zero of=/dev/null bs=370M count=1")
	ann.Finish(starved, "-4")
	ann.Expect("cat starved", 0, "job killed: out of memory: the node had none left")
	n1.Run("rm /dev/shm/service")
}

func TestSharedMemoryIsRemovedWhenARequestNeedsIt(t *testing.T) {
	const useAll = "dd if=/dev/zero of=/dev/null bs=370M count=1"
	for _, cgroups := range []string{"v1", "off"} {
		t.Run(cgroups, func(t *testing.T) {
			t.Parallel()
			n1, ann, ben := smallNode(t, cgroups)

			// Files stay while there is room for them, and the oldest go first.
			ben.Finish(ben.Submit("", "cd /dev/shm; mkdir old; head -c 100M /dev/zero >old/data; chmod 0 old"), "0")
			ben.Finish(ben.Submit("-l mem=150mb", "head -c 100M /dev/zero >/dev/shm/new"), "0")
			ann.Finish(ann.Submit("-l mem=150mb", "true"), "0")
			n1.Expect("echo /dev/shm/*", 0, "^/dev/shm/new /dev/shm/old$")
			ann.Finish(ann.Submit("-l mem=250mb", "true"), "0")
			n1.Expect("echo /dev/shm/*", 0, "^/dev/shm/new$")

			// A running job's request covers the files that it has written.
			writer := ben.Submit("-l mem=150mb",
				"head -c 100M /dev/zero >/dev/shm/booked; "+untilGo+"; rm /dev/shm/booked")
			ben.Until("ls", writer+".started")
			ann.Finish(ann.Submit("-l mem=240mb", "true"), "0")
			n1.Expect("echo /dev/shm/*", 0, "^/dev/shm/booked$")
			ben.Run("touch go")
			ben.Finish(writer, "0")
			ben.Run("rm go")

			// A job that may be using files which are removed is requeued.
			const script = "[ -e again ] && exit; touch again; head -c 100M /dev/zero >/dev/shm/live; "
			running := ben.Submit("", script+untilGo)
			ben.Until("ls", running+".started")
			ann.Finish(ann.Submit("-r n -l mem=390mb", useAll), "0")
			ben.Finish(running, "0")
			ben.Expect("tracejob "+running, 0, evicted)
			n1.Expect("ls /dev/shm", 0, "^$")

			const segment = `perl -e 'shmwrite(shmget(0, 2e8, 0600), "", 0, 2e8) or die'`
			ben.Finish(ben.Submit("", segment), "0")
			n1.Expect("ipcs -m", 0, " ben ")
			ann.Finish(ann.Submit("-r n -l mem=390mb", useAll), "0")
			n1.Expect("ipcs -m | grep -c ben", 1, "^0$")
		})
	}
}
