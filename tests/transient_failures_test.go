package tests

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"purser/tests/harness"
)

// flakyGetent is a getent with one more group, chemists, which has the gid of whoever runs it. While the file "away"
// exists, a look-up of that group creates the file "asked", and dies without an answer.
const flakyGetent = `#!/bin/sh
here=$(dirname "$0")
case "$*" in
*"group chemists")
	[ -e "$here/away" ] && touch "$here/asked" && kill -9 $$
	echo "chemists:x:$(id -g):" ;;
*) PATH=${PATH#*"$here":} exec getent "$@" ;;
esac
`

func TestAFailedGroupLookUpRefusesNoJob(t *testing.T) {
	t.Parallel()
	shell := harness.NewShell(t)
	shell.Write("etc/purser.toml", harness.NoLoginShell)
	shell.Write("nss/getent", flakyGetent)
	shell.Write("nss/away", "")
	shell.Env = append(shell.Env, "PATH="+shell.Dir+"/nss:"+shell.Run("echo $PATH"))
	c := shell.Sandbox("--etc etc --nodes 1")
	c.Run(`qmgr -c 'create queue chemistry enabled=t,acl_group_enable=t,acl_groups=chemists'
		qmgr -c 'create queue others enabled=t,acl_group_enable=t,acl_groups="-chemists,+"'
		qmgr -c 'create queue in queue_type=r,enabled=t,started=t,route_destinations="chemistry,batch"'`)

	// Neither access list can be evaluated, so the job is neither refused for good nor accepted.
	for _, queue := range []string{"chemistry", "others"} {
		c.Expect("! PURSER_TIMEOUT=1 qsub -q "+queue+" -- /bin/true", 0, "cannot be looked up now")
	}

	// A job in a routing queue waits, and does not go on to the next destination.
	c.Run("qmgr -c 'set queue chemistry acl_group_enable=f'")
	job := c.Submit("-h -q in", "true")
	c.Run("qmgr -c 'set queue chemistry acl_group_enable=t'; rm nss/asked; qrls " + job)
	c.Until("ls nss", "asked")
	if queue := c.Attribute(job, "queue"); queue != "in" {
		t.Fatalf("the job went to queue %s", queue)
	}
	c.Run("rm nss/away")
	c.Until("qstat -f "+job, "queue = chemistry")
}

func TestAKilledHookWorkerRefusesNoJob(t *testing.T) {
	t.Parallel()
	shell := harness.NewShell(t)
	shell.Write("etc/purser.toml", harness.NoLoginShell+"[limits]\nhook_time = 600\n")
	shell.Write("etc/hooks/spin.lua", `purser.on("admit", function() while true do end end)`)
	c := shell.Sandbox("--etc etc --nodes 1")
	c.Run("(PURSER_TIMEOUT=600 qsub -h -- /bin/true; echo status $?) >answer 2>&1 &")

	// The worker that has the call is the one that uses the processor.
	var worker int
	if !harness.Poll(func() bool {
		worker = busyChild(c, c.Daemon("head"))
		return worker != 0
	}) {
		t.Fatal("no worker took the call")
	}
	c.Run(`rm "$PURSER_SANDBOX/etc/hooks/spin.lua"`)
	c.Until(`cat "$PURSER_SANDBOX/head.log"`, "hooks loaded.* handlers=0")
	harness.Kill(t, worker)
	c.Until("cat answer", "status")
	c.Expect("cat answer", 0, `\A0\.head\nstatus 0\n\z`)
}

// busyChild returns a child of a process that has used a second of CPU time in user mode, or 0 if there is none.
func busyChild(c *harness.Sandbox, parent int) int {
	const (
		parentField    = 1
		userTimeField  = 11
		ticksPerSecond = 100
	)
	entries, err := os.ReadDir("/proc")
	harness.Check(c.T, err)
	for _, entry := range entries {
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // It may have ended, or be no process.
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(fields) <= userTimeField || fields[parentField] != strconv.Itoa(parent) {
			continue
		}
		if ticks, _ := strconv.Atoi(fields[userTimeField]); ticks >= ticksPerSecond {
			pid, _ := strconv.Atoi(entry.Name())
			return pid
		}
	}
	return 0
}
