package tests

import (
	"context"
	"crypto/tls"
	"strings"
	"testing"

	"purser/tests/harness"
)

// configureHost writes dir/purser.toml for a host that the sandbox did not make, and returns the address of the
// sandbox's head. more is added to the file, with HEAD standing for that address.
func configureHost(c *harness.Sandbox, dir, name, more string) (head string) {
	c.T.Helper()
	head = c.Run(`sed -n '/listen = /{s/.*"\(.*\)"/\1/p;q}' "$PURSER_SANDBOX/hosts/head.toml"`)
	toml := "name = '" + name + "'\nstate_dir = '" + c.Dir + "/" + dir + "/state'\n" +
		strings.ReplaceAll(more, "HEAD", head) +
		"\n[agent]\ncores = 1\ncgroups = 'off'\nlogin_shell = false\n"
	c.Write(dir+"/purser.toml", toml)
	return head
}

// runAgent starts an agent with the configuration in dir, and returns a function that stops it.
func runAgent(c *harness.Sandbox, dir string) func() {
	c.T.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	agent := c.Command(ctx, `PURSER_SOCKET=$PWD/`+dir+`/sock exec purser --agent --etc `+dir+` 2>>`+dir+`/log`)
	harness.Check(c.T, agent.Start())
	stop := func() {
		cancel()
		_ = agent.Wait()
	}
	c.T.Cleanup(stop)
	return stop
}

func TestJoinTokensAreLimitedByNameRevocationAndExpiry(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	image := c.Run("purser token --expires 30d")
	other := c.Run("purser token")
	join := func(dir, name, token string) string {
		return "purser join --etc " + dir + " " + configureHost(c, dir, name, "") + " " + token
	}
	c.Expect(join("a", "head", image), 1, "is the head's name")
	c.Expect(join("a", "node01", image), 1, "already enrolled")

	configureHost(c, "first", "diskless", "[join]\nhead = 'HEAD'\ntoken_file = '"+c.Dir+"/token'")
	c.Write("token", image+"\r\n")
	c.Expect("purser --agent --etc first", 1, "run chmod 600")
	c.Run("chmod 600 token")
	runAgent(c, "first")
	c.Until("pbsnodes -l all", "^diskless +free")
	job := c.Submit("-l nodes=diskless -N busy", loggedScript)
	c.PID("busy.pid")
	c.Expect(join("second", "diskless", image), 1, "still has jobs")
	c.Run("touch busy.go")
	c.Finish(job, "7")
	c.Expect(join("second", "diskless", other), 1, "already enrolled")
	c.Run(join("second", "diskless", image))
	c.Until("cat first/log", "no longer enrolled")

	c.Expect("purser token --list", 0, `^\w{10}  compute  .*@head +diskless\n\w{10}  compute .* -$`)
	c.Run("purser token --revoke " + image + " && purser token --revoke $(purser token --list | awk 'END {print $1}')")
	for _, token := range []string{image, other} {
		c.Expect(join("third", "third", token), 1, "revoked")
	}
	c.Expect("purser token --revoke nosuch", 1, "no such token")
	c.Expect("purser token --list --submit", 2, "take no other option")
	brief := c.Run("purser token --expires 1")
	c.Until("purser token --list | grep -c ' -$'", "^0$")
	c.Expect(join("third", "third", brief), 1, "expired")
	c.Expect("purser changes", 0, `root@diskless  join with the token \w+\n.*@head  revoke the token`)
}

func TestCertificatesRenewThemselves(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell+"[server]\ncertificate_life = 8\n")
	head := configureHost(c, "away", "away", "")
	c.Run("purser join --etc away " + head + " $(purser token)")
	// When this certificate has expired, so has the first one of the sandbox's own node.
	c.Until("purser doctor --etc away --only certificates", "certificate expired.*\n.*purser join")
	c.Kill("head")
	c.Restart("head")
	c.Finish(c.Submit("-l nodes=node01", "true"), "0")
	c.Kill("node01")
	c.Restart("node01")

	stop := runAgent(c, "away")
	c.Until("cat away/log", "certificate expired .* run purser join again")
	stop()
	c.Run("purser join --etc away " + head + " $(purser token)")
	runAgent(c, "away")
	c.Until("pbsnodes -l all", "^away +free")
}

func TestANewerProtocolIsRefusedByName(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	settings := &tls.Config{ServerName: "head", NextProtos: []string{"purser-agent/2"}}
	conn, err := tls.Dial("tcp", configureHost(c, "a", "a", ""), settings)
	if err == nil {
		t.Fatal("the head accepted the protocol", conn.Close())
	}
	c.Until(`cat "$PURSER_SANDBOX/head.log"`, "different protocols; upgrade the head first.*purser-agent/2")
}

func TestDisklessNodeRejoinsARestoredHead(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 0", harness.NoLoginShell)
	c.Run("umask 077; purser token >token")
	boot := func(dir string) func() {
		configureHost(c, dir, "diskless", "[join]\nhead = 'HEAD'\ntoken_file = '"+c.Dir+"/token'")
		stop := runAgent(c, dir)
		c.Until("cat "+dir+"/log", "msg=connected")
		return stop
	}
	stop := boot("first")
	c.Run("purser backup backup")
	stop()
	boot("second")
	wipeAndRestore(c, "backup")
	c.Until("pbsnodes -l all", "^diskless +free")
}
