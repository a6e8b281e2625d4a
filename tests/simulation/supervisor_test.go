package simulation

import (
	"fmt"
	"slices"
	"syscall"

	"purser/agent/runs"
	"purser/core/model"
	"purser/core/protocol"
)

const (
	killTimeout        = 5 * second
	sisterUsageTimeout = 15 * second
)

// stage is how far a supervisor has come with its run.
type stage int

const (
	idle stage = iota
	preparing
	awaitingPeers
	watching
	terminating
	awaitingOthers
	finishing
)

// supervisor owns one run on one node. It imitates agent/supervisor, but is never used for a second run.
type supervisor struct {
	*world
	*actor
	node *node
	run  model.RunID
	// socket is the name by which a restarted agent finds the supervisor.
	socket string
	// dialled is the newest connection from an agent. conn is the one that has been accepted, or nil.
	dialled, conn *supervisorConn
	requests      pipe

	launch  *protocol.Launch
	stage   stage
	control protocol.RunControl
	stopped bool
	report  protocol.RunReport
	process *process
	outcome model.Outcome
	// freeze is the number of the current suspension, or zero.
	freeze int
	// length is how long the script needs. It had run for ran when its clock last started, at since.
	length, ran, since millis
}

// exit ends the supervisor, and leaves the job's processes as they are.
func (s *supervisor) exit() {
	s.dead = true
	s.node.supervisors = slices.DeleteFunc(s.node.supervisors, func(other *supervisor) bool { return other == s })
	conn := s.dialled
	conn.deliver(func() { conn.ended = true })
}

// request sends something over the agent's socket. What has been written arrives even if the agent dies.
func (s *supervisor) request(handle func()) { s.send(&s.requests, s.between(0, 2), s.actor, handle) }

func (s *supervisor) attach(conn *supervisorConn) {
	s.conn = conn
	s.sendReport()
}

// detach takes the end of the agent's connection. An idle supervisor then exits.
func (s *supervisor) detach() {
	s.conn = nil
	if s.stage == idle {
		s.exit()
	}
}

func (s *supervisor) sendReport() {
	conn := s.conn
	if conn == nil {
		return
	}
	report := s.report
	conn.deliver(func() { conn.reports = append(conn.reports, report) })
}

// record adds to the run's record, where the real supervisor goes on whether that fails or not.
func (s *supervisor) record(fields runs.Record) { _ = s.node.appendRecord(s.run, fields) }

func (n *node) startSupervisor(run model.RunID) *supervisor {
	n.supervisorsStarted++
	s := &supervisor{
		world:  n.world,
		node:   n,
		run:    run,
		socket: fmt.Sprint("socket", n.supervisorsStarted),
		report: protocol.RunReport{Run: run},
	}
	s.actor = &actor{name: n.name + "/" + run.String(), crash: s.kill}
	n.supervisors = append(n.supervisors, s)
	return s
}

func (s *supervisor) kill() {
	s.count(supervisorCrash, s.name)
	s.exit()
}

func (s *supervisor) isFirst() bool { return s.launch.Index == 0 }

func (s *supervisor) assign(launch *protocol.Launch) {
	s.launch = launch
	s.stage = preparing
	s.after(s.between(1, oneOf[millis](s.world, 20, 20, 800)), s.actor, s.prepare)
}

func (s *supervisor) prepare() {
	if s.stopped {
		s.finish(model.Outcome{Cause: model.Stopped})
		return
	}
	if err := s.node.appendRecord(s.run, runs.Record{Begun: true}); err != nil {
		s.finish(model.Outcome{Cause: model.NodeFault, Detail: err.Error()})
		return
	}
	s.after(s.between(0, 2), s.actor, s.becomeReady)
	s.mayCrashNode(s.node, s.actor, crashBeforeScript)
}

// becomeReady reports the supervisor's port. A sister has processes from now on, which is the earliest that tasks
// could come.
func (s *supervisor) becomeReady() {
	s.oracle.prepared[runOnNode{s.run, s.node.name}] = s.launch.OwnResources()
	if len(s.launch.NodeResources) > 1 {
		s.report.Port = 15200
		s.sendReport()
	}
	if s.isFirst() && len(s.launch.NodeResources) > 1 {
		s.stage = awaitingPeers
		s.applyControl()
	} else {
		s.begin()
	}
}

// begin starts the run's processes, and on the first node its script.
func (s *supervisor) begin() {
	s.process = &process{run: s.run, resources: s.launch.OwnResources()}
	s.stage = watching
	s.node.processes = append(s.node.processes, s.process)
	s.tracef(s.name, "has processes on the slots %v", s.process.resources.Slots)
	if s.isFirst() {
		s.checkScriptStart(s.run, s.launch)
		s.length = s.between(1, oneOf(s.world, 500, 5*second, 10*second, 40*second))
		s.report.Session = 4242
		s.record(runs.Record{Session: s.report.Session})
		s.startClock()
		s.sendReport()
	}
	s.applyControl()
	s.mayCrashNode(s.node, s.actor, crashAfterScript)
}

