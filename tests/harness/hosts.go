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
	"purser/core/system"
)

// Network is several hosts in namespaces, on one bridge. They share the working
// directory, which is also the home of the users ann and ben. Each has its own
// /etc/purser, /run, /var/lib and /mnt. It needs root.
type Network struct {
	// Switch is a shell beside the bridge.
	Switch Shell
	Hosts  map[string]*Host

	stateDir string
	cuts     int
}

// Host is a root shell on one of them.
type Host struct {
	Shell
	Name    string
	network *Network
}

// hold starts a script in new namespaces, and returns a shell in them and the script's first line.
func hold(s Shell, unshare, script string) (inside Shell, line string) {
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
	s.Prefix = []string{"nsenter", "-t", strconv.Itoa(system.Descendants(command.Process.Pid)[0].PID), "-m", "-n", "-p", "-u", "--wdns=" + s.Dir}
	return s, strings.TrimSpace(line)
}

// NewNetwork starts no daemon.
func NewNetwork(t testing.TB, names ...string) *Network {
	t.Helper()
	shell := Outside(t)
	shell.Env = []string{"PATH=/run/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL=C", "GORACE=" + os.Getenv("GORACE")}
	n := &Network{Hosts: map[string]*Host{}, stateDir: "/var/lib/" + filepath.Base(shell.Dir)}
	t.Cleanup(func() { n.removeCgroups(t) })
	addresses := "127.0.0.1 localhost"
	for i, name := range names {
		addresses += fmt.Sprintf("\n10.77.0.%d %s", i+1, name)
	}
	n.Switch, _ = hold(shell, "--net --mount --uts --pid --fork --kill-child --mount-proc", `
		mount -t tmpfs tmpfs /mnt; mkdir /mnt/up /mnt/work
		mount -t overlay overlay -o lowerdir=/etc,upperdir=/mnt/up,workdir=/mnt/work /etc
		mkdir -p /etc/purser; echo '`+addresses+`' >/etc/hosts
		for user in ann:61001 ben:61002; do
			echo "${user%:*}:x:${user#*:}:${user#*:}::$PWD:/bin/bash" >>/etc/passwd
			echo "${user%:*}:*:20000::::::" >>/etc/shadow; echo "${user%:*}:x:${user#*:}:" >>/etc/group
		done
		ip link add br0 type bridge; ip link set br0 up`)
	for i, name := range names {
		inside, pid := hold(n.Switch, "--net --mount --uts", `hostname `+name+`; ip link set lo up
			for dir in /run /var/lib /mnt /etc/purser; do mount -t tmpfs -o mode=755 tmpfs $dir; done
			chmod 1777 /mnt; mkdir /run/bin; ln -s `+Binary+` /run/bin; /run/bin/purser links /run/bin`)
		n.Switch.Run(fmt.Sprintf("ip link add v-%s type veth peer name eth0 netns %s && ip link set v-%[1]s master br0 up", name, pid))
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

// removeCgroups runs when the namespaces, and so every process in them, are gone.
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

// NewCluster is a network whose first host is the head, and whose others are nodes with some lines of [agent].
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

// Mute drops what some hosts send to some others, until it is healed.
func (n *Network) Mute(from, to []string) (heal func()) {
	n.Switch.T.Helper()
	n.cuts++
	table := fmt.Sprint("bridge cut", n.cuts)
	n.Switch.Run(fmt.Sprintf(`nft "add table %s; add chain %[1]s c { type filter hook forward priority 0; }
		add rule %[1]s c iifname { v-%s } oifname { v-%s } drop"`, table, strings.Join(from, ", v-"), strings.Join(to, ", v-")))
	return func() { n.Switch.Run("nft delete table " + table) }
}

// Split drops all traffic between one host and some others, until it is healed.
func (n *Network) Split(host string, others ...string) (heal func()) {
	n.Switch.T.Helper()
	there, back := n.Mute([]string{host}, others), n.Mute(others, []string{host})
	return func() { there(); back() }
}

// Configure writes the host's purser.toml, with some lines of [agent].
func (h *Host) Configure(agent string) {
	h.T.Helper()
	// A cgroup's name follows from the state directory, and networks run side by side.
	h.Write(h.Name+".toml", "state_dir = '"+h.network.stateDir+"'\n[agent]\njob_path = '/run/bin'\n"+agent+"\n")
	h.Run("cp " + h.Name + ".toml /etc/purser/purser.toml")
}

// StateDir is the host's own.
func (h *Host) StateDir() string { return h.network.stateDir }

// JoinAsHead makes the host one more head, and starts it.
func (h *Host) JoinAsHead(head *Host) {
	h.T.Helper()
	h.Run("purser join --head " + head.Name + " " + head.Run("purser token --head"))
	h.Start("--server")
}

// Join enrols the host with a token of some options, and starts its agent.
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

// Kill is kill -9 of the daemon.
func (h *Host) Kill() {
	h.T.Helper()
	h.Run(`pid=$(cat /run/daemon.pid); kill -9 $pid; while [ -d /proc/$pid ]; do sleep 0.01; done`)
}

// As runs commands as another user.
func (s Shell) As(user string) Shell {
	s.Prefix = append(slices.Clip(s.Prefix), "setpriv", "--reuid", user, "--regid", s.Run("id -g "+user), "--init-groups")
	s.Env = append(slices.Clip(s.Env), "USER="+user)
	return s
}
