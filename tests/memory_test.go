package tests

import (
	"os"
	"testing"

	"purser/tests/harness"
)

// A sandbox samples its jobs, as a node without cgroups does. The system tests show the same under a kernel's limit.
func TestBookedMemoryIsTakenBackOnlyWhenItIsNeeded(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1 --mem 200mb", harness.Quick)
	booker, other := c.Shell, c.Shell
	if os.Geteuid() == 0 {
		booker, other = c.As("daemon"), c.As("bin")
	}
	const options = "-S /bin/sh -j oe "
	holding := func(size string) string {
		return "cat /proc/self/oom_score_adj; dd if=/dev/zero bs=" + size + " count=1 | { head -c 1 >/dev/null; " + gate + "; }"
	}
	small := other.Submit(options+"-o small", holding("1M"))
	large := other.Submit(options+"-r n -o large", holding("120M"))
	c.PID(small + ".pid")
	c.PID(large + ".pid")

	// A booking that is not used costs nobody anything.
	booker.Finish(booker.Submit(options+"-o /dev/null -l mem=190mb", "sleep 1"), "0")
	other.Expect("qstat -f -1 "+large, 0, "job_state = R")

	booked := booker.Submit(options+"-o booked -l mem=150mb", holding("100M"))
	other.Finish(large, "-4")
	other.Expect("cat large", 0, `\A1000\n(.*\n)*.*other jobs needed the node's memory: this job held 12\d{4}kb`)
	c.PID(booked + ".pid")
	booker.Expect("cat booked", 0, `\A`+c.Run("cat /proc/self/oom_score_adj")+"$")

	// A new agent knows the bookings, and stops a job that grows into them.
	c.Kill("node01")
	c.Revive("node01")
	late := other.Submit(options+"-o late", holding("90M"))
	other.Finish(late, "-10")
	other.Expect("qstat -f -1 "+late, 0, "comment = node01: out of memory: the job booked none")

	// A small job still runs on a node that is wholly booked.
	rest := booker.Submit(options+"-o /dev/null -l mem=50mb", gate)
	c.PID(rest + ".pid")
	other.Finish(other.Submit(options+"-o /dev/null", "true"), "0")

	c.Run("touch go")
	booker.Finish(booked, "0")
	other.Finish(small, "0")
}
