package tests

import (
	"testing"

	"purser/tests/harness"
)

func TestARestoreAdoptsAJobThatStartedBetweenTheBackupAndARotation(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 2", harness.NoLoginShell)
	c.Run("purser backup backup")
	job := c.Submit(quiet+"-l nodes=2 -N long", loggedScript)
	c.PID("long.pid")
	c.Run("purser heads rotate")
	c.Until("purser doctor --only heads", `\Aok`)

	c.Kill("head")
	c.Run("purser restore backup")
	c.Restart("head")
	c.Until("purser doctor --only head,heads", `\Aok +head\nok +heads\n\z`)
	c.Expect("qstat -f "+job, 0, "job_state = R")
	c.Run("touch long.go")
	c.Finish(job, "7")
}

// The head's disk is lost with the second key, and the next rotation makes another key of the same number.
func TestAJobLosesTheSecretFromALostHeadsKey(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 0", harness.NoLoginShell)
	join := "purser join --etc far " + configureHost(c, "far", "far", "") + " $(purser token)"
	c.Run(join)
	stopAgent := runAgent(c, "far")
	c.Until("pbsnodes -l all", "^far +free")
	c.Run("purser backup backup")
	job := c.Submit(quiet+"-N long", "ln -s $PURSER_ACCESS access\n"+loggedScript)
	c.PID("long.pid")
	c.Run("purser heads rotate")
	c.Until("purser doctor --only heads", `\Aok`)
	lost := c.Run("cat access")

	wipeAndRestore(c, "backup")
	stopAgent()
	c.Run(join)
	runAgent(c, "far")
	c.Until("purser doctor --only head", `\Aok`)
	c.Run("purser heads rotate")
	c.Until("purser doctor --only head,heads", `\Aok +head\nok +heads\n\z`)
	if c.Run("cat access") == lost {
		t.Error("the job still has the secret that comes from the lost key")
	}
	c.Run("touch long.go")
	c.Finish(job, "7")
}

func TestARotationWaitsForTheNodesToReportAfterARestore(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	c.Run("purser backup backup")
	job := c.Submit(quiet+"-N long", loggedScript)
	c.PID("long.pid")
	c.Kill("node01")
	wipeAndRestore(c, "backup")
	c.Expect("purser heads rotate", 1, "would lose the jobs on node01")
	c.Restart("node01")
	c.Until("purser heads rotate", `\AReplaced `)
	c.Run("touch long.go")
	c.Finish(job, "7")
}
