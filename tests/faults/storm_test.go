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

type tally map[string]int

func (t tally) String() (table string) {
	for _, what := range slices.Sorted(maps.Keys(t)) {
		table += fmt.Sprintf("\n%8d %s", t[what], what)
	}
	return table
}

// fault harms a host, and says how to end the harm.
type fault struct {
	name   string
	strike func(*storm, *harness.Host) (repair func())
}

var (
	anyHostFaults = []fault{
		{"kill -9", (*storm).killDaemon},
		{"pause", (*storm).pauseDaemon},
		{"partition", func(s *storm, h *harness.Host) func() { return s.Split(h.Name, s.peersOf(h)...) }},
		{"one-way partition, outward", func(s *storm, h *harness.Host) func() { return s.Mute([]string{h.Name}, s.peersOf(h)) }},
		{"one-way partition, inward", func(s *storm, h *harness.Host) func() { return s.Mute(s.peersOf(h), []string{h.Name}) }},
		{"full disk", (*storm).fillDisk},
	}
	nodeFaults = slices.Concat(anyHostFaults, []fault{
		{"kill -9 of the supervisors", (*storm).killSupervisors},
		{"kill -9 of every process", (*storm).killEverything},
	})
)

// lane has one fault at a time on some hosts, with a rest after each. The lanes overlap.
type lane struct {
	role   string
	hosts  []string
	faults []fault
	rest   time.Duration

	// deck is shuffled, so that even a short campaign has each fault.
	deck   []fault
	due    time.Time
	victim string
	repair func()
}

type storm struct {
	*harness.Network
	*rand.Rand
	t                 *testing.T
	lanes             []*lane
	total             int
	counts            tally
	supervisorsKilled int
}

func newStorm(t *testing.T, n *harness.Network, random *rand.Rand) *storm {
	return &storm{Network: n, Rand: random, t: t, counts: tally{}, lanes: []*lane{
		{role: "head", hosts: heads, faults: anyHostFaults, rest: 4 * time.Second},
		// This one costs the quorum now and then.
		{role: "head", hosts: heads, faults: anyHostFaults, rest: 20 * time.Second},
		{role: "login node", hosts: logins, faults: anyHostFaults, rest: 10 * time.Second},
		{role: "node", hosts: nodes, faults: nodeFaults, rest: time.Second},
		{role: "node", hosts: nodes, faults: nodeFaults, rest: time.Second},
		{role: "node", hosts: nodes, faults: nodeFaults, rest: 2 * time.Second},
	}}
}

// rage leaves every host repaired.
func (s *storm) rage(enough func() bool, work *workload) {
	acknowledged, progress := int64(0), time.Now()
	for _, l := range s.lanes {
		l.due = time.Now().Add(s.upTo(l.rest))
	}
	for !enough() && !s.t.Failed() {
		l := slices.MinFunc(s.lanes, func(a, b *lane) int { return a.due.Compare(b.due) })
		time.Sleep(time.Until(l.due))
		if l.repair == nil {
			s.strike(l)
		} else {
			s.mend(l)
		}
		if now := work.acknowledged.Load(); now > acknowledged {
			acknowledged, progress = now, time.Now()
		} else if time.Since(progress) > 2*harness.Patience {
			s.t.Error("the work has come to a stop")
		}
	}
	for _, l := range s.lanes {
		if l.repair != nil {
			s.mend(l)
		}
	}
}

func (s *storm) upTo(limit time.Duration) time.Duration { return time.Duration(s.Int64N(int64(limit))) }

