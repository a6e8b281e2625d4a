package nodes

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"purser/core/head/nodes/reconcile"
	"purser/core/model"
	"purser/core/platform/syncx"
	"purser/core/protocol"
	"purser/core/sched"
	"purser/core/store/raftlog"
)

// suspectFor is how long the scheduler avoids a node that has put off a start.
const suspectFor = 2 * time.Minute

var errReplaced = errors.New("the host has made a newer connection")

// agent is one connection from a host's agent.
type agent struct {
	session *protocol.Session
	// number rises with each connection that the head accepts.
	number uint64
	// wake asks for the desired state to be sent again.
	wake *syncx.DelayedNotifier
	// disconnect closes the session.
	disconnect func()
	// cannotRenew is true if the agent's reports show that it could not follow a new authority.
	cannotRenew atomic.Bool
}

// hostEntry is what the table has about one host. It outlives the host's connections.
type hostEntry struct {
	// current is the newest connection, or nil if that has ended.
	current *agent
	// newest is the highest number of any of the host's connections.
	newest uint64
	// connections counts those that have been added and not removed, replaced ones included.
	connections int
	// status is from the last report. It is stale while the host is not connected.
	status reconcile.NodeStatus
	// reportMu keeps the host's reports in order across its connections. A report from before a reboot that was
	// handled late would end the runs that have begun since.
	reportMu sync.Mutex
}

// Table has the agents that are connected, and what each host last reported. It is safe for concurrent use.
type Table struct {
	// Status returns what a host last reported.
	Status reconcile.StatusFunc
	// onLivenessChange is called with mu held.
	onLivenessChange func()

	mu    sync.RWMutex
	hosts map[string]*hostEntry
	// suspects has the time at which each node last put off a start.
	suspects map[string]time.Time
	// revision rises when a node comes up or goes down.
	revision uint64
	// up is the set of nodes that are up at this revision, or nil until someone asks. It is replaced and never changed,
	// because a pass of the scheduler must not find a node both up and down.
	up map[string]bool
	// hungHomes has the hosts' NodeStatus.HungHomes. It is replaced together with up.
	hungHomes map[string][]string
}

// NewTable returns an empty Table. It calls onLivenessChange, which must not block, when a node comes up or goes down.
func NewTable(onLivenessChange func()) *Table {
	t := &Table{
		onLivenessChange: onLivenessChange,
		hosts:            map[string]*hostEntry{},
		suspects:         map[string]time.Time{},
	}
	t.Status = t.lastStatus
	return t
}

// add makes a connection its host's current one. It closes the earlier one, which may be dead without anyone knowing.
// If it succeeds, the caller must later call remove.
func (t *Table) add(a *agent) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	entry := t.hosts[a.session.Host]
	if entry == nil {
		entry = &hostEntry{}
		t.hosts[a.session.Host] = entry
	}
	if a.number < entry.newest {
		return errReplaced
	}
	if entry.current != nil {
		go entry.current.disconnect()
	}
	entry.current = a
	entry.newest = a.number
	entry.connections++
	t.markStale(entry)
	return nil
}

// remove records that a connection has ended.
func (t *Table) remove(a *agent) {
	t.mu.Lock()
	defer t.mu.Unlock()
	entry := t.hosts[a.session.Host]
	entry.connections--
	if entry.current == a {
		entry.current = nil
		t.markStale(entry)
	}
}

// prune forgets the hosts that are not enrolled. One that still has a connection stays until that has ended, because
// its entry keeps that connection's reports in order with those of the next.
func (t *Table) prune(isEnrolled func(host string) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for host, entry := range t.hosts {
		if entry.connections == 0 && !isEnrolled(host) {
			delete(t.hosts, host)
			delete(t.suspects, host)
		}
	}
}

// markStale makes a host count as down until its next report. The caller holds t.mu.
func (t *Table) markStale(entry *hostEntry) {
	status := entry.status
	status.Connected = false
	status.Up = false
	t.setStatus(entry, status)
}

// setStatus replaces a host's status. The caller holds t.mu.
func (t *Table) setStatus(entry *hostEntry, status reconcile.NodeStatus) {
	if status.Up != entry.status.Up || !slices.Equal(status.HungHomes, entry.status.HungHomes) {
		t.revision++
		t.up = nil
		t.onLivenessChange()
	}
	entry.status = status
}

