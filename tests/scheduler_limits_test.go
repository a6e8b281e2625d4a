package tests

import (
	"os"
	"testing"

	"purser/tests/harness"
)

func TestSchedulerLimitsApplyToEachUserApart(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("acting as several users needs root; the scenario import-limits covers the rest")
	}
	c := harness.Start(t, "--nodes 1 --cores 4", `dialect = "openpbs"`+"\n"+harness.NoLoginShell)
	ann := c.As("daemon")
	ben := c.As("bin")
	submit := func(user harness.Shell, resources string) string {
		return user.Submit("-S /bin/sh -j oe -o /dev/null -l "+resources, "sleep 600")
	}
	ann.Expect("qmgr -c 'set server max_idle = [u:daemon=0]' || echo refused", 0, "^refused$")
	c.Run(`qmgr -c 'set server max_idle = [u:PBS_GENERIC=1], max_run_ps = [u:PBS_GENERIC=36000]'`)
	c.Run(`qmgr -c 'set server eligible_time_enable = True'`)

	// Ann's second job would exceed her processor-seconds. It keeps nothing from Ben, who has his own.
	first := submit(ann, "ncpus=1,walltime=9:00:00")
	c.Await(first, "R")
	second := submit(ann, "ncpus=1,walltime=9:00:00")
	ann.Until("purser why "+second, "user daemon is already running jobs with .* processor-seconds")
	ann.Expect("purser why "+second, 0, "gains no eligible time")
	ann.Expect("qstat -f "+second, 0, `eligible_time = \d\d:\d\d:\d\d$`)
	own := submit(ben, "ncpus=1,walltime=9:00:00")
	c.Await(own, "R")

	// Only one of Ben's waiting jobs competes. His next one waits although it fits, and Ann's does not.
	wide := submit(ben, "ncpus=4,walltime=1:00")
	blocked := submit(ben, "ncpus=1,walltime=1:00")
	c.Await(submit(ann, "ncpus=1,walltime=10:00"), "R")
	ben.Until("purser why "+blocked, "user bin already has 1 job waiting ahead of this one")

	// The limits outlast a crash, and each job starts once its own obstacle has gone.
	c.Kill("head")
	c.Restart("head")
	ben.Until("purser why "+blocked, "user bin already has 1 job waiting ahead of this one")
	ben.Run("qdel " + wide)
	c.Await(blocked, "R")
	ann.Run("qdel " + first)
	c.Await(second, "R")
	c.Until("purser audit", "No inconsistency")
}
