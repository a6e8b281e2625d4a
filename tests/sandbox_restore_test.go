package tests

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"purser/tests/harness"
)

// startRealCluster runs a cluster that is not a sandbox: one daemon named frontend is head and agent, with its files in
// site/. It mails into site/mail, and its job_end hook writes into site/ended.
func startRealCluster(t *testing.T) harness.Shell {
	t.Helper()
	site := harness.NewShell(t)
	site.Run("mkdir -m 777 site; purser links site")
	dir := site.Dir + "/site"
	site.Env = append(slices.Clip(site.Env), "PURSER_SOCKET="+dir+"/sock", "PATH="+dir+":"+site.Run("echo $PATH"))
	site.Write("site/sendmail", "#!/bin/sh\ncat >>"+dir+"/mail\n")
	site.Write("site/etc/purser.toml", fmt.Sprintf(`name = "frontend"
state_dir = "%[1]s/state"
[server]
listen = "127.0.0.1:0"
sendmail = "%[1]s/sendmail"
[scheduler]
max_starve = 4242
[agent]
cores = 2
cgroups = "off"
login_shell = false
stream_address = "127.0.0.1"
tmp_dir = "%[1]s"
`, dir))
	site.Write("site/etc/hooks/end.lua", fmt.Sprintf(`purser.on("job_end", function(job)
  purser.store.set(job.name, purser.run({"sh", "-c", "echo $0 >>%s/ended", job.name}).status)
end)`, dir))
	ctx, cancel := context.WithCancel(context.Background())
	daemon := site.Command(ctx, "exec purser --server --agent --etc site/etc 2>site/log")
	daemon.Cancel = func() error { return daemon.Process.Signal(os.Interrupt) }
	harness.Check(t, daemon.Start())
	t.Cleanup(func() {
		cancel()
		_ = daemon.Wait() // It reports the cancellation.
	})
	site.Until("pbsnodes frontend", "state = free")
	site.Run("qmgr -c 'set server acl_roots = root'")
	return site
}

func TestARestoreIntoASandboxLeavesTheRealClusterAlone(t *testing.T) {
	t.Parallel()
	site := startRealCluster(t)
	site.Run("qmgr -c 'create queue stopped enabled = true'")
	past := site.Submit("-N past -j oe -o /dev/null", "exit 3")
	site.Finish(past, "3")
	site.Until("purser hook store", "past = 0")
	waiting := site.Submit("-N waiting -q stopped -m abe", "touch ran")
	doomed := site.Submit("-N doomed -q stopped -m abef", "touch ran")
	site.Run("purser backup backup; chmod a+r backup")

	admin := site
	if os.Geteuid() == 0 {
		admin = site.As("daemon")
	}
	c := admin.Sandbox("--restore backup --dir rehearsal")
	c.Finish(past, "3")
	c.Await(waiting, "H")
	c.Expect("qmgr -c 'print server'; pbsnodes -l; purser hook store", 0,
		`(?s)create queue stopped.*frontend +down.*past = 0`)
	c.Expect(`grep max_starve "$PURSER_SANDBOX/etc/purser.toml"; purser hook list`, 0, `(?s)4242.*job_end`)
	c.Run(`! cmp -s "$PURSER_SANDBOX/state/head/head/authority.pem" site/state/head/authority.pem`)
	c.Expect("purser backup second", 1, "a rehearsal lacks the cluster's key")

	// Nothing that the admin does in the sandbox reaches the real cluster, even after the sandbox is reopened.
	c.Run("purser restore --release --force; qstart stopped")
	c.Close()
	admin.Expect("purser sandbox --dir rehearsal --nodes 1 -- true", 1, "runs no jobs")
	admin.Expect("purser sandbox --dir rehearsal --restore backup -- true", 1, "already holds a cluster")
	c = admin.Sandbox("--dir rehearsal")
	address := configureHost(c, "node", "node01", "")
	site.Expect("purser join --etc node "+address+" "+c.Run("purser token"), 1, "refused")
	c.Expect("qstat -f -1 $(echo true | qsub -m abe)", 0, "no mail")
	c.Run("qdel " + doomed)
	c.Until("purser hook store", "doomed = 127")
	c.Await(waiting, "Q")
	c.Close()
	site.Expect("cat site/ended; ls ran site/mail", 2, `\Apast\n.*ran.*\n.*site/mail.*\n\z`)
	site.Await(doomed, "Q")
	site.Expect("pbsnodes frontend", 0, "state = free")

	// An ordinary sandbox has nodes, so it does not take the site's backup.
	site.Run("purser sandbox --dir plain -- true")
	site.Expect("purser restore --etc plain/etc backup", 1, "run purser sandbox --restore")
	site.Expect("head -c -9 backup >short; purser sandbox --restore short -- true", 1, "cut short")
}

func TestAClosedSandboxIsRestoredInItsOwnDirectory(t *testing.T) {
	for _, heads := range []string{"1", "3"} {
		t.Run(heads, func(t *testing.T) {
			t.Parallel()
			shell := harness.NewShell(t)
			// This is where the state would go if the sandbox did not decide.
			shell.Write("etc/purser.toml", "state_dir = '"+shell.Dir+"/elsewhere'\n"+harness.NoLoginShell)
			c := shell.Sandbox("--etc etc --dir trial --nodes 1 --heads " + heads)
			kept := c.Submit("-h -j oe -o /dev/null", "exit 4")
			c.On("head").Run("purser backup backup")
			lost := c.Submit("-h", "true")
			c.Close()

			shell.Expect("cp -a trial copy; purser restore --etc copy/etc backup", 1, "has been moved or copied")
			shell.Expect("rm -r trial/state/head; purser restore --etc trial/etc backup", 0, "^Restored the head")
			shell.Run("test ! -e elsewhere")
			c = shell.Sandbox("--dir trial")
			if jobs := c.Run("qselect"); !strings.Contains(jobs, kept) || strings.Contains(jobs, lost) {
				t.Errorf("the restored sandbox has %q", jobs)
			}
			c.Expect("purser heads | grep -c ' up '", 0, "^"+heads+"$")
			c.Run("purser restore --release; qrls " + kept)
			c.Finish(kept, "4")
		})
	}
}
