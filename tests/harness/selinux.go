package harness

import "testing"

// BootWithPolicy is like Boot, but the hosts have Debian's SELinux policy and its tools. SELinux itself is off.
func BootWithPolicy(t testing.TB, names ...string) map[string]Shell {
	t.Helper()
	return boot(t, "selinux", names)
}
