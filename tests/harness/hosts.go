package harness

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"purser/core/model"
	"purser/core/platform/system"
)

// allNamespaces has the options of unshare for a set of namespaces that no process outlives.
const allNamespaces = "--ipc --net --mount --uts --pid --fork --kill-child --mount-proc"

// Network is several hosts in namespaces, on one bridge. They share the working
// directory, which is also the home of the users ann and ben. Each has its own
// /etc/purser, /run, /var/lib and /mnt, and root's home is /run/root. It needs root.
type Network struct {
	// Switch is a shell in the namespace of the bridge.
	Switch Shell
	Hosts  map[string]*Host

	stateDir string
	cuts     int
}

// Host is a root shell on one host of a Network.
type Host struct {
	Shell
	Name    string
	network *Network
}

// startNamespaces runs a setup script in new namespaces, which last until the test ends. It returns a shell in them,
// and the script's process id as seen there.
func startNamespaces(s Shell, unshare, script string) (inside Shell, line string) {
	t := s.T
	t.Helper()
	s.Env = append(slices.Clip(s.Env), "SCRIPT=set -eu; "+script+"; echo $$; read -r _ || true")
	command := s.Command(context.Background(), `exec unshare `+unshare+` bash -c "$SCRIPT"`)
	command.Stderr = os.Stderr
	input, inErr := command.StdinPipe()
	output, outErr := command.StdoutPipe()
	Check(t, errors.Join(inErr, outErr, command.Start()))
	t.Cleanup(func() { Check(t, errors.Join(input.Close(), command.Wait())) })
	line, err := bufio.NewReader(output).ReadString('\n')
	Check(t, err)
	pid := strconv.Itoa(system.Descendants(command.Process.Pid)[0].PID)
	s.Prefix = []string{"nsenter", "-t", pid, "-i", "-m", "-n", "-p", "-u", "--wdns=" + s.Dir}
	return s, strings.TrimSpace(line)
}

// NewNetwork makes hosts with the given names. It starts no daemon.
func NewNetwork(t testing.TB, names ...string) *Network {
	t.Helper()
	shell := NewShell(t)
	shell.Env = []string{"PATH=/run/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL=C", "GORACE=" + os.Getenv("GORACE")}
	n := &Network{Hosts: map[string]*Host{}, stateDir: "/var/lib/" + filepath.Base(shell.Dir)}
	t.Cleanup(func() { n.removeCgroups(t) })
	addresses := "127.0.0.1 localhost"
	for i, name := range names {
		addresses += fmt.Sprintf("\n10.77.0.%d %s", i+1, name)
	}
	n.Switch, _ = startNamespaces(shell, allNamespaces, `
		mount -t tmpfs tmpfs /mnt; mkdir /mnt/up /mnt/work
		mount -t overlay overlay -o lowerdir=/etc,upperdir=/mnt/up,workdir=/mnt/work /etc
		mkdir -p /etc/purser; echo '`+addresses+`' >/etc/hosts
		sed -i -E 's|^(root(:[^:]*){4}):[^:]*|\1:/run/root|' /etc/passwd
		for user in ann:61001 ben:61002; do
			echo "${user%:*}:x:${user#*:}:${user#*:}::$PWD:/bin/bash" >>/etc/passwd
			echo "${user%:*}:*:20000::::::" >>/etc/shadow; echo "${user%:*}:x:${user#*:}:" >>/etc/group
		done
		ip link add br0 type bridge; ip link set br0 up`)
	for i, name := range names {
		inside, pid := startNamespaces(n.Switch, "--ipc --net --mount --uts", `hostname `+name+`; ip link set lo up
			for dir in /run /var/lib /mnt /etc/purser; do mount -t tmpfs -o mode=755 tmpfs $dir; done
			chmod 1777 /mnt; mkdir /run/bin /run/root; ln -s `+Binary+` /run/bin; /run/bin/purser links /run/bin`)
		const connect = "ip link add v-%s type veth peer name eth0 netns %s && ip link set v-%[1]s master br0 up"
		n.Switch.Run(fmt.Sprintf(connect, name, pid))
		inside.Run(fmt.Sprintf("ip addr add 10.77.0.%d/24 dev eth0 && ip link set eth0 up", i+1))
		n.Hosts[name] = &Host{inside, name, n}
		n.Hosts[name].Configure("")
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(n.Switch.Try("tail -n 30 *.log").Stdout)
		}
	})
	return n
}

