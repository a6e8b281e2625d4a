//go:build system

package system

import (
	"testing"

	"purser/tests/harness"
)

// hold is a command that fills some memory, says so, and keeps it until the file "go" exists.
func hold(size string) string {
	return "dd if=/dev/zero bs=" + size + " count=1 2>/dev/null | { head -c 1 >/dev/null; " + gate + "; wc -c; }"
}

// smallNode offers 400mb, and the kernel gives its agent and its jobs together little more.
func smallNode(t *testing.T, cgroups string) (n1 *harness.Host, ann, ben harness.Shell) {
	outside := harness.Outside(t)
	parent := outside.Run(`echo /sys/fs/cgroup/memory$(awk -F: '$2 == "memory" {print $3}' /proc/self/cgroup)/${PWD##*/}`)
	if outside.Try("mkdir "+parent).Status != 0 {
		t.Skip("this machine has no memory controller of version 1; the guest checks version 2")
	}
	t.Cleanup(func() { outside.Until("find "+parent+" -depth -type d -delete && echo gone", "^gone$") })
	outside.Run("echo 520M >" + parent + "/memory.limit_in_bytes")

	n := harness.NewNetwork(t, "head", "n1")
	head, n1 := n.Hosts["head"], n.Hosts["n1"]
	head.Start("--server")
	n1.Configure("cores = 8\nmemory = '400mb'\nlogin_shell = false\ncgroups = '" + cgroups + "'")
	n1.Run("mount -t tmpfs tmpfs /dev/shm && purser join head " + head.Run("purser token"))
	n1.Run("echo $$ >" + parent + "/cgroup.procs; setsid purser --agent </dev/null >n1.log 2>&1 & echo $! >/run/daemon.pid")
	head.Until("pbsnodes -l all", "^n1 +free")
	return n1, head.As("ann"), head.As("ben")
}

const bookedNone = "job killed: out of memory: the job booked none"

func TestAJobWithoutABookingNeverKillsOneWith(t *testing.T) {
	for _, cgroups := range []string{"v1", "off"} {
		t.Run(cgroups, func(t *testing.T) {
			t.Parallel()
			_, ann, ben := smallNode(t, cgroups)

			// Free memory is anyone's, until it is booked. Then the fewest jobs go, without time to linger.
			small := ben.Submit("-o small", hold("10M"))
			large := ben.Submit("-K 30 -j oe -o large", "trap '' TERM; "+hold("300M"))
			ben.Until("ls "+small+".started "+large+".started | wc -l", "^2$")
			booked := ann.Submit("-l mem=300mb -o booked", hold("280M"))
			ben.Finish(large, "-10")
			ben.Expect("cat large", 0, bookedNone)
			ann.Until("ls", booked+".started")

			// The kernel would choose the largest process, which is the booked job's.
			swarm := ben.Submit("-j oe -o swarm", "for i in $(seq 40); do "+hold("20M")+" & done; wait")
			ben.Finish(swarm, "-10")
			ben.Expect("cat swarm", 0, bookedNone)

			// One that grows faster than it is sampled is told why, too.
			sudden := ben.Submit("-j oe -o sudden", "dd if=/dev/zero of=/dev/null bs=400M count=1")
			ben.Finish(sudden, "-10")
			ben.Expect("cat sudden", 0, bookedNone)

			ann.Run("touch go")
			ann.Finish(booked, "0")
			ann.Expect("cat booked", 0, "^293601279$")
			expect(t, finished(ben, "", "dd if=/dev/zero of=/dev/null bs=300M count=1 2>/dev/null && echo fine"), "^fine$")
		})
	}
}

// Files in memory outlast a kill, and a process may be able to lower its score again.
func TestTheLimitOnJobsWithoutABookingIsTheKernels(t *testing.T) {
	t.Parallel()
	n1, ann, ben := smallNode(t, "v1")
	booked := ann.Submit("-l mem=300mb", gate+"; dd if=/dev/zero of=/dev/null bs=280M count=1")
	ann.Until("ls", booked+".started")
	ben.Finish(ben.Submit("", "echo 0 >/proc/self/oom_score_adj; cat /dev/zero >/dev/shm/fill"), "-10")
	ann.Run("touch go")
	ann.Finish(booked, "0")

	// What has been left is in the way of a larger booking, which waits for it to go and is not killed.
	larger := ann.Submit("-l mem=390mb", "dd if=/dev/zero of=/dev/null bs=370M count=1")
	ann.Until("qstat -f -1 "+larger, `n1: jobs that booked no memory have left \d+kb of it in files`)
	n1.Run("rm /dev/shm/fill")
	ann.Finish(larger, "0")
}
