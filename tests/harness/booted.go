package harness

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"purser/core/platform/system"
)

// Beds returns the directory in which tests/beds/prepare keeps what it builds.
func Beds() string { return cmp.Or(os.Getenv("PURSER_BEDS"), "/var/cache/purser-beds") }

// Boot starts hosts with systemd on one bridge, and returns a root shell on each. They have Debian's base system,
// no Purser, the users ann and ben, and the shells' directory as /share. It needs root.
func Boot(t testing.TB, names ...string) map[string]Shell {
	t.Helper()
	return boot(t, "tree", names)
}

// boot starts hosts from one of the trees in Beds.
func boot(t testing.TB, tree string, names []string) map[string]Shell {
	t.Helper()
	return bootWithCgroups(t, tree, names, false)
}

// bootWithCgroups is like boot. With v1, the hosts have cgroup v1 and a part of each of this machine's controllers.
func bootWithCgroups(t testing.TB, tree string, names []string, v1 bool) map[string]Shell {
	t.Helper()
	shell := NewShell(t)
	scripts, err := filepath.Abs("../beds")
	Check(t, err)
	cgroups := bedCgroups(t, filepath.Base(shell.Dir), v1)
	shell.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "BED_CGROUPS=" + strings.Join(cgroups, " ")}
	if v1 {
		shell.Env = append(shell.Env, "BED_UNIFIED=0")
	}
	addresses := "127.0.0.1 localhost\n"
	for i, name := range names {
		addresses += fmt.Sprintf("10.78.0.%d %s\n", i+1, name)
	}
	shell.Write("hosts", addresses)
	shell.Run("install -d -o 61001 -g 61001 ann; install -d -o 61002 -g 61002 ben")
	outside, _ := startNamespaces(shell, allNamespaces, "ip link add br0 type bridge; ip link set br0 up")
	hosts := map[string]Shell{}
	for i, name := range names {
		const start = `setsid unshare --mount %s/boot %s "$PWD" %s 10.78.0.%d </dev/null >%[3]s.console 2>&1 &`
		outside.Run(fmt.Sprintf(start, scripts, filepath.Join(Beds(), tree), name, i+1))
		host := outside
		host.Prefix = append(slices.Clip(outside.Prefix), scripts+"/enter", name)
		hosts[name] = host
	}
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		for _, name := range names {
			console := shell.Try("tail -n 5 " + name + ".console").Stdout
			journal := hosts[name].Try("journalctl -n 25 -o cat -u 'purser*'").Stdout
			t.Log(name, "\n", console, journal)
		}
	})
	for _, host := range hosts {
		host.Until("systemctl is-system-running", "^(running|degraded)")
	}
	return hosts
}

// bedCgroups returns the path of a child of this process's cgroup in each hierarchy that systemd uses. With v1, that
// is every hierarchy. It removes those cgroups when the test ends.
func bedCgroups(t testing.TB, name string, v1 bool) (dirs []string) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	Check(t, err)
	for line := range strings.Lines(string(memberships)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		switch {
		case fields[1] == "name=systemd":
			dirs = append(dirs, filepath.Join("/sys/fs/cgroup/systemd", fields[2], name))
		case fields[1] == "" && system.IsDir("/sys/fs/cgroup/unified"):
			dirs = append(dirs, filepath.Join("/sys/fs/cgroup/unified", fields[2], name))
		case fields[1] == "":
			dirs = append(dirs, filepath.Join("/sys/fs/cgroup", fields[2], name))
		case v1:
			dirs = append(dirs, filepath.Join("/sys/fs/cgroup", fields[1], fields[2], name))
		}
	}
	t.Cleanup(func() {
		var all []string
		for _, dir := range dirs {
			_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && entry.IsDir() {
					all = append(all, path)
				}
				return nil
			})
		}
		for _, dir := range slices.Backward(all) {
			if !Poll(func() bool { return syscall.Rmdir(dir) != syscall.EBUSY }) {
				t.Errorf("%s cannot be removed", dir)
			}
		}
	})
	return dirs
}
