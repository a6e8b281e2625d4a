package harness

import (
	"testing"

	"purser/core/platform/system"
)

// BootWithCgroupV1 starts one host of the site's tree, with cgroup v1 as Enterprise Linux 8 has it. The host has no
// directory, and so no users. The test is skipped unless this machine's controllers are bound to version 1.
func BootWithCgroupV1(t testing.TB, name string) Shell {
	t.Helper()
	if !system.IsDir("/sys/fs/cgroup/memory") {
		t.Skip("this machine has no cgroup v1")
	}
	host := bootWithCgroups(t, "site", []string{name}, true)[name]
	// The host's cgroup namespace shows it only the cgroups that were made for it.
	host.Run(`for dir in $(findmnt -n -l -t cgroup -o TARGET); do mount -o remount,bind,rw $dir || exit; done
		systemctl daemon-reexec`)
	return host
}
