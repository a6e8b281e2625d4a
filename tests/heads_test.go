package tests

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"purser/tests/harness"
)

// extraHead is a head that the test adds to a sandbox by hand, as an admin would.
type extraHead struct {
	harness.Shell
	name   string
	daemon *exec.Cmd
}

// prepareHead configures a head to listen at 127.0.0.number, on the port of the sandbox's first head. It also returns
// the address of that first head.
func prepareHead(c *harness.Sandbox, name string, number int) (h *extraHead, first string) {
	c.T.Helper()
	_, port, _ := strings.Cut(configureHost(c, name, name, ""), ":")
	h = &extraHead{Shell: c.Shell, name: name}
	h.Env = append(slices.Clip(h.Env), "PURSER_SOCKET="+c.Dir+"/"+name+"/sock")
	server := fmt.Sprintf("[server]\nlisten = '127.0.0.%d:%s'\naddress = '127.0.0.%[1]d'", number, port)
	return h, configureHost(c, name, name, server)
}

// addHead joins a new head through the one at address, with a token that is made in via, and starts it.
func addHead(c *harness.Sandbox, name string, number int, via harness.Shell, address string) *extraHead {
	c.T.Helper()
	h, first := prepareHead(c, name, number)
	contact := strings.Replace(first, "127.0.0.1", address, 1)
	token := via.Run("purser token --head")
	h.Run("purser join --head --etc " + name + " " + contact + " " + token)
	h.start("purser")
	return h
}

func (h *extraHead) start(binary string) {
	h.T.Helper()
	daemon := h.Command(context.Background(), "exec "+binary+" --server --etc "+h.name+" 2>>"+h.name+"/log")
	harness.Check(h.T, daemon.Start())
	h.daemon = daemon
	h.T.Cleanup(func() {
		_ = daemon.Process.Kill()
		_ = daemon.Wait()
		if h.T.Failed() {
			h.T.Log(h.Try("tail -n 30 " + h.name + "/log").Stdout)
		}
	})
}

// stop signals the head, waits for it to exit, and returns its exit status. With signal 0 it only waits.
func (h *extraHead) stop(signal syscall.Signal) int {
	h.T.Helper()
	harness.Check(h.T, h.daemon.Process.Signal(signal))
	harness.AwaitDeath(h.T, h.daemon.Process.Pid)
	_ = h.daemon.Wait()
	return h.daemon.ProcessState.ExitCode()
}

// awaitRoles waits until the heads that are up have these roles, in alphabetical order.
func awaitRoles(shell harness.Shell, roles string) {
	shell.T.Helper()
	shell.Until(`echo $(purser heads | awk 'NR > 1 && $3 == "up" {print $2}' | sort)`, `\A`+roles+`\n\z`)
}

func TestHeadsAreAddedRemovedAndReplacedWhileJobsRun(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	past := c.Submit(quiet+"-t 1-20", "exit 3")
	c.Await(past, "C")
	long := c.Submit(quiet+"-N long", loggedScript)
	c.PID("long.pid")
	// A restore leaves no log to replay, so a new head needs a snapshot and another's history.
	awaitSameAccounting(c, 20, stateDirs("head")...)
	c.Run("purser backup backup")
	c.Kill("head")
	c.Run("purser restore backup")
	c.Restart("head")

	b := addHead(c, "b", 2, c.Shell, "127.0.0.1")
	awaitRoles(c.Shell, "leader standby")
	c.Expect("purser doctor --only heads", 1, "Add a third")
	d := addHead(c, "d", 3, b.Shell, "127.0.0.2")
	awaitRoles(d.Shell, "follower follower leader")
	e := addHead(c, "e", 4, c.Shell, "127.0.0.1")
	f := addHead(c, "f", 5, c.Shell, "127.0.0.1")
	awaitRoles(c.Shell, "follower follower follower follower leader")

	// Five heads keep their quorum when two are lost.
	c.Kill("head")
	b.stop(syscall.SIGKILL)
	f.Finish(f.Submit(quiet, "true"), "0")
	f.Expect("qstat -f -1 '"+strings.Replace(past, "[]", "[7]", 1)+"'", 0, "exit_status = 3")
	f.Expect("purser heads remove d", 1, "not a quorum")
	f.Expect("purser heads remove nosuch", 1, "no head is called")
	f.Run("purser heads remove b && purser heads remove head")
	awaitRoles(f.Shell, "follower follower leader")
	b.start("purser")
	if status := b.stop(0); status != 3 {
		t.Errorf("a removed head ended with %d", status)
	}
	b.Expect("cat b/log", 0, "has been removed from the cluster; to make it a head again, move .* away")

	b.Run("rm -r b")
	b = addHead(c, "b", 2, f.Shell, "127.0.0.5")
	awaitRoles(b.Shell, "follower follower follower leader")
	leader := map[string]*extraHead{"d": d, "e": e, "f": f}[b.Leader()]
	leader.Expect("purser heads remove "+leader.name, 0, "Removed the head "+leader.name)
	leader.stop(0)
	awaitRoles(b.Shell, "follower follower leader")

	b.Run("touch long.go")
	b.Finish(long, "7")
	b.Expect("cat runs; purser report --csv | cut -d, -f2", 0, `\Along\njobs\n22\n\z`)
	dirs := []string{"b/state", "d/state", "e/state", "f/state"}
	remaining := slices.DeleteFunc(dirs, func(dir string) bool { return dir == leader.name+"/state" })
	awaitSameAccounting(c, 22, remaining...)
	b.Until("purser audit", "No inconsistency found")
}

