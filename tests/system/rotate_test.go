//go:build system

package system

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"purser/tests/harness"
)

const quietJob = "-j oe -o /dev/null "

// headDir returns the directory of a sandbox's head.
func headDir(c *harness.Sandbox, name string) string { return c.Root + "/state/" + name + "/head" }

// awaitOneAuthority waits until the doctor finds no fault, and the heads have the same key and no other.
func awaitOneAuthority(c *harness.Sandbox, heads ...string) {
	c.T.Helper()
	c.Until("purser doctor --only head,heads", `\Aok +head\nok +heads\n\z`)
	var files []string
	for _, name := range heads {
		files = append(files, headDir(c, name)+"/authority*")
	}
	c.Until("cksum "+strings.Join(files, " ")+" | cut -d' ' -f1 | sort -u | wc -l", `\A1$`)
}

func followersOf(c *harness.Sandbox) []string {
	c.T.Helper()
	leader := c.Leader()
	return slices.DeleteFunc(slices.Clone(headNames), func(name string) bool { return name == leader })
}

func TestThreeHeadsFinishARotationWhateverFails(t *testing.T) {
	c := harness.Start(t, "--heads 3 --nodes 2", harness.NoLoginShell)
	job := c.Submit(quietJob+"-l nodes=2", longScript)
	c.PID(job + ".pid")

	// A head that is down would miss the key, so nothing changes.
	follower := followersOf(c)[0]
	dir := headDir(c, follower)
	c.Kill(follower)
	c.Run("cp -a " + dir + " before")
	c.Expect("purser heads rotate", 1, follower+" (is down|did not take the new key)")
	c.Expect("purser changes | grep -c authority", 1, "^0$")
	c.Restart(follower)
	c.On(follower).Expect("purser heads rotate", 0, `\AReplaced `)
	c.Expect("purser changes | grep -c authority", 0, "^1$")
	awaitOneAuthority(c, headNames...)

	// This is the disk of a head that crashed after it had saved the key, and before the commit reached it.
	c.Kill(follower)
	staged := "before/authority.next-" + strings.Split(c.Run("purser token"), ".")[1]
	c.Run("cp " + dir + "/authority.pem " + staged + " && rm -r " + dir + " && mv before " + dir)
	c.Restart(follower)
	awaitOneAuthority(c, headNames...)

	// The leader is killed when the first head has saved the key, and then when it has itself put the key in force.
	for _, waitForCommit := range []bool{false, true} {
		leader := c.Leader()
		pid := c.Daemon(leader)
		authority := headDir(c, leader) + "/authority.pem"
		before := c.Run("cat " + authority)
		rotation := c.Command(context.Background(), "PURSER_TIMEOUT=90 purser heads rotate")
		harness.Check(t, rotation.Start())
		reached := harness.Poll(func() bool {
			files, _ := filepath.Glob(headDir(c, "*") + "/authority.next-*")
			text, _ := os.ReadFile(authority)
			return strings.TrimSpace(string(text)) != before || len(files) > 0 && !waitForCommit
		})
		if !reached {
			t.Fatal("the rotation does not begin")
		}
		harness.Kill(t, pid)
		c.Restart(leader)
		// The next leader refuses to begin again while this one is down.
		if rotation.Wait() != nil {
			c.Until("purser heads rotate", `\AReplaced `)
		}
		awaitOneAuthority(c, headNames...)
		if c.Run("cat "+authority) == before {
			t.Fatal("the authority is unchanged")
		}
	}
	c.Expect("purser changes | grep -c authority", 0, "^3$")

	// A recovery makes a rotation due, and keeps the key that the nodes trust.
	for _, name := range headNames {
		c.Kill(name)
	}
	c.On("head").Run("purser heads recover")
	c.Restart("head")
	c.Until("purser doctor --only heads", `removed head: head\[?2.*3\]?\n.*purser heads rotate`)
	c.Until("purser doctor --only head", `\Aok`)
	c.Run("purser heads rotate")
	awaitOneAuthority(c, "head")
	c.Run("touch " + job + ".go")
	c.Finish(job, "7")
	c.Expect("cat runs", 0, `\A`+job+`\n\z`)
}

func TestAFileThatIsBeingCopiedSurvivesARotation(t *testing.T) {
	c := harness.Start(t, "--heads 3 --nodes 1", harness.NoLoginShell)
	c.Run("head -c 200M /dev/urandom >large")
	job := c.Submit(quietJob+"-W stagein=copy@login:"+c.Dir+"/large", "cmp large copy")
	const findPID = `sed -n 's/.*"supervisor_pid":\([0-9]*\).*/\1/p' "$PURSER_SANDBOX"/state/node01/node/runs/*`
	c.Until(findPID+" | tee pid", `^\d+$`)
	supervisor := c.PID("pid")
	// The supervisor is stopped once it has a part of the file.
	c.Until("find . -type f -size +1M ! -name large", ".")
	harness.Stop(t, supervisor)
	t.Log(c.Run("ls -lA"))
	rotation := c.Command(context.Background(), "purser heads rotate")
	harness.Check(t, rotation.Start())
	c.Until("purser changes", "replace the certificate authority")
	harness.Check(t, syscall.Kill(supervisor, syscall.SIGCONT))
	harness.Check(t, rotation.Wait())
	c.Finish(job, "0")
}

