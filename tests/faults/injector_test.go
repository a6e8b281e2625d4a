//go:build system

package faults

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"purser/tests/harness"
)

// tally counts things by name, and prints as a table.
type tally map[string]int

func (t tally) String() (table string) {
	for _, what := range slices.Sorted(maps.Keys(t)) {
		table += fmt.Sprintf("\n%8d %s", t[what], what)
	}
	return table
}

// fault is one way to break a host. Injecting it returns a function that repairs the host.
type fault struct {
	name   string
	inject func(*faultInjector, *harness.Host) (repair func())
}

var (
	anyHostFaults = []fault{
		{"kill -9", (*faultInjector).killDaemon},
		{"pause", (*faultInjector).pauseDaemon},
		{"partition", func(s *faultInjector, h *harness.Host) func() { return s.Partition(h.Name, s.peersOf(h)...) }},
		{"one-way partition, outward", func(s *faultInjector, h *harness.Host) func() {
			return s.DropTraffic([]string{h.Name}, s.peersOf(h))
		}},
		{"one-way partition, inward", func(s *faultInjector, h *harness.Host) func() {
			return s.DropTraffic(s.peersOf(h), []string{h.Name})
		}},
		{"full disk", (*faultInjector).fillDisk},
	}
	nodeFaults = slices.Concat(anyHostFaults, []fault{
		{"kill -9 of the supervisors", (*faultInjector).killSupervisors},
		{"kill -9 of every process", (*faultInjector).killEverything},
	})
)

// lane injects one fault at a time into one of its hosts, and pauses after each. Lanes run concurrently.
type lane struct {
	role   string
	hosts  []string
	faults []fault
	pause  time.Duration

	// upcoming has the faults that are still to come, shuffled, so that even a short campaign has each of them.
	upcoming []fault
	due      time.Time
	victim   string
	repair   func()
}

// faultInjector injects random faults into the hosts of a network.
type faultInjector struct {
	*harness.Network
	*rand.Rand
	t                 *testing.T
	lanes             []*lane
	total             int
	counts            tally
	supervisorsKilled int
}

func newFaultInjector(t *testing.T, n *harness.Network, random *rand.Rand) *faultInjector {
	return &faultInjector{Network: n, Rand: random, t: t, counts: tally{}, lanes: []*lane{
		{role: "head", hosts: heads, faults: anyHostFaults, pause: 4 * time.Second},
		// With a second lane on the heads, the quorum is sometimes lost.
		{role: "head", hosts: heads, faults: anyHostFaults, pause: 20 * time.Second},
		{role: "login node", hosts: logins, faults: anyHostFaults, pause: 10 * time.Second},
		{role: "node", hosts: nodes, faults: nodeFaults, pause: time.Second},
		{role: "node", hosts: nodes, faults: nodeFaults, pause: time.Second},
		{role: "node", hosts: nodes, faults: nodeFaults, pause: 2 * time.Second},
	}}
}

// run injects and repairs faults until enough returns true. It leaves every host repaired.
func (s *faultInjector) run(enough func() bool, work *workload) {
	acknowledged := int64(0)
	progress := time.Now()
	for _, l := range s.lanes {
		l.due = time.Now().Add(s.upTo(l.pause))
	}
	for !enough() && !s.t.Failed() {
		l := slices.MinFunc(s.lanes, func(a, b *lane) int { return a.due.Compare(b.due) })
		time.Sleep(time.Until(l.due))
		if l.repair == nil {
			s.inject(l)
		} else {
			s.repair(l)
		}
		if now := work.acknowledged.Load(); now > acknowledged {
			acknowledged = now
			progress = time.Now()
		} else if time.Since(progress) > 2*harness.Timeout {
			s.t.Error("the work has come to a stop")
		}
	}
	for _, l := range s.lanes {
		if l.repair != nil {
			s.repair(l)
		}
	}
}

func (s *faultInjector) upTo(limit time.Duration) time.Duration {
	return time.Duration(s.Int64N(int64(limit)))
}

