package tests

import (
	"os"
	"testing"

	"purser/tests/harness"
)

// budgetPolicy has two accounts below a third. A core costs a credit a second.
const budgetPolicy = harness.NoLoginShell + `
[scheduler.price]
ncpus = 3600
[scheduler.accounts]
science = { leaders = ["nobody"], users = ["daemon"] }
physics = { parent = "science" }
art = { users = ["bin"] }
[scheduler.users.daemon]
account = "physics"
`

func TestUsersSpendAndSeeOnlyTheirOwnBudgets(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("acting as several users needs root; the scenario budgets covers the rest")
	}
	c := harness.Start(t, "--nodes 1 --cores 4", budgetPolicy)
	physicist := c.As("daemon")
	artist := c.As("bin")
	leader := c.As("nobody")
	c.Run("purser budget grant science 1000; purser budget grant art 700")

	// Nobody runs free, or on another's credits.
	const quiet = "-S /bin/sh -j oe -o /dev/null "
	artist.Expect("echo true | qsub -l walltime=60", 1, "needs an account with a budget.*bin may use art")
	artist.Expect("echo true | qsub -l walltime=60 -A atr", 1, `no budget for an account "atr"`)
	artist.Expect("echo true | qsub -l walltime=60 -A physics", 159, "may not use account physics")
	artist.Expect("purser budget physics", 1, "may not see the budget")
	artist.Expect("purser budget | cut -d' ' -f1", 0, `\AACCOUNT\nart\n\z`)
	for _, change := range []string{"grant art 5", "transfer science art 5", "revoke 1", "refund 0", "statement art"} {
		artist.Expect("purser budget "+change, 1, "may not")
	}

	// Two subjobs do not fit the budget together, so they run one after the other. Another account is not held up.
	array := physicist.Submit(quiet+"-l walltime=600 -t 1-2", "sleep 0.1; "+untilGo)
	physicist.Until("purser why '"+array+"'", "account science has 400 available")
	physicist.Expect("purser budget physics", 0,
		`^physics +1000.00 +600.00 +0.00 +400.00 +shares the budget of science`)
	own := artist.Submit(quiet+"-l walltime=600 -A art", "sleep 0.1")
	c.Finish(own, "0")
	c.Run("touch go")
	physicist.Run("purser wait '" + array + "'")

	// A leader sees who spent what, and shares out the credits within the tree.
	leader.Expect("purser budget statement science", 0, `^\d{4}-\d\d +physics +daemon +2 +\d+\.\d\d +0.00 +science$`)
	leader.Expect("purser budget statement art", 1, "may not see the statement")
	leader.Expect("purser budget transfer science art 5", 1, "may not transfer")
	leader.Expect("purser budget transfer science physics 5", 0, `^physics +5.00 +0.00 +0.00 +5.00$`)
	physicist.Expect("purser why -l walltime=6", 0, "has 5 available, which is 1 too few; a walltime of up to 00:00:05")

	// The books survive a crash, and a refund gives back exactly what was charged.
	c.Kill("head")
	c.Restart("head")
	c.Expect("purser budget refund '"+array+"' --reason test", 0, `^science +995.00 +0.00 +0.00 +995.00$`)
	c.Expect("purser budget science --json", 0, `"spent": 0,`)
	c.Expect("purser budget statement art --jobs", 0, `bin +charged [0-9.]+ to art for 1 +run 1, in account art`)
	c.Until("purser audit", "No inconsistency")
}

func TestAnotherUsersJobDoesNotTellItsBalance(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("acting as several users needs root")
	}
	c := harness.Start(t, "--nodes 1 --cores 4", budgetPolicy)
	c.Run("purser budget grant science 4321; qmgr -c 'set server query_other_jobs = true'")
	job := c.As("daemon").Submit("-l walltime=5000", "true")
	look := "{ purser why " + job + "; purser why --json " + job + "; qstat -f -1 " + job + "; }"
	c.As("daemon").Until(look, "has 4321 available")
	c.As("bin").Expect(look, 0, "account has too few credits")
	c.As("bin").Expect(look+" | grep -e 'available' -e 'would fit' -e 'request -l'", 1, `\A\z`)
}

func TestNoUseOfTheNodesIsFree(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 2 --cores 4", harness.NoLoginShell+"[scheduler.price]\nncpus = 3600\nmem = 1\n")

	// Revoking the only grant leaves budgets in force.
	c.Run("purser budget grant lab 5; purser budget revoke 1")
	c.Expect("echo true | qsub -l walltime=60", 1, "needs an account with a budget")

	// A job that ignores SIGTERM pays for the delay that it chose, less two seconds.
	c.Run("purser budget grant lab 1000")
	slow := c.Submit("-A lab -K 4 -l walltime=600", "trap '' TERM; touch $PBS_O_WORKDIR/ready; sleep 600")
	c.Until("ls", "ready")
	c.Run("qdel " + slow)

	// A run on a node that has failed is free, also if an operator does not wait for the head to give the node up.
	c.Run("purser budget grant other 1000")
	lost := c.Submit("-A other -l nodes=node02,walltime=600", untilGo)
	c.Await(lost, "R")
	c.Await(slow, "C")
	c.Expect("purser why --json "+slow, 0, `"stop_ms": 2000`)
	c.Expect("purser budget lab | awk '$1 == \"lab\" && $4 >= 2'", 0, "lab")
	c.Kill("node02")
	c.Until("pbsnodes -l", "node02")
	c.Run("qdel -p " + lost + "; touch go")
	c.Expect("purser budget other --json", 0, `"held": 0,\s+"spent": 0,`)
	c.Restart("node02")
	c.Until("purser audit", "No inconsistency")
}

func TestJobsInAPrepaidReservationGetNothingElseThatHasAPrice(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("a manager's reservation is free, and acting as another user needs root")
	}
	c := harness.Start(t, "--nodes 1 --cores 4", harness.NoLoginShell+"[scheduler.price]\nmem = 1\n")
	c.Run("purser budget grant lab 1000; qmgr -c 'set server resv_enable = true'")
	user := c.As("daemon")
	user.Expect("pbs_rsub -A lab -l ncpus=1 -D 600 -R $(($(date +%Y) + 1))12310000", 0, `^R0\.`)
	user.Expect("echo true | qsub -q R0 -l ncpus=1,walltime=60,mem=100mb 2>&1 || echo refused", 0, `mem(?s:.*)refused`)
	user.Expect("echo true | qsub -q R0 -l ncpus=1,walltime=60", 0, `^\d+\.`)
}
