package tests

import (
	"os"
	"testing"

	"purser/tests/harness"
)

// A sandbox samples its jobs' memory, as a node without cgroups does. tests/system checks the same with cgroups.
func TestJobsWithoutAMemoryRequestAreEvictedOnlyWhenNeeded(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1 --mem 200mb", harness.NoLoginShell)
	booker := c.Shell
	other := c.Shell
	if os.Geteuid() == 0 {
		booker = c.As("daemon")
		other = c.As("bin")
	}
	const options = "-S /bin/sh -j oe "
	holding := func(size string) string {
		return "cat /proc/self/oom_score_adj; " +
			"dd if=/dev/zero bs=" + size + " count=1 | { head -c 1 >/dev/null; " + untilGo + "; }"
	}
	small := other.Submit(options+"-o small", holding("1M"))
	large := other.Submit(options+"-r n -o large", holding("120M"))
	c.PID(small + ".pid")
	c.PID(large + ".pid")

	// Memory that is requested but not used evicts no job.
	booker.Finish(booker.Submit(options+"-o /dev/null -l mem=190mb", "sleep 1"), "0")
	other.Expect("qstat -f -1 "+large, 0, "job_state = R")

	booked := booker.Submit(options+"-o booked -l mem=150mb", holding("100M"))
	other.Finish(large, "-4")
	other.Expect("cat large", 0,
		`\A1000\n(.*\n)*.*other jobs needed the node's memory: this job requested none.* 1[12]\dmb`)
	c.PID(booked + ".pid")
	booker.Expect("cat booked", 0, `\A`+c.Run("cat /proc/self/oom_score_adj")+"$")

	// A restarted agent knows what is allocated, and stops a job that grows into it.
	c.Kill("node01")
	c.Restart("node01")
	late := other.Submit(options+"-o late", holding("90M"))
	other.Finish(late, "-10")
	other.Expect("qstat -f -1 "+late, 0, "comment = node01: out of memory: the job requested none")

	// A small job still runs on a node whose memory is all allocated.
	rest := booker.Submit(options+"-o /dev/null -l mem=50mb", untilGo)
	c.PID(rest + ".pid")
	other.Finish(other.Submit(options+"-o /dev/null", "true"), "0")

	c.Run("touch go")
	booker.Finish(booked, "0")
	other.Finish(small, "0")
}
