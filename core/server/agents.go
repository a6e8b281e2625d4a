package server

import (
	"cmp"
	"net"
	"strconv"
	"sync"
	"time"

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
	up    bool
	heard time.Time
	// host is where the node's supervisors listen.
	host      string
	runs      []link.RunReport
	strays    []model.RunID
	telemetry *model.Telemetry
	hooks     link.HookReport
}

// agent is one connection.
type agent struct {
	session *link.Session
	// wake asks for new orders to be sent.
	wake system.Wake
}

// agents is the hosts that are connected now.
type agents struct {
	mu     sync.RWMutex
	byHost map[string]*agent
	// sightings outlive connections, and are then stale.
	sightings map[string]sighting
	// failed is when each node last put off a start.
	failed map[string]time.Time
	// revision rises, and changed is raised, when a node comes up or goes down.
	revision uint64
	changed  system.Wake
}

func newAgents(changed system.Wake) *agents {
	return &agents{changed: changed, byHost: map[string]*agent{}, sightings: map[string]sighting{}, failed: map[string]time.Time{}}
}

// add closes the host's earlier connection, which may be dead without anyone knowing.
func (g *agents) add(a *agent) {
	g.mu.Lock()
	old := g.byHost[a.session.Host]
	g.byHost[a.session.Host] = a
	g.markStale(a.session.Host)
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
		g.markStale(a.session.Host)
	}
}

func (g *agents) markStale(host string) {
	seen := g.sightings[host]
	seen.connected, seen.up = false, false
	g.see(host, seen)
}

func (g *agents) see(host string, seen sighting) {
	if seen.up != g.sightings[host].up {
		g.revision++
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
func (g *agents) record(a *agent, seen sighting) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if host := a.session.Host; g.byHost[host] == a {
		seen.telemetry = cmp.Or(seen.telemetry, g.sightings[host].telemetry)
		g.see(host, seen)
	}
}

func (g *agents) suspect(node string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.failed[node] = time.Now()
}

func (g *agents) isSuspect(node string) bool {
	const suspicion = 2 * time.Minute
	g.mu.RLock()
	defer g.mu.RUnlock()
	at, failed := g.failed[node]
	return failed && time.Since(at) < suspicion
}

// open starts a stream to a host's agent.
func (g *agents) open(host string) (net.Conn, error) {
	g.mu.RLock()
	a := g.byHost[host]
	g.mu.RUnlock()
	if a != nil {
		if conn, err := a.session.Open(); err == nil {
			return conn, nil
		}
	}
	return nil, model.Errorf(model.Unavailable, "%s is not connected", host)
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
	return g.sightings[host]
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

// usage adds up a running job's nodes. It is nil until one has measured anything.
func (g *agents) usage(job *model.Job) *model.Usage {
	total := job.Spent
	for _, share := range job.Shares {
		total = total.Plus(g.run(share.Node, job.Run()).Usage)
	}
	return total
}

// peers is nil until every node of a job has said where its supervisor listens.
func (g *agents) peers(job *model.Job) (addresses []string) {
	for _, share := range job.Shares {
		port := g.run(share.Node, job.Run()).Port
		if port == 0 {
			return nil
		}
		addresses = append(addresses, net.JoinHostPort(g.seen(share.Node).host, strconv.Itoa(port)))
	}
	return addresses
}

func (g *agents) presence() sched.Presence {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return sched.Presence{Up: g.isUp, Suspect: g.isSuspect, Revision: g.revision,
		Telemetry: func(node string) *model.Telemetry { return g.seen(node).telemetry }}
}
