package simulation

import (
	"slices"
	"syscall"

	"purser/core/link"
	"purser/core/model"
)

const (
	killTimeout   = 5 * second
	usagePatience = 15 * second
)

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

// supervisor owns one run on one node. It follows agent/supervisor, but is not used for a second.
type supervisor struct {
	*world
	*actor
	node *node
	run  model.RunID
	// agent is nil while none is attached.
	agent    *agent
	requests pipe

	launch  *link.Launch
	stage   stage
	wish    link.Wish
	stopped bool
	report  link.RunReport
	process *process
	outcome model.Outcome
	// freeze is the suspension that has been taken in hand.
	freeze int
	// length is how long the script needs. It had run for ran when its clock last started, at since.
	length, ran, since millis
}

func (a *agent) spawn(run model.RunID) *supervisor {
	s := &supervisor{world: a.world, node: a.node, run: run, report: link.RunReport{Run: run}}
	s.actor = &actor{name: a.name + "/" + run.String(), crash: func() {
		s.count(supervisorCrash, s.name)
		s.exit()
	}}
	a.node.supervisors = append(a.node.supervisors, s)
	return s
}

// exit leaves the job's processes as they are.
func (s *supervisor) exit() {
	s.dead = true
	s.node.supervisors = slices.DeleteFunc(s.node.supervisors, func(other *supervisor) bool { return other == s })
	a := s.node.agent
	s.send(&a.fromSupervisors, s.between(0, 2), a.actor, func() { a.loseSupervisor(s) })
}

// ask is the agent's socket. What has been written to it arrives although the agent dies.
func (s *supervisor) ask(request func()) { s.send(&s.requests, s.between(0, 2), s.actor, request) }

func (s *supervisor) attach(a *agent) {
	s.agent = a
	s.tell()
}

func (s *supervisor) detach() {
	if s.agent = nil; s.stage == idle {
		s.exit()
	}
}

func (s *supervisor) tell() {
	if a, report := s.agent, s.report; a != nil && !a.dead {
		s.send(&a.fromSupervisors, s.between(0, 2), a.actor, func() { a.hear(report) })
	}
}

func (s *supervisor) isFirst() bool { return s.launch.Index == 0 }

func (s *supervisor) assign(launch *link.Launch) {
	s.launch, s.stage = launch, preparing
	s.after(s.between(1, oneOf[millis](s.world, 20, 20, 800)), s.actor, s.prepare)
}

func (s *supervisor) prepare() {
	switch {
	case s.stopped:
		s.finish(model.Outcome{Cause: model.Stopped})
	case !s.node.addToRecord(s.run, func(r *record) { r.begun = true }):
		s.finish(model.Outcome{Cause: model.NodeFault, Detail: "cannot record a beginning"})
	default:
		s.after(s.between(0, 2), s.actor, s.becomeReady)
		s.mayCrashNode(s.node, s.actor, crashBeforeScript)
	}
}

// becomeReady gives a sister its tasks at once, which is the earliest that they could come.
func (s *supervisor) becomeReady() {
	s.witness.prepared[holder{s.run, s.node.name}] = s.launch.Share()
	if len(s.launch.Shares) > 1 {
		s.report.Port = 15200
		s.tell()
	}
	if s.isFirst() && len(s.launch.Shares) > 1 {
		s.stage = awaitingPeers
		s.obey()
	} else {
		s.begin()
	}
}

func (s *supervisor) begin() {
	s.process, s.stage = &process{run: s.run, share: s.launch.Share()}, watching
	s.node.processes = append(s.node.processes, s.process)
	s.note(s.name, "has processes on the slots %v", s.process.share.Slots)
	if s.isFirst() {
		s.checkBeginning(s.run, s.launch)
		s.length, s.report.Session = s.between(1, oneOf(s.world, 500, 5*second, 10*second, 40*second)), 4242
		s.node.addToRecord(s.run, func(r *record) { r.session = s.report.Session })
		s.startClock()
		s.tell()
	}
	s.obey()
	s.mayCrashNode(s.node, s.actor, crashAfterScript)
}