func (s *storm) strike(l *lane) {
	spared := slices.DeleteFunc(slices.Clone(l.hosts), func(name string) bool {
		return slices.ContainsFunc(s.lanes, func(other *lane) bool { return other.victim == name })
	})
	if l.victim = spared[s.IntN(len(spared))]; l.role == "head" && s.IntN(2) == 0 {
		leader := s.Hosts[l.victim].Try(`timeout 1 purser heads | awk '$2 == "leader" {printf $1}'`).Stdout
		if slices.Contains(spared, leader) {
			l.victim = leader
		}
	}
	if len(l.deck) == 0 {
		l.deck = slices.Clone(l.faults)
		s.Shuffle(len(l.deck), func(i, j int) { l.deck[i], l.deck[j] = l.deck[j], l.deck[i] })
	}
	f, h := l.deck[0], s.Hosts[l.victim]
	s.checkAlive(h)
	s.note(h, f.name)
	l.deck, l.repair = l.deck[1:], f.strike(s, h)
	s.total, s.counts[l.role+": "+f.name] = s.total+1, s.counts[l.role+": "+f.name]+1
	// A long one outlasts the links' timeouts and node_fail_requeue.
	if l.due = time.Now().Add(s.upTo(3 * time.Second)); s.IntN(12) == 0 {
		l.due = l.due.Add(13 * time.Second)
	}
}

func (s *storm) mend(l *lane) {
	s.note(s.Hosts[l.victim], "repair")
	l.repair()
	s.checkAlive(s.Hosts[l.victim])
	l.victim, l.repair, l.due = "", nil, time.Now().Add(s.upTo(2*l.rest))
}

// note puts the faults among the daemon's own lines.
func (s *storm) note(h *harness.Host, what string) {
	s.Switch.Run(fmt.Sprintf("echo '%s FAULT %s' >>%s.log", time.Now().Format(time.RFC3339Nano), what, h.Name))
}

func (s *storm) checkAlive(h *harness.Host) {
	if h.Try("kill -0 $(cat /run/daemon.pid)").Status != 0 {
		s.t.Fatalf("the daemon on %s has ended by itself", h.Name)
	}
}

// peersOf is all other hosts, or only the heads, or only one head.
func (s *storm) peersOf(h *harness.Host) []string {
	isSelf := func(name string) bool { return name == h.Name }
	otherHeads := slices.DeleteFunc(slices.Clone(heads), isSelf)
	return [][]string{slices.DeleteFunc(slices.Concat(heads, nodes, logins), isSelf), otherHeads, {otherHeads[s.IntN(len(otherHeads))]}}[s.IntN(3)]
}

func (*storm) killDaemon(h *harness.Host) func() {
	h.Kill()
	if slices.Contains(heads, h.Name) {
		return func() { h.Start("--server") }
	}
	return func() { h.Start("--agent") }
}

func (*storm) pauseDaemon(h *harness.Host) func() {
	h.Run("kill -STOP $(cat /run/daemon.pid)")
	return func() { h.Run("kill -CONT $(cat /run/daemon.pid)") }
}

// ownProcesses is for pgrep. The hosts share their process ids, but not their names.
const ownProcesses = "pgrep --ns $$ --nslist uts "

// killSupervisors goes by the real user, because one that is opening a job's files has another as its effective one.
func (s *storm) killSupervisors(h *harness.Host) func() {
	pids := h.Try(`pids=$(` + ownProcesses + `-U root -f '^purser --supervisor '); echo $pids; kill -9 $pids`).Stdout
	s.supervisorsKilled += len(strings.Fields(pids))
	return func() {}
}

func (s *storm) killEverything(h *harness.Host) func() {
	repair := s.killDaemon(h)
	s.killSupervisors(h)
	h.Try(`kill -9 $(` + ownProcesses + `-u ann,ben)`)
	return repair
}

func (s *storm) fillDisk(h *harness.Host) func() {
	h.Run(`until mount -o remount,size=$(($(df --output=used /var/lib | tail -n 1) + 1024))k /var/lib; do :; done; cat /dev/zero >/var/lib/filler || true`)
	return func() {
		h.Run("mount -o remount,size=50% /var/lib && rm /var/lib/filler")
		if slices.Contains(nodes, h.Name) {
			h.Try("PURSER_TIMEOUT=0 timeout 1 pbsnodes -c " + h.Name)
		}
	}
}