// runAgentOnHead makes a head's host a node too, until the test ends. The agent's log is agent/log.
func runAgentOnHead(c *harness.Sandbox, head string) {
	c.T.Helper()
	c.Write("agent/purser.toml", "name = '"+head+"'\nstate_dir = '"+c.Root+"/state/"+head+"'\n"+
		"[agent]\ncores = 1\ncgroups = 'off'\nlogin_shell = false\n")
	ctx, stopAgent := context.WithCancel(context.Background())
	agent := c.On(head).Command(ctx, "exec purser --agent --etc agent 2>agent/log")
	harness.Check(c.T, agent.Start())
	c.T.Cleanup(func() {
		stopAgent()
		_ = agent.Wait()
	})
	c.Until("pbsnodes -l all", "^"+head+" +free")
}

func TestARestoreFromBeforeARotationKeepsTheJobsOnAnotherHeadsHost(t *testing.T) {
	c := harness.Start(t, "--heads 3 --nodes 0", harness.NoLoginShell)
	runAgentOnHead(c, "head2")
	job := c.Submit(quietJob+"-l nodes=head2", longScript)
	c.PID(job + ".pid")
	c.On(c.Leader()).Run("purser backup backup")
	c.Run("purser heads rotate")
	awaitOneAuthority(c, headNames...)

	for _, name := range headNames {
		c.Kill(name)
	}
	c.Run("purser restore backup")
	c.Restart("head")
	c.Until("purser doctor --only head", `\Aok`)
	c.Expect("purser doctor --only heads", 1, "key is on the disk of a removed head")
	c.Run("touch " + job + ".go")
	c.Finish(job, "7")
	c.Expect("purser heads rotate", 0, "no longer enrolled: head2.*\n.*first head's host needs another name")
}

func TestARemovedHeadAndItsAgentAreShutOutByARotation(t *testing.T) {
	c := harness.Start(t, "--heads 3 --nodes 1", harness.NoLoginShell)
	removed := followersOf(c)[0]
	runAgentOnHead(c, removed)
	// The agent on a head follows as any other does.
	c.Expect("purser heads rotate", 0, `\AReplaced .*\n(These join tokens.*\n.*\n)?Take a new backup`)
	job := c.Submit(quietJob+"-l nodes="+removed, longScript)
	c.PID(job + ".pid")

	c.Kill(removed)
	c.Expect("purser heads remove "+removed, 0, "run: purser heads rotate")
	c.Expect("purser doctor --only heads", 1, "key is on the disk of a removed head: "+removed)
	c.Expect("purser heads rotate", 1, removed+" was a head.* still has jobs")
	c.Run("touch " + job + ".go")
	c.Finish(job, "7")
	c.Expect("purser heads rotate", 0, "no longer enrolled: "+removed)
	c.Expect("purser doctor --only heads | grep FAIL", 0, `\A.*two heads cannot take over.*\n\z`)
	c.Until("cat agent/log", "no longer enrolled")

	c.On(removed).Try("purser sandbox start " + removed)
	c.Until(`cat "$PURSER_SANDBOX/`+removed+`.log"`, "authority has been replaced without this head")
	c.Finish(c.Submit(quietJob+"-l nodes=node01", "true"), "0")
}

func TestARotationWaitsForAnUpgradeAndKeepsTheFirstReleasesJobs(t *testing.T) {
	m := startReleasedCluster(t)
	// The job's supervisors are of the first release to its end, and have a file to copy then.
	script := `echo $$ >old.pid; until [ -e go ]; do sleep 0.1; done; pbsdsh printenv HOSTNAME | sort | xargs >result`
	job := m.Submit(quietJob+"-l nodes=2 -W stageout=result@head:"+m.Dir+"/copied", script)
	m.PID("old.pid")
	m.upgrade("login")
	m.upgrade("head")
	m.awaitHealthy()
	m.makeLeader("head")
	m.Expect("purser heads rotate", 1, "once every head is upgraded")
	for _, name := range []string{"head2", "head3", "node01"} {
		m.upgrade(name)
		m.awaitHealthy()
	}
	m.Until("purser heads rotate", "the release on node02 cannot follow a new authority")

	// An agent that is stopped holds nothing up, and follows once it has been upgraded.
	m.stop("node02", syscall.SIGTERM)
	m.Until("pbsnodes -l", "node02")
	m.Expect("purser heads rotate", 0, "still trust the old authority: node02")
	m.upgraded["node02"] = true
	m.start("node02")
	m.Until("purser doctor --only heads | grep FAIL", `\A.*can still start tasks in these jobs: 0\n\z`)
	m.Run("touch go")
	m.Finish(job, "0")
	m.Expect("cat copied", 0, "node01 node02")
	awaitOneAuthority(m.Sandbox, headNames...)
}