func TestOnlyAHeadTokenMakesAHead(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	_, first := prepareHead(c, "b", 2)
	prepareHead(c, "d", 3)
	prepareHead(c, "node01", 4)
	join := func(name string) string { return "purser join --head --etc " + name + " " + first + " " }
	for _, options := range []string{"", "--submit"} {
		c.Expect(join("b")+"$(purser token "+options+")", 1, "purser token --head")
	}
	c.Expect("ls b/state/head", 2, "No such file")
	// A compute node passes on root's requests, but not those of a user who has no job there.
	refusal := "may not make tokens"
	if os.Geteuid() != 0 {
		refusal = "node01 is a compute node on which .* has no job"
	}
	c.On("node01").Expect("purser token --head", 1, refusal)
	token := c.Run("purser token --head")
	c.Expect("purser join --etc d "+first+" "+token, 1, "for a head")
	c.Expect(join("node01")+token, 1, "node01")
	c.Run(join("b") + token)
	c.Expect(join("d")+token, 1, "used")
	// A head that joins but never starts has no vote, and does not block the cluster.
	c.Expect("purser heads", 0, `^b +joining +down`)
	c.Finish(c.Submit(quiet, "true"), "0")
	c.Expect("purser heads remove head", 1, "no other head is ready")
	c.Run("purser heads remove b")
	c.Expect("purser heads remove head", 1, "the only head")
}

func TestHeadsAreUpgradedOneAtATime(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	newer := harness.Release(t, "9.9.9")
	long := c.Submit(quiet+"-N long", loggedScript)
	b := addHead(c, "b", 2, c.Shell, "127.0.0.1")
	d := addHead(c, "d", 3, c.Shell, "127.0.0.1")
	e := addHead(c, "e", 4, c.Shell, "127.0.0.1")
	awaitRoles(c.Shell, "follower follower follower leader")
	b.Run("purser heads remove head")
	awaitRoles(b.Shell, "follower follower leader")
	b.Until("purser heads rotate", `\AReplaced `)

	leader := b.Leader()
	heads := []*extraHead{b, d, e}
	i := slices.IndexFunc(heads, func(h *extraHead) bool { return h.name == leader })
	heads[i], heads[2] = heads[2], heads[i]
	doctor := "purser doctor --only heads --etc " + leader
	toml := heads[0].name + "/purser.toml"
	heads[0].Run("cp " + toml + " saved; printf '[limits]\\nhook_time = 5\\n' >>" + toml)
	heads[2].Until(doctor, heads[0].name+" differs from the leader, "+leader+`, in its \[limits\]`)
	heads[0].Run("cp saved " + toml)
	for i, h := range heads {
		if status := h.stop(syscall.SIGTERM); status != 0 {
			t.Errorf("%s ended with %d", h.name, status)
		}
		other := heads[(i+1)%3]
		other.Finish(other.Submit(quiet, "true"), "0")
		h.start(newer)
		other.Until("purser heads", "^"+h.name+" +follower +up .* 9.9.9$")
		if i == 0 {
			other.Expect(doctor, 1, h.name+" runs 9.9.9")
		}
	}
	b.Expect("cat "+leader+"/log", 0, "handed over")
	heads[2].Until(doctor+"; echo $?", "^0$")
	b.Run("touch long.go")
	b.Finish(long, "7")
	b.Expect("cat runs", 0, `\Along\n\z`)
}
