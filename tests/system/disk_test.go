//go:build system

package system

import (
	"testing"

	"purser/tests/harness"
)

func TestFullDiskLosesNothingAndHealsItself(t *testing.T) {
	t.Parallel()
	n := harness.NewNetwork(t, "head", "n1")
	head := n.Hosts["head"]
	node := n.Hosts["n1"]
	head.Run("mount -o remount,size=100m /var/lib")
	head.Start("--server")
	node.Join(head, "")
	ann := head.As("ann")
	running := ann.Submit("", untilGo+"; exit 7")
	held := ann.Submit("-h", "exit 8")
	ann.Until("ls", running+".started")

	head.Run("cat /dev/zero >/var/lib/filler || true")
	ann.Expect("echo true | qsub", 1, "the head's disk is full")
	head.Expect("purser doctor --only disk", 1, "has only 0mb")
	head.Expect("purser backup backup", 1, "disk is full")
	// These changes use up the free space within the log's file.
	const fillLog = `for i in $(seq 500); do ` +
		`PURSER_TIMEOUT=0 qmgr -c "set server comment = $i$(printf %01000d 0)" || exit 9; done`
	head.Expect(fillLog, 9, "disk is full")
	ann.Run("touch go")
	node.Until("cat "+node.StateDir()+"/node/runs/*", `"outcome"`)
	ann.Expect("qstat "+held, 0, " H batch")

	head.Run("rm /var/lib/filler")
	ann.Finish(running, "7")
	ann.Run("qrls " + held)
	ann.Finish(held, "8")
	ann.Finish(ann.Submit("", "true"), "0")
	head.Until("purser audit", "No inconsistency found")
}
