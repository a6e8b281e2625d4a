package server

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"sync"
	"time"

	"purser/core/dispatch"
	"purser/core/link"
	"purser/core/model"
	"purser/core/sched"
	"purser/core/store"
	"purser/core/system"
)

// agent is one connection.
type agent struct {
	session *link.Session
	// number rises with each connection that the head accepts.
	number uint64
	// wake asks for new orders to be sent.
	wake *system.PatientWake
}

// agents is the hosts that are connected now.
type agents struct {
	seen dispatch.Sightings

	mu     sync.RWMutex
	byHost map[string]*agent
	lines  map[string]*line
	// sightings outlive connections, and are then stale.
	sightings map[string]dispatch.Sighting
	// failed is when each node last put off a start.
	failed map[string]time.Time
	// revision rises, and changed is raised, when a node comes up or goes down.
	revision uint64
	changed  system.Wake
	// up is nil until someone asks about this revision. It never changes, for a pass must not find a node both up and down.
	up map[string]bool
}

// line keeps a host's reports in order across its connections. One from before a reboot, taken late, would end the runs begun since.
type line struct {
	sync.Mutex
	newest uint64
}

var errReplaced = errors.New("the host has made a newer connection")

func newAgents(changed system.Wake) *agents {
	g := &agents{changed: changed, byHost: map[string]*agent{}, lines: map[string]*line{},
		sightings: map[string]dispatch.Sighting{}, failed: map[string]time.Time{}}
	g.seen = g.latest
	return g
}

// add closes the host's earlier connection, which may be dead without anyone knowing.
func (g *agents) add(a *agent) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	host := a.session.Host
	if g.lines[host] == nil {
		g.lines[host] = &line{}
	} else if a.number < g.lines[host].newest {
		return errReplaced
	}
	if old := g.byHost[host]; old != nil {
		go old.hangUp()
	}
	g.byHost[host], g.lines[host].newest = a, a.number
	g.markStale(host)
	return nil
}

// inTurn works on a report once the host's last one is done with, unless the connection has been replaced by then.
func (g *agents) inTurn(a *agent, work func() error) error {
	g.mu.RLock()
	turn := g.lines[a.session.Host]
	g.mu.RUnlock()
	turn.Lock()
	defer turn.Unlock()
	if g.current(a.session.Host) != a {
		return errReplaced
	}
	return work()
}

func (g *agents) current(host string) *agent {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.byHost[host]
}

func (a *agent) hangUp() { _ = a.session.Close() }

func (g *agents) remove(a *agent) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.byHost[a.session.Host] == a {
		delete(g.byHost, a.session.Host)
		g.markStale(a.session.Host)
	}
}

func (g *agents) markStale(host string) {
	seen := g.sightings[host]
	seen.Connected, seen.Up = false, false
	g.see(host, seen)
}

func (g *agents) see(host string, seen dispatch.Sighting) {
	if seen.Up != g.sightings[host].Up {
		g.revision, g.up = g.revision+1, nil
		g.changed.Raise()
	}
	g.sightings[host] = seen
}

func (g *agents) dropUnenrolled(view *store.View) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	for _, a := range g.byHost {
		if _, err := enrolled(view, a.session.Peer); err != nil {
			a.wake.Raise()
		}
	}
}

// record ignores a connection that has been replaced.
func (g *agents) record(a *agent, seen dispatch.Sighting) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if host := a.session.Host; g.byHost[host] == a {
		seen.Telemetry = cmp.Or(seen.Telemetry, g.sightings[host].Telemetry)
		g.see(host, seen)
	}
}

func (g *agents) suspect(node string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.failed[node] = time.Now()
}

// open starts a stream to a host's agent.
func (g *agents) open(host string) (net.Conn, error) {
	if a := g.current(host); a != nil {
		if conn, err := a.session.Open(); err == nil {
			return conn, nil
		}
	}
	return nil, model.Errorf(model.Unavailable, "%s is not connected", host)
}

func (g *agents) wake(nodes []string) { g.eachWake(nodes, (*system.PatientWake).Raise) }

// wakeSoon waits for the launches that usually follow an end.
func (g *agents) wakeSoon(nodes []string) { g.eachWake(nodes, (*system.PatientWake).RaiseSoon) }

func (g *agents) eachWake(nodes []string, raise func(*system.PatientWake)) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	for _, name := range nodes {
		if a := g.byHost[name]; a != nil {
			raise(a.wake)
		}
	}
}

func (g *agents) latest(host string) dispatch.Sighting {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.sightings[host]
}

func (g *agents) isUp(node string) bool { return g.seen(node).Up }

func (g *agents) presence() sched.Presence {
	const suspicion = 2 * time.Minute
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.up == nil {
		g.up = make(map[string]bool, len(g.sightings))
		for host, seen := range g.sightings {
			g.up[host] = seen.Up
		}
	}
	up := g.up
	presence := sched.Presence{Up: func(node string) bool { return up[node] }, Revision: g.revision, Telemetry: func(node string) *model.Telemetry { return g.seen(node).Telemetry }}
	if maps.DeleteFunc(g.failed, func(_ string, at time.Time) bool { return time.Since(at) > suspicion }); len(g.failed) > 0 {
		failed := maps.Clone(g.failed)
		presence.Suspect = func(node string) bool { return !failed[node].IsZero() }
	}
	return presence
}

func (g *agents) wakeAll() {
	g.mu.RLock()
	defer g.mu.RUnlock()
	for _, a := range g.byHost {
		a.wake.Raise()
	}
}
