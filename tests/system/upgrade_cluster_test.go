//go:build system

package system

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"purser/core/api"
	"purser/core/platform/json"
	"purser/tests/harness"
)

var headNames = []string{"head", "head2", "head3"}

// mixedCluster is a sandbox of three heads, two nodes and a login node, each of which runs the first release or the
// binary under test. Commands go through the login node, and are of that node's release.
type mixedCluster struct {
	*harness.Sandbox
	released string
	// upgraded has the daemons that run the binary under test.
	upgraded map[string]bool
	// pids has the process of each daemon that should be running.
	pids map[string]int
}

// startReleasedCluster starts every daemon from the first release.
func startReleasedCluster(t *testing.T) *mixedCluster {
	t.Helper()
	m := &mixedCluster{released: buildRelease(t, firstRelease), upgraded: map[string]bool{}, pids: map[string]int{}}
	shell := harness.NewShell(t)
	shell.Write("etc/purser.toml", harness.NoLoginShell+"cgroups = 'off'\n")
	shell.Write("etc/hooks/site.lua", siteHook)
	shell.Env = append(shell.Env, "PATH="+filepath.Dir(m.released)+":"+shell.Run(`echo "$PATH"`))
	m.Sandbox = shell.Sandbox("--etc etc --heads 3 --nodes 2")
	for _, name := range append([]string{"node01", "node02", "login"}, headNames...) {
		m.pids[name] = m.Daemon(name)
	}
	return m
}

// install makes the sandbox's purser that of a daemon's release. Like a package, it leaves running processes alone.
func (m *mixedCluster) install(daemon string) {
	m.T.Helper()
	binary := m.released
	if m.upgraded[daemon] {
		binary = harness.Binary
	}
	path := filepath.Join(m.Root, "bin", "purser")
	harness.Check(m.T, os.Symlink(binary, path+".new"))
	harness.Check(m.T, os.Rename(path+".new", path))
}

// stop sends a daemon a signal, and waits for it to exit.
func (m *mixedCluster) stop(name string, signal syscall.Signal) {
	m.T.Helper()
	m.Signal(name, signal)
	harness.AwaitDeath(m.T, m.pids[name])
	delete(m.pids, name)
}

// start starts a daemon that was stopped.
func (m *mixedCluster) start(name string) {
	m.T.Helper()
	m.install(name)
	m.Restart(name)
	m.install("login")
	m.pids[name] = m.Daemon(name)
}

// upgrade restarts one daemon from the binary under test.
func (m *mixedCluster) upgrade(name string) {
	m.T.Helper()
	m.stop(name, syscall.SIGTERM)
	m.upgraded[name] = true
	m.start(name)
}

// awaitHealthy waits until each head that should be running has the whole history and nothing to complain of, and each
// agent is connected. It fails at once if a daemon has exited.
func (m *mixedCluster) awaitHealthy() {
	m.T.Helper()
	var problem string
	isHealthy := func() bool {
		for name, pid := range m.pids {
			if !harness.Alive(pid) {
				m.T.Fatalf("%s has exited", name)
			}
		}
		problem = m.headProblem()
		return problem == ""
	}
	if !harness.Poll(isHealthy) {
		m.T.Fatal(problem)
	}
	m.Until("pbsnodes -l | wc -l", `\A0$`)
}

// headProblem describes the first running head that is not healthy, or returns "".
func (m *mixedCluster) headProblem() string {
	for _, name := range headNames {
		if m.pids[name] == 0 {
			continue
		}
		status := m.ownStatus(name)
		if !status.Up || !status.Complete || status.Problem != "" {
			return fmt.Sprintf("%s reports %+v", name, status)
		}
	}
	return ""
}

// ownStatus returns a head's status, asked on its own host. That is the zero value if the head does not answer.
func (m *mixedCluster) ownStatus(name string) api.HeadStatus {
	var statuses []api.HeadStatus
	output := m.On(name).Try(harness.Binary + " heads --json").Stdout
	_ = json.Unmarshal([]byte(output), &statuses) // No output gives no statuses.
	for _, status := range statuses {
		if status.Name == name {
			return status
		}
	}
	return api.HeadStatus{}
}

// formatLevels returns the level of each upgraded head that is running. It returns none while the first release leads,
// which does not pass levels on. That it still leads shows that the level has not risen.
func (m *mixedCluster) formatLevels() []int {
	if !m.upgraded[m.Leader()] {
		return nil
	}
	var levels []int
	for _, name := range headNames {
		if m.upgraded[name] && m.pids[name] != 0 {
			levels = append(levels, m.ownStatus(name).FormatLevel)
		}
	}
	return levels
}

// makeLeader restarts whichever head leads until the wanted one does. The new leader must have the same jobs as the
// old one had, although it may have applied the log with another release.
func (m *mixedCluster) makeLeader(wanted string) {
	m.T.Helper()
	const listJobs = `set -e; for state in R S H W Q; do echo $state; qselect -s $state; done`
	before := m.Run(listJobs)
	// A leader that is asked to stop chooses its successor. After a kill there is an election, which either may win.
	signal := syscall.SIGTERM
	for tries := 0; m.Leader() != wanted; tries++ {
		if tries == 30 {
			m.T.Fatalf("%s never becomes the leader", wanted)
		}
		leader := m.Leader()
		m.stop(leader, signal)
		m.Until("purser heads | grep -v '^"+leader+" '", ` leader +up `)
		m.start(leader)
		m.awaitHealthy()
		signal = syscall.SIGKILL
	}
	if after := m.Run(listJobs); after != before {
		m.T.Fatalf("%s has the jobs\n%s\nand the leader before it had\n%s", wanted, after, before)
	}
}
