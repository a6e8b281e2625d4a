package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"purser/agent/runs"
	"purser/agent/supervisor"
	"purser/core/model"
	"purser/core/platform/syncx"
	"purser/core/protocol"
)

// host is the real node, as runs.Manager uses it. Package runs describes its methods.
type host struct {
	// Dir provides most of runs.Store.
	supervisor.Dir
	agent *agent
}

func (host) Now() time.Time { return time.Now() }

func (host) Go(f func()) { go f() }

func (h host) Configure(desired protocol.DesiredState) {
	h.agent.memory.capacity.Store(new(desired.Memory))
	if desired.Hooks != nil {
		h.agent.hooks.set(desired.Hooks)
	}
}

func (h host) Observe(report protocol.RunReport) {
	if len(report.Hooks) > 0 {
		h.agent.hooks.addStats(report.Hooks)
	}
	// The booking must be gone before the head can grant the same memory again.
	if report.Outcome != nil {
		h.agent.memory.remove(report.Run)
	}
}

func (h host) RequestReport(urgency runs.Urgency) {
	switch urgency {
	case runs.AtOnce:
		h.agent.reportDue.Notify()
	case runs.Soon:
		h.agent.reportDue.NotifySoon()
	case runs.AtHeartbeat:
	}
}

func (h host) CreateRecord(record runs.Record) error {
	return errors.Join(h.agent.recordJobOwner(record.Account.UID), h.Dir.CreateRecord(record))
}

func (h host) SavePosition(position protocol.LogPosition) error { return h.agent.saveState(position) }

func (h host) Prepare(
	run protocol.DesiredRun, desired protocol.DesiredState, record *runs.Record,
) (runs.Supervisor, error) {
	a := h.agent
	assignment, err := a.newAssignment(run, desired)
	if err != nil {
		return nil, err
	}
	if err := assignment.CheckPaths(); err != nil {
		return nil, err
	}
	handle, err := a.pool.get()
	if err != nil {
		return nil, err
	}
	record.Supervisor = handle.Name
	record.SupervisorPID = handle.PID
	record.Cookie = assignment.Cookie
	record.Account = &assignment.Account
	a.memory.add(*record, time.Now())
	if err := a.enforceBookings(); err != nil && record.Resources.Amounts.Mem > 0 {
		a.pool.put(handle)
		return nil, err
	}
	conn := a.newSupervisorConn(handle, run.Run)
	conn.assignment = assignment
	conn.pool = &a.pool
	return conn, nil
}

func (h host) Attach(record runs.Record) (runs.Supervisor, error) {
	handle, err := h.Dir.Attach(record.Supervisor)
	if err != nil {
		return nil, err
	}
	conn := h.agent.newSupervisorConn(handle, record.Run)
	conn.startSending()
	return conn, nil
}

func (h host) CleanUpOrphan(record runs.Record, sameBoot bool) ([]string, error) {
	return h.agent.nodeConfig(h.agent.node.Load()).CleanUpOrphan(record, sameBoot)
}

// newAssignment gathers all that a supervisor needs for a run. It fails if this node cannot act as the job's owner.
func (a *agent) newAssignment(run protocol.DesiredRun, desired protocol.DesiredState) (*supervisor.Assignment, error) {
	node := a.awaitNodeInfo(context.Background())
	spec := run.Launch.Spec
	assignment := &supervisor.Assignment{
		NodeConfig:  a.nodeConfig(node),
		Launch:      *run.Launch,
		Run:         run.Run,
		Cookie:      rand.Text(),
		Script:      desired.Blobs[spec.Script],
		Environment: desired.Blobs[spec.Environment],
		Dialect:     desired.Dialect,
	}
	if hooks := a.hooks.latest(); hooks.Has(model.OnJobSetup) || hooks.Has(model.OnJobCleanup) {
		assignment.Hooks = hooks
	}
	// A node that offers more cores than it has cannot pin its jobs.
	if !assignment.Sandbox && node.hardware.Cores <= int64(len(node.topology.Slots)) {
		assignment.CPUs = node.topology.CPUs(run.Launch.OwnResources().Slots)
	}
	// The primary group needs no look-up, for which NSS would list all its members.
	group := ""
	if spec.GroupChosen {
		group = spec.Group
	}
	account, err := a.users.ForJob(spec.Owner, group)
	if err != nil {
		return nil, err
	}
	if self := os.Getuid(); self != 0 && int(account.UID) != self {
		return nil, fmt.Errorf("the agent runs without root, and cannot start the jobs of %s", spec.Owner)
	}
	assignment.Account = account
	return assignment, nil
}

// supervisorConn is a real supervisor, as runs.Manager uses it for one run. A goroutine of its own sends the controls
// and evictions, so that a supervisor which hangs holds up nothing else.
type supervisorConn struct {
	handle *supervisor.Handle
	run    model.RunID
	// assignment is what Start sends.
	assignment *supervisor.Assignment
	// pool is nil for a supervisor of an earlier agent. That may be of another release, so it gets no further job.
	pool      *pool
	control   *syncx.Latest[protocol.RunControl]
	evictions <-chan supervisor.Eviction
	// stop is nil until the goroutine has started. It has no buffer, so a send on it waits for the goroutine.
	stop chan struct{}
}

func (a *agent) newSupervisorConn(handle *supervisor.Handle, run model.RunID) *supervisorConn {
	return &supervisorConn{
		handle:    handle,
		run:       run,
		control:   syncx.NewLatest[protocol.RunControl](),
		evictions: a.memory.evictions(run),
	}
}

func (c *supervisorConn) Start() error {
	if err := c.handle.Send(supervisor.Request{Assign: c.assignment}); err != nil {
		return err
	}
	c.assignment = nil // Its script and environment may be large.
	c.startSending()
	return nil
}

// startSending starts the goroutine. That ignores errors, because Receive then fails as well.
func (c *supervisorConn) startSending() {
	c.stop = make(chan struct{})
	go func() {
		for {
			select {
			case <-c.control.Changed:
				update := protocol.DesiredRun{Run: c.run, RunControl: c.control.Get()}
				_ = c.handle.Send(supervisor.Request{Update: &update})
			case eviction := <-c.evictions:
				_ = c.handle.Send(supervisor.Request{Evict: &eviction})
			case <-c.stop:
				return
			}
		}
	}()
}

func (c *supervisorConn) stopSending() {
	if c.stop != nil {
		c.stop <- struct{}{}
	}
}

func (c *supervisorConn) Control(control protocol.RunControl) { c.control.Set(control) }

func (c *supervisorConn) Receive() (protocol.RunReport, error) { return c.handle.Receive() }

func (c *supervisorConn) Release() {
	if c.pool == nil {
		c.Close()
		return
	}
	c.stopSending()
	c.pool.put(c.handle)
}

func (c *supervisorConn) Close() {
	_ = c.handle.Close() // An idle supervisor exits.
	c.stopSending()
}
