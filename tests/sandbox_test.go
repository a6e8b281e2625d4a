package tests

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"purser/tests/harness"
)

func TestSandboxLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "", harness.NoLoginShell)
	pids := []int{c.PID(c.Submit("", untilGo) + ".pid"), c.Daemon("head"), c.Daemon("node02")}
	c.Close()
	for _, pid := range pids {
		if harness.Alive(pid) {
			t.Errorf("process %d is left", pid)
		}
	}
	if _, err := os.Stat(c.Root); err == nil {
		t.Errorf("%s is left", c.Root)
	}
}

func TestSandboxCommandLine(t *testing.T) {
	t.Parallel()
	shell := harness.NewShell(t)
	shell.Expect("purser sandbox --nodes 1 -- sh -c 'exit 9'", 9, `\A\z`)
	shell.Expect("purser sandbox --nodes 0 -- nosuch", 127, "nosuch")
	shell.Expect("echo 'pbsnodes -l all' | SHELL=/bin/sh purser sandbox --nodes 3 2>/dev/null", 0,
		`\Anode01 +free\nnode02 +free\nnode03 +free\n\z`)
	shell.Expect("purser sandbox --cores 0", 2, "illegal --cores value .0.: write a number from 1")
	shell.Expect("mkdir mine; touch mine/data; purser sandbox --dir mine -- true", 1, "not empty, and is not a sandbox")
	shell.Write("etc/purser.toml", "[agent]\n\ncorse = 4\n")
	shell.Expect("purser sandbox --etc etc -- true", 1,
		"purser.toml: line 3: unknown key agent.corse; did you mean agent.cores?")
}

func TestSandboxDirReopensWithItsJobs(t *testing.T) {
	t.Parallel()
	first := harness.Start(t, "--nodes 3 --dir kept", harness.NoLoginShell)
	done := first.Submit("", "exit 3")
	held := first.Submit("-h -o out", "echo kept")
	running := first.Submit("", untilGo)
	first.Finish(done, "3")
	first.PID(running + ".pid")
	first.Expect("purser sandbox --dir kept -- true", 1, "in use by another")
	first.Close()

	shell := harness.NewShell(t)
	shell.Dir = first.Dir
	second := shell.Sandbox("--dir kept")
	second.Expect("pbsnodes -l all", 0, "node03 +free")
	second.Run("touch go; qrls " + held)
	second.Finish(done, "3")
	second.Finish(held, "0")
	second.Finish(running, "0")
	second.Expect("cat out", 0, "kept")
}

// runDaemon runs purser with some flags outside any sandbox, until the test ends.
func runDaemon(shell harness.Shell, flags string) {
	command := shell.Command(context.Background(), "exec purser "+flags+" 2>>daemon.log")
	harness.Check(shell.T, command.Start())
	shell.T.Cleanup(func() {
		harness.Check(shell.T, command.Process.Signal(syscall.SIGTERM))
		harness.Check(shell.T, command.Wait())
	})
}

// newHostShell returns a shell whose directory has the configuration of a host with that name.
func newHostShell(t *testing.T, name string) harness.Shell {
	shell := harness.NewShell(t)
	identity := "name = '" + name + "'\nstate_dir = '" + filepath.Join(shell.Dir, "state") + "'\n"
	shell.Write("etc/purser.toml", identity+"[server]\nlisten = '127.0.0.1:0'\n"+harness.NoLoginShell)
	return shell
}

func TestANodeJoinsAOneMachineCluster(t *testing.T) {
	t.Parallel()
	head := newHostShell(t, "main")
	node := newHostShell(t, "extra")
	runDaemon(head, "--server --agent --etc etc")
	head.Until("purser pbsnodes -l all", "^main +free")
	head.Run("purser qmgr -c 'set server acl_roots = root'")
	address := head.Run(`sed -n 's/.*msg=serving.* port=\([^ ]*\).*/\1/p' daemon.log`)
	token := head.Run("purser token")

	node.Expect("purser --agent --etc etc", 1, "has not joined a cluster")
	node.Expect("purser join --etc etc "+address+" "+token+"X", 1, "the token is unknown")
	foreignToken := harness.Start(t, "--nodes 0", "").Run("purser token")
	node.Expect("purser join --etc etc "+address+" "+foreignToken, 1, "the token is for another cluster")
	node.Expect("purser join --etc etc "+address+" "+token, 0, "extra has joined")
	newToken := head.Run("purser token")
	newHostShell(t, "extra").Expect("purser join --etc etc "+address+" "+newToken, 1, "already enrolled")
	newHostShell(t, "main").Expect("purser join --etc etc "+address+" "+token, 1, "the head's name")

	runDaemon(node, "--agent --etc etc")
	head.Until("purser pbsnodes -l all", "^extra +free")
	head.Run(`echo 'sort $PBS_NODEFILE' | purser qsub -d . -o out -l nodes=2`)
	head.Until("cat out", `\Aextra\nmain\n\z`)
	head.Until("purser qstat", " C batch")

	head.Run("purser qmgr -c 'delete node extra'")
	node.Until("cat daemon.log", "no longer enrolled")
}

func TestLinksMakesCommandsAndOverwritesNothing(t *testing.T) {
	t.Parallel()
	shell := harness.NewShell(t)
	shell.Expect("purser links bin && purser links bin && bin/qstat --help", 0, "^usage: qstat")
	shell.Expect("mkdir taken; echo old >taken/qstat; purser links taken", 1, "qstat exists")
	shell.Expect("ls taken; cat taken/qstat", 0, `\Aqstat\nold\n\z`)
	shell.Run(`for name in $(purser --help | awk '/^  [a-z]/ {print $1}'); do ` +
		`purser $name --help | grep -q '^usage: ' || exit; done`)
}
