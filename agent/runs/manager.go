// Package runs keeps a node's runs in step with the state that the head wants. A run is one attempt to execute a job.
//
// A Tracker decides what to do, and a Manager does it. The package does no I/O of its own and reads no clock: all
// effects go through a Host, so that the seeded simulation drives the same code as the agent does.
package runs

import (
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"

	"purser/agent/supervisor"
	"purser/core/model"
	"purser/core/protocol"
)

// Manager launches, controls and follows the runs of one node. It is safe for concurrent use.
type Manager struct {
	host Host
	log  *slog.Logger
	// boot is the kernel's boot id.
	boot string

	mu      sync.Mutex
	tracker *Tracker
	// launched has the runs that this agent or an earlier one set out to launch, until they are forgotten.
	launched map[model.RunID]*launchedRun
	backoff  prologueBackoff
}

// launchedRun is the way to a run's supervisor. Manager.mu guards it.
type launchedRun struct {
	// supervisor is nil except while the run is being followed.
	supervisor Supervisor
	// control is the latest that the head has asked for, or nil if it has asked for nothing.
	control *protocol.RunControl
}

// NewManager returns a Manager that takes over the runs which an earlier agent left records of. boot is the kernel's
// boot id, and position is the last one given to SavePosition.
func NewManager(host Host, log *slog.Logger, boot string, position protocol.LogPosition, records []Record) *Manager {
	m := &Manager{
		host:     host,
		log:      log,
		boot:     boot,
		tracker:  NewTracker(position),
		launched: map[model.RunID]*launchedRun{},
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, record := range records {
		m.tracker.Recover(record.Report(), record.Resources, record.Position)
		run := &launchedRun{}
		m.launched[record.Run] = run
		host.Go(func() { m.takeOver(run, record) })
	}
	return m
}

// Reconcile launches, updates and forgets runs so as to reach a desired state. It does not wait for their supervisors.
// It fails, and changes nothing, if the state is older than one that the node has seen.
func (m *Manager) Reconcile(desired protocol.DesiredState) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.tracker.Position()
	actions, err := m.tracker.Reconcile(desired)
	if err != nil {
		return err
	}
	m.host.Configure(desired)
	// The position is saved only for a new leader. Within one term, the runs' records have the positions that matter.
	if desired.Position.Epoch != before.Epoch || desired.Position.Term != before.Term {
		if err := m.host.SavePosition(desired.Position); err != nil {
			m.log.Error("cannot record the head's term", "error", err)
		}
	}
	for _, want := range actions.Launch {
		run := &launchedRun{}
		if !reflect.ValueOf(want.RunControl).IsZero() {
			run.control = &want.RunControl
		}
		m.launched[want.Run] = run
		m.host.Go(func() { m.launch(run, want, desired) })
	}
	for _, want := range actions.Update {
		run := m.launched[want.Run]
		run.control = &want.RunControl
		run.sendControl()
	}
	for _, id := range actions.Forget {
		delete(m.launched, id)
		if err := m.host.RemoveRun(id); err != nil {
			m.log.Error("cannot remove the files of a run", "run", id, "error", err)
		}
	}
	if actions.Report {
		m.host.RequestReport(AtOnce)
	}
	return nil
}

// sendControl passes the latest control to the supervisor, once there are both.
func (r *launchedRun) sendControl() {
	if r.supervisor != nil && r.control != nil {
		r.supervisor.Control(*r.control)
	}
}

// Status returns the latest report on each run. It also returns a health error while the node should take no new jobs
// because its prologue keeps failing.
func (m *Manager) Status() (reports []protocol.RunReport, healthError string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tracker.Runs(), m.backoff.healthError(m.host.Now())
}

// Launched returns the runs that may have processes or files on the node, in no particular order.
func (m *Manager) Launched() []model.RunID {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.launched))
}

// handleReport takes a report on a run, from its supervisor or from endRun.
func (m *Manager) handleReport(report protocol.RunReport) {
	m.host.Observe(report)
	report.Hooks = nil // The host reports these for the node as a whole.
	m.mu.Lock()
	defer m.mu.Unlock()
	if report.Session != 0 || report.Port != 0 {
		m.backoff.recordSuccess()
	} else if report.Outcome != nil && report.Outcome.Cause == supervisor.RetryLater {
		report.Outcome.Cause = model.Postponed
		if record, err := m.host.ReadRecord(report.Run); err == nil {
			m.backoff.recordFailure(report.Run, record.Account.Name, m.host.Now())
		}
	}
	m.host.RequestReport(m.tracker.Update(report))
}

// endRun reports an outcome that did not come from a live supervisor.
func (m *Manager) endRun(id model.RunID, outcome model.Outcome) {
	if outcome.Usage == nil && outcome.Detail != "" {
		m.log.Warn("run ended", "run", id, "cause", outcome.Cause, "detail", outcome.Detail)
	}
	m.handleReport(protocol.RunReport{Run: id, Session: outcome.Session, Outcome: &outcome})
}