// removeCgroups removes the cgroups that the agents made. It runs when the namespaces, and so every process in
// them, are gone.
func (n *Network) removeCgroups(t testing.TB) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	Check(t, err)
	name := "purser-*_" + string(model.HashOf([]byte(n.stateDir + "/node"))[:8])
	for line := range strings.Lines(string(memberships)) {
		own := strings.TrimSpace(strings.SplitN(line, ":", 3)[2])
		var patterns []string
		for _, below := range []string{"/unbooked/*.[0-9]*", "/unbooked", "/*.[0-9]*", ""} {
			patterns = append(patterns, "*"+own+"/"+name+below, own+"/"+name+below)
		}
		for _, pattern := range patterns {
			dirs, _ := filepath.Glob(filepath.Join("/sys/fs/cgroup", pattern))
			for _, dir := range dirs {
				if system.IsDir(dir) && !Poll(func() bool { return syscall.Rmdir(dir) != syscall.EBUSY }) {
					t.Errorf("%s cannot be removed", dir)
				}
			}
		}
	}
}

// NewCluster makes a network whose first host is the head, and waits until the others have joined as compute nodes.
// agent is added to the [agent] table of each node.
func NewCluster(t testing.TB, agent string, names ...string) *Network {
	t.Helper()
	n := NewNetwork(t, names...)
	head := n.Hosts[names[0]]
	head.Start("--server")
	for _, name := range names[1:] {
		n.Hosts[name].Configure(agent)
		n.Hosts[name].Join(head, "")
		head.Until("pbsnodes -l all", "^"+name+" +free")
	}
	return n
}

// DropTraffic drops what some hosts send to some others, until heal is called.
func (n *Network) DropTraffic(from, to []string) (heal func()) {
	n.Switch.T.Helper()
	n.cuts++
	table := fmt.Sprint("bridge cut", n.cuts)
	const drop = `nft "add table %s; add chain %[1]s c { type filter hook forward priority 0; }
		add rule %[1]s c iifname { v-%s } oifname { v-%s } drop"`
	n.Switch.Run(fmt.Sprintf(drop, table, strings.Join(from, ", v-"), strings.Join(to, ", v-")))
	return func() { n.Switch.Run("nft delete table " + table) }
}

// Partition drops all traffic between one host and some others, until heal is called.
func (n *Network) Partition(host string, others ...string) (heal func()) {
	n.Switch.T.Helper()
	there := n.DropTraffic([]string{host}, others)
	back := n.DropTraffic(others, []string{host})
	return func() {
		there()
		back()
	}
}

// Configure writes the host's purser.toml, with agent added to its [agent] table.
func (h *Host) Configure(agent string) {
	h.T.Helper()
	// A cgroup's name follows from the state directory, and networks run side by side.
	h.Write(h.Name+".toml", "state_dir = '"+h.network.stateDir+"'\n[agent]\njob_path = '/run/bin'\n"+agent+"\n")
	h.Run("cp " + h.Name + ".toml /etc/purser/purser.toml")
}

// StateDir returns the host's state directory.
func (h *Host) StateDir() string { return h.network.stateDir }

// JoinAsHead makes the host one more head, and starts it.
func (h *Host) JoinAsHead(head *Host) {
	h.T.Helper()
	h.Run("purser join --head " + head.Name + " " + head.Run("purser token --head"))
	h.Start("--server")
}

// Join enrols the host and starts its agent. The options are for purser token.
func (h *Host) Join(head *Host, options string) {
	h.T.Helper()
	h.Run("purser join " + head.Name + " " + head.Run("purser token "+options))
	h.Start("--agent")
}

// Start runs the daemon in the background.
func (h *Host) Start(flags string) {
	h.T.Helper()
	h.Run("setsid purser " + flags + " </dev/null >>" + h.Name + ".log 2>&1 & echo $! >/run/daemon.pid")
}

// Kill sends SIGKILL to the daemon, and waits for it to exit.
func (h *Host) Kill() {
	h.T.Helper()
	h.Run(`pid=$(cat /run/daemon.pid); kill -9 $pid; while [ -d /proc/$pid ]; do sleep 0.01; done`)
}

// As returns a shell that runs commands as another user. It needs root.
func (s Shell) As(user string) Shell {
	gid := s.Run("id -g '" + user + "'")
	s.Prefix = append(slices.Clip(s.Prefix), "setpriv", "--reuid", user, "--regid", gid, "--init-groups")
	s.Env = append(slices.Clip(s.Env), "USER="+user)
	return s
}