// inOrder calls handle once the host's previous report has been handled, unless the connection is replaced by then.
func (t *Table) inOrder(a *agent, handle func() error) error {
	t.mu.RLock()
	entry := t.hosts[a.session.Host]
	t.mu.RUnlock()
	entry.reportMu.Lock()
	defer entry.reportMu.Unlock()
	if t.current(a.session.Host) != a {
		return errReplaced
	}
	return handle()
}

// current returns a host's connection, or nil.
func (t *Table) current(host string) *agent {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if entry := t.hosts[host]; entry != nil {
		return entry.current
	}
	return nil
}

// record stores the status from a report, unless its connection has been replaced. Not every report has telemetry, so
// the last that there was is kept.
func (t *Table) record(a *agent, status reconcile.NodeStatus) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if entry := t.hosts[a.session.Host]; entry.current == a {
		status.Telemetry = cmp.Or(status.Telemetry, entry.status.Telemetry)
		t.setStatus(entry, status)
	}
}

func (t *Table) markSuspect(node string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.suspects[node] = time.Now()
}

// openStream opens a stream to a host's agent.
func (t *Table) openStream(host string) (net.Conn, error) {
	if a := t.current(host); a != nil {
		if conn, err := a.session.Open(); err == nil {
			return conn, nil
		}
	}
	return nil, model.Errorf(model.Unavailable, "%s is not connected", host)
}

// Wake has the desired state sent to those of some hosts that are connected.
func (t *Table) Wake(hosts []string) { t.notify(hosts, (*syncx.DelayedNotifier).Notify) }

// WakeSoon is like Wake, but first waits a moment for the launches that usually follow a job's end.
func (t *Table) WakeSoon(hosts []string) { t.notify(hosts, (*syncx.DelayedNotifier).NotifySoon) }

func (t *Table) notify(hosts []string, notify func(*syncx.DelayedNotifier)) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, host := range hosts {
		if entry := t.hosts[host]; entry != nil && entry.current != nil {
			notify(entry.current.wake)
		}
	}
}

// WakeAll has the desired state sent to every connected host.
func (t *Table) WakeAll() {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, entry := range t.hosts {
		if entry.current != nil {
			entry.current.wake.Notify()
		}
	}
}

// DisconnectUnenrolled wakes the sessions of the hosts that a view does not have. Each tells its agent why, and ends.
func (t *Table) DisconnectUnenrolled(view *raftlog.View) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, entry := range t.hosts {
		if entry.current == nil {
			continue
		}
		if _, err := Enrolled(view, entry.current.session.Peer); err != nil {
			entry.current.wake.Notify()
		}
	}
}

func (t *Table) lastStatus(host string) reconcile.NodeStatus {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if entry := t.hosts[host]; entry != nil {
		return entry.status
	}
	return reconcile.NodeStatus{}
}

// IsUp tells whether a node can take work.
func (t *Table) IsUp(node string) bool { return t.Status(node).Up }

// ScriptIsRunning tells whether the first node of a started job reports that its script runs.
func (t *Table) ScriptIsRunning(job *model.Job) bool {
	return t.Status.Run(job.NodeResources[0].Node, job.Run()).Session != 0
}

// Liveness returns which nodes are up and which are suspect, for one pass of the scheduler.
func (t *Table) Liveness() sched.Liveness {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.up == nil {
		t.up = make(map[string]bool, len(t.hosts))
		t.hungHomes = map[string][]string{}
		for host, entry := range t.hosts {
			if entry.status.Up {
				t.up[host] = true
			}
			if len(entry.status.HungHomes) > 0 {
				t.hungHomes[host] = entry.status.HungHomes
			}
		}
	}
	up := t.up
	liveness := sched.Liveness{
		Up:        func(node string) bool { return up[node] },
		HungHomes: t.hungHomes,
		Revision:  t.revision,
		Telemetry: func(node string) *model.Telemetry { return t.Status(node).Telemetry },
	}
	maps.DeleteFunc(t.suspects, func(_ string, at time.Time) bool { return time.Since(at) > suspectFor })
	if len(t.suspects) > 0 {
		suspects := maps.Clone(t.suspects)
		liveness.Suspect = func(node string) bool { return !suspects[node].IsZero() }
	}
	return liveness
}
