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

const (
	bookedNone = "job killed: out of memory: the job booked none"
	displaced  = "other jobs needed the node's memory"
)

func TestAJobOverTheUnbookedShareMayStayButNotGrow(t *testing.T) {
	for _, cgroups := range []string{"v1", "off"} {
		t.Run(cgroups, func(t *testing.T) {
			t.Parallel()
			_, ann, ben := smallNode(t, cgroups)
			const script = `until [ -e read ]; do sleep 0.05; done
				dd if=/dev/zero of=cache bs=1M count=60 conv=fsync; cat cache >/dev/null; rm cache; touch cached
				until [ -e grow ]; do sleep 0.05; done
				`
			grower := ben.Submit("-j oe -o grower", hold("200M")+" &\n"+script+hold("80M"))
			ben.Until("ls", grower+".started")
			idle := ann.Submit("-l mem=390mb", gate)
			ann.Until("ls", idle+".started")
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

func TestAJobWithoutABookingNeverKillsOneWith(t *testing.T) {
	for _, cgroups := range []string{"v1", "off"} {
		t.Run(cgroups, func(t *testing.T) {
			t.Parallel()
			_, ann, ben := smallNode(t, cgroups)

			// Free memory is anyone's, and a booking that is not used takes none of it.
			small := ben.Submit("-r n -o small", hold("10M"))
			large := ben.Submit("-K 30 -j oe -o large", "trap '' TERM; [ -e again ] && exit; touch again; "+hold("300M"))
			ben.Until("ls "+small+".started "+large+".started | wc -l", "^2$")
			ann.Finish(ann.Submit("-l mem=390mb", "sleep 1"), "0")
			ben.Expect("qstat -f -1 "+large, 0, "job_state = R")

			// One that is used, at full speed, displaces the fewest jobs, which run again.
			booked := ann.Submit("-l mem=300mb -o booked", hold("280M"))
			ben.Finish(large, "0")
			ben.Expect("tracejob "+large, 0, displaced)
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
			ben.Finish(small, "0")
			ann.Finish(booked, "0")
			ann.Expect("cat booked", 0, "^293601279$")
			expect(t, finished(ben, "", "dd if=/dev/zero of=/dev/null bs=300M count=1 2>/dev/null && echo fine"), "^fine$")
		})
	}
}

// The kernel kills the largest process below a limit, whichever job has reached it.
func TestAJobThatDidNotGrowIsRequeued(t *testing.T) {
	t.Parallel()
	_, ann, ben := smallNode(t, "v1")
	large := ben.Submit("", "[ -e again ] && exit; touch again; "+hold("200M"))
	ben.Until("ls", large+".started")
	idle := ann.Submit("-l mem=390mb", gate)
	ann.Until("ls", idle+".started")
	ann.Await(ann.Submit("", "dd if=/dev/zero of=/dev/null bs=50M count=1"), "C")
	ben.Finish(large, "0")
	ben.Expect("tracejob "+large, 0, displaced)
	ann.Run("touch go")
	ann.Finish(idle, "0")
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

	// What has been left neither delays a larger booking nor comes out of it.
	larger := ann.Submit("-l mem=390mb", "dd if=/dev/zero of=/dev/null bs=370M count=1")
	ann.Finish(larger, "0")

	// If the machine itself has too little left, that is not the booked job's fault.
	ben.Finish(ben.Submit("", "head -c 200M /dev/zero >/dev/shm/more"), "0")
	starved := ann.Submit("-r n -j oe -o starved -l mem=390mb", "dd if=/dev/zero of=/dev/null bs=370M count=1")
	ann.Finish(starved, "-4")
	ann.Expect("cat starved", 0, "job killed: out of memory: the node had none left")
	n1.Run("rm /dev/shm/fill /dev/shm/more")
}
