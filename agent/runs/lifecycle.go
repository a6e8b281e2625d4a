package runs

import (
	"errors"
	"strings"

	"purser/core/model"
	"purser/core/platform/users"
	"purser/core/protocol"
)

// launch starts a new run, and returns when it has ended. The run is recorded before its supervisor hears of it, so
// that a later agent knows of every run that may have processes.
func (m *Manager) launch(run *launchedRun, want protocol.DesiredRun, desired protocol.DesiredState) {
	if isDamaged(want.Launch, desired.Blobs) {
		const detail = "its script or environment has been damaged on the head's disk; submit it again"
		m.endRun(want.Run, model.Outcome{Cause: model.BadLaunch, Detail: detail})
		return
	}
	record := Record{
		Run:       want.Run,
		Resources: want.Launch.OwnResources(),
		Position:  desired.Position,
		Boot:      m.boot,
		Launch:    new(*want.Launch),
	}
	record.Launch.Secret = ""
	sup, err := m.host.Prepare(want, desired, &record)
	if err != nil {
		_, isHung := errors.AsType[users.HungError](err)
		isOutage := isHung || model.HasCode(err, model.Unavailable)
		m.endRun(want.Run, model.Outcome{Cause: model.Postponed, Detail: err.Error(), Outage: isOutage})
		return
	}
	if err := m.host.CreateRecord(record); err != nil {
		sup.Release()
		m.endRun(want.Run, model.Outcome{Cause: model.NodeFault, Detail: "cannot record a start: " + err.Error()})
		return
	}
	if err := sup.Start(); err != nil {
		sup.Close()
		m.endFromRecord(record)
		return
	}
	m.follow(run, sup, record)
}

// isDamaged reports whether the script or the environment that came with a launch fails its hash.
func isDamaged(launch *protocol.Launch, blobs model.Blobs) bool {
	for _, hash := range []model.Hash{launch.Spec.Script, launch.Spec.Environment} {
		if data, sent := blobs[hash]; sent && model.HashOf(data) != hash {
			return true
		}
	}
	return false
}

// takeOver follows a run that an earlier agent launched, and returns when it has ended.
func (m *Manager) takeOver(run *launchedRun, record Record) {
	if !record.MayBeRunning(m.boot) {
		m.endFromRecord(record)
		return
	}
	sup, err := m.host.Attach(record)
	if err != nil {
		m.endFromRecord(record)
		return
	}
	m.follow(run, sup, record)
}

// follow passes the head's controls to a supervisor and takes its reports, until the run ends or the supervisor goes.
func (m *Manager) follow(run *launchedRun, sup Supervisor, record Record) {
	m.setSupervisor(run, sup)
	for {
		report, err := sup.Receive()
		if err != nil {
			m.setSupervisor(run, nil)
			sup.Close()
			m.endFromRecord(record)
			return
		}
		if report.Outcome != nil {
			// The supervisor is released first, so that the job which takes this one's place can have it.
			m.setSupervisor(run, nil)
			sup.Release()
			m.handleReport(report)
			return
		}
		m.handleReport(report)
	}
}

func (m *Manager) setSupervisor(run *launchedRun, sup Supervisor) {
	m.mu.Lock()
	defer m.mu.Unlock()
	run.supervisor = sup
	run.sendControl()
}

// endFromRecord ends a run whose supervisor has gone. If that recorded no outcome, the run is an orphan, and whatever
// is left of it is killed first.
func (m *Manager) endFromRecord(record Record) {
	if latest, err := m.host.ReadRecord(record.Run); err == nil {
		record = latest
	} else {
		// The record is unreadable, so assume that the run started.
		record.Begun = true
	}
	if record.Outcome != nil {
		m.endRun(record.Run, *record.Outcome)
		return
	}
	sameBoot := record.Boot == m.boot
	outcome := model.WithDefault(orphanOutcome(sameBoot, record.Begun), record.Abandoned)
	comments, err := m.host.CleanUpOrphan(record, sameBoot)
	if err != nil {
		m.log.Warn("run cleanup failed", "run", record.Run, "error", err)
	}
	outcome.Detail = strings.TrimPrefix(strings.Join(append([]string{outcome.Detail}, comments...), "; "), "; ")
	// If this fails, the next agent comes to the same outcome.
	_ = m.host.AppendRecord(record.Run, Record{Outcome: &outcome})
	m.endRun(record.Run, outcome)
}

// orphanOutcome returns the outcome of a run whose supervisor has gone without recording one. A reboot may lose the
// record that a run has begun, so the lack of that record proves something only within the same boot.
func orphanOutcome(sameBoot, begun bool) model.Outcome {
	switch {
	case !sameBoot:
		return model.Outcome{Cause: model.Lost, Detail: "the node restarted"}
	case !begun:
		return model.Outcome{Cause: model.Postponed, Detail: "the launch was interrupted"}
	}
	return model.Outcome{Cause: model.Lost, Detail: "the job's supervisor died"}
}