// startClock schedules the end of the script, by its own exit or by its walltime.
func (s *supervisor) startClock() {
	limit := s.length
	outcome := model.Outcome{Cause: model.Exited, Code: oneOf(s.world, 0, 0, 0, 1)}
	if walltime := millis(s.launch.Spec.Walltime()) * second; walltime > 0 && walltime < limit {
		limit = walltime
		outcome = model.Outcome{Cause: model.OverWalltime, Signal: int(syscall.SIGTERM)}
	}
	since := s.now
	s.since = since
	s.after(max(limit-s.ran, 0), s.actor, func() {
		if s.stage == watching && s.freeze == 0 && s.since == since {
			s.oracle.succeeded[s.run.Job] = s.oracle.succeeded[s.run.Job] || outcome.Succeeded()
			s.terminate(outcome)
		}
	})
}

func (s *supervisor) pauseClock() {
	if s.report.Session != 0 && s.freeze == 0 {
		s.ran += s.now - s.since
	}
}

func (s *supervisor) setControl(control protocol.RunControl) {
	s.checkControl(s.node, s.run, control)
	s.control = control
	s.stopped = s.stopped || control.Stop
	s.applyControl()
}

// applyControl takes the next step, if the head's control allows or demands one.
func (s *supervisor) applyControl() {
	switch {
	case s.stage == awaitingPeers && s.stopped:
		s.finish(model.Outcome{Cause: model.Stopped})
	case s.stage == awaitingPeers && len(s.control.Peers) >= len(s.launch.NodeResources):
		s.begin()
	case s.stage == watching && s.stopped:
		s.terminate(model.Outcome{Cause: model.Stopped, Signal: int(syscall.SIGTERM)})
	case s.stage == watching && s.control.Freeze != s.freeze:
		s.changeFreeze()
	case s.stage == awaitingOthers && s.control.SisterUsage != nil:
		s.finish(s.outcome)
	}
}

func (s *supervisor) changeFreeze() {
	s.pauseClock()
	freeze := s.control.Freeze
	s.freeze = freeze
	s.reportFrozen(0)
	if freeze == 0 {
		s.process.frozen = false
		if s.isFirst() {
			s.startClock()
		}
		return
	}
	s.after(s.between(0, oneOf[millis](s.world, 20, 500)), s.actor, func() {
		if s.stage == watching && s.freeze == freeze {
			s.process.frozen = true
			s.reportFrozen(freeze)
		}
	})
}

func (s *supervisor) reportFrozen(number int) {
	s.report.Frozen = number
	s.record(runs.Record{Frozen: &number})
	s.sendReport()
}

// terminate ends the run's processes. Unless the head has asked for a kill, they may run on until the kill delay is
// over.
func (s *supervisor) terminate(outcome model.Outcome) {
	s.tracef(s.name, "terminates: %s", outcome.Cause)
	s.pauseClock()
	s.stage = terminating
	outcome.Session = s.report.Session
	outcome.Usage = &model.Usage{WallMillis: int64(s.ran), CPUMillis: int64(s.ran)}
	dying := s.between(0, 10)
	if !s.control.Kill {
		s.process.frozen = false
		dying = oneOf(s.world, dying, dying, millis(s.launch.KillDelay)*second)
	}
	if s.maybeFault(unkillableProcess, 20, s.name) {
		s.after(dying+killTimeout, s.actor, func() {
			s.process.stuck = true
			s.report.UnkillableOutcome = &outcome
			s.sendReport()
		})
		dying += killTimeout + s.between(1, 15*second)
	}
	s.after(dying, s.actor, func() {
		s.node.killProcesses(s.run)
		s.runCleanupHook(outcome)
	})
}

// runCleanupHook waits for the other nodes' usage, if the site has a job_cleanup hook and this is the first of
// several nodes.
func (s *supervisor) runCleanupHook(outcome model.Outcome) {
	if !s.cleanupHook || !s.isFirst() || len(s.launch.NodeResources) == 1 {
		s.finish(outcome)
		return
	}
	s.stage = awaitingOthers
	s.outcome = outcome
	s.report.ScriptEnded = true
	s.sendReport()
	s.after(sisterUsageTimeout, s.actor, func() {
		if s.stage == awaitingOthers {
			s.finish(outcome)
		}
	})
	s.applyControl()
}

// finish records the outcome, reports it and exits.
func (s *supervisor) finish(outcome model.Outcome) {
	s.stage = finishing
	s.after(s.between(0, 5), s.actor, func() {
		s.record(runs.Record{Outcome: &outcome})
		s.after(0, s.actor, func() {
			s.report = protocol.RunReport{Run: s.run, Session: outcome.Session, Outcome: &outcome}
			s.sendReport()
			s.exit()
		})
		s.mayCrashNode(s.node, s.actor, crashAfterEnd)
	})
}
