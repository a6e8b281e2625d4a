package tests

import (
	"os"
	"testing"

	"purser/tests/harness"
)

// quietJob has the options of a job whose output nobody needs.
const quietJob = "-S /bin/sh -j oe -o /dev/null "

// startWithUsers starts a sandbox, and returns shells for the users daemon and bin, and for the operator games.
func startWithUsers(t *testing.T, options string) (c *harness.Sandbox, user, other, operator harness.Shell) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("acting as several users needs root; the tests of core/state and the manual cover one")
	}
	c = harness.Start(t, options, harness.NoLoginShell)
	c.Run("qmgr -c 'set server operators = games@*, resv_enable = true'")
	return c, c.As("daemon"), c.As("bin"), c.As("games")
}

func TestABanStopsOneUserThroughAFailoverUntilAnOperatorLiftsIt(t *testing.T) {
	t.Parallel()
	c, user, other, operator := startWithUsers(t, "--heads 3 --nodes 1 --cores 1")
	c.Run("qmgr -c 'p s; p n @default' >site")
	running := user.Submit(quietJob, untilGo)
	c.Await(running, "R")
	array := user.Submit(quietJob+"-t 1-2", "true")
	held := user.Submit(quietJob, "true")
	operator.Run("qhold -h s " + held)

	other.Expect("purser ban daemon", 1, "may not set or lift bans")
	operator.Expect("purser ban list", 2, "write --list")
	operator.Expect("purser ban deamon", 1, `"deamon" is not known`)
	operator.Expect("purser ban daemon --reason 'disk full'", 0, "with 3 waiting jobs held.\n.*1 running job")
	c.Kill(c.Leader())
	c.Expect("echo 'create queue new' | cat site - | purser config apply -", 0, "1 added")

	const why = "daemon is banned by games@.*: disk full"
	user.Expect("echo true | qsub", 159, why)
	user.Expect("pbs_rsub -R $(($(date +%Y) + 1))12310000 -D 60 2>&1 | cat", 0, why)
	user.Expect("purser ban --lift daemon", 1, "may not set or lift bans")
	user.Expect("qrls '"+array+"' 2>&1 | cat", 0, why)
	user.Expect("purser ban", 0, "^daemon .* disk full$")
	other.Expect("purser ban --json", 0, `\A\[\]`)
	operator.Expect("qrun "+held+" 2>&1 | cat", 0, why)
	operator.Run("qrerun " + running)
	c.Await(running, "H")
	c.Finish(other.Submit(quietJob, "true"), "0")
	for _, job := range []string{running, array, held} {
		user.Expect("purser why '"+job+"'", 0, "held because "+why)
	}

	c.Run("purser ban games")
	operator.Expect("purser ban --lift games", 1, "ask another operator")
	operator.Run("purser ban --lift daemon")
	c.Run("touch go")
	user.Run("purser wait " + running + " '" + array + "'")
	c.Expect("qselect -s H", 0, `\A`+held+`\n\z`)
	c.Expect("purser changes", 0, "games@.*  ban daemon: disk full\n(.*\n)*.*  lift the ban on daemon")
	c.Run("purser audit")
}

func TestQdelOfAUserAndConfigApplyRespectEachUsersRights(t *testing.T) {
	t.Parallel()
	c, user, other, operator := startWithUsers(t, "--nodes 1 --cores 1")
	c.Await(user.Submit(quietJob, untilGo), "R")
	user.Submit(quietJob+"-t 1-500", "true")
	kept := other.Submit(quietJob+"-h", "true")
	other.Expect("qdel -u daemon", 159, "may not delete other users' jobs")
	other.Expect("qdel -p -u bin", 159, "may not purge")
	operator.Expect("qdel -u ''", 2, "illegal -u value")
	operator.Expect("qdel -u daemon "+kept, 2, "cannot be used with a job's id")
	operator.Expect("qdel -u deamon 2>&1 | cat", 0, `"deamon" is not known`)
	operator.Run("qdel -u daemon,games")
	c.Until("qselect -s QHRE", `\A`+kept+`\n\z`)
	other.Run("qdel -u bin")
	c.Await(kept, "C")

	c.Run("qmgr -c 'set server managers = bin@head; p s; p n @default' >site; grep -v managers site >without")
	user.Expect("purser config diff site", 2, "may not compare")
	operator.Expect("purser config diff without", 1, `unset managers \(was bin@head\)`)
	operator.Expect("purser config apply without", 1, "may not change the settings")
	other.Expect("sed s/bin@/bim@/ site | purser config apply -", 1, `input:\d+: .*bin@head could no longer change`)
	other.Expect("echo 'set server managers += daemon@head' | cat site - | purser config apply -", 0, "1 changed")
	user.Expect("sed s/bin@/daemon@/ site | purser config apply -", 0, "1 changed")
	c.Expect("purser config apply without; purser changes", 0, `apply without: change server head \(unset managers\)`)
}