func (s *supervisor) startClock() {
	limit, outcome := s.length, model.Outcome{Cause: model.Exited, Code: oneOf(s.world, 0, 0, 0, 1)}
	if walltime := millis(s.launch.Spec.Walltime()) * second; walltime > 0 && walltime < limit {
		limit, outcome = walltime, model.Outcome{Cause: model.OverWalltime, Signal: int(syscall.SIGTERM)}
	}
	since := s.now
	s.since = since
	s.after(max(limit-s.ran, 0), s.actor, func() {
		if s.stage == watching && s.freeze == 0 && s.since == since {
			s.witness.succeeded[s.run.Job] = s.witness.succeeded[s.run.Job] || outcome.Succeeded()
			s.terminate(outcome)
		}
	})
}

func (s *supervisor) haltClock() {
	if s.report.Session != 0 && s.freeze == 0 {
		s.ran += s.now - s.since
	}
}

func (s *supervisor) want(wish link.Wish) {
	s.checkWish(s.node, s.run, wish)
	s.wish, s.stopped = wish, s.stopped || wish.Stop
	s.obey()
}

func (s *supervisor) obey() {
	switch {
	case s.stage == awaitingPeers && s.stopped:
		s.finish(model.Outcome{Cause: model.Stopped})
	case s.stage == awaitingPeers && len(s.wish.Peers) >= len(s.launch.Shares):
		s.begin()
	case s.stage == watching && s.stopped:
		s.terminate(model.Outcome{Cause: model.Stopped, Signal: int(syscall.SIGTERM)})
	case s.stage == watching && s.wish.Freeze != s.freeze:
		s.changeFreeze()
	case s.stage == awaitingOthers && s.wish.Others != nil:
		s.finish(s.outcome)
	}
}

func (s *supervisor) changeFreeze() {
	s.haltClock()
	freeze := s.wish.Freeze
	s.freeze = freeze
	if s.reportFrozen(0); freeze == 0 {
		if s.process.frozen = false; s.isFirst() {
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

func (s *supervisor) reportFrozen(count int) {
	s.report.Frozen = count
	s.node.addToRecord(s.run, func(r *record) { r.frozen = count })
	s.tell()
}

// terminate lets what is left of the job run on until KILL, unless it is in a hurry.
func (s *supervisor) terminate(outcome model.Outcome) {
	s.note(s.name, "terminates: %s", outcome.Cause)
	s.haltClock()
	s.stage, outcome.Session = terminating, s.report.Session
	outcome.Usage = &model.Usage{WallMillis: int64(s.ran), CPUMillis: int64(s.ran)}
	dying := s.between(0, 10)
	if !s.wish.Kill {
		s.process.frozen, dying = false, oneOf(s.world, dying, dying, millis(s.launch.KillDelay)*second)
	}
	if s.strikes(unkillableProcess, 20, s.name) {
		s.after(dying+killTimeout, s.actor, func() {
			s.process.stuck, s.report.Stuck = true, &outcome
			s.tell()
		})
		dying += killTimeout + s.between(1, 15*second)
	}
	s.after(dying, s.actor, func() {
		s.node.bury(s.run)
		s.cleanUp(outcome)
	})
}

func (s *supervisor) cleanUp(outcome model.Outcome) {
	if !s.cleanupHook || !s.isFirst() || len(s.launch.Shares) == 1 {
		s.finish(outcome)
		return
	}
	s.stage, s.outcome, s.report.WindingUp = awaitingOthers, outcome, true
	s.tell()
	s.after(usagePatience, s.actor, func() {
		if s.stage == awaitingOthers {
			s.finish(outcome)
		}
	})
	s.obey()
}

func (s *supervisor) finish(outcome model.Outcome) {
	s.stage = finishing
	s.after(s.between(0, 5), s.actor, func() {
		s.node.addToRecord(s.run, func(r *record) { r.outcome = &outcome })
		s.after(0, s.actor, func() {
			s.report = link.RunReport{Run: s.run, Session: outcome.Session, Outcome: &outcome}
			s.tell()
			s.exit()
		})
		s.mayCrashNode(s.node, s.actor, crashAfterEnd)
	})
}
