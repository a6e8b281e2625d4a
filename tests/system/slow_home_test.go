//go:build system

package system

import (
	"testing"

	"purser/tests/harness"
)

// slowStatfs is a library that makes a FUSE server take 12 seconds over each statfs, once the file /run/slow exists.
// That is longer than a check waits. The server does all else at its usual speed.
const slowStatfs = `#include <unistd.h>
int statvfs64(const char *path, void *result) {
	if (access("/run/slow", F_OK) == 0) sleep(12);
	return 0;
}
`

// serveSlowStatfs mounts the directory called name on /mnt/name. It returns a function that makes statfs slow there.
func serveSlowStatfs(host *harness.Host, name string) (slowDown func()) {
	host.T.Helper()
	host.Write("slow.c", slowStatfs)
	host.Run("gcc -shared -fPIC -o slow.so slow.c")
	serveFiles(host, name, "env LD_PRELOAD=$PWD/slow.so "+slowServer+" --multithreaded")
	return func() { host.Run("touch /run/slow") }
}

func TestADeletedJobLosesNothingToASlowFileSystem(t *testing.T) {
	c := newHomeCluster(t)
	slowDown := serveSlowStatfs(c.node, "project")
	// This outlasts the first check after qdel, and the kill delay.
	c.node.Write("epilogue.user", "#!/bin/sh\nsleep 18; echo epilogue\n")
	c.node.Run("cp epilogue.user /etc/purser")
	job := c.ann.Submit("-j oe -o /mnt/project/out", untilGo)
	c.ann.Until("ls "+job+".started", "^"+job)
	slowDown()
	c.ann.Run("qdel " + job)
	c.ann.Await(job, "C")
	c.ann.Expect("cat project/out", 0, "^epilogue$")
}

func TestATransferThatMakesProgressIsNotCutShort(t *testing.T) {
	c := newHomeCluster(t)
	slowDown := serveSlowStatfs(c.head, "far")
	job := c.ann.Submit("-j oe -o /mnt/far/out", "head -c 25000000 /dev/zero")
	c.head.Until("find far -name out -size +0", "out")
	slowDown()
	c.ann.Finish(job, "0")
	c.ann.Expect("wc -c <far/out", 0, "^25000000$")
}