// inject injects a lane's next fault into a host that has none. On the heads, it aims at the leader half of the time.
func (s *faultInjector) inject(l *lane) {
	spared := slices.DeleteFunc(slices.Clone(l.hosts), func(name string) bool {
		return slices.ContainsFunc(s.lanes, func(other *lane) bool { return other.victim == name })
	})
	l.victim = spared[s.IntN(len(spared))]
	if l.role == "head" && s.IntN(2) == 0 {
		leader := s.Hosts[l.victim].Try(`timeout 1 purser heads | awk '$2 == "leader" {printf $1}'`).Stdout
		if slices.Contains(spared, leader) {
			l.victim = leader
		}
	}
	if len(l.upcoming) == 0 {
		l.upcoming = slices.Clone(l.faults)
		s.Shuffle(len(l.upcoming), func(i, j int) { l.upcoming[i], l.upcoming[j] = l.upcoming[j], l.upcoming[i] })
	}
	f := l.upcoming[0]
	h := s.Hosts[l.victim]
	s.checkAlive(h)
	s.logEvent(h, f.name)
	l.upcoming = l.upcoming[1:]
	l.repair = f.inject(s, h)
	s.total++
	s.counts[l.role+": "+f.name]++
	// One fault in twelve outlasts the connections' timeouts and node_fail_requeue.
	l.due = time.Now().Add(s.upTo(3 * time.Second))
	if s.IntN(12) == 0 {
		l.due = l.due.Add(13 * time.Second)
	}
}

func (s *faultInjector) repair(l *lane) {
	s.logEvent(s.Hosts[l.victim], "repair")
	l.repair()
	s.checkAlive(s.Hosts[l.victim])
	l.victim = ""
	l.repair = nil
	l.due = time.Now().Add(s.upTo(2 * l.pause))
}

// logEvent writes a fault or a repair into the log of the host's daemon.
func (s *faultInjector) logEvent(h *harness.Host, what string) {
	s.Switch.Run(fmt.Sprintf("echo '%s FAULT %s' >>%s.log", time.Now().Format(time.RFC3339Nano), what, h.Name))
}

func (s *faultInjector) checkAlive(h *harness.Host) {
	if h.Try("kill -0 $(cat /run/daemon.pid)").Status != 0 {
		s.t.Fatalf("the daemon on %s has ended by itself", h.Name)
	}
}

// peersOf chooses whom a partition cuts a host off from: all other hosts, the other heads, or one head.
func (s *faultInjector) peersOf(h *harness.Host) []string {
	isSelf := func(name string) bool { return name == h.Name }
	otherHeads := slices.DeleteFunc(slices.Clone(heads), isSelf)
	allOthers := slices.DeleteFunc(slices.Concat(heads, nodes, logins), isSelf)
	oneHead := []string{otherHeads[s.IntN(len(otherHeads))]}
	return [][]string{allOthers, otherHeads, oneHead}[s.IntN(3)]
}

func (*faultInjector) killDaemon(h *harness.Host) func() {
	h.Kill()
	if slices.Contains(heads, h.Name) {
		return func() { h.Start("--server") }
	}
	return func() { h.Start("--agent") }
}

func (*faultInjector) pauseDaemon(h *harness.Host) func() {
	h.Run("kill -STOP $(cat /run/daemon.pid)")
	return func() { h.Run("kill -CONT $(cat /run/daemon.pid)") }
}

// ownProcesses is a pgrep for one host's processes. The hosts share a PID namespace, but not a UTS namespace.
const ownProcesses = "pgrep --ns $$ --nslist uts "

// killSupervisors selects by real uid, because a supervisor changes its effective uid while it opens a job's files.
func (s *faultInjector) killSupervisors(h *harness.Host) func() {
	pids := h.Try(`pids=$(` + ownProcesses + `-U root -f '^purser --supervisor '); echo $pids; kill -9 $pids`).Stdout
	s.supervisorsKilled += len(strings.Fields(pids))
	return func() {}
}

func (s *faultInjector) killEverything(h *harness.Host) func() {
	repair := s.killDaemon(h)
	s.killSupervisors(h)
	h.Try(`kill -9 $(` + ownProcesses + `-u ann,ben)`)
	return repair
}

func (s *faultInjector) fillDisk(h *harness.Host) func() {
	h.Run(`until mount -o remount,size=$(($(df --output=used /var/lib | tail -n 1) + 1024))k /var/lib; do :; done; ` +
		`cat /dev/zero >/var/lib/filler || true`)
	return func() {
		h.Run("mount -o remount,size=50% /var/lib && rm /var/lib/filler")
		if slices.Contains(nodes, h.Name) {
			h.Try("PURSER_TIMEOUT=0 timeout 1 pbsnodes -c " + h.Name)
		}
	}
}
