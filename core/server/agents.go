package server

import (
	"sync"

	"purser/core/link"
	"purser/core/model"
	"purser/core/sched"
	"purser/core/store"
	"purser/core/system"
)

// sighting is what the head last heard from a host. It is never logged.
type sighting struct {
	connected bool
	// up is true while the node is connected and holds no stray.
	up        bool
	runs      []link.RunReport
	strays    []model.RunID
	telemetry *model.Telemetry
}

// agent is one connection.
type agent struct {
	session *link.Session
	// wake asks for new orders to be sent.
	wake system.Wake
	// sighting is guarded by agents.mu.
	sighting
}

// agents is the hosts that are connected now.
type agents struct {
	mu     sync.RWMutex
	byHost map[string]*agent
	// revision rises when a node comes up.
	revision uint64
}

func newAgents() *agents { return &agents{byHost: map[string]*agent{}} }

// add closes the host's earlier connection, which may be dead without anyone knowing.
func (g *agents) add(a *agent) {
	g.mu.Lock()
	old := g.byHost[a.session.Host]
	g.byHost[a.session.Host] = a
	g.mu.Unlock()
	if old != nil {
		go old.hangUp()
	}
}

func (a *agent) hangUp() { _ = a.session.Close() }

func (g *agents) remove(a *agent) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.byHost[a.session.Host] == a {
		delete(g.byHost, a.session.Host)
	}
}

func (g *agents) dropUnenrolled(view *store.View) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	for _, a := range g.byHost {
		if _, err := enrolled(view, a.session); err != nil {
			a.wake.Raise()
		}
	}
}

// record tells whether the node has just come up.
func (g *agents) record(a *agent, seen sighting) (cameUp bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if seen.telemetry == nil {
		seen.telemetry = a.telemetry
	}
	if cameUp, a.sighting = seen.up && !a.up, seen; cameUp {
		g.revision++
	}
	return cameUp
}

func (g *agents) wake(nodes []string) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	for _, name := range nodes {
		if a := g.byHost[name]; a != nil {
			a.wake.Raise()
		}
	}
}

func (g *agents) seen(host string) sighting {
	g.mu.RLock()
	defer g.mu.RUnlock()
	if a := g.byHost[host]; a != nil {
		return a.sighting
	}
	return sighting{}
}

func (g *agents) isUp(node string) bool { return g.seen(node).up }

func (g *agents) run(node string, id model.RunID) link.RunReport {
	for _, run := range g.seen(node).runs {
		if run.Run == id {
			return run
		}
	}
	return link.RunReport{}
}

func (g *agents) presence() sched.Presence {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return sched.Presence{Up: g.isUp, Revision: g.revision}
}
