package nodes

import (
	"errors"
	"sync"
	"time"

	"purser/core/head/nodes/failures"
	"purser/core/model"
	"purser/core/state"
	"purser/core/store/raftlog"
)

// suspicionFormat is the first format level that can store a suspicion.
const suspicionFormat = 3

// failureMonitor gives a failures.Detector the nodes' reports and the time.
type failureMonitor struct {
	mu sync.Mutex
	// detector is nil until it is first needed.
	detector *failures.Detector
	// nextExpiry is when old failed jobs are next taken off the list. Only the goroutine of Tick uses it.
	nextExpiry model.Time
}

// useDetector calls use with the detector locked. It does nothing while an older head could not apply the decisions.
func (s *Server) useDetector(view *raftlog.View, use func(*failures.Detector, failures.Cluster)) {
	if view.FormatLevel() < suspicionFormat {
		return
	}
	s.failures.mu.Lock()
	defer s.failures.mu.Unlock()
	cluster := failures.Cluster{State: view.State, Up: s.Agents.IsUp, Now: model.At(time.Now())}
	if s.failures.detector == nil {
		s.failures.detector = failures.New(cluster)
	}
	use(s.failures.detector, cluster)
}

// observeEnds shows the detector the ends among the commands of a report, and returns the commands to commit with them.
func (s *Server) observeEnds(view *raftlog.View, commands []state.Command) []state.Command {
	var ends []*state.End
	for _, command := range commands {
		if end := state.OpOf[state.End](command); end != nil {
			ends = append(ends, end)
		}
	}
	if len(ends) == 0 {
		return nil
	}
	var suspicions []model.Suspicion
	s.useDetector(view, func(d *failures.Detector, c failures.Cluster) { suspicions = d.Observe(c, ends...) })
	return s.suspicionCommands(view, suspicions)
}

// reviewFailures commits what the evidence so far calls for.
func (s *Server) reviewFailures() error {
	view := s.Store.View()
	var decisions failures.Decisions
	s.useDetector(view, func(d *failures.Detector, c failures.Cluster) { decisions = d.Review(c) })
	// The jobs are listed first, so that whoever sees a drain can retry them.
	errs := []error{s.unlistFailedJobs(view, decisions.Cleared), s.listFailedJobs(view, decisions.Victims)}
	commands := s.suspicionCommands(view, decisions.Suspicions)
	if len(commands) == 0 {
		return errors.Join(errs...)
	}
	// A command is refused if an operator has changed the node meanwhile. The next review takes that into account.
	results, err := s.Store.Commit(nil, commands...)
	for i, result := range results {
		if suspicion := decisions.Suspicions[i]; suspicion.DrainNote != "" && result.Err == nil {
			s.Log.Error("node drained, because jobs keep failing there",
				"node", suspicion.Node, "evidence", suspicion.DrainNote)
		}
	}
	return errors.Join(append(errs, err)...)
}

// suspicionCommands returns a command for each suspicion, and logs the jobs that begin to avoid a node.
func (s *Server) suspicionCommands(view *raftlog.View, suspicions []model.Suspicion) []state.Command {
	var commands []state.Command
	for _, wanted := range suspicions {
		s.logAvoidance(model.WithDefault(model.Suspicion{}, view.Suspicions.Get(wanted.Node)), wanted)
		command := state.Command{Op: &state.SetSuspicion{Suspicion: wanted}}
		if wanted.DrainNote != "" {
			what := "drain node " + wanted.Node + ": " + wanted.DrainNote
			command.Attribution = &state.Attribution{By: "purser", What: what}
		}
		commands = append(commands, command)
	}
	return commands
}

// logAvoidance logs each avoidance when it begins, and again when like jobs first run well elsewhere.
func (s *Server) logAvoidance(stored, wanted model.Suspicion) {
	if wanted.TriedLast && !stored.TriedLast {
		s.Log.Warn("node tried last by all jobs", "node", wanted.Node, "evidence", wanted.Shared.String())
	}
	for _, avoidance := range wanted.Avoided {
		old := stored.AvoidanceOf(avoidance.LikeJobs)
		if old == nil || len(old.Evidence.Succeeded) == 0 && len(avoidance.Evidence.Succeeded) > 0 {
			s.Log.Warn("node avoided by a user's like jobs", "node", wanted.Node, "user", avoidance.Owner,
				"until", avoidance.Until.String(), "evidence", avoidance.Evidence.String())
		}
	}
}
